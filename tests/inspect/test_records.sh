#!/bin/bash
# TUTTI_SUMMARY, TUTTI_TRACE and tutti-trace.
# shellcheck disable=SC2317 # the tests are called by name
set -euo pipefail
# shellcheck source=tests/inspect/jobs.sh
source "${srcdir:?run this through make check}/tests/inspect/jobs.sh"
timeline=$(cd "$srcdir/tests/inspect" && pwd)/timeline.py

test_summary() {
    TUTTI_SUMMARY=1 start 4 ends
    wait
    has log.0 '^tutti: summary of 4 of 4 ranks'
    has log.0 '^  allreduce +0-64 +4 +100 +1600 '
    has log.0 '^  allreduce +1K-16K +4 +20 +81920 '
    has log.0 '^  allreduce +16K-256K +4 +1 +262144 '
    has log.0 '^  send +0-64 +1 +1 +4 '
    has log.0 '^  recv +0-64 +1 +1 +4 '
    [[ $(grep -A1 'OTHERS WAITED' log.0) == *"job rank 2 (pid $(pid_of 2) "* ]]
    (($(cat log.[123] | wc -l) == 3))
}

summaries_cover() {
    (($(cat log.? | awk '/^tutti: summary of/ { sum += $4 } END { print sum + 0 }') == $1))
}

test_summary_of_a_rank_that_ends_late() {
    TUTTI_SUMMARY=1 start 4 lingers
    soon summaries_cover 3
    touch go
    wait
    has log.3 '^tutti: summary of 1 of 4 ranks'
    summaries_cover 4
}

test_trace() {
    needs_python
    echo old >run.1.json
    ROW_NAME=$'a "row"\\\n' TUTTI_TRACE=run start 4 ends
    wait
    [[ $(<run.1.json) == old && $(echo run.*) == "run.0.json run.1.2.json run.1.json run.2.json run.3.json" ]]
    if tutti-trace run.*.json >merged 2>top; then false; fi
    has top 'run.1.json is no file that TUTTI_TRACE has written'
    rm run.1.json
    if tutti-trace -o run.0.json run.*.json 2>top; then false; fi
    has top 'is also an input'
    tutti-trace run.*.json >merged
    python3 "$timeline" ends run.*.json
    python3 "$timeline" ends merged

    head -c "$(($(wc -c <run.0.json) - 20))" run.0.json >cut.json
    tutti-trace cut.json 2>top | python3 -m json.tool >/dev/null
    has top 'left out 1 events'
}

test_trace_of_a_killed_job() {
    needs_python
    TUTTI_TRACE=run start 4 outside
    for r in 0 1 2; do
        soon grep -qs '"comm":"world/color.","outcome":"unfinished"\|"recv".*"unfinished"' "run.$r.json"
    done
    kill -STOP "$(pid_of 0)" "$(pid_of 1)" "$(pid_of 2)"
    kill_job
    python3 "$timeline" killed run.*.json
}

test_trace_of_a_failed_job() {
    TUTTI_TRACE=run start 4 dead
    soon grep -q '^error' log.0
    has run.0.json '"name":"allreduce".*"call":4,.*"outcome":"failed"|"name":"barrier".*"outcome":"failed"'
    has run.2.json '"name":"barrier"'
}

# The ranks exit without destroying anything.
test_trace_limit() {
    needs_python
    TUTTI_TRACE=run TUTTI_TRACE_LIMIT=64k start 2 many
    wait
    (($(wc -c <run.0.json) <= 65536 && $(grep -c TUTTI_TRACE_LIMIT log.0) == 1))
    python3 "$timeline" limited run.0.json
    TUTTI_TRACE=run TUTTI_TRACE_LIMIT=1k start 1 many
    wait
    has log.0 'TUTTI_TRACE_LIMIT=1024 is not valid; allowed: 64k or more'
}

run_side_by_side summary summary_of_a_rank_that_ends_late trace trace_of_a_killed_job \
    trace_of_a_failed_job trace_limit
