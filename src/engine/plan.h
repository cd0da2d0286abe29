/* Everything about a collective that does not depend on its buffers. A plan is made anew for each
 * call, from tables, so a new count, type or operator costs no more than a repeated one. */
#ifndef TT_ENGINE_PLAN_H
#define TT_ENGINE_PLAN_H

#include "algo/select.h"
#include "control/journal.h"
#include "reduce/store.h"
#include "util/log.h"
#include "util/size_class.h"

typedef struct {
    tt_shape_t shape;
    const tt_algorithm_t *algorithm;
    size_t slice_bytes; /* in the caller's buffers; it is rounded up to whole elements */
    tt_reducer_t
        reducer;   /* its unit is that of scratch and transfers, also where nothing reduces */
    uint32_t unit; /* of the caller's buffers */
    int divisor;
    uint64_t fingerprint; /* what the ranks compare of it; see tt_call_t */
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

/* The cost model is asked once for each class of sizes, about the largest. A rule of TUTTI_ALGO may
 * cut a class short. */
typedef struct {
    size_t low, end; /* it holds for `low` bytes, and up to but not for `end` */
    const tt_algorithm_t *algorithm;
    size_t slice_bytes;
    uint64_t fingerprint;
} tt_class_choice_t;

typedef struct {
    tutti_reduce_fn function; /* NULL once it is freed */
    void *context;
    bool commutative;
} tt_user_op_t;

typedef struct {
    int rank;
    bool reproducible;
    const tt_log_t *log;
    const tt_kernels_t *kernels;
    tt_topology_t topology;
    tt_selector_t *selector;
    /* By collective, `ordered` and `widened`: NULL, or a choice for each size class. */
    tt_class_choice_t *choices[TT_COLLECTIVE_COUNT][2][2];
    _Atomic int user_op_count; /* arguments are checked against it without the lock */
    tt_user_op_t user_ops[TUTTI_MAX_USER_OPS];
} tt_planner_t;

void tt_planner_free(tt_planner_t *planner);

static inline bool tt_planner_has_op(const tt_planner_t *planner, tutti_op_t op)
{
    unsigned index = (unsigned)op - TUTTI_FIRST_USER_OP;

    return index < (unsigned)planner->user_op_count && planner->user_ops[index].function;
}

/* `op` must be one that the type takes. */
tt_reducer_t tt_planner_reducer(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op);

/* The parts of tt_plan_make that most calls do without. */
void tt_plan_add_reduction(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op,
                           tt_plan_t *plan);
tutti_status_t tt_planner_choose(tt_planner_t *planner, const tt_shape_t *shape, size_t count,
                                 tutti_type_t type, const tt_class_choice_t **choice) TT_COLD;

TT_INLINE tutti_status_t tt_plan_make(tt_planner_t *planner, const tt_plan_key_t *key,
                                      tt_plan_t *plan)
{
    tt_call_t call = {.words = {key->what}};
    tutti_collective_t collective = (tutti_collective_t)call.kind;
    tutti_type_t type = (tutti_type_t)call.type;
    tutti_op_t op = (tutti_op_t)call.op;
    uint32_t unit = (uint32_t)tt_type_size(type);
    size_t bytes = key->count * unit;

    plan->shape = (tt_shape_t){collective,  planner->rank,    (int)call.root,
                               key->source, key->destination, .in_place = key->in_place};
    plan->reducer = (tt_reducer_t){.type = type, .unit = unit};
    plan->unit = unit;
    plan->fingerprint = 0;
    if (tt_collective_reduces(collective)) {
        if (TT_LIKELY(op <= TUTTI_MAX && !planner->reproducible))
            plan->reducer.kernel = planner->kernels->reduce[type][op];
        else
            tt_plan_add_reduction(planner, type, op, plan);
    }

    const tt_class_choice_t *row =
        planner->choices[collective][plan->shape.ordered][plan->shape.widened];
    const tt_class_choice_t *choice = row ? &row[tt_size_class(bytes)] : NULL;
    if (TT_UNLIKELY(!choice || bytes < choice->low || bytes >= choice->end))
        TT_TRY(tt_planner_choose(planner, &plan->shape, key->count, type, &choice));
    plan->algorithm = choice->algorithm;
    plan->slice_bytes = choice->slice_bytes;
    plan->fingerprint |= choice->fingerprint;
    return TUTTI_OK;
}

#endif
