/* The two ends of a channel between neighbours. Counters only grow, and each has one writer. */
#ifndef TT_TRANSPORT_SHM_CHANNEL_H
#define TT_TRANSPORT_SHM_CHANNEL_H

#include "ucx_transport/shm/host.h"

/* A message below this size is always copied, as one cell: that costs less than waiting for its
 * reader. */
#define TT_SHORT_BYTES (2 * TT_KIB)
#define TT_REWIND_EVERY (16 * TT_KIB)

/* The counter stays in the receiver's cache unless the old reading is not enough. */
TT_INLINE bool tt_cell_is_consumed(tt_shm_peer_t *neighbour, uint32_t ticket)
{
    if (TT_LIKELY((int32_t)(neighbour->seen_consumed - ticket) >= 0))
        return true;
    neighbour->seen_consumed =
        atomic_load_explicit(&neighbour->out->consumed, memory_order_acquire);
    return (int32_t)(neighbour->seen_consumed - ticket) >= 0;
}

/* The next cell to fill, or NULL. One stays free, so that staged_after still holds the last
 * consumed one. */
TT_INLINE tt_cell_t *tt_cell_to_fill(tt_shm_peer_t *neighbour)
{
    uint32_t ticket = neighbour->published + 1;

    return tt_cell_is_consumed(neighbour, ticket - (TT_CELLS - 1))
               ? &neighbour->out->cells[ticket % TT_CELLS]
               : NULL;
}

/* How much of the ring is taken up to `end`, as last seen. */
TT_INLINE size_t tt_staging_taken(const tt_shm_peer_t *neighbour, uint64_t end)
{
    return end - neighbour->staged_after[neighbour->seen_consumed % TT_CELLS];
}

/* While the reader keeps up, short messages stay at the start of the ring: with many neighbours,
 * going round every ring would flush the caches. Asking costs a cache miss, so it is rare. */
TT_INLINE bool tt_staging_may_rewind(tt_shm_peer_t *neighbour, size_t bytes)
{
    size_t offset = neighbour->staged & (neighbour->staging_bytes - 1);

    if (TT_LIKELY(offset % TT_REWIND_EVERY >= bytes || offset < tt_max(8 * bytes, TT_REWIND_EVERY)))
        return false;
    tt_cell_is_consumed(neighbour, neighbour->published);
    return tt_staging_taken(neighbour, neighbour->staged) <= offset / 4;
}

/* Where the cell's `bytes` go: into the cell, or into the staging ring. NULL if that is full. */
TT_INLINE char *tt_cell_make_room(tt_shm_peer_t *neighbour, tt_cell_t *cell, size_t bytes)
{
    size_t mask = neighbour->staging_bytes - 1;
    uint64_t start = neighbour->staged;

    if (bytes <= TT_INLINE_BYTES)
        return cell->payload;
    if ((start & mask) + bytes > neighbour->staging_bytes ||
        tt_staging_may_rewind(neighbour, bytes))
        start = (start | mask) + 1;
    uint64_t end = start + tt_round_up(bytes, 2 * (size_t)TT_CACHE_LINE);
    if (tt_staging_taken(neighbour, end) > neighbour->staging_bytes) {
        tt_cell_is_consumed(neighbour, neighbour->published);
        if (tt_staging_taken(neighbour, end) > neighbour->staging_bytes)
            return NULL;
    }
    neighbour->staged = end;
    return neighbour->out->staging + (start & mask);
}

/* `room` is what tt_cell_make_room gave, or NULL if the cell holds a reference. The reader polls
 * the cell's line, so all of its header is written at once, last. */
TT_INLINE void tt_cell_publish(tt_shm_peer_t *neighbour, tt_cell_t *cell, const char *room,
                               size_t bytes, uint64_t signature)
{
    uint32_t ticket = ++neighbour->published;

    if (room && bytes > TT_INLINE_BYTES)
        cell->staged_at = (uint64_t)(room - neighbour->out->staging);
    cell->bytes = room ? (uint32_t)bytes : TT_CELL_REFERS;
    cell->signature = signature;
    atomic_store_explicit(&cell->ticket, ticket, memory_order_release);
    neighbour->staged_after[ticket % TT_CELLS] = neighbour->staged;
    tt_shm_peer_wake(neighbour);
}

/* The next cell to read, or NULL. */
TT_INLINE const tt_cell_t *tt_cell_arrived(const tt_shm_peer_t *neighbour)
{
    uint32_t ticket = neighbour->consumed + 1;
    const tt_cell_t *cell = &neighbour->in->cells[ticket % TT_CELLS];

    return atomic_load_explicit(&cell->ticket, memory_order_acquire) == ticket ? cell : NULL;
}

/* Of a cell that holds no reference. */
TT_INLINE const char *tt_cell_data(const tt_shm_peer_t *neighbour, const tt_cell_t *cell)
{
    return cell->bytes <= TT_INLINE_BYTES ? cell->payload
                                          : neighbour->in->staging + cell->staged_at;
}

TT_INLINE void tt_cell_consume(tt_shm_peer_t *neighbour)
{
    atomic_store_explicit(&neighbour->in->consumed, ++neighbour->consumed, memory_order_release);
    tt_shm_peer_wake(neighbour);
}

#endif
