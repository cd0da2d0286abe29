#!/bin/bash
# The comparison behind `make check-abi` accepts additions, and nothing else.
set -euo pipefail
cd "${srcdir:?run this through make check}/packaging"

if ! command -v abidiff >/dev/null; then
    echo "SKIPPED (abidiff is missing; Debian's abigail-tools has it)"
    exit 77
fi
edited=$(mktemp)
trap 'rm -f "$edited"' EXIT
status=0

# Arguments: the verdict, what the change is, and a sed script that makes it. "earlier" turns the
# roles round, so that the script makes the stored description.
expect() {
    local verdict=refused pair=(libtutti.abi "$edited")

    sed -E "$3" libtutti.abi >"$edited"
    [[ ${4-} != earlier ]] || pair=("$edited" libtutti.abi)
    ./compare_abi.sh "${pair[@]}" >/dev/null 2>&1 && verdict=accepted
    cmp -s libtutti.abi "$edited" && verdict="not made"
    [[ $verdict == "$1" ]] || { echo "FAIL: $2 was $verdict" && status=1; }
}

no_barrier="/elf-symbol name='tutti_barrier'/d; /function-decl name='tutti_barrier'/,/<\/function-decl/d"
no_mapped="/TUTTI_LINK_MAPPED/d"
message="/class-decl name='tutti_message'/,/<\/class-decl/"
# The last member of tutti_message_t is an int at bit 320, and 32 bits of padding follow it.
member_at() {
    printf '%s\\n' "<data-member access='public' layout-offset-in-bits='$1'>" \
        "<var-decl name='more' type-id='$int'/>" "</data-member>"
}
int=$(grep -m1 "<type-decl name='int'" libtutti.abi | cut -d"'" -f6)
grown="$message{ s/size-in-bits='384'/size-in-bits='448'/; s|</class-decl>|$(member_at 384)&| }"

expect accepted "a new function" "$no_barrier" earlier
expect accepted "a new enumerator" "$no_mapped" earlier
expect accepted "a member past the end" "$grown"
expect refused "a lost function" "$no_barrier"
expect refused "a lost enumerator" "$no_mapped"
expect refused "a function's new version" "/tutti_barrier/s/TUTTI_1\.0/TUTTI_9.0/"
expect refused "a lost parameter" "/function-decl name='tutti_barrier'/{ n; d }"
expect refused "an enumerator's new value" "/TUTTI_LINK_MAPPED/s/'2'/'7'/"
expect refused "a new enumerator at a taken value" "/TUTTI_LINK_MAPPED/{ p; s/MAPPED/OTHER/ }"
expect refused "a member in the padding" "${message}s|</class-decl>|$(member_at 352)&|"
expect refused "a renamed member" "${message}s/'peer'/'other'/"
expect refused "a moved member of a grown struct" "$grown; ${message}s/bits='320'/bits='352'/"
expect refused "a library without types" "/<abi-instr/,/<\/abi-instr/d"
exit $status
