#!/bin/bash
# Fails unless NEW keeps all of STORED. Both are descriptions that abidw wrote. NEW may add
# functions, enumerators at new values, and members past the end of a struct that has a size field.
# Usage: compare_abi.sh STORED NEW
set -euo pipefail
stored=$1 new=$2

# Prints NEW without the enumerators and members that it may add. Split at quotes, a line has its
# attributes' values in the even fields.
without_additions() {
    awk -F"'" -v OFS="'" '
        /<(enum|class)-decl / { type = $2 }
        NR == FNR {
            if (/<enumerator /) { known[type]; named[$2]; taken[type, $4] }
            if (/<class-decl .* size-in-bits=/) size[type] = $4
            if (/<var-decl name=.struct_?[sS]ize. /) grows[type]
            next
        }
        /<enumerator / && type in known && !($2 in named) {
            if (!((type, $4) in taken)) next
            print $2 " has the value of an earlier enumerator" >"/dev/stderr"
            exit 1
        }
        /<class-decl .* size-in-bits=/ && type in grows && $4 > size[type] { $4 = size[type] }
        /<data-member / { added = type in grows && $4 >= size[type] }
        !added
        /<\/data-member>/ { added = 0 }' "$stored" "$new"
}

if ! grep -q '<parameter ' "$new"; then
    echo "$new has no types; build with -g" >&2
    exit 1
fi
scratch=$(mktemp)
trap 'rm -f "$scratch"' EXIT
without_additions >"$scratch"
abidiff --no-added-syms --harmless "$stored" "$scratch"
