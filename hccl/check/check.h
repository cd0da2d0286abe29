/* TUTTI_HCCL_CHECK: finds races by vector clocks, so that the timing of a run does not matter. The
 * layer calls these only if comm->checker is set. */
#ifndef TT_HCCL_CHECK_CHECK_H
#define TT_HCCL_CHECK_CHECK_H

#include "hccl/task.h"

/* Collective. Sets comm->checker. */
HcclResult tt_hccl_start_check(HcclComm comm);

/* Once the core is destroyed, and so serves no peer. */
void tt_hccl_free_check(HcclComm comm);

/* Without the lock, for an allocation that no task can use yet, or any more. */
HcclResult tt_hccl_check_allocated(tt_hccl_region_t *region);
void tt_hccl_check_freed(tt_hccl_region_t *region);

/* Sets task->checked, without the lock; then completes it, with the lock, as it joins its queue. */
HcclResult tt_hccl_check_prepare(tt_hccl_task_t *task);
HcclResult tt_hccl_check_enqueue(ThreadHandle thread, const tt_hccl_task_t *task);
void tt_hccl_check_release(const tt_hccl_task_t *task);

/* Without the lock. Runs the task unless it is at fault. */
HcclResult tt_hccl_check_and_run(ThreadHandle thread, const tt_hccl_task_t *task);

/* Without the lock. For a copy that the host is about to make itself. */
HcclResult tt_hccl_check_host_copy(HcclComm comm, const tt_hccl_task_t *copy);

/* With the lock held. The host has seen that the thread's tasks have ended. */
HcclResult tt_hccl_check_synchronized(ThreadHandle thread);

/* With the lock held, once no rank runs a task. Looks for what the program left unfinished. */
HcclResult tt_hccl_check_leftovers(HcclComm comm);

#endif
