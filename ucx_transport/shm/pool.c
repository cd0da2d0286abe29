#include "ucx_transport/shm/pool.h"

#define FRAGMENT_BYTES (64 * TT_KIB)
/* Ranks that share a core share its cache, and a long queue is evicted before its reader runs. */
#define OVERSUBSCRIBED_FRAGMENT_BYTES (16 * TT_KIB)
#define OVERSUBSCRIBED_FOR_A_READER 4
/* The first slots are the reserve. */
#define RESERVED 2
#define NO_SLOT (-1)
/* Short fragments would otherwise all fall into the same cache sets. */
#define STAGGER ((size_t)10 * TT_CACHE_LINE)

size_t tt_pool_init(tt_pool_t *pool, int ranks, bool oversubscribed)
{
    pool->fragment_bytes = oversubscribed ? OVERSUBSCRIBED_FRAGMENT_BYTES : FRAGMENT_BYTES;
    pool->for_a_reader = oversubscribed ? OVERSUBSCRIBED_FOR_A_READER : TT_SLOTS_FOR_A_READER;
    pool->slot_count = (int)tt_min(RESERVED + (size_t)ranks * pool->for_a_reader, TT_POOL_SLOTS);
    pool->has_enough_for_all = RESERVED + (size_t)(ranks - 1) * pool->for_a_reader <= TT_POOL_SLOTS;
    pool->slots_touched = RESERVED;
    return (size_t)pool->slot_count * (pool->fragment_bytes + STAGGER);
}

static void release(tt_pool_t *pool, tt_holding_t *holding)
{
    for (; holding->count; holding->count--, holding->first++) {
        unsigned at = holding->first % TT_SLOTS_FOR_A_READER;
        uint32_t ticket = holding->tickets[at];

        /* After billions of short cells, an old ticket could seem to lie ahead. */
        if (holding->end->published - ticket < TT_CELLS &&
            !tt_cell_is_consumed(holding->end, ticket))
            return;
        pool->slots[holding->slots[at]].holders--;
    }
}

static bool is_awaited(const tt_slot_t *slot, const tt_transfer_t *transfer)
{
    return slot->readers_left > 0 && slot->signature == transfer->signature;
}

static int find_filled(const tt_pool_t *pool, const tt_transfer_t *transfer, size_t bytes)
{
    for (int i = RESERVED; transfer->readers > 1 && i < pool->slots_touched; i++) {
        const tt_slot_t *slot = &pool->slots[i];

        if (is_awaited(slot, transfer) && slot->content == transfer->content &&
            slot->source == tt_iter_data(&transfer->iter) && slot->bytes == bytes)
            return i;
    }
    return NO_SLOT;
}

/* With a transfer, it spares the slots that more of that call's readers are to get. */
static int find_idle(const tt_pool_t *pool, int first, int end, const tt_transfer_t *transfer)
{
    for (int i = first; i < end; i++)
        if (!pool->slots[i].holders && !(transfer && is_awaited(&pool->slots[i], transfer)))
            return i;
    return NO_SLOT;
}

/* A slot is quickest to write when only its next reader has cached it. So where the pool has enough
 * for all, each reader keeps to its own. */
static int find_own(tt_pool_t *pool, tt_holding_t *holding, const tt_transfer_t *transfer)
{
    unsigned owned = 0;

    if (!pool->has_enough_for_all || transfer->readers > 1)
        return NO_SLOT;
    for (int i = RESERVED; i < pool->slots_touched; i++) {
        const tt_slot_t *slot = &pool->slots[i];

        if (slot->reader == holding && !slot->holders && !is_awaited(slot, transfer))
            return i;
        owned += slot->reader == holding;
    }
    return owned < pool->for_a_reader && pool->slots_touched < pool->slot_count
               ? pool->slots_touched++
               : NO_SLOT;
}

/* Asking the readers costs a cache miss for each, and touching a new slot costs memory. */
static int find_empty(tt_pool_t *pool, const tt_channel_end_t *end, const tt_transfer_t *transfer)
{
    int slot = find_idle(pool, RESERVED, pool->slots_touched, transfer);
    tt_holding_t *holding;

    if (slot == NO_SLOT && pool->slots_touched >= RESERVED + (int)pool->for_a_reader) {
        SLIST_FOREACH(holding, &pool->holdings, link)
            release(pool, holding);
        slot = find_idle(pool, RESERVED, pool->slots_touched, transfer);
    }
    if (slot == NO_SLOT && pool->slots_touched < pool->slot_count)
        slot = pool->slots_touched++;
    if (slot == NO_SLOT)
        slot = find_idle(pool, RESERVED, pool->slot_count, NULL);
    if (slot == NO_SLOT && tt_cell_is_wanted(end))
        slot = find_idle(pool, 0, RESERVED, NULL);
    return slot;
}

char *tt_pool_take(tt_pool_t *pool, tt_holding_t *holding, tt_channel_end_t *end,
                   const tt_transfer_t *transfer, size_t bytes, bool *is_filled)
{
    if (TT_UNLIKELY(!holding->end)) {
        holding->end = end;
        SLIST_INSERT_HEAD(&pool->holdings, holding, link);
    }
    if (holding->count == pool->for_a_reader)
        release(pool, holding);
    if (holding->count == pool->for_a_reader)
        return NULL;

    int index = find_filled(pool, transfer, bytes);
    *is_filled = index != NO_SLOT;
    if (index == NO_SLOT)
        index = find_own(pool, holding, transfer);
    if (index == NO_SLOT && (index = find_empty(pool, end, transfer)) == NO_SLOT)
        return NULL;

    tt_slot_t *slot = &pool->slots[index];
    if (!*is_filled)
        *slot = (tt_slot_t){.readers_left = transfer->readers,
                            .signature = transfer->signature,
                            .content = transfer->content,
                            .source = tt_iter_data(&transfer->iter),
                            .bytes = bytes};
    pool->bytes_staged += *is_filled ? 0 : bytes;
    slot->reader = holding;
    slot->holders++;
    slot->readers_left--;

    unsigned at = (holding->first + holding->count++) % TT_SLOTS_FOR_A_READER;
    holding->tickets[at] = end->published + 1;
    holding->slots[at] = (uint8_t)index;
    return pool->base + (size_t)index * (pool->fragment_bytes + STAGGER);
}
