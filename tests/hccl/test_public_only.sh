#!/bin/sh
# The layer is a user of libtutti's public headers, and the orchestrations, which users copy, need
# nothing but <tutti/hccl.h>. Each is compiled in a copy from which nothing else can be reached.
set -eu
: "${srcdir:=.}"

copy=$(mktemp -d)
trap 'chmod -R u+w "$copy"; rm -rf "$copy"' EXIT
cp -R "$srcdir/include" "$srcdir/hccl" "$copy"

compile() {
    ${CC:-cc} -std=c11 -Wall -Werror -fsyntax-only -I"$copy/include" "$@"
}

find "$copy/hccl" -name '*.[ch]' | while read -r file; do
    compile -D_GNU_SOURCE -I"$copy" "$file"
done
compile -pedantic "$copy"/hccl/orchestrate/*.c

echo "Sources from outside hccl/ that the library is built from:"
! grep -E '(src|ucx_transport)/' "$srcdir/hccl/local.mk"
