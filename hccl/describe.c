/* Tasks and threads in words. */
#include <inttypes.h>
#include <stdio.h>

#include "hccl/channel.h"
#include "hccl/thread.h"

#define SAY(...) snprintf(text, TT_HCCL_TASK_TEXT_BYTES, __VA_ARGS__)

static const char *const verbs[] = {
    [TT_TASK_COPY] = "copy",
    [TT_TASK_REDUCE] = "reduce",
    [TT_TASK_READ] = "read",
    [TT_TASK_READ_REDUCE] = "read-reduce",
    [TT_TASK_WRITE] = "write",
    [TT_TASK_THREAD_RECORD] = "record",
    [TT_TASK_THREAD_WAIT] = "wait",
    [TT_TASK_CHANNEL_RECORD] = "record",
    [TT_TASK_CHANNEL_WAIT] = "wait",
    [TT_TASK_BEGIN] = "begin operator",
    [TT_TASK_END] = "end operator",
    [TT_TASK_ALLREDUCE] = "HcclAllReduce",
    [TT_TASK_ALLGATHER] = "HcclAllGather",
    [TT_TASK_REDUCE_SCATTER] = "HcclReduceScatter",
    [TT_TASK_REDUCE_SCATTERV] = "HcclReduceScatterV",
    [TT_TASK_BROADCAST] = "HcclBroadcast",
    [TT_TASK_SEND] = "HcclSend",
    [TT_TASK_RECV] = "HcclRecv",
};

const char *tt_hccl_task_name(const tt_hccl_task_t *task)
{
    return verbs[task->kind];
}

const char *tt_hccl_thread_name(uint32_t id, char name[TT_HCCL_NAME_BYTES])
{
    bool is_stream = id < HCCL_MAX_STREAMS;

    tt_hccl_format(name, TT_HCCL_NAME_BYTES, "%s %u", is_stream ? "stream" : "thread",
                   is_stream ? id : id - HCCL_MAX_STREAMS);
    return name;
}

void tt_hccl_describe(const tt_hccl_task_t *task, char text[TT_HCCL_TASK_TEXT_BYTES])
{
    const char *verb = verbs[task->kind];
    const char *type = tutti_type_name(task->type);

    switch (task->kind) {
    case TT_TASK_COPY:
        SAY("%s %zu bytes", verb, task->count);
        break;
    case TT_TASK_READ:
    case TT_TASK_READ_REDUCE:
    case TT_TASK_WRITE:
        SAY("%s %zu bytes at offset %zu on channel %u to rank %d", verb,
            MAX(task->dst_size, task->src_size), task->offset, task->channel->index, task->peer);
        break;
    case TT_TASK_THREAD_RECORD:
        SAY("%s notify index %u of %s", verb, task->notify, task->target->name);
        break;
    case TT_TASK_THREAD_WAIT:
        SAY("%s for notify index %u of this thread", verb, task->notify);
        break;
    case TT_TASK_CHANNEL_RECORD:
    case TT_TASK_CHANNEL_WAIT:
        SAY("%s%s notify index %u on channel %u to rank %d", verb, task->takes ? " for" : "",
            task->notify, task->channel->index, task->peer);
        break;
    case TT_TASK_BEGIN:
        SAY("%s %" PRIu64 ", %s", verb, task->turn + 1, task->description);
        tt_hccl_make_printable(text);
        break;
    case TT_TASK_END:
        SAY("%s", verb);
        break;
    case TT_TASK_SEND:
    case TT_TASK_RECV:
        SAY("%s %zu %s with rank %d", verb, task->count, type, task->peer);
        break;
    default:
        SAY("%s %zu %s", verb, task->count, type);
    }
}
