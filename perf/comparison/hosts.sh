#!/bin/bash
# Runs a job on four hosts that are network namespaces. Each has a link to each of RAILS switches,
# with a token bucket at both ends, and one without a limit for the control plane.
# Usage, as root: hosts.sh MBIT/S RAILS "HOST OF RANK 0, OF RANK 1, ..." COMMAND [ARGUMENT]...
# With no hosts, the command is a launcher, in which @RSH@ stands for its remote shell.
set -euo pipefail
# shellcheck source=tests/cluster/hosts.sh
source "$(dirname "$0")/../../tests/cluster/hosts.sh"

for ((rail = 0; rail < $2; rail++)); do
    add_rail "$rail"
    limit_rail "$rail" "$1"
done
placement=$3
shift 3
if [[ $placement ]]; then
    start_ranks "$placement" "$@"
else
    on host0 "${@//@RSH@/$work/rsh}"
fi
