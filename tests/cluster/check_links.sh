#!/bin/bash
# tutti-perf links on four hosts. Every host is limited to a rate far below what the CPUs can move,
# so the verdicts depend on the limits and not on the machine's speed.
# Usage, from the build directory: check_links.sh
set -euo pipefail
# shellcheck source=tests/cluster/hosts.sh
source "$(dirname "$0")/hosts.sh"

full=100
fifth=20
failed=0

# limit_sending HOST MBIT/S
limit_sending() {
    on "host$1" tc qdisc replace dev eth0 root tbf rate "${2}mbit" burst 16k limit 1m
}

# links "HOST OF RANK 0, OF RANK 1, ..."
links() {
    start_ranks "$1" timeout 120 ./tutti-perf links -e 128K
}

# expect NAME PLACEMENT PATTERN: the verdict is one line, and it matches.
expect() {
    if links "$2" &>"$work/log" && grep -q '4 hosts, 6 of 6 pairs in 3 rounds' "$work/log" &&
        (($(grep -o ' tcp ' "$work/log" | wc -l) == 12)) &&
        [[ $(grep -E '^# (Slow|No)' "$work/log") =~ ^#\ $3[^#]*$ ]]; then
        echo "$1: passed"
    else
        echo "$1: FAILED" && cat "$work/log" && failed=1
    fi
}

for host in 0 1 2 3; do
    limit_sending $host $full
done
expect healthy_links "0 1 2 3" "No host or pair"

limit_sending 2 $fifth
expect slow_sender "0 0 1 2 3" "Slow: host2 .rank 3. sends at .* to 3 of 3 peers"
exit $failed
