/* Tasks on the timeline that TUTTI_TRACE writes. */
#ifndef TT_HCCL_TIMELINE_H
#define TT_HCCL_TIMELINE_H

#include "hccl/task.h"

/* For a task that ran between these tt_hccl_now() values. `number` counts the records, or the
 * waits, of its notify; it is 0 if the task failed. */
void tt_hccl_trace(ThreadHandle thread, const tt_hccl_task_t *task, uint64_t number, double begin,
                   double end);

#endif
