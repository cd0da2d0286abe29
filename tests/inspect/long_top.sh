#!/bin/bash
# tutti-top answers within 2 s on 256 local ranks, some of which are stopped, or all of which work.
# shellcheck disable=SC2317 # the tests are called by name
set -euo pipefail
# shellcheck source=tests/inspect/jobs.sh
source "${srcdir:?run this through make check-long}/tests/inspect/jobs.sh"
export TUTTI_SILENCE=off

shows() {
    top 0 2>/dev/null && grep -qE "$1" top
}

# in_time RANK PATTERN
in_time() {
    local began took times="" slowest=0

    for _ in 1 2 3 4 5; do
        sleep 0.3
        began=${EPOCHREALTIME/[.,]/}
        top "$1"
        took=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
        times+=" $took"
        slowest=$((took > slowest ? took : slowest))
        has top "$2"
    done
    echo "note: through rank $1, the answers took$times ms"
    ((slowest < 2000))
}

all_have_warned() {
    (($(grep -l 'cause: job rank 2 .* does not answer' log.* | wc -l) == 250))
}

test_some_are_stopped() {
    local waiting='^ +250 +0-1,3-48,.* waits in call 4'

    TUTTI_WARN_AFTER=15 start 256 stopped
    soon shows "$waiting"
    in_time 0 "$waiting"
    in_time 99 '^Cause: job rank 2 .* does not answer.* rank 49, rank 99, rank 149, rank 199 and rank 249$'
    soon all_have_warned
}

test_all_work() {
    start 256 late
    soon shows '^ +256 +0-255 +[0-9]{3}'
    in_time 0 '^ +256 +0-255 .* is running: allreduce'
    [[ $(grep -A1 'OTHERS WAITED' top) == *"job rank 2 "* ]]
}

run_side_by_side some_are_stopped
run_side_by_side all_work
