#!/bin/sh
# The example operator gives the right sum, and is clean under the check.
set -eu
export UCX_NET_DEVICES=lo TUTTI_HCCL_CHECK=1

output=$(timeout 120 ./tutti-run -n 3 examples/hccl_operator 2>&1) || output="$output: exit status $?"
echo "$output"
[ "$output" = "$(yes 'summed twice, 1 became 9' | head -n 3)" ]
