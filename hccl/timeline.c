#include "hccl/timeline.h"

#include "hccl/thread.h"

/* The n-th record of a notify releases its n-th wait, so both ends arrive at the same id. */
static uint64_t arrow_id(uint32_t from, uint32_t to, uint32_t notify, uint64_t number)
{
    uint64_t ranks = (uint64_t)from * HCCL_MAX_RANKS + to;

    return tt_hccl_hash(tt_hccl_hash(0, ranks << 32 | notify), number);
}

void tt_hccl_trace(ThreadHandle thread, const tt_hccl_task_t *task, uint64_t number, double begin,
                   double end)
{
    HcclComm comm = thread->comm;
    char text[TT_HCCL_TASK_TEXT_BYTES];

    tt_hccl_describe(task, text);
    tutti_trace_span(comm->core, thread->name, text, begin, end);
    if (number == 0)
        return;
    if (task->kind == TT_TASK_THREAD_RECORD || task->kind == TT_TASK_CHANNEL_RECORD)
        tutti_trace_arrow(comm->core, thread->name,
                          arrow_id(comm->rank, task->gives->peer, task->gives->id, number), false,
                          begin);
    if (task->kind == TT_TASK_THREAD_WAIT || task->kind == TT_TASK_CHANNEL_WAIT)
        tutti_trace_arrow(comm->core, thread->name,
                          arrow_id(task->takes->peer, comm->rank, task->takes->id, number), true,
                          end);
}
