/* What each kind of task does. */
#include "hccl/task.h"

#include <math.h>
#include <string.h>

#include "hccl/arguments.h"
#include "hccl/channel.h"
#include "hccl/failure.h"
#include "hccl/thread.h"

typedef bool (*condition_t)(ThreadHandle thread, const tt_hccl_task_t *task);

static HcclResult timed_out(const tt_hccl_task_t *task)
{
    if (task->timeout == HCCL_COMM_TIMEOUT)
        return tt_hccl_fail(HCCL_E_TIMEOUT, "timed out after the communicator's timeout");
    return tt_hccl_fail(HCCL_E_TIMEOUT, "timed out after %u s", task->timeout);
}

/* With the lock held. Nothing signals a peer's failure here, so it looks for one after each sleep.
 */
static HcclResult await(ThreadHandle thread, const tt_hccl_task_t *task, condition_t ready,
                        double deadline)
{
    HcclComm comm = thread->comm;

    while (comm->failure == HCCL_SUCCESS && !ready(thread, task)) {
        tt_hccl_sleep(comm, &thread->wake,
                      fmin(deadline - tutti_run_time(), TT_HCCL_LONGEST_SLEEP));
        if (comm->failure != HCCL_SUCCESS || ready(thread, task))
            break;
        TT_HCCL_TRY(tt_hccl_result(tutti_comm_status(comm->core)));
        if (tutti_run_time() >= deadline)
            return timed_out(task);
    }
    return comm->failure;
}

static bool is_recorded(ThreadHandle thread, const tt_hccl_task_t *task)
{
    (void)thread;
    return task->takes->records > task->takes->waits;
}

static HcclResult wait_for_thread_notify(ThreadHandle thread, const tt_hccl_task_t *task)
{
    pthread_mutex_lock(&thread->comm->lock);
    HcclResult result = await(thread, task, is_recorded, tutti_run_time() + task->timeout);
    pthread_mutex_unlock(&thread->comm->lock);
    return result;
}

static HcclResult record_channel_notify(HcclComm comm, const tt_hccl_task_t *task)
{
    int counter = tt_hccl_counter(task->channel, comm->rank, task->notify);

    return tt_hccl_result(tutti_window_notify(comm->window, task->peer, counter, NULL));
}

static HcclResult wait_for_channel_notify(HcclComm comm, const tt_hccl_task_t *task)
{
    int counter = tt_hccl_counter(task->channel, task->channel->peer, task->notify);
    tutti_status_t status =
        tutti_window_wait_from(comm->window, task->peer, counter, task->timeout, NULL);

    if (status == TUTTI_ERR_TIMEOUT && tutti_comm_status(comm->core) == TUTTI_OK)
        return timed_out(task);
    return tt_hccl_result(status);
}

static bool has_dst_to_itself(ThreadHandle thread, const tt_hccl_task_t *task)
{
    for (ThreadHandle other = thread->comm->threads; other; other = other->next)
        if (other->reducing &&
            tt_hccl_overlap(task->dst, task->dst_size, other->head->dst, other->head->dst_size))
            return false;
    return true;
}

static tutti_status_t combine(HcclComm comm, const tt_hccl_task_t *task)
{
    if (task->kind == TT_TASK_REDUCE)
        return tutti_reduce_local(task->dst, task->dst, task->src, task->count, task->type,
                                  task->op);
    return tutti_window_read_reduce(comm->window, task->dst, task->count, task->type, task->op,
                                    task->peer, task->offset, NULL);
}

/* The kernels are not atomic: two at once into one place would lose contributions. */
static HcclResult reduce(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;

    pthread_mutex_lock(&comm->lock);
    HcclResult result = await(thread, task, has_dst_to_itself, INFINITY);
    thread->reducing = result == HCCL_SUCCESS;
    pthread_mutex_unlock(&comm->lock);
    TT_HCCL_TRY(result);

    result = tt_hccl_result(combine(comm, task));

    pthread_mutex_lock(&comm->lock);
    thread->reducing = false;
    tt_hccl_wake_threads_at(comm, TT_TASK_REDUCE);
    tt_hccl_wake_threads_at(comm, TT_TASK_READ_REDUCE);
    pthread_mutex_unlock(&comm->lock);
    return result;
}

bool tt_hccl_has_turn(ThreadHandle thread, const tt_hccl_task_t *task)
{
    return thread->comm->turns.records == task->turn;
}

HcclResult tt_hccl_compare_call(HcclComm comm, ThreadHandle thread, const char *description)
{
    HcclResult result = tt_hccl_result(tutti_comm_agree(comm->core, NULL, description));

    if (result == HCCL_E_MISMATCH) {
        /* Every rank notes the mismatch before the first abort can hide it. */
        tt_hccl_note_failure(comm, thread, result);
        tutti_barrier(comm->core, NULL);
        tt_hccl_abort_core(comm);
    }
    return result;
}

static HcclResult begin_operator(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;

    pthread_mutex_lock(&comm->lock);
    HcclResult result = await(thread, task, tt_hccl_has_turn, INFINITY);
    pthread_mutex_unlock(&comm->lock);
    TT_HCCL_TRY(result);
    return tt_hccl_compare_call(comm, thread, task->description);
}

static tutti_status_t run_native(HcclComm comm, const tt_hccl_task_t *t)
{
    switch (t->kind) {
    case TT_TASK_ALLREDUCE:
        return tutti_allreduce(comm->core, t->src, t->dst, t->count, t->type, t->op, NULL);
    case TT_TASK_ALLGATHER:
        return tutti_allgather(comm->core, t->src, t->dst, t->count, t->type, NULL);
    case TT_TASK_REDUCE_SCATTER:
        return tutti_reduce_scatter(comm->core, t->src, t->dst, t->count, t->type, t->op, NULL);
    case TT_TASK_REDUCE_SCATTERV:
        return tutti_reduce_scatterv(comm->core, t->src, t->blocks, t->blocks + comm->size, t->dst,
                                     t->type, t->op, NULL);
    case TT_TASK_BROADCAST:
        return tutti_broadcast(comm->core, t->src, t->dst, t->count, t->type, t->peer, NULL);
    case TT_TASK_SEND:
        return tutti_send(comm->core, t->src, t->count, t->type, t->peer, 0, NULL);
    default:
        return tutti_recv(comm->core, t->dst, t->count, t->type, t->peer, 0, NULL);
    }
}

HcclResult tt_hccl_run(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;

    switch (task->kind) {
    case TT_TASK_COPY:
        memcpy(task->dst, task->src, task->count);
        return HCCL_SUCCESS;
    case TT_TASK_REDUCE:
    case TT_TASK_READ_REDUCE:
        return reduce(thread, task);
    case TT_TASK_READ:
        return tt_hccl_result(tutti_window_read(comm->window, task->dst, task->count, TUTTI_UINT8,
                                                task->peer, task->offset, NULL));
    case TT_TASK_WRITE:
        return tt_hccl_result(tutti_window_write(comm->window, task->src, task->count, TUTTI_UINT8,
                                                 task->peer, task->offset, NULL));
    case TT_TASK_THREAD_RECORD:
    case TT_TASK_END:
        return HCCL_SUCCESS; /* these record their notify as they leave the queue */
    case TT_TASK_THREAD_WAIT:
        return wait_for_thread_notify(thread, task);
    case TT_TASK_CHANNEL_RECORD:
        return record_channel_notify(comm, task);
    case TT_TASK_CHANNEL_WAIT:
        return wait_for_channel_notify(comm, task);
    case TT_TASK_BEGIN:
        return begin_operator(thread, task);
    default:
        return tt_hccl_result(run_native(comm, task));
    }
}
