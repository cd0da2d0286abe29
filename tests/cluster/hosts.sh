# shellcheck shell=bash
# Four hosts made of namespaces, host0 to host3, and the switch between them. A script that sources
# this file starts again as the first process of a namespace with no route out, so that every
# process, mount and address that it makes ends with it.
PATH=$PATH:/usr/sbin:/sbin
sandbox=(unshare --net --mount --pid --fork --kill-child --mount-proc)

if [[ ! -v in_sandbox ]] || (($$ != 1)); then
    if ((EUID != 0)) || ! command -v ip >/dev/null || ! "${sandbox[@]}" true; then
        echo "SKIPPED (needs iproute2, and root with the right to make namespaces)"
        exit 77
    fi
    in_sandbox=yes exec "${sandbox[@]}" "$0" "$@"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
unset "${!UCX_@}" "${!TUTTI_@}"

# await COMMAND...: repeats it until it succeeds, for up to a minute.
await() {
    local deadline=$((SECONDS + 60))

    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.05
    done
}

# on HOST COMMAND...
on() {
    nsenter --target "$(<"$work/$1.pid")" --net --uts --ipc --mount --wd="$PWD" "${@:2}"
}

# start_ranks "HOST OF RANK 0, OF RANK 1, ..." COMMAND...: the root address is a path, so that ranks
# must find the right one of rank 0's addresses.
start_ranks() {
    local hosts r process processes=() status=0

    read -ra hosts <<<"$1"
    for r in "${!hosts[@]}"; do
        TUTTI_RANK=$r TUTTI_SIZE=${#hosts[@]} TUTTI_ADDRESS=$work/bootstrap \
            on "host${hosts[r]}" "${@:2}" &
        processes+=($!)
    done
    for process in "${processes[@]}"; do
        wait "$process" || status=$?
    done
    return $status
}

# Like a machine that runs Docker, each host has a bridge that is up, has the same address as the
# others' and leads nowhere. It comes first, and its larger MTU makes it look faster.
add_host() {
    local name=host$1

    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --net --uts --ipc --mount sh -ec 'hostname "$1"; mount -t sysfs none /sys
        mount -t tmpfs none /dev/shm; echo $$ >"$2"; exec sleep infinity' - "$name" "$work/$name.pid" &
    await test -s "$work/$name.pid"
    on "$name" ip -batch - <<END
link set lo up
link add docker0 up type bridge
link add container0 up mtu 9000 master docker0 type veth peer name container1 mtu 9000
link set container1 up
address add 198.51.100.1/24 dev docker0
link add eth0 up type veth peer name port$1 netns $$
address add 192.0.2.1$1/24 dev eth0
END
    ip link set "port$1" up master switch
    echo "192.0.2.1$1 $name" >>"$work/hosts"
}

# add_rail N: another switch, railN, to which each host has an interface of that name.
add_rail() {
    local number

    ip link add "rail$1" up mtu 9000 type bridge
    for number in 0 1 2 3; do
        on "host$number" ip -batch - <<END
link add rail$1 up mtu 9000 type veth peer name rail$1port$number mtu 9000 netns $$
address add 203.0.113.$((16 * $1 + number + 1))/28 dev rail$1
END
        ip link set "rail$1port$number" up master "rail$1"
    done
    for number in 0 1 2 3; do
        await on "host$number" grep -q up "/sys/class/net/rail$1/operstate"
    done
}

# limit_rail N MBIT/S: in both directions of each host's link. The queues are too long to overflow.
limit_rail() {
    local bucket=(root tbf rate "${2}mbit" burst 64k limit 32m) number

    for number in 0 1 2 3; do
        on "host$number" tc qdisc replace dev "rail$1" "${bucket[@]}"
        tc qdisc replace dev "rail$1port$number" "${bucket[@]}"
    done
}

is_connected() {
    [[ $(on "$1" cat /sys/class/net/{eth0,docker0}/operstate) == up?up ]]
}

# The bytes that all hosts have sent to the switch.
bytes_between_hosts() {
    awk '$1 ~ /^port/ { sum += $2 } END { printf "%.0f\n", sum }' /proc/net/dev
}

echo "127.0.0.1 localhost" >"$work/hosts"
mount --bind "$work/hosts" /etc/hosts
ip link add switch up type bridge
for number in 0 1 2 3; do
    add_host $number
done
for number in 0 1 2 3; do
    await is_connected host$number
done

# Stands in for rsh: a launcher calls it with a host and a command line.
cat >"$work/rsh" <<END
#!/bin/bash
work=$work
$(declare -f on)
on "\$1" sh -c "\${*:2}"
END
chmod +x "$work/rsh"
