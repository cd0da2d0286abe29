/* The schedules that a communicator has built. One depends on its algorithm and its shape, but not
 * on a count, a type or an operator, so a program needs only a few. */
#ifndef TT_ENGINE_SCHEDULES_H
#define TT_ENGINE_SCHEDULES_H

#include "engine/fast_path.h"

#define TT_SCHEDULE_BUCKET_BITS 7

typedef struct {
    const tt_algorithm_t *algorithm;
    uint64_t form;  /* the collective, the root and the flags */
    uint64_t peers; /* of a permutation */
} tt_schedule_key_t;

typedef struct tt_kept_schedule {
    struct tt_kept_schedule *next;
    tt_schedule_key_t key;
    tt_fast_path_t fast_path;
    tt_schedule_t schedule;
} tt_kept_schedule_t;

/* It starts zeroed. */
typedef struct {
    tt_kept_schedule_t *buckets[1 << TT_SCHEDULE_BUCKET_BITS];
    size_t count;
    size_t next_to_evict;
} tt_schedules_t;

TT_INLINE tt_schedule_key_t tt_schedule_key(const tt_plan_t *plan)
{
    const tt_shape_t *shape = &plan->shape;
    int flags = shape->in_place | shape->ordered << 1 | shape->widened << 2 | shape->divided << 3;

    return (tt_schedule_key_t){plan->algorithm,
                               (uint64_t)shape->root << 16 | shape->collective << 4 | flags,
                               (uint64_t)shape->source << 32 | (uint64_t)shape->destination};
}

TT_INLINE size_t tt_schedule_bucket(tt_schedule_key_t key)
{
    return tt_mix((uintptr_t)key.algorithm + key.peers, key.form) >> (64 - TT_SCHEDULE_BUCKET_BITS);
}

/* NULL if it has not been built. */
TT_INLINE const tt_kept_schedule_t *tt_schedules_find(const tt_schedules_t *schedules,
                                                      const tt_plan_t *plan)
{
    tt_schedule_key_t key = tt_schedule_key(plan);
    const tt_kept_schedule_t *kept = schedules->buckets[tt_schedule_bucket(key)];

    while (kept && TT_UNLIKELY(kept->key.algorithm != key.algorithm || kept->key.form != key.form ||
                               kept->key.peers != key.peers))
        kept = kept->next;
    return kept;
}

/* Builds it, which may evict another. */
tutti_status_t tt_schedules_add(tt_schedules_t *schedules, const tt_plan_t *plan,
                                const tt_topology_t *topology, tt_transport_t *transport,
                                const tt_kept_schedule_t **kept) TT_COLD;
void tt_schedules_free(tt_schedules_t *schedules);

#endif
