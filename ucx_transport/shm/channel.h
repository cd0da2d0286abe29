/* A channel is a ring of cells from one rank to another, with a ring of bytes for short data that
 * does not fit in a cell. Its counters only grow, and each has one writer. */
#ifndef TT_TRANSPORT_SHM_CHANNEL_H
#define TT_TRANSPORT_SHM_CHANNEL_H

#include <stdatomic.h>

#include "ucx_transport/link.h"
#include "ucx_transport/shm/route.h"

#define TT_CELLS 64
#define TT_INLINE_BYTES 48
#define TT_CELL_REFERS UINT32_MAX
#define TT_PREFETCHED_BYTES ((size_t)4 * TT_CACHE_LINE)
#define TT_REWIND_EVERY (16 * TT_KIB)

/* Two cache lines: CPUs fetch them in pairs. */
#define TT_APART _Alignas(2 * TT_CACHE_LINE)

/* One fragment of a transfer. A small payload shares the line with its ticket and signature. */
typedef struct {
    _Alignas(TT_CACHE_LINE) _Atomic uint32_t ticket; /* counts the channel's cells from 1 */
    uint32_t bytes; /* or TT_CELL_REFERS; staged if they do not fit */
    uint64_t signature;
    union {
        char payload[TT_INLINE_BYTES];
        struct {
            union {
                uint64_t staged_at; /* from the start of the ring; it may lead on into a pool */
                tt_reference_t reference;
            };
            /* These only with TT_SHORT_BYTES or more. */
            tt_store_mode_t timed;
            tt_route_timing_t route_timed;
            float sender_seconds;
        };
    };
} tt_cell_t;

_Static_assert(sizeof(tt_cell_t) == TT_CACHE_LINE, "a cell is one cache line");

typedef struct {
    TT_APART _Atomic uint32_t consumed;
    _Atomic uint32_t wanted; /* the last ticket for which the reader has had to wait */
    uint64_t unread;         /* what it could not read of the last reference that may stay unread */
    /* What the reader has found faster. */
    TT_APART _Atomic bool non_temporal;
    _Atomic bool through_kernel[TT_ROUTE_CLASSES];
    TT_APART tt_cell_t cells[TT_CELLS];
    char staging[];
} tt_channel_t;

/* What a rank shows to the others, in the job or in a communicator. */
typedef struct {
    TT_APART _Atomic bool expects_ring;
    _Atomic bool abandoned;
    _Atomic int writers; /* peers inside a kernel copy to this rank */
    _Atomic int senders; /* peers that have begun to send it active messages */
} tt_presence_t;

/* This rank's end of the two channels that it has with a peer. */
typedef struct {
    tt_channel_t *out, *in;
    tt_presence_t *presence; /* the peer's */
    uint32_t published;      /* cells of `out` */
    uint32_t seen_consumed;  /* cells of `out`, when last looked at */
    uint32_t consumed;       /* cells of `in` */
    size_t next_short_at;    /* in the ring of `in`, unless the writer goes back to its start */
    uint64_t doorbell;
    const tt_doorbell_t *own_doorbell;
    size_t staging_bytes;            /* a power of two */
    uint64_t staged;                 /* bytes of out's staging ever taken */
    uint64_t staged_after[TT_CELLS]; /* the same, after each cell */
} tt_channel_end_t;

TT_INLINE void tt_channel_wake(const tt_channel_end_t *end)
{
    _Atomic bool *expects_ring = &end->presence->expects_ring;

    if (TT_UNLIKELY(atomic_load_explicit(expects_ring, memory_order_relaxed)) &&
        atomic_exchange(expects_ring, false))
        tt_doorbell_ring(end->own_doorbell, end->doorbell);
}

/* The counter stays in the receiver's cache unless the old reading is not enough. */
TT_INLINE bool tt_cell_is_consumed(tt_channel_end_t *end, uint32_t ticket)
{
    if (TT_LIKELY((int32_t)(end->seen_consumed - ticket) >= 0))
        return true;
    end->seen_consumed = atomic_load_explicit(&end->out->consumed, memory_order_acquire);
    return (int32_t)(end->seen_consumed - ticket) >= 0;
}

/* The next cell to fill, or NULL. One stays free, so that staged_after still holds the last
 * consumed one. */
TT_INLINE tt_cell_t *tt_cell_to_fill(tt_channel_end_t *end)
{
    uint32_t ticket = end->published + 1;

    return tt_cell_is_consumed(end, ticket - (TT_CELLS - 1)) ? &end->out->cells[ticket % TT_CELLS]
                                                             : NULL;
}

/* How much of the ring is taken up to `position`, as last seen. */
TT_INLINE size_t tt_staging_taken(const tt_channel_end_t *end, uint64_t position)
{
    return position - end->staged_after[end->seen_consumed % TT_CELLS];
}

/* While the reader keeps up, short messages stay at the start of the ring: with many peers,
 * going round every ring would flush the caches. Asking costs a cache miss, so it is rare. */
TT_INLINE bool tt_staging_may_rewind(tt_channel_end_t *end, size_t bytes)
{
    size_t offset = end->staged & (end->staging_bytes - 1);

    if (TT_LIKELY(offset % TT_REWIND_EVERY >= bytes || offset < tt_max(8 * bytes, TT_REWIND_EVERY)))
        return false;
    tt_cell_is_consumed(end, end->published);
    return tt_staging_taken(end, end->staged) <= offset / 4;
}

/* Where the cell's `bytes` go: into the cell, or into the staging ring. NULL if that is full. */
TT_INLINE char *tt_cell_make_room(tt_channel_end_t *end, tt_cell_t *cell, size_t bytes)
{
    size_t mask = end->staging_bytes - 1;
    uint64_t start = end->staged;

    if (bytes <= TT_INLINE_BYTES)
        return cell->payload;
    if ((start & mask) + bytes > end->staging_bytes || tt_staging_may_rewind(end, bytes))
        start = (start | mask) + 1;
    uint64_t stop = start + tt_round_up(bytes, 2 * (size_t)TT_CACHE_LINE);
    if (tt_staging_taken(end, stop) > end->staging_bytes) {
        tt_cell_is_consumed(end, end->published);
        if (tt_staging_taken(end, stop) > end->staging_bytes)
            return NULL;
    }
    end->staged = stop;
    return end->out->staging + (start & mask);
}

/* `room` is what tt_cell_make_room or the pool gave, or NULL if the cell holds a reference. The
 * reader polls the cell's line, so all of its header is written at once, last. */
TT_INLINE void tt_cell_publish(tt_channel_end_t *end, tt_cell_t *cell, const char *room,
                               size_t bytes, uint64_t signature)
{
    uint32_t ticket = ++end->published;

    if (room && bytes > TT_INLINE_BYTES)
        cell->staged_at = (uint64_t)(room - end->out->staging);
    cell->bytes = room ? (uint32_t)bytes : TT_CELL_REFERS;
    cell->signature = signature;
    atomic_store_explicit(&cell->ticket, ticket, memory_order_release);
    end->staged_after[ticket % TT_CELLS] = end->staged;
    tt_channel_wake(end);
}

/* The next cell to read, or NULL. */
TT_INLINE const tt_cell_t *tt_cell_arrived(const tt_channel_end_t *end)
{
    uint32_t ticket = end->consumed + 1;
    const tt_cell_t *cell = &end->in->cells[ticket % TT_CELLS];

    return atomic_load_explicit(&cell->ticket, memory_order_acquire) == ticket ? cell : NULL;
}

/* While polling: the lines of the next short data then cross beside their cell, and not after it.
 * For longer data, that would take lines from the writer while it fills them. */
TT_INLINE void tt_cell_prefetch(const tt_channel_end_t *end, size_t bytes)
{
    if (bytes <= TT_INLINE_BYTES || bytes > TT_PREFETCHED_BYTES)
        return;
    for (size_t at = 0; at < bytes; at += TT_CACHE_LINE)
        __builtin_prefetch(end->in->staging + end->next_short_at + at);
}

/* The reader says that it will consume the next cell as soon as it comes. */
TT_INLINE void tt_cell_want(const tt_channel_end_t *end)
{
    if (atomic_load_explicit(&end->in->wanted, memory_order_relaxed) == end->consumed + 1)
        return;
    atomic_store_explicit(&end->in->wanted, end->consumed + 1, memory_order_relaxed);
    tt_channel_wake(end);
}

TT_INLINE bool tt_cell_is_wanted(const tt_channel_end_t *end)
{
    return atomic_load_explicit(&end->out->wanted, memory_order_relaxed) == end->published + 1;
}

/* Of a cell that holds no reference. */
TT_INLINE const char *tt_cell_data(const tt_channel_end_t *end, const tt_cell_t *cell)
{
    return cell->bytes <= TT_INLINE_BYTES ? cell->payload : end->in->staging + cell->staged_at;
}

TT_INLINE void tt_cell_consume(tt_channel_end_t *end)
{
    const tt_cell_t *cell = &end->in->cells[(end->consumed + 1) % TT_CELLS];

    if (cell->bytes > TT_INLINE_BYTES && cell->bytes < TT_SHORT_BYTES)
        end->next_short_at =
            (cell->staged_at + tt_round_up(cell->bytes, 2 * (size_t)TT_CACHE_LINE)) &
            (end->staging_bytes - 1);
    atomic_store_explicit(&end->in->consumed, ++end->consumed, memory_order_release);
    tt_channel_wake(end);
}

#endif
