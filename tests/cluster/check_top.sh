#!/bin/bash
# tutti-top, the causes of hangs and the merging of traces, with ranks on several hosts.
# Usage, from the build directory: check_top.sh
# shellcheck disable=SC2317 # the tests are called by name
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tests/cluster/hosts.sh
source "$tests/cluster/hosts.sh"

# Ranks 2 and 3 share a host, so that one can answer when the other is stopped.
host_of() {
    echo "host$(($1 < 2 ? $1 : 2))"
}

at() {
    on "$(host_of "$1")" "${@:2}"
}

# shellcheck source=tests/inspect/jobs.sh
source "$tests/inspect/jobs.sh"
# shellcheck source=tests/inspect/causes.sh
source "$tests/inspect/causes.sh"

# No other test has ranks on this host.
test_finds_the_jobs() {
    at() {
        on host3 "${@:2}"
    }
    if at 0 tutti-top 2>top; then false; fi
    has top "no job of yours"
    start 4 outside
    mkdir second
    (cd second && start 4 tag)
    soon shows_both
    (cd second && kill_job)
}

shows_both() {
    at 0 tutti-top >top && (($(grep -c '^Job .* 4 ranks on 1 host$' top) == 2)) &&
        grep -q '^Cause: job rank 3 .* not in Tutti' top && grep -q '^Cause: job rank 0 .* tag' top
}

# Each host's clock is hours off, and so is the time of day that rank 1 has noted.
test_clocks() {
    needs_python
    unshare --time true 2>/dev/null || { echo "needs time namespaces" && exit 77; }
    at() {
        on "$(host_of "$1")" unshare --time --monotonic $(($1 * 5000)) "${@:2}"
    }
    TUTTI_WARN_AFTER=off TUTTI_SUMMARY=1 TUTTI_TRACE=run start 4 ends
    wait
    has log.0 'allreduce +1K-16K +4 +20 +81920 '
    sed -i 's/"wall_ahead_ns":1/"wall_ahead_ns":2/' run.1.json
    tutti-trace -o merged run.?.json 2>top
    (($(grep -c 'is aligned to within .* by 12[0-9] collectives' top) == 3))
    python3 "$tests/inspect/timeline.py" ends merged
}

run_causes finds_the_jobs clocks
