/* Runs one schedule on the caller's buffers, slice by slice, as algo/schedule.h lays down. */
#ifndef TT_ENGINE_EXECUTOR_H
#define TT_ENGINE_EXECUTOR_H

#include "engine/plan.h"
#include "ucx_transport/transport.h"

/* Where the blocks of one of the caller's buffers are. */
typedef struct {
    char *base;
    bool single;           /* it holds this rank's block alone */
    char *const *blocks;   /* if not NULL, each block's address */
    const size_t *lengths; /* if not NULL, each block's elements */
} tt_layout_t;

typedef struct {
    tt_plan_t plan;
    tt_layout_t layouts[2]; /* TT_INPUT and TT_OUTPUT */
    size_t count;           /* of the vector, or of the largest share */
    uint64_t signature;
} tt_operation_t;

/* An action, as it goes through the slices. */
typedef struct {
    tt_transfer_t transfer;
    size_t slices_ended;
} tt_task_t;

typedef struct {
    const tt_operation_t *operation;
    const tt_schedule_t *schedule;
    size_t elements; /* in all blocks together, where they are even */
    size_t block;    /* elements in the largest block */
    size_t slice;
    size_t slices;
    size_t pipeline_step;
    int next_action;
    int active_count;

    /* These grow to what the largest schedule has needed. */
    tt_task_t *tasks;
    tt_task_t **active;
    tt_iov_t *iovs;
    char *scratch;
    size_t task_capacity, iov_capacity, scratch_capacity;
} tt_executor_t;

tutti_status_t tt_executor_begin(tt_executor_t *executor, tt_planner_t *planner,
                                 const tt_operation_t *operation);
tt_progress_t tt_executor_advance(tt_executor_t *executor, tt_transport_t *transport);
void tt_executor_free(tt_executor_t *executor);

/* Both right after tt_executor_begin. The first returns whether the operation can be a fast path;
 * the second leaves out the actions of a fast path's first moves, which have been made. */
bool tt_executor_make_fast_path(const tt_executor_t *executor, tt_transport_t *transport,
                                tt_fast_path_t *fast_path);
void tt_executor_skip(tt_executor_t *executor, const tt_fast_path_t *fast_path, int steps);

#endif
