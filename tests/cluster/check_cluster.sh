#!/bin/bash
# Jobs on several hosts, started by hand and by each launcher.
# Usage, from the build directory: check_cluster.sh [TEST]...
# shellcheck disable=SC2317 # the tests are called by name
set -euo pipefail
# shellcheck source=tests/cluster/hosts.sh
source "$(dirname "$0")/hosts.sh"
# shellcheck source=tests/cluster/slurm.sh
source "$(dirname "$0")/slurm.sh"

tests=(two_by_two one_and_three four_by_two with_the_read_link hierarchy_saves_traffic cut_link
    start_up_traffic self_check rails containers_of_one_name containers_share_cores
    replaced_by_hand open_mpi mpich pytorch slurm)
rank=$PWD/tests/cluster/rank
heat=$PWD/examples/heat
patience=(timeout 120)

needs() {
    for program; do
        command -v "$program" >/dev/null || { echo "$program is not on the PATH" && exit 77; }
    done
}

wait_for_each() {
    for process; do
        wait "$process"
    done
}

# by_hand "HOST OF RANK 0, OF RANK 1, ..." ARGUMENT...
by_hand() {
    start_ranks "$1" "${patience[@]}" "$rank" "${@:2}"
}

# ranks_pass COUNT COMMAND...: a launcher's status alone would not show that any rank has run.
ranks_pass() {
    "${@:2}" | tee "$work/ranks"
    (($(grep -c "of $1 passed" "$work/ranks") == $1))
}

test_two_by_two() {
    by_hand "0 0 1 1" collectives 2
}

test_one_and_three() {
    by_hand "0 1 1 1" collectives 2
}

test_four_by_two() {
    by_hand "0 0 1 1 2 2 3 3" collectives 4
}

test_with_the_read_link() {
    TUTTI_LINK="read" by_hand "0 1 1 2" collectives 3
}

# Prints the traffic of one allreduce on 4 x 2 ranks, in percent of its vector.
traffic() {
    local bytes=$((8 << 20)) before

    before=$(bytes_between_hosts)
    by_hand "$1" allreduce "$bytes" >&2
    echo $((($(bytes_between_hosts) - before) * 100 / bytes))
}

# No allreduce among 4 hosts moves less than 2 * (4 - 1) vectors. A ring of 8 ranks moves 7/4 of a
# vector over each of its edges, of which 4 or all 8 lie between hosts.
test_hierarchy_saves_traffic() {
    local placement hierarchical flat

    for placement in "0 0 1 1 2 2 3 3" "0 1 2 3 0 1 2 3"; do
        hierarchical=$(TUTTI_HIERARCHY=host traffic "$placement")
        flat=$(TUTTI_HIERARCHY=off TUTTI_ALGO=ring traffic "$placement")
        echo "note: ranks on hosts $placement: hierarchical $hierarchical%, flat $flat%"
        ((hierarchical >= 600 && hierarchical < 650 && flat >= 700))
    done
}

all_are_running() {
    (($(grep -c running "$work/ranks") == ${1:-4}))
}

# The cut is at the switch, so no host sees its link go down.
test_cut_link() {
    trap 'ip link set port3 master switch' EXIT
    : >"$work/ranks"
    TUTTI_SILENCE=3 ranks_pass 4 by_hand "2 2 3 3" partition &
    await all_are_running
    ip link set port3 nomaster
    wait $!
}

bytes_into_hosts() {
    awk '$1 ~ /^port/ { printf "%.0f\n", $10 }' /proc/net/dev
}

# Prints the most bytes that enter one host while that many ranks start on the four.
start_up_traffic() {
    local before hosts=() r

    for ((r = 0; r < $1; r++)); do
        hosts+=($((r * 4 / $1)))
    done
    cd "$work"
    rm -f counted
    : >ranks
    before=$(bytes_into_hosts)
    # Pings would add bytes for as long as the start takes.
    TUTTI_SILENCE=off ranks_pass "$1" by_hand "${hosts[*]}" start >/dev/null &
    await all_are_running "$1"
    paste <(bytes_into_hosts) - <<<"$before" | awk '{ print $1 - $2 }' | sort -n | tail -n 1
    touch counted
    wait $!
}

# Four times the ranks would take sixteen times the bytes if each rank got every table from afar.
test_start_up_traffic() {
    local bytes=() size

    for size in 32 128 256; do
        bytes[size]=$(start_up_traffic "$size")
        echo "note: $size ranks: ${bytes[size]} bytes into a host"
    done
    ((bytes[128] < 6 * bytes[32] && bytes[256] < 12 * bytes[32]))
}

test_self_check() {
    local setting

    start_ranks "0 0 1 2" "${patience[@]}" ./tutti-perf selfcheck -e 256K | tee "$work/report"
    grep -q '^host2: rank 3 reaches rank 0 by tcp/eth0' "$work/report"
    (($(grep -c '^allreduce .* hier-tree ok$' "$work/report") == 2))
    setting=$(grep '^TUTTI_FABRIC=.*incast=' "$work/report")
    start_ranks "0 1" env "$setting" "${patience[@]}" "$rank" allreduce 1000000
}

# The bytes that the hosts have sent on a rail.
bytes_on_rail() {
    awk -v port="rail$1port" 'index($1, port) { sum += $2 } END { printf "%.0f\n", sum }' /proc/net/dev
}

test_rails() {
    local rail vector=$((8 << 20))

    export TUTTI_RAILS=rail0,rail1 TUTTI_INTERFACE=eth0
    # shellcheck disable=SC2064 # nothing in it changes
    trap "ip -batch - <<<'$(printf 'link delete %s\n' rail{0,1}{port{0..3},})'" EXIT
    add_rail 0
    add_rail 1
    by_hand "0 0 1 1 2 2 3 3" allreduce "$vector"
    for rail in 0 1; do
        (($(bytes_on_rail "$rail") >= vector * 29 / 10)) # of the 6 vectors that must travel
    done
    by_hand "0 1 1 2" collectives 3
    for rail in 0 1; do
        : >"$work/ranks"
        TUTTI_SILENCE=3 ranks_pass 4 by_hand "0 1 1 2" "rail$rail" &
        await all_are_running
        ip link set "rail${rail}port1" nomaster
        wait $!
        ip link set "rail${rail}port1" master "rail$rail"
    done
}

# container HOST RANK WRAPPER...: has the network of that host, and this machine's name.
container() {
    TUTTI_RANK=$2 TUTTI_SIZE=2 TUTTI_ADDRESS=host0:7000 nsenter --target "$(<"$work/$1.pid")" \
        --net --mount --wd="$PWD" "${@:3}" "${patience[@]}" "$rank" allreduce 1000000
}

test_containers_of_one_name() {
    local shared

    # With and without shared memory between them, which UCX would use.
    for shared in env "unshare --ipc --pid --fork --mount-proc"; do
        # shellcheck disable=SC2086 # the command has several words
        container host0 0 $shared &
        # shellcheck disable=SC2086
        container host1 1 $shared
        wait $!
    done
}

test_containers_share_cores() {
    local core

    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    start_ranks "0 1" "${patience[@]}" taskset --cpu-list "$core" "$rank" share_a_core
}

# outlives COUNT COMMAND...: four ranks of examples/heat lose that many, and end with the right bits.
outlives() {
    local bits

    bits=$(UCX_NET_DEVICES=lo on host0 "$PWD/tutti-run" -n 4 "$heat" | sed 's/.*bits //')
    # A launcher's status tells of the deaths.
    "${@:2}" >"$work/ranks" || true
    grep "^after $1 replacements, .* bits $bits\$" "$work/ranks"
}

# Runs its arguments again whenever they are killed, so that the launcher sees no failure.
# shellcheck disable=SC2016 # the inner shell expands these
again=(sh -c 'until "$@"; do [ $? -gt 128 ] || exit; export TUTTI_RESPAWNED=1; done' -)

heat_on() {
    TUTTI_RANK=$2 TUTTI_SIZE=4 TUTTI_ADDRESS=$work/bootstrap on "$1" "${patience[@]}" "$heat" 0 3
}

# Rank 0 comes back on a host that the job has not had before, and rank 3 on rank 0's old one.
replace_by_hand() {
    local processes=()

    { heat_on host0 0 || heat_on host2 0; } &
    processes+=($!)
    for r in 1 2; do
        heat_on host1 "$r" &
        processes+=($!)
    done
    heat_on host1 3 || heat_on host0 3
    wait_for_each "${processes[@]}"
}

test_replaced_by_hand() {
    outlives 2 replace_by_hand
}

# With --enable-recovery on several hosts, Open MPI 4.1's mpirun may stay after its last rank.
until_result() {
    "$@" &
    await grep -q bits "$work/ranks"
    kill -9 "$(<"$work/mpirun.pid")"
}

test_open_mpi() {
    # The interface is named for mpirun's own daemons.
    local mpirun=(on host0 "${patience[@]}" mpirun.openmpi --allow-run-as-root --bind-to none
        --mca plm_rsh_agent "$work/rsh" --mca oob_tcp_if_include eth0)

    needs mpirun.openmpi
    ranks_pass 4 "${mpirun[@]}" --host host0:2,host1:2 "$rank" collectives 2
    outlives 2 until_result "${mpirun[@]}" --enable-recovery --report-pid "$work/mpirun.pid" \
        --host host0:3,host1:3 "$heat" --spares 2 0 3
    outlives 2 "${mpirun[@]}" -x TUTTI_ADDRESS="$work/bootstrap" --host host0:2,host1:2 \
        "${again[@]}" "$heat" 0 3
}

test_mpich() {
    local mpiexec=(on host0 "${patience[@]}" mpiexec.hydra -launcher rsh -launcher-exec "$work/rsh"
        -hosts "host1:1,host2:3")

    needs mpiexec.hydra
    ranks_pass 4 "${mpiexec[@]}" -n 4 "$rank" collectives 2
    outlives 2 "${mpiexec[@]}" -n 4 -env TUTTI_ADDRESS "$work/bootstrap" "${again[@]}" "$heat" 0 3
    # shellcheck disable=SC2016 # the inner shell expands these
    outlives 2 "${mpiexec[@]}" -n 6 sh -c '"$@" || [ $? -gt 128 ]' - "$heat" --spares 2 0 3
}

two_torchrun_agents() {
    local agents=()

    for node in 0 1; do
        on "host$node" "${patience[@]}" torchrun --nnodes 2 --node-rank "$node" --nproc-per-node 2 \
            --master-addr host0 --no-python "$@" &
        agents+=($!)
    done
    wait_for_each "${agents[@]}"
}

test_pytorch() {
    needs torchrun
    ranks_pass 4 two_torchrun_agents "$rank" collectives 2
    outlives 2 two_torchrun_agents "${again[@]}" "$heat" 0 3
}

# launcher NAME COUNT: prints the command that starts that many ranks on this host.
launcher() {
    case $1 in
    tutti-run) echo "$PWD/tutti-run --no-bind -n $2" ;;
    mpirun) echo "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca ras ^slurm -n $2" ;;
    mpiexec) echo "mpiexec.hydra -launcher fork -hosts localhost -n $2" ;;
    torchrun) echo "torchrun --master-addr 127.0.0.1 --no-python --nproc-per-node $2" ;;
    srun) echo "srun --mpi=pmi2 --overlap --nodes 1 --ntasks $2" ;;
    esac
}

# One rank of each launcher starts two of each other one.
nest_launchers() {
    local launchers=(tutti-run mpirun mpiexec torchrun srun) outer inner command

    needs mpirun.openmpi mpiexec.hydra torchrun
    for outer in "${launchers[@]}"; do
        for inner in "${launchers[@]}"; do
            [[ $inner != "$outer" ]] || continue
            read -ra command <<<"$(launcher "$outer" 1) $(launcher "$inner" 2)"
            echo "$inner inside $outer"
            if [[ $outer/$inner == tutti-run/srun ]]; then
                # These look like variables that a script has set for srun's task.
                on host0 "${patience[@]}" "${command[@]}" "$rank" collectives 1 &>"$work/ranks" || true
                grep "cannot tell whether tutti-run .* or srun" "$work/ranks"
            else
                ranks_pass 2 on host0 "${patience[@]}" "${command[@]}" "$rank" collectives 1
            fi
        done
    done
}

test_slurm() {
    needs munged slurmctld slurmd srun
    start_slurm
    for mpi in none pmix; do
        for nodes in 1 2; do
            ranks_pass 4 on host0 "${patience[@]}" srun --mpi="$mpi" --nodes "$nodes" --ntasks 4 \
                "$rank" collectives "$nodes"
        done
    done
    outlives 2 on host0 "${patience[@]}" srun --no-kill --nodes 2 --ntasks 6 "$heat" --spares 2 0 3
    outlives 2 on host0 "${patience[@]}" srun --nodes 2 --ntasks 4 "${again[@]}" "$heat" 0 3
    nest_launchers
}

shopt -s inherit_errexit
(($#)) || set -- "${tests[@]}"
failed=0
for name; do
    # Inside an "if" or before "||", the test's own "set -e" would be ignored.
    set +e
    (set -e && "test_$name") &>"$work/$name.log"
    case $? in
    0) echo "$name: passed" && sed -n 's/^note:/ /p' "$work/$name.log" ;;
    77) echo "$name: SKIPPED ($(<"$work/$name.log"))" ;;
    *) echo "$name: FAILED" && cat "$work/$name.log" && failed=1 ;;
    esac
done
exit $failed
