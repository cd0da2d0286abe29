/* Everything about a collective that does not depend on its buffers, and the caches that keep it.
 */
#ifndef TT_ENGINE_PLAN_H
#define TT_ENGINE_PLAN_H

#include "algo/select.h"
#include "control/journal.h"
#include "engine/fast_path.h"
#include "util/log.h"

#define TT_PLANS 64
#define TT_CACHED_SCHEDULES 128

typedef struct {
    tt_shape_t shape;
    tt_choice_t choice;
    tt_reducer_t
        reducer;   /* its unit is that of scratch and transfers, also where nothing reduces */
    uint32_t unit; /* of the caller's buffers */
    uint32_t schedule_index;
    uint64_t fingerprint; /* what the ranks compare of it; see tt_call_t */
    int divisor;
    tt_widen_fn widen;
    tt_finish_fn finish;
} tt_plan_t;

/* What a plan is made from. Arguments have been checked. */
typedef struct {
    uint64_t what; /* the first word of a tt_call_t that names the collective */
    size_t count;  /* as tt_select takes it */
    int source, destination;
    bool in_place;
} tt_plan_key_t;

/* One entry of the cache of plans. */
typedef struct {
    tt_plan_key_t key;
    tt_plan_t plan;
    enum { TT_FAST_PATH_UNTRIED, TT_FAST_PATH_NONE, TT_FAST_PATH_READY } state;
    tt_fast_path_t fast_path;
} tt_cached_plan_t;

typedef struct {
    tutti_reduce_fn function; /* NULL once it is freed */
    void *context;
    bool commutative;
} tt_user_op_t;

typedef struct {
    const tt_algorithm_t *algorithm; /* NULL in an empty entry */
    tt_shape_t shape;
    tt_schedule_t schedule;
} tt_cached_schedule_t;

typedef struct {
    int rank;
    bool reproducible;
    const tt_log_t *log;
    tt_topology_t topology;
    tt_selector_t *selector;
    tt_cached_plan_t prepared[TT_PLANS];
    tt_cached_schedule_t schedules[TT_CACHED_SCHEDULES];
    _Atomic int user_op_count; /* arguments are checked against it without the lock */
    tt_user_op_t user_ops[TUTTI_MAX_USER_OPS];
} tt_planner_t;

void tt_planner_free(tt_planner_t *planner);

static inline bool tt_planner_has_op(const tt_planner_t *planner, tutti_op_t op)
{
    unsigned index = (unsigned)op - TUTTI_FIRST_USER_OP;

    return index < (unsigned)planner->user_op_count && planner->user_ops[index].function;
}

void tt_planner_free_op(tt_planner_t *planner, tutti_op_t op);

/* `op` must be one that the type takes. */
tt_reducer_t tt_planner_reducer(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op);

tutti_status_t tt_plan_make(const tt_planner_t *planner, tt_cached_plan_t *prepared) TT_COLD;
tutti_status_t tt_schedule_cache_fill(tt_planner_t *planner, const tt_plan_t *plan) TT_COLD;

/* The entry lasts until the next call of this function. */
TT_INLINE tutti_status_t tt_planner_prepare(tt_planner_t *planner, const tt_plan_key_t *key,
                                            tt_cached_plan_t **prepared)
{
    uint64_t hash = tt_mix(tt_mix(0, key->what), key->count * 2 + key->in_place);
    tt_cached_plan_t *entry = &planner->prepared[hash / (UINT64_MAX / TT_PLANS + 1)];
    const tt_plan_key_t *held = &entry->key;

    *prepared = entry;
    if (TT_LIKELY(held->what == key->what && held->count == key->count &&
                  held->source == key->source && held->destination == key->destination &&
                  held->in_place == key->in_place && entry->plan.unit))
        return TUTTI_OK;
    entry->key = *key;
    return tt_plan_make(planner, entry);
}

TT_INLINE bool tt_shapes_equal(const tt_shape_t *a, const tt_shape_t *b)
{
    return a->collective == b->collective && a->root == b->root && a->source == b->source &&
           a->destination == b->destination && a->in_place == b->in_place &&
           a->ordered == b->ordered && a->widened == b->widened && a->divided == b->divided;
}

/* The schedule lasts until the next call of this function. */
TT_INLINE tutti_status_t tt_planner_schedule(tt_planner_t *planner, const tt_plan_t *plan,
                                             const tt_schedule_t **schedule)
{
    const tt_cached_schedule_t *cached = &planner->schedules[plan->schedule_index];

    *schedule = &cached->schedule;
    if (TT_LIKELY(cached->algorithm == plan->choice.algorithm &&
                  tt_shapes_equal(&cached->shape, &plan->shape)))
        return TUTTI_OK;
    return tt_schedule_cache_fill(planner, plan);
}

#endif
