/* The primitives that involve another thread or rank. */
#include <stdlib.h>
#include <string.h>

#include "hccl/arguments.h"
#include "hccl/channel.h"
#include "hccl/thread.h"

static HcclResult check_channel(ThreadHandle thread, ChannelHandle channel)
{
    TT_HCCL_NEED(thread);
    TT_HCCL_NEED(channel);
    if (thread->comm != channel->comm)
        return tt_hccl_refuse("%s and the channel belong to different communicators", thread->name);
    return HCCL_SUCCESS;
}

static HcclResult enqueue_access(ThreadHandle thread, ChannelHandle channel, tt_hccl_task_t *task)
{
    TT_HCCL_TRY(check_channel(thread, channel));
    if (task->kind == TT_TASK_WRITE)
        TT_HCCL_TRY(
            tt_hccl_remote_offset(channel, "dst", task->dst, task->src_size, &task->offset));
    else
        TT_HCCL_TRY(
            tt_hccl_remote_offset(channel, "src", task->src, task->dst_size, &task->offset));
    task->channel = channel;
    task->peer = (int)channel->peer;
    return task->count > 0 ? tt_hccl_enqueue(thread, task) : HCCL_SUCCESS;
}

HcclResult HcommReadOnThread(ThreadHandle thread, ChannelHandle channel, void *dst, const void *src,
                             uint64_t size)
{
    tt_hccl_task_t task = {.kind = TT_TASK_READ,
                           .site = TT_HCCL_SITE,
                           .dst = dst,
                           .src = src,
                           .dst_size = size,
                           .count = size};

    return enqueue_access(thread, channel, &task);
}

HcclResult HcommReadReduceOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
                                   const void *src, uint64_t count, HcclDataType dataType,
                                   HcclReduceOp op)
{
    tt_hccl_task_t task = {.kind = TT_TASK_READ_REDUCE,
                           .site = TT_HCCL_SITE,
                           .dst = dst,
                           .src = src,
                           .count = count,
                           .type = (tutti_type_t)dataType,
                           .op = (tutti_op_t)op};

    TT_HCCL_TRY(tt_hccl_check_reduction(dst, src, count, dataType, op, &task.dst_size));
    return enqueue_access(thread, channel, &task);
}

HcclResult HcommWriteOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
                              const void *src, uint64_t size)
{
    tt_hccl_task_t task = {.kind = TT_TASK_WRITE,
                           .site = TT_HCCL_SITE,
                           .dst = dst,
                           .src = src,
                           .src_size = size,
                           .count = size};

    return enqueue_access(thread, channel, &task);
}

HcclResult HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle target, uint32_t index)
{
    tt_hccl_task_t task = {
        .kind = TT_TASK_THREAD_RECORD, .site = TT_HCCL_SITE, .target = target, .notify = index};

    TT_HCCL_NEED(thread);
    TT_HCCL_NEED(target);
    if (thread->comm != target->comm)
        return tt_hccl_refuse("%s and %s belong to different communicators", thread->name,
                              target->name);
    TT_HCCL_TRY(tt_hccl_check_index("the notify's index", index, HCCL_THREAD_NOTIFIES));
    task.gives = &target->notifies[index];
    return tt_hccl_enqueue(thread, &task);
}

HcclResult HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t index, uint32_t timeout)
{
    tt_hccl_task_t task = {
        .kind = TT_TASK_THREAD_WAIT, .site = TT_HCCL_SITE, .notify = index, .timeout = timeout};

    TT_HCCL_NEED(thread);
    TT_HCCL_TRY(tt_hccl_check_index("the notify's index", index, HCCL_THREAD_NOTIFIES));
    if (timeout == 0)
        return tt_hccl_refuse("timeout is 0; allowed: 1 to %u seconds", UINT32_MAX);
    task.takes = &thread->notifies[index];
    return tt_hccl_enqueue(thread, &task);
}

static HcclResult enqueue_notify(ThreadHandle thread, ChannelHandle channel, tt_hccl_task_t *task)
{
    TT_HCCL_TRY(check_channel(thread, channel));
    TT_HCCL_TRY(tt_hccl_check_index("the notify's index", task->notify, HCCL_CHANNEL_NOTIFIES));
    task->channel = channel;
    task->peer = (int)channel->peer;
    *(task->kind == TT_TASK_CHANNEL_RECORD ? &task->gives : &task->takes) =
        &channel->notifies[task->notify];
    return tt_hccl_enqueue(thread, task);
}

HcclResult HcommChannelNotifyRecordOnThread(ThreadHandle thread, ChannelHandle channel,
                                            uint32_t index)
{
    tt_hccl_task_t task = {.kind = TT_TASK_CHANNEL_RECORD, .site = TT_HCCL_SITE, .notify = index};

    return enqueue_notify(thread, channel, &task);
}

HcclResult HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
                                          uint32_t index, uint32_t timeout)
{
    tt_hccl_task_t task = {
        .kind = TT_TASK_CHANNEL_WAIT, .site = TT_HCCL_SITE, .notify = index, .timeout = timeout};

    return enqueue_notify(thread, channel, &task);
}

HcclResult HcommOperatorBeginOnThread(ThreadHandle thread, const char *description)
{
    tt_hccl_task_t task = {.kind = TT_TASK_BEGIN, .site = TT_HCCL_SITE};

    TT_HCCL_NEED(thread);
    TT_HCCL_NEED(description);
    if (strlen(description) > HCCL_MAX_DESCRIPTION)
        return tt_hccl_refuse("description has %zu bytes; at most %d are allowed",
                              strlen(description), HCCL_MAX_DESCRIPTION);
    task.description = strdup(description);
    if (!task.description)
        return tt_hccl_no_memory("an operator's description");
    return tt_hccl_enqueue(thread, &task);
}

HcclResult HcommOperatorEndOnThread(ThreadHandle thread)
{
    tt_hccl_task_t task = {.kind = TT_TASK_END, .site = TT_HCCL_SITE};

    TT_HCCL_NEED(thread);
    return tt_hccl_enqueue(thread, &task);
}
