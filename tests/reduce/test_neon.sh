#!/bin/sh
# Cross-compiles the NEON kernels and compares them with scalar code under qemu-user.
set -eu
: "${srcdir:?run this through make check}"

for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    if ! command -v $tool >/dev/null; then
        echo "SKIPPED: $tool is missing (Debian's gcc-aarch64-linux-gnu and qemu-user have them)"
        exit 77
    fi
done

config=$PWD/config.h
program=$(mktemp)
trap 'rm -f "$program"' EXIT
cd "$srcdir"
aarch64-linux-gnu-gcc -std=c11 -O2 -Wall -Wextra -Werror -static \
    -D_GNU_SOURCE -include "$config" -Iinclude -Isrc -I. \
    src/reduce/reduce.c src/reduce/neon.c src/reduce/pairs.c src/reduce/portable.c \
    src/util/names.c \
    tests/reduce/compare.c tests/reduce/emulated.c tests/reduce/samples.c tests/reduce/scalar.c \
    -lm -o "$program"
qemu-aarch64 "$program" neon
