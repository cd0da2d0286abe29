# shellcheck shell=bash
# Each cause of a hang, as tutti-top, the warning and the timeout give it; and a straggler.
# The script that sources this defines `host_of RANK`, after tests/inspect/jobs.sh.
export TUTTI_WARN_AFTER=1500ms TUTTI_SILENCE=off

who() {
    echo "job rank $1 (pid $(pid_of "$1") on host $(host_of "$1"))"
}

# top_says RANK CAUSE: that is the only cause.
top_says() {
    top "$1" --once && [[ $(grep '^Cause:' top) == "Cause: $2" ]]
}

has_cause() {
    local line

    while IFS= read -r line; do
        [[ ${line%"; TUTTI_TIMEOUT sets the limit"} != *"$1: "*"; cause: $2" ]] || return 0
    done <log.0
    return 1
}

# rank_says KIND CAUSE: rank 0 gives the cause in a line of that kind, and nothing but a hint follows.
# A slow start may have given other warnings before.
rank_says() {
    soon has_cause "$1" "$2"
}

all_say() {
    rank_says warning "$1"
    soon top_says 3 "$1"
    kill -USR1 "$(pid_of 0)"
    rank_says error "$1"
}

test_outside() {
    start 4 outside
    all_say "$(who 3) is not in Tutti"
    has top '^  job rank 0 waits for job rank 1 in call 1, allreduce\(count=1024, float32, sum\), on world/color0$'
    has top '^  job rank 1 waits for job rank 2 in a receive from rank 2 with tag 5, on world$'
    has top '^  job rank 2 waits for job rank 3 in call 1, .* on world/color1$'
}

test_stopped() {
    local cause

    start 4 stopped
    cause="$(who 2) does not answer: it is stopped, or its host or network has failed"
    rank_says warning "$cause"
    soon top_says 2 "$cause"
    has top '^ +3 +0-1,3 +3 .* s +2 +waits in call 4, allreduce\(count=1024, float32, sum\)$'
    all_say "$cause"
    kill -STOP "$(pid_of 0)" "$(pid_of 1)" "$(pid_of 3)"
    top 2 --once
    has top "^Cause: job rank 2 .pid $(pid_of 2) on this host. does not answer"
}

test_dead() {
    start 4 dead
    soon top_says 3 "$(who 2) is dead: it died, or exited without destroying the communicator"
    has top '^Dead: job rank 2 '
}

test_cycle() {
    local call='allreduce(count=1024, float32, sum)'

    start 4 cycle
    all_say "a cycle of waits, which is a deadlock: job rank 0 waits for job rank 1 in call 1, $call, on world/color0; job rank 1 waits for job rank 0 in call 4, $call, on world"
}

test_tag() {
    start 4 tag
    all_say "$(who 0) waits for a tag that nobody has sent, in a receive from rank 3 with tag 8 (a message from rank 3 with tag 7 is waiting), on world"
}

test_unsent() {
    start 4 unsent
    all_say "a cycle of waits, which is a deadlock: job rank 0 waits for job rank 1 in a probe for a message from any rank with tag 8, on world; job rank 1 waits for job rank 0 in call 4, barrier(), on world"
}

test_busy() {
    start 4 busy
    soon top_says 0 "$(who 2) is busy with other calls, on world/color1; the same holds for job rank 3"
}

test_subset() {
    start 4 subset
    rank_says warning "$(who 3) is not in Tutti"
    soon top_says 1 "$(who 3) is not in Tutti"
}

# The others wait about as long each, so a rank that only passes the delay on would come close.
leads_clearly() {
    top 0 --json && python3 -c '
import json
job, = json.load(open("top"))["jobs"]
first, *rest = job["stragglers"] or [None]
assert not job["causes"] and first and first["job_rank"] == 2 and first["others_waited_seconds"] > 0.3
assert all(4 * each["others_waited_seconds"] < first["others_waited_seconds"] for each in rest)
' 2>/dev/null
}

test_late() {
    needs_python
    TUTTI_ALGO=allreduce=ring start 4 late
    sleep 1
    soon leads_clearly
    top 1 --once
    [[ $(grep -A1 'OTHERS WAITED' top) == *"$(who 2)" ]]
}

run_causes() {
    run_side_by_side outside stopped dead cycle tag unsent busy subset late "$@"
}
