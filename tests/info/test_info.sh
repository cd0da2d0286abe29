#!/bin/bash
# tutti-info on this host, and the settings page.
set -euo pipefail
: "${srcdir:?run this through make check}"
export UCX_NET_DEVICES=lo

# Arguments: the exit status, a pattern for a line of the output, and a command.
expect() {
    local expected=$1 pattern=$2 status=0
    shift 2

    output=$("$@" 2>&1) || status=$?
    if ((status != expected)) || ! grep -Eq -- "$pattern" <<<"$output"; then
        printf '%s\n' "$*: expected status $expected and /$pattern/, got $status and:" "$output"
        exit 1
    fi
}

expect 0 '^Reduction kernels: [a-z]' ./tutti-info
expect 0 '^  tcp .*\blo\b' ./tutti-info
expect 0 '^  TUTTI_TIMEOUT +0.5s ' env TUTTI_TIMEOUT=500ms ./tutti-info
expect 0 '^  TUTTI_SECRET +\(set\) ' env TUTTI_SECRET=hidden ./tutti-info
expect 0 'nearest is TUTTI_LINK' env TUTTI_LNIK=tag ./tutti-info
expect 1 'TUTTI_LINK=pigeon is not valid' env TUTTI_LINK=pigeon ./tutti-info
expect 1 '^PROBLEM TUTTI_LINK=pigeon' env TUTTI_LINK=pigeon ./tutti-info --check
expect 1 '^PROBLEM no communicator.*pigeon' env TUTTI_ALGO=pigeon ./tutti-info --check
expect 0 "^Host: $(uname -n)$" ./tutti-info
expect 1 "^PROBLEM .*ulimit -n is 20.*\[on $(uname -n)]$" bash -c 'ulimit -n 20; ./tutti-info -c'
expect 1 '^PROBLEM cannot tell whether torchrun' env RANK=0 WORLD_SIZE=1 MASTER_ADDR=localhost \
    PMI_RANK=1 PMI_SIZE=2 ./tutti-info --check
expect 1 'cannot write' sh -c './tutti-info >&-'
expect 0 '^Usage' ./tutti-info --help
expect 2 'no option' ./tutti-info devices
expect 2 'unrecognized' env LC_ALL=C ./tutti-info --devices
expect 1 'cannot write' sh -c './tutti-info >/dev/full'

isolated=(unshare --map-root-user --mount)
if "${isolated[@]}" mount -t tmpfs none /dev/shm; then
    # Without its RDMA devices and with room in /dev/shm, any host is healthy.
    expect 0 '^ok +the settings are valid' "${isolated[@]}" sh -c 'mount -t tmpfs none /sys/class &&
        mount -t tmpfs -o size=1T none /dev/shm && ./tutti-info --check'
    expect 1 '^PROBLEM /dev/shm has 32 MiB free' "${isolated[@]}" \
        sh -c 'mount -t tmpfs -o size=32M none /dev/shm && ./tutti-info --check'
    expect 0 '^Lockable memory: 32 KiB' "${isolated[@]}" bash -c 'ulimit -l 32 && ./tutti-info'
else
    echo "SKIPPED (a healthy host, a small /dev/shm and a memlock limit need a user namespace)"
fi

if ! src/tools/info/settings_page | diff "$srcdir/docs/settings.md" -; then
    echo 'docs/settings.md is out of date: run "make settings-page"'
    exit 1
fi
