#!/bin/bash
# Runs a command in an emulated x86-64 machine that has a Soft-RoCE device: rxe0, on interface roce0.
# Usage: guest.sh COMMAND [ARGUMENT]...
# The guest sees this machine's files read-only and has no network. It runs Debian's kernel, which
# is downloaded once into ~/.cache/tutti-ci and never installed. Needs neither root nor KVM.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
kernel=${XDG_CACHE_HOME:-$HOME/.cache}/tutti-ci/guest-kernel
# rdma_rxe loads crc32 by name, so no list of dependencies has it.
modules=(virtio_pci 9pnet_virtio 9p dummy crc32_generic rdma_rxe)
most_seconds=900

for tool in qemu-system-x86_64 busybox cpio depmod rdma apt-get; do
    if ! command -v $tool >/dev/null || [[ $(uname -m) != x86_64 ]]; then
        echo "SKIPPED (needs Debian on x86-64 with qemu-system-x86, busybox-static, cpio, kmod," \
            "iproute2 and ibverbs-providers)"
        exit 77
    fi
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Keeps the image, and the modules numbered in the order in which they load.
fetch_kernel() {
    local package release file number=100

    package=$(apt-cache show --no-all-versions linux-image-amd64 | sed -n 's/^Depends: \([^ ]*\).*/\1/p')
    release=${package#linux-image-}
    (cd "$work" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb package)
    depmod --basedir "$work/package" "$release"
    mkdir -p "$kernel/modules"
    for file in $(modprobe --config /dev/null --dirname "$work/package" --set-version "$release" \
        --all --show-depends "${modules[@]}" | grep -o '/[^ ]*\.ko[^ ]*'); do
        [[ -n $(find "$kernel/modules" -name "*-${file##*/}") ]] ||
            cp "$file" "$kernel/modules/$((number++))-${file##*/}"
    done
    mv "$work/package/boot/vmlinuz-$release" "$kernel/image"
}

pack_initramfs() {
    local root=$work/root

    mkdir -p "$root/machine"
    cp -r "$(command -v busybox)" "$kernel/modules" "$root"
    install "$(dirname "$0")/guest_init.sh" "$root/init"
    echo "cd ${PWD@Q} && ${*@Q}" >"$root/command"
    (cd "$root" && find . | cpio --create --format=newc --quiet) >"$work/initramfs"
}

# Another guest may be starting too.
mkdir -p "$kernel"
{
    flock 9
    [[ -e $kernel/image ]] || fetch_kernel
} 9>"$kernel/lock"
pack_initramfs "$@"
# The three serial ports carry the kernel's messages, the command's output and its status.
timeout --foreground $most_seconds qemu-system-x86_64 -nodefaults -no-reboot -display none \
    -accel tcg -cpu max -m 2G -kernel "$kernel/image" -initrd "$work/initramfs" \
    -append "console=ttyS0 loglevel=4 mitigations=off panic=-1" \
    -virtfs local,mount_tag=machine,path=/,readonly=on,security_model=none,multidevs=remap \
    -serial "file:$work/console" -serial stdio -serial "file:$work/status" </dev/null || true
if [[ ! -s $work/status ]]; then
    echo "The guest did not finish. Its last messages:" >&2
    sed "/Kernel panic/q" "$work/console" | tail -n 30 >&2
    exit 1
fi
exit "$(tr -dc 0-9 <"$work/status")"
