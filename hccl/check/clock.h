/* Vector clocks. An actor is a stream, a secondary thread or a rank's host, and its time is the
 * number of its task. A clock holds, for each actor, the last task that is known to have ended. */
#ifndef TT_HCCL_CHECK_CLOCK_H
#define TT_HCCL_CHECK_CLOCK_H

#include "hccl/notify.h"

#define TT_HCCL_HOST_ID TT_HCCL_THREAD_IDS
#define TT_HCCL_ACTORS_PER_RANK (TT_HCCL_THREAD_IDS + 1)

/* A wait on the way by which a clock learnt an actor's time. Had another record released that wait,
 * the clock might know `gain` tasks fewer. All zeros is no wait. */
typedef struct {
    uint32_t waiter; /* an actor */
    uint32_t task;   /* the low bits of its time */
    uint32_t notify; /* a key that only the waiter's rank understands */
    uint32_t gain;
} tt_hccl_hop_t;

/* Only the two ends of the way are kept, so that a tick has a fixed size. */
enum { TT_HCCL_FIRST_HOP, TT_HCCL_LAST_HOP, TT_HCCL_HOPS };

typedef struct {
    uint32_t actor;
    uint64_t time;
    tt_hccl_hop_t hops[TT_HCCL_HOPS];
} tt_hccl_tick_t;

/* All zeros is a clock that knows nothing. */
typedef struct {
    tt_hccl_tick_t *ticks; /* sorted by actor */
    size_t count;
} tt_hccl_clock_t;

/* Its time is 0 for an actor of which nothing is known. */
tt_hccl_tick_t tt_hccl_clock_find(const tt_hccl_clock_t *clock, uint32_t actor);

/* Adds what `other` knows. */
HcclResult tt_hccl_clock_join(tt_hccl_clock_t *clock, const tt_hccl_clock_t *other);

/* The same for the clock of a record, which has released the given wait. */
HcclResult tt_hccl_clock_join_at(tt_hccl_clock_t *clock, const tt_hccl_clock_t *other,
                                 tt_hccl_hop_t wait);

HcclResult tt_hccl_clock_advance(tt_hccl_clock_t *clock, uint32_t actor, uint64_t time);

#endif
