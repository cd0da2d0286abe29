#include "engine/plan.h"

tt_reducer_t tt_planner_reducer(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op)
{
    tt_reducer_t reducer = {.type = type, .unit = (uint32_t)tt_type_size(type)};

    if (op >= TUTTI_FIRST_USER_OP) {
        reducer.function = planner->user_ops[op - TUTTI_FIRST_USER_OP].function;
        reducer.context = planner->user_ops[op - TUTTI_FIRST_USER_OP].context;
    } else {
        reducer.kernel = tt_kernels()->reduce[type][op];
    }
    return reducer;
}

/* Its cached plans go too, since the next reduction may get the same value. */
void tt_planner_free_op(tt_planner_t *planner, tutti_op_t op)
{
    planner->user_ops[op - TUTTI_FIRST_USER_OP].function = NULL;
    for (size_t i = 0; i < TT_PLANS; i++)
        if ((tt_call_t){.words = {planner->prepared[i].key.what}}.op == op)
            planner->prepared[i].plan.unit = 0;
}

static bool is_scan(tutti_collective_t collective)
{
    return collective == TUTTI_SCAN || collective == TUTTI_EXSCAN;
}

static int contributions(const tt_planner_t *planner, tutti_collective_t collective)
{
    if (is_scan(collective))
        return planner->rank + (collective == TUTTI_SCAN);
    return planner->topology.size;
}

static void add_reduction(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op,
                          tt_plan_t *plan)
{
    bool is_user = op >= TUTTI_FIRST_USER_OP;
    bool is_16_bit = type == TUTTI_FLOAT16 || type == TUTTI_BFLOAT16;
    bool rounds =
        tt_type_is_float(type) && (op == TUTTI_SUM || op == TUTTI_PROD || op == TUTTI_AVG);
    tt_shape_t *shape = &plan->shape;

    shape->ordered = planner->reproducible ||
                     (is_user && !planner->user_ops[op - TUTTI_FIRST_USER_OP].commutative);
    shape->widened = (planner->reproducible && is_16_bit && rounds) ||
                     (type == TUTTI_FLOAT16 && op == TUTTI_AVG);
    shape->divided = op == TUTTI_AVG;
    plan->reducer = tt_planner_reducer(planner, shape->widened ? TUTTI_FLOAT32 : type, op);
    plan->divisor = shape->divided ? contributions(planner, shape->collective) : 1;
    if (shape->widened) {
        plan->widen = tt_kernels()->widen[type];
        plan->finish = tt_kernels()->narrow[type];
    } else if (shape->divided) {
        plan->finish = tt_kernels()->divide[type];
    }
    /* A lone contribution meets no kernel, but must still come out as 0 or 1. */
    if (tt_op_is_logical(op) && (planner->topology.size == 1 || is_scan(shape->collective))) {
        shape->divided = true;
        plan->finish = tt_kernels()->to_truth[type];
    }
}

static uint32_t schedule_index(const tt_plan_t *plan)
{
    const tt_shape_t *shape = &plan->shape;
    uint64_t hash = tt_mix_text(shape->collective, tt_algorithm_name(plan->choice.algorithm));

    hash = tt_mix(hash, (uint64_t)shape->source << 32 | (uint64_t)shape->destination);
    hash = tt_mix(hash, (uint64_t)(shape->in_place | shape->ordered << 1 | shape->widened << 2 |
                                   shape->divided << 3));
    return (uint32_t)((hash + (uint64_t)shape->root) % TT_CACHED_SCHEDULES);
}

/* Ranks that would run one call in different ways must not take each other's data. */
static uint64_t fingerprint(const tt_planner_t *planner, const tt_plan_t *plan, tutti_op_t op)
{
    uint64_t hash = tt_mix_text(plan->choice.slice, tt_algorithm_name(plan->choice.algorithm));
    bool in_rank_order =
        op >= TUTTI_FIRST_USER_OP && !planner->user_ops[op - TUTTI_FIRST_USER_OP].commutative;

    hash = tt_mix(hash, (uint64_t)(plan->shape.ordered | plan->shape.widened << 1));
    return in_rank_order ? hash | TT_PLAN_IN_RANK_ORDER : hash & ~(uint64_t)TT_PLAN_IN_RANK_ORDER;
}

static tutti_status_t make(const tt_planner_t *planner, const tt_plan_key_t *key, tt_plan_t *plan)
{
    tt_call_t call = {.words = {key->what}};
    tutti_collective_t collective = (tutti_collective_t)call.kind;
    tutti_type_t type = (tutti_type_t)call.type;

    *plan = (tt_plan_t){.shape = {.collective = collective,
                                  .rank = planner->rank,
                                  .root = (int)call.root,
                                  .source = key->source,
                                  .destination = key->destination,
                                  .in_place = key->in_place},
                        .unit = (uint32_t)tt_type_size(type)};
    plan->reducer.unit = plan->unit;
    if (tt_collective_reduces(collective))
        add_reduction(planner, type, (tutti_op_t)call.op, plan);
    TT_TRY(tt_select(planner->selector, &plan->shape, key->count, plan->unit, &plan->choice));
    plan->schedule_index = schedule_index(plan);
    plan->fingerprint = fingerprint(planner, plan, (tutti_op_t)call.op);
    tt_log(planner->log, TT_LOG_INFO, "%s of %zu %s: algorithm %s",
           tutti_collective_name(collective), key->count, tutti_type_name(type),
           tt_algorithm_name(plan->choice.algorithm));
    return TUTTI_OK;
}

tutti_status_t tt_plan_make(const tt_planner_t *planner, tt_cached_plan_t *prepared)
{
    tutti_status_t status = make(planner, &prepared->key, &prepared->plan);

    prepared->state = TT_FAST_PATH_UNTRIED;
    if (status != TUTTI_OK)
        prepared->plan.unit = 0;
    return status;
}

static void forget(tt_cached_schedule_t *cached)
{
    if (cached->algorithm)
        tt_schedule_free(&cached->schedule);
    cached->algorithm = NULL;
}

tutti_status_t tt_schedule_cache_fill(tt_planner_t *planner, const tt_plan_t *plan)
{
    tt_cached_schedule_t *cached = &planner->schedules[plan->schedule_index];

    forget(cached);
    TT_TRY(tt_schedule_build(plan->choice.algorithm, &planner->topology, &plan->shape,
                             &cached->schedule));
    cached->algorithm = plan->choice.algorithm;
    cached->shape = plan->shape;
    return TUTTI_OK;
}

void tt_planner_free(tt_planner_t *planner)
{
    for (size_t i = 0; i < TT_CACHED_SCHEDULES; i++)
        forget(&planner->schedules[i]);
    if (planner->selector)
        tt_selector_destroy(planner->selector);
}
