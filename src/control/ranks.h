/* Sets of ranks, one bit each, and the words that messages use for ranks and calls. */
#ifndef TT_CONTROL_RANKS_H
#define TT_CONTROL_RANKS_H

#include "control/journal.h"
#include "util/text.h"

static inline size_t tt_set_bytes(int size)
{
    return tt_divide_up((size_t)size, 8);
}

static inline bool tt_set_has(const uint8_t *set, int rank)
{
    return set[rank / 8] >> rank % 8 & 1;
}

static inline void tt_set_add(uint8_t *set, int rank)
{
    set[rank / 8] |= (uint8_t)(1 << rank % 8);
}

/* Returns whether `set` grew. */
bool tt_set_merge(uint8_t *set, const uint8_t *other, int size);
int tt_set_count(const uint8_t *set, int size);

/* "rank 1", "rank 1 and rank 4", or the first few "and 20 more". */
void tt_append_ranks(tt_text_t *text, const uint8_t *set, int size);

/* "allreduce(count=4, float32, sum)". */
void tt_append_call(tt_text_t *text, const tt_call_t *call);

#endif
