/* What each kind of task touches, and what it puts in order. */
#include <stdlib.h>

#include "hccl/check/access.h"
#include "hccl/check/check.h"
#include "hccl/check/order.h"
#include "hccl/thread.h"

typedef struct {
    HcclComm comm;
    const tt_hccl_task_t *task;
    const tt_hccl_origin_t *origin;
    tt_hccl_clock_t *clock; /* the thread's */
} run_t;

static HcclResult read_src(const run_t *run, size_t offset, size_t size)
{
    tt_hccl_access_t access = {tt_hccl_range(run->task->src, size), TT_HCCL_READS, *run->origin};

    access.range.begin += offset;
    access.range.end += offset;
    return tt_hccl_check_local(run->comm, run->task->src_region, &access, run->clock);
}

static HcclResult change_dst(const run_t *run, tt_hccl_mode_t mode, size_t size)
{
    tt_hccl_access_t access = {tt_hccl_range(run->task->dst, size), mode, *run->origin};

    return tt_hccl_check_local(run->comm, run->task->dst_region, &access, run->clock);
}

static HcclResult touch_peer(const run_t *run, tt_hccl_mode_t mode, size_t size)
{
    size_t offset = run->task->offset;
    tt_hccl_access_t access = {{offset, offset + size}, mode, *run->origin};

    return tt_hccl_check_remote(run->comm, run->task->peer, &access, run->clock);
}

/* The gaps between the blocks are not read. */
static HcclResult read_blocks(const run_t *run)
{
    const size_t *counts = run->task->blocks;
    const size_t *displs = counts + run->comm->size;
    size_t element = tutti_type_size(run->task->type);

    for (uint32_t rank = 0; rank < run->comm->size; rank++)
        TT_HCCL_TRY(read_src(run, displs[rank] * element, counts[rank] * element));
    return HCCL_SUCCESS;
}

static HcclResult check_accesses(const run_t *run)
{
    const tt_hccl_task_t *task = run->task;

    switch (task->kind) {
    case TT_TASK_COPY:
        TT_HCCL_TRY(read_src(run, 0, task->count));
        return change_dst(run, TT_HCCL_WRITES, task->count);
    case TT_TASK_REDUCE:
        TT_HCCL_TRY(read_src(run, 0, task->src_size));
        return change_dst(run, TT_HCCL_REDUCES, task->dst_size);
    case TT_TASK_READ:
    case TT_TASK_READ_REDUCE:
        TT_HCCL_TRY(touch_peer(run, TT_HCCL_READS, task->dst_size));
        return change_dst(run, task->kind == TT_TASK_READ ? TT_HCCL_WRITES : TT_HCCL_REDUCES,
                          task->dst_size);
    case TT_TASK_WRITE:
        TT_HCCL_TRY(read_src(run, 0, task->src_size));
        return touch_peer(run, TT_HCCL_WRITES, task->src_size);
    case TT_TASK_REDUCE_SCATTERV:
        TT_HCCL_TRY(read_blocks(run));
        return change_dst(run, TT_HCCL_WRITES, task->dst_size);
    case TT_TASK_BROADCAST:
        if (task->peer == (int)run->comm->rank)
            return read_src(run, 0, task->src_size);
        return change_dst(run, TT_HCCL_WRITES, task->dst_size);
    case TT_TASK_RECV:
        return HCCL_SUCCESS; /* its write follows the send, so it is judged afterwards */
    default:
        TT_HCCL_TRY(read_src(run, 0, task->src_size));
        return change_dst(run, TT_HCCL_WRITES, task->dst_size);
    }
}

/* A native operator orders two ranks only if one's result needs the other's input. Its algorithm
 * may order more, and so does the comparison of arguments, but a program cannot count on that. */
static bool flows(const tt_hccl_task_t *task, uint32_t from, uint32_t to)
{
    if (from == to)
        return false;
    if (task->kind == TT_TASK_REDUCE_SCATTERV)
        return task->blocks[to] > 0;
    return task->count > 0 && (task->kind != TT_TASK_BROADCAST || task->peer == (int)from);
}

static bool is_native_collective(const tt_hccl_task_t *task)
{
    return task->kind >= TT_TASK_ALLREDUCE && task->kind <= TT_TASK_BROADCAST;
}

static HcclResult post_contribution(const run_t *run)
{
    HcclComm comm = run->comm;
    int *ranks = calloc(comm->size, sizeof *ranks);
    size_t count = 0;

    if (!ranks)
        return tt_hccl_no_memory("a message of TUTTI_HCCL_CHECK");
    for (uint32_t rank = 0; rank < comm->size; rank++)
        if (flows(run->task, comm->rank, rank))
            ranks[count++] = (int)rank;

    HcclResult result =
        tt_hccl_post_record(comm, ranks, count, TT_HCCL_CONTRIBUTION, run->origin, run->clock);
    free(ranks);
    return result;
}

/* A receive that has ended shows that its send has read everything, so the record covers the send
 * itself. The thread's own clock must not do so yet. */
static HcclResult post_message(const run_t *run)
{
    tt_hccl_clock_t clock = {0};
    HcclResult result = tt_hccl_clock_join(&clock, run->clock);

    if (result == HCCL_SUCCESS)
        result = tt_hccl_clock_advance(&clock, run->origin->actor, run->origin->time);
    if (result == HCCL_SUCCESS)
        result =
            tt_hccl_post_record(run->comm, &run->task->peer, 1, TT_HCCL_SENT, run->origin, &clock);
    free(clock.ticks);
    return result;
}

static HcclResult post_records(const run_t *run)
{
    const tt_hccl_task_t *task = run->task;

    if (task->kind == TT_TASK_THREAD_RECORD || task->kind == TT_TASK_CHANNEL_RECORD)
        return tt_hccl_post_record(run->comm, &(int){(int)task->gives->peer}, 1, task->gives->id,
                                   run->origin, run->clock);
    if (task->kind == TT_TASK_SEND)
        return post_message(run);
    return is_native_collective(task) ? post_contribution(run) : HCCL_SUCCESS;
}

/* With the lock held. */
static HcclResult take_records(const run_t *run)
{
    HcclComm comm = run->comm;
    const tt_hccl_task_t *task = run->task;
    tt_hccl_clock_t *last_operator = &comm->checker->last_operator;

    if (task->kind == TT_TASK_BEGIN)
        return tt_hccl_clock_join(run->clock, last_operator);
    if (task->kind == TT_TASK_END)
        return tt_hccl_clock_join(last_operator, run->clock);
    if (task->takes && task->kind != TT_TASK_SEND)
        return tt_hccl_take_record(comm, task->takes->peer, task->takes->id, run->origin,
                                   run->clock);
    for (uint32_t rank = 0; is_native_collective(task) && rank < comm->size; rank++)
        if (flows(task, rank, comm->rank))
            TT_HCCL_TRY(
                tt_hccl_take_record(comm, rank, TT_HCCL_CONTRIBUTION, run->origin, run->clock));
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_and_run(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;
    run_t run = {comm, task, &task->checked->origin, &comm->checker->clocks[thread->id]};

    pthread_mutex_lock(&comm->lock);
    HcclResult result = tt_hccl_clock_join(run.clock, &task->checked->host);
    pthread_mutex_unlock(&comm->lock);
    TT_HCCL_TRY(result);

    TT_HCCL_TRY(check_accesses(&run));
    TT_HCCL_TRY(post_records(&run));
    TT_HCCL_TRY(tt_hccl_run(thread, task));

    /* After a failure, the task that should have posted this one's record may have been dropped. */
    pthread_mutex_lock(&comm->lock);
    result = comm->failure != HCCL_SUCCESS ? comm->failure : take_records(&run);
    if (result == HCCL_SUCCESS)
        result = tt_hccl_clock_advance(run.clock, run.origin->actor, run.origin->time);
    pthread_mutex_unlock(&comm->lock);
    TT_HCCL_TRY(result);
    return task->kind == TT_TASK_RECV ? change_dst(&run, TT_HCCL_WRITES, task->dst_size)
                                      : HCCL_SUCCESS;
}
