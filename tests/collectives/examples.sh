#!/bin/sh
# Runs the examples as their comments say to, and checks what they print.
set -eu
export UCX_NET_DEVICES=lo

# expect LINES PATTERN [ARGUMENT of tutti-run]...
expect() {
    lines=$1 pattern=$2
    shift 2
    echo "tutti-run $*"
    status=0
    output=$(timeout 120 ./tutti-run "$@") || status=$?
    echo "$output"
    if [ "$status" -ne 0 ] || [ "$(echo "$output" | grep -c "$pattern")" -ne "$lines" ]; then
        echo "FAILED: expected status 0, not $status, and $lines lines with \"$pattern\""
        exit 1
    fi
}

expect 4 '^rank [0-3] of 4: the sum is 10$' -n 4 examples/hello
for ranks in 1 3 4; do
    expect 1 'agrees with the serial solution$' -n $ranks examples/conjugate_gradient
done
expect 3 'all 3000 entries are right$' -n 3 examples/window
expect 1 '^3 ranks counted 78498 primes below 1000000$' -n 4 --keep-going examples/survive
expect 1 '^2 ranks counted 78498 primes below 1000000$' -n 3 --keep-going examples/survive 0

bits=$(./tutti-run -n 4 examples/heat | sed -n 's/.*bits //p')
expect 1 "^after 3 replacements, .* bits $bits\$" -n 4 --respawn 3 examples/heat 2 0 3
expect 1 "^after 3 replacements, .* bits $bits\$" -n 8 --keep-going examples/heat --spares 4 1 0 2
