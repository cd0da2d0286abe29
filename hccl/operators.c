/* The operators' entry points: check, take a turn, then one native task or an orchestration. */
#include <stdio.h>
#include <stdlib.h>

#include "hccl/call.h"
#include "hccl/channel.h"
#include "hccl/failure.h"
#include "hccl/thread.h"

static HcclResult enqueue_native(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                                 size_t send_size, size_t recv_size)
{
    tt_hccl_task_kind_t kind = callee->kind;
    size_t ranks = call->comm->size;
    tt_hccl_task_t task = {.kind = kind,
                           .site = callee->site,
                           .dst = call->recv,
                           .src = call->send,
                           .dst_size = recv_size,
                           .src_size = send_size,
                           .count = call->count,
                           .type = (tutti_type_t)call->type,
                           .op = (tutti_op_t)call->op,
                           .peer = (int)call->peer};

    if (kind == TT_TASK_SEND || kind == TT_TASK_RECV) {
        tt_hccl_peer_t *peer;

        TT_HCCL_TRY(tt_hccl_get_peer(call->comm, call->peer, &peer));
        task.gives = &peer->notifies[kind == TT_TASK_SEND ? TT_HCCL_SENT : TT_HCCL_RECEIVING];
        task.takes = &peer->notifies[kind == TT_TASK_SEND ? TT_HCCL_RECEIVING : TT_HCCL_SENT];
    } else if (kind == TT_TASK_REDUCE_SCATTERV) {
        task.blocks = calloc(2 * ranks, sizeof *task.blocks);
        if (!task.blocks)
            return tt_hccl_no_memory("a copy of sendCounts and sendDispls");
        for (size_t rank = 0; rank < ranks; rank++) {
            task.blocks[rank] = call->counts[rank];
            task.blocks[ranks + rank] = call->counts[rank] > 0 ? call->displs[rank] : 0;
        }
    }
    return tt_hccl_enqueue(tt_hccl_primary(call->stream), &task);
}

static HcclResult orchestrate(tt_hccl_task_kind_t kind, const tt_hccl_arguments_t *call)
{
    if (kind == TT_TASK_ALLREDUCE)
        return tt_orchestrate_allreduce(call->comm->algorithm, call);
    if (kind == TT_TASK_ALLGATHER)
        return tt_orchestrate_allgather(call->comm->algorithm, call);
    return tt_orchestrate_reduce_scatter(call->comm->algorithm, call);
}

/* An operator that is only partly enqueued can never complete, and peers must not wait for it. */
static HcclResult end_operator(ThreadHandle thread, HcclResult body)
{
    HcclResult end = HcommOperatorEndOnThread(thread);
    HcclResult result = end != HCCL_SUCCESS ? end : body;

    if (result != HCCL_SUCCESS)
        tt_hccl_end_comm(thread->comm, result);
    return result;
}

/* On the call's stream, or on another thread if the stream is what was wrong. */
static HcclResult take_empty_turn(const char *name, HcclComm comm, ThreadHandle thread)
{
    char description[HCCL_MAX_DESCRIPTION + 1];

    pthread_mutex_lock(&comm->lock);
    bool is_nested = comm->open_operator != NULL;
    bool is_usable = thread && thread->comm == comm && !thread->destroyed;
    pthread_mutex_unlock(&comm->lock);

    if (is_nested)
        return HCCL_SUCCESS;
    if (!is_usable)
        TT_HCCL_TRY(HcclGetThread(comm, HCCL_MAX_THREADS - 1, &thread));
    snprintf(description, sizeof description, "%s with arguments that were refused", name);
    TT_HCCL_TRY(HcommOperatorBeginOnThread(thread, description));
    return HcommOperatorEndOnThread(thread);
}

/* A refused call still takes its turn. Otherwise the ranks that were not refused would wait for it,
 * or pair it with this rank's next call. */
static HcclResult refuse(const char *name, const tt_hccl_arguments_t *call, HcclResult refusal)
{
    HcclResult result = take_empty_turn(name, call->comm, tt_hccl_primary(call->stream));

    if (result == HCCL_SUCCESS)
        return refusal;
    tt_hccl_end_comm(call->comm, result);
    return result;
}

static HcclResult collective(tt_hccl_operator_t callee, const tt_hccl_arguments_t *call)
{
    ThreadHandle thread = tt_hccl_primary(call->stream);
    char description[HCCL_MAX_DESCRIPTION + 1];
    size_t send_size = 0;
    size_t recv_size = 0;

    if (!call->comm)
        return tt_hccl_refuse("comm is NULL");

    HcclResult result = tt_hccl_check_call(&callee, call, &send_size, &recv_size);
    if (result == HCCL_SUCCESS) {
        tt_hccl_describe_call(&callee, call, description);
        result = HcommOperatorBeginOnThread(thread, description);
    }
    if (result != HCCL_SUCCESS)
        return refuse(callee.site.function, call, result);
    if (callee.is_orchestrated)
        return end_operator(thread, orchestrate(callee.kind, call));
    return end_operator(thread, enqueue_native(&callee, call, send_size, recv_size));
}

static HcclResult point_to_point(tt_hccl_operator_t callee, const tt_hccl_arguments_t *call)
{
    size_t send_size = 0;
    size_t recv_size = 0;

    if (!call->comm)
        return tt_hccl_refuse("comm is NULL");
    TT_HCCL_TRY(tt_hccl_check_call(&callee, call, &send_size, &recv_size));
    return enqueue_native(&callee, call, send_size, recv_size);
}

#define NATIVE(kind) ((tt_hccl_operator_t){TT_HCCL_SITE, kind, false})
#define ORCHESTRATED(kind) ((tt_hccl_operator_t){TT_HCCL_SITE, kind, true})
#define ARGUMENTS(...)                                                                             \
    (&(tt_hccl_arguments_t){.comm = comm, .stream = stream, .type = dataType, __VA_ARGS__})

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    return collective(NATIVE(TT_TASK_ALLREDUCE),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = count, .op = op));
}

HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream)
{
    return collective(NATIVE(TT_TASK_ALLGATHER),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = sendCount));
}

HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream)
{
    return collective(NATIVE(TT_TASK_REDUCE_SCATTER),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = recvCount, .op = op));
}

HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    return collective(NATIVE(TT_TASK_REDUCE_SCATTERV),
                      ARGUMENTS(.send = sendBuf, .counts = sendCounts, .displs = sendDispls,
                                .recv = recvBuf, .count = recvCount, .op = op));
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream)
{
    return collective(NATIVE(TT_TASK_BROADCAST),
                      ARGUMENTS(.send = buf, .recv = buf, .count = count, .peer = root));
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t peer,
                    HcclComm comm, aclrtStream stream)
{
    return point_to_point(NATIVE(TT_TASK_SEND),
                          ARGUMENTS(.send = sendBuf, .count = count, .peer = peer));
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t peer,
                    HcclComm comm, aclrtStream stream)
{
    return point_to_point(NATIVE(TT_TASK_RECV),
                          ARGUMENTS(.recv = recvBuf, .count = count, .peer = peer));
}

HcclResult HcclOrchestratedAllReduce(void *sendBuf, void *recvBuf, uint64_t count,
                                     HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                     aclrtStream stream)
{
    return collective(ORCHESTRATED(TT_TASK_ALLREDUCE),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = count, .op = op));
}

HcclResult HcclOrchestratedAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount,
                                     HcclDataType dataType, HcclComm comm, aclrtStream stream)
{
    return collective(ORCHESTRATED(TT_TASK_ALLGATHER),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = sendCount));
}

HcclResult HcclOrchestratedReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                                         HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                         aclrtStream stream)
{
    return collective(ORCHESTRATED(TT_TASK_REDUCE_SCATTER),
                      ARGUMENTS(.send = sendBuf, .recv = recvBuf, .count = recvCount, .op = op));
}

HcclResult HcclOrchestratedReduceScatterV(void *sendBuf, const void *sendCounts,
                                          const void *sendDispls, void *recvBuf, uint64_t recvCount,
                                          HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                          aclrtStream stream)
{
    return collective(ORCHESTRATED(TT_TASK_REDUCE_SCATTERV),
                      ARGUMENTS(.send = sendBuf, .counts = sendCounts, .displs = sendDispls,
                                .recv = recvBuf, .count = recvCount, .op = op));
}
