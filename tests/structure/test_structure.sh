#!/bin/bash
# Includes point down, and each shared name has one definition.
set -euo pipefail
checks=$(cd "${srcdir:?run this through make check}/tests/structure" && pwd)
sample=$(mktemp -d)
trap 'rm -rf "$sample"' EXIT

# Checks the tree that is its argument.
check() (
    cd "$1"
    mapfile -t files < <(find examples hccl include mpi perf python src ucx_transport \
        \( -name build -o -name '.*' \) -prune -o -regex '.*\.[ch]\(pp\)?' -print 2>/dev/null | sort)
    awk -f "$checks/includes.awk" "${files[@]}" && awk -f "$checks/definitions.awk" "${files[@]}"
)

# Arguments: a file, a line that it must not have, and words of the complaint.
refuses() {
    mkdir -p "$(dirname "$sample/$1")"
    printf '%b\n' "$2" >"$sample/$1"
    if complaint=$(check "$sample") || [[ $complaint != *"$3"* ]]; then
        echo "FAIL: the check missed \"$2\" in $1"
        exit 1
    fi
    rm "$sample/$1"
}

mkdir -p "$sample"/src/{engine,util}
printf '%s\n' '#ifndef GUARD' '#define GUARD' 'typedef struct {' '} tt_one_t;' >"$sample/src/engine/a.h"
echo 'typedef int tt_two_t;' >"$sample/src/util/b.h"
refuses src/control/x.c '#include "engine/a.h"' "src/control may not include engine/a.h"
refuses src/layers/x.c '#include "engine/a.h"' "src/layers may not"
refuses hccl/x.c '#include <util/b.h>' "hccl may not"
refuses perf/x.c '#include "../src/util/b.h"' "a path with .."
refuses ucx_transport/shm/x.c '#include <ucp/api/ucp.h>' "ucx_transport/shm may not"
refuses src/new/x.c '' "src/new has no place"
refuses src/util/x.h '#ifndef GUARD\n#define GUARD' "GUARD is also defined"
refuses src/util/x.c 'typedef enum { A, B } tt_one_t;' "tt_one_t is also defined"
refuses src/util/x.h 'typedef void (*tt_two_t)(int);' "tt_two_t is also defined"

check "$srcdir"
