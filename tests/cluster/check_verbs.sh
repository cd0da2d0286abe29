#!/bin/bash
# The tests that run inside the guest of guest.sh.
# Usage, from the build directory: check_verbs.sh [PREFIX OF ANOTHER UCX]
set -uo pipefail
failed=0

# expect STATUS PATTERN COMMAND...
expect() {
    local output status

    output=$("${@:3}" 2>&1)
    status=$?
    if ((status == $1)) && grep -E -m 1 "$2" <<<"$output"; then
        return
    fi
    printf '%s\n' "FAILED: expected status $1 and \"$2\" from ${*:3}, got $status and:" "$output"
    failed=1
}

if (($#)); then
    export LD_LIBRARY_PATH=$1/lib
    expect 0 "that UCX $("$1/bin/ucx_info" -v | grep -oEm 1 '[0-9]+(\.[0-9]+){2}') offers" ./tutti-info
fi
for program in verbs verbs_fabric verbs_hccl verbs_memory; do
    tests/cluster/$program || failed=1
done

# Each of its many jobs pins its queues, so they are even shorter than those of device.h.
expect 0 'RDMA ports: rxe0:1, Ethernet, .*ACTIVE' env UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=rxe0:1 \
    UCX_IB_RX_QUEUE_LEN=128 UCX_IB_TX_BUFS_GROW=32 \
    ./tutti-run --no-bind -n 2 ./tutti-perf selfcheck -e 128K
expect 0 'rxe0:1 +active +[0-9.]+ Gb/s +Ethernet +4096 +[-0-9]+ +[0-9a-f:]{8}' ./tutti-info
expect 0 'rxe0:1 is active, and UCX can use it' ./tutti-info --check
expect 1 'PROBLEM +the memlock limit is 8 MiB' \
    prlimit --memlock=$((8 << 20)) setpriv --bounding-set=-ipc_lock ./tutti-info --check
LD_LIBRARY_PATH="" ip link set roce0 down
expect 1 'PROBLEM +rxe0:1 is down' ./tutti-info --check
exit $failed
