#include "control/ranks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "control/snapshot.h"

#define NAMED_RANKS 8

bool tt_set_merge(uint8_t *set, const uint8_t *other, int size)
{
    bool grew = false;

    for (size_t i = 0; i < tt_set_bytes(size); i++) {
        grew |= (other[i] & ~set[i]) != 0;
        set[i] |= other[i];
    }
    return grew;
}

int tt_set_count(const uint8_t *set, int size)
{
    int count = 0;

    for (int rank = 0; rank < size; rank++)
        count += tt_set_has(set, rank);
    return count;
}

void tt_append_ranks(tt_text_t *text, const uint8_t *set, int size)
{
    int count = tt_set_count(set, size);
    int named = 0;

    for (int rank = 0; rank < size && named < NAMED_RANKS; rank++) {
        if (!tt_set_has(set, rank))
            continue;
        tt_append(text, "%srank %d", named == 0 ? "" : named == count - 1 ? " and " : ", ", rank);
        named++;
    }
    if (named < count)
        tt_append(text, " and %d more", count - named);
}

static void append_type(tt_text_t *text, tutti_type_t type)
{
    if (type < TT_TYPE_COUNT)
        tt_append(text, ", %s", tutti_type_name(type));
    else
        tt_append(text, ", record of %zu bytes", tt_type_size(type));
}

static void append_op(tt_text_t *text, tutti_op_t op)
{
    if (op < TT_OP_COUNT)
        tt_append(text, ", %s", tutti_op_name(op));
    else
        tt_append(text, ", user reduction %d", (int)op - TUTTI_FIRST_USER_OP);
}

static void append_collective(tt_text_t *text, const tt_call_t *call)
{
    tutti_collective_t collective = (tutti_collective_t)call->kind;

    tt_append(text, "%s(", tutti_collective_name(collective));
    if (collective != TUTTI_BARRIER) {
        tt_append(text, "count=%" PRIu64, call->count);
        append_type(text, (tutti_type_t)call->type);
    }
    if (tt_collective_reduces(collective))
        append_op(text, (tutti_op_t)call->op);
    if (tt_collective_has_root(collective))
        tt_append(text, ", root=%d", (int)call->root);
    if (call->detail)
        tt_append(text, ", layout %08" PRIx32, (uint32_t)(call->detail ^ call->detail >> 32));
    tt_append(text, ")");
}

const char *tt_operation_name(unsigned operation)
{
    static const char *const others[TT_TALLY_OPERATIONS - TT_CALL_SPLIT] = {
        "comm_split",     "comm_dup", "mem_alloc", "mem_free", "window_create",
        "window_destroy", "send",     "recv",      "batch"};

    return operation < TT_COLLECTIVE_COUNT ? tutti_collective_name((tutti_collective_t)operation)
                                           : others[operation - TT_CALL_SPLIT];
}

void tt_append_call(tt_text_t *text, const tt_call_t *call)
{
    if (call->kind < TT_COLLECTIVE_COUNT) {
        append_collective(text, call);
    } else if (call->kind >= TT_CALL_REFUSED) {
        tt_append(text, "a refused call");
    } else {
        tt_append(text, "%s(", tt_operation_name(call->kind));
        if (call->kind == TT_CALL_WINDOW_CREATE)
            tt_append(text, "notifies=%" PRIu64, call->detail);
        else if (call->detail)
            tt_append(text, "object %" PRIu64, call->detail);
        tt_append(text, ")");
    }
}
