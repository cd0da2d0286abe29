#include "engine/plan.h"

#include <stdlib.h>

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

void tt_plan_add_reduction(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op,
                           tt_plan_t *plan)
{
    bool is_user = op >= TUTTI_FIRST_USER_OP;
    bool is_16_bit = type == TUTTI_FLOAT16 || type == TUTTI_BFLOAT16;
    bool rounds =
        tt_type_is_float(type) && (op == TUTTI_SUM || op == TUTTI_PROD || op == TUTTI_AVG);
    tt_shape_t *shape = &plan->shape;

    if (is_user && !planner->user_ops[op - TUTTI_FIRST_USER_OP].commutative)
        plan->fingerprint = TT_PLAN_IN_RANK_ORDER;
    shape->ordered = planner->reproducible || plan->fingerprint;
    shape->widened = (planner->reproducible && is_16_bit && rounds) ||
                     (type == TUTTI_FLOAT16 && op == TUTTI_AVG);
    shape->divided = op == TUTTI_AVG;
    plan->reducer = tt_planner_reducer(planner, shape->widened ? TUTTI_FLOAT32 : type, op);
    plan->divisor = shape->divided ? contributions(planner, shape->collective) : 1;
    if (shape->widened) {
        plan->widen = planner->kernels->widen[type];
        plan->finish = planner->kernels->narrow[type];
    } else if (shape->divided) {
        plan->finish = planner->kernels->divide[type];
    }
    /* A lone contribution meets no kernel, but must still come out as 0 or 1. */
    if (tt_op_is_logical(op) && (planner->topology.size == 1 || is_scan(shape->collective))) {
        shape->divided = true;
        plan->finish = planner->kernels->to_truth[type];
    }
}

/* Ranks that would run one call in different ways must not take each other's data. */
static uint64_t fingerprint(const tt_class_choice_t *choice, const tt_shape_t *shape)
{
    uint64_t hash = tt_mix_text(choice->slice_bytes, tt_algorithm_name(choice->algorithm));

    hash = tt_mix(hash, (uint64_t)(shape->ordered | shape->widened << 1));
    return hash & ~(uint64_t)TT_PLAN_IN_RANK_ORDER;
}

tutti_status_t tt_planner_choose(tt_planner_t *planner, const tt_shape_t *shape, size_t count,
                                 tutti_type_t type, const tt_class_choice_t **choice)
{
    tt_class_choice_t **row = &planner->choices[shape->collective][shape->ordered][shape->widened];
    size_t bytes = count * tt_type_size(type);
    unsigned size_class = tt_size_class(bytes);
    size_t low = 0;
    size_t high = tt_class_size(size_class);
    size_t unit = shape->widened ? sizeof(uint16_t) : 1;
    tt_choice_t best;

    if (!*row && !(*row = calloc(TT_SIZE_CLASSES, sizeof **row)))
        return tt_no_memory("a table of algorithms");
    tt_selector_narrow(planner->selector, shape->collective, bytes, &low, &high);
    TT_TRY(tt_select(planner->selector, shape, high / unit, unit, &best));

    tt_class_choice_t *kept = &(*row)[size_class];
    *kept = (tt_class_choice_t){low, high + 1, best.algorithm, .slice_bytes = best.slice * unit};
    kept->fingerprint = fingerprint(kept, shape);
    *choice = kept;
    tt_log(planner->log, TT_LOG_INFO, "%s of %zu %s: algorithm %s",
           tutti_collective_name(shape->collective), count, tutti_type_name(type),
           tt_algorithm_name(best.algorithm));
    return TUTTI_OK;
}

void tt_planner_free(tt_planner_t *planner)
{
    for (size_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++)
        for (size_t form = 0; form < 4; form++)
            free(planner->choices[collective][form / 2][form % 2]);
    if (planner->selector)
        tt_selector_destroy(planner->selector);
}
