/* Runs one schedule on the caller's buffers, slice by slice, as algo/schedule.h lays down. */
#ifndef TT_ENGINE_EXECUTOR_H
#define TT_ENGINE_EXECUTOR_H

#include "engine/schedules.h"
#include "ucx_transport/transport.h"

/* An action, as it goes through the slices. */
typedef struct {
    tt_transfer_t transfer;
    size_t slices_ended;
} tt_task_t;

typedef struct {
    const tt_operation_t *operation;
    const tt_schedule_t *schedule;
    const tt_fast_path_t *fast_path;
    size_t elements; /* in all blocks together, where they are even */
    size_t block;    /* elements in the largest block */
    size_t slice;
    size_t slices;
    size_t pipeline_step;
    int next_action;
    int active_count;

    tt_schedules_t schedules;

    /* These grow to what the largest schedule has needed. */
    tt_task_t *tasks;
    tt_task_t **active;
    tt_iov_t *iovs;
    char *scratch;
    size_t task_capacity, iov_capacity, scratch_capacity;
} tt_executor_t;

tutti_status_t tt_executor_begin(tt_executor_t *executor, const tt_topology_t *topology,
                                 tt_transport_t *transport, const tt_operation_t *operation);
tt_progress_t tt_executor_advance(tt_executor_t *executor, tt_transport_t *transport);
void tt_executor_free(tt_executor_t *executor);
void tt_executor_declare_buffers(const tt_executor_t *executor, tt_transport_t *transport);

/* Right after tt_executor_begin: leaves out the first steps of the fast path, which have been made.
 */
void tt_executor_skip(tt_executor_t *executor, int steps);

#endif
