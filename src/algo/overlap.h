/* A ring across hosts is chosen where the network is the limit. So the work inside the hosts gets
 * stages of its own, and runs on other slices while the network is busy. */
#ifndef TT_ALGO_OVERLAP_H
#define TT_ALGO_OVERLAP_H

#include "algo/groups.h"

static inline bool tt_overlaps_hosts(const tt_algorithm_t *algorithm, const tt_level_t *level)
{
    const tt_algorithm_t *across = algorithm->across;

    return level->arity == 0 && !level->domain_of && level->groups > 1 &&
           (across == &tt_ring_allreduce || across == &tt_ring_allgather ||
            across == &tt_ring_reduce_scatter);
}

/* Of the work `inside` the hosts and that ring, with a stage between them for each of its laps. The
 * ranks do both, so the first is hidden only while one step of the ring waits for the adapter. */
static inline tt_cost_t tt_cost_overlapped(const tt_model_t *model, tt_cost_t inside, double bytes,
                                           int laps)
{
    tt_cost_t across = tt_cost_across(model, bytes);
    tt_cost_t cost = tt_cost_then(inside, across);
    tt_model_t unshared = *model;

    unshared.adapter_per_byte = 0;

    double waiting = across.per_slice - tt_cost_across(&unshared, bytes).per_slice;
    cost.per_slice -= fmin(inside.per_slice, waiting / (laps * (model->level->groups - 1)));
    cost.stages += laps;
    return cost;
}

#endif
