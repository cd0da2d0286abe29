#include "hccl/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "hccl/arguments.h"
#include "hccl/thread.h"

#define SHOWN_LIST_BYTES 40
#define LIST_BYTES (SHOWN_LIST_BYTES + 48)

static bool reduces(tt_hccl_task_kind_t kind)
{
    return kind == TT_TASK_ALLREDUCE || kind == TT_TASK_REDUCE_SCATTER ||
           kind == TT_TASK_REDUCE_SCATTERV;
}

static HcclResult check_type_of_v(HcclDataType type)
{
    switch (type) {
    case HCCL_DATA_TYPE_INT8:
    case HCCL_DATA_TYPE_INT16:
    case HCCL_DATA_TYPE_INT32:
    case HCCL_DATA_TYPE_INT64:
    case HCCL_DATA_TYPE_FP16:
    case HCCL_DATA_TYPE_BFP16:
    case HCCL_DATA_TYPE_FP32:
        return HCCL_SUCCESS;
    default:
        return tt_hccl_refuse("dataType is %s; ReduceScatterV takes int8, int16, int32, int64, "
                              "float16, bfloat16 and float32",
                              tutti_type_name((tutti_type_t)type));
    }
}

static HcclResult check_blocks(const tt_hccl_arguments_t *call, size_t *send_size)
{
    uint32_t me = call->comm->rank;
    uint64_t end = 0;

    TT_HCCL_TRY(check_type_of_v(call->type));
    if (!call->counts || !call->displs)
        return tt_hccl_refuse("%s is NULL", call->counts ? "sendDispls" : "sendCounts");
    if (call->count != call->counts[me])
        return tt_hccl_refuse("recvCount is %" PRIu64 "; it must equal sendCounts[%u], %" PRIu64,
                              call->count, me, call->counts[me]);
    if (call->send && call->send == call->recv)
        return tt_hccl_refuse("sendBuf and recvBuf are both %p; they must differ",
                              (void *)call->send);
    for (uint32_t rank = 0; rank < call->comm->size; rank++) {
        uint64_t count = call->counts[rank];

        if (call->displs[rank] > UINT64_MAX - count)
            return tt_hccl_refuse("sendDispls[%u] is %" PRIu64 "; its block must lie in sendBuf",
                                  rank, call->displs[rank]);
        if (count > 0 && call->displs[rank] + count > end)
            end = call->displs[rank] + count;
    }
    return tt_hccl_check_count(end, call->type, send_size);
}

static HcclResult check_block_for_each_rank(const tt_hccl_arguments_t *call, size_t *size)
{
    if (*size > (size_t)PTRDIFF_MAX / call->comm->size)
        return tt_hccl_refuse("%" PRIu64 " elements for each of %u ranks exceed %td bytes",
                              call->count, call->comm->size, PTRDIFF_MAX);
    *size *= call->comm->size;
    return HCCL_SUCCESS;
}

static HcclResult check_sizes(tt_hccl_task_kind_t kind, const tt_hccl_arguments_t *call,
                              size_t *send_size, size_t *recv_size)
{
    TT_HCCL_TRY(tt_hccl_check_count(call->count, call->type, send_size));
    *recv_size = *send_size;
    switch (kind) {
    case TT_TASK_ALLREDUCE:
        return HCCL_SUCCESS;
    case TT_TASK_ALLGATHER:
        return check_block_for_each_rank(call, recv_size);
    case TT_TASK_REDUCE_SCATTER:
        return check_block_for_each_rank(call, send_size);
    case TT_TASK_REDUCE_SCATTERV:
        return check_blocks(call, send_size);
    case TT_TASK_BROADCAST:
        return tt_hccl_check_index("root", call->peer, call->comm->size);
    default:
        *(kind == TT_TASK_SEND ? recv_size : send_size) = 0;
        return tt_hccl_check_index("peer", call->peer, call->comm->size);
    }
}

static HcclResult check_buffer(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                               const char *name, const void *address, size_t size)
{
    HcclComm comm = call->comm;

    TT_HCCL_TRY(tt_hccl_check_alignment(name, address, call->type));
    TT_HCCL_TRY(tt_hccl_check_device(comm, name, address, size));
    if (callee->is_orchestrated && tt_hccl_overlap(address, size, comm->buffer, comm->buffer_size))
        return tt_hccl_refuse("%s is %p, in the HCCL buffer, which %s overwrites; allowed: memory "
                              "from HcclMemAlloc",
                              name, address, callee->site.function);
    return HCCL_SUCCESS;
}

static bool is_in_place(tt_hccl_task_kind_t kind, const tt_hccl_arguments_t *call)
{
    uintptr_t own_block = call->comm->rank * call->count * HcclDataTypeSize(call->type);

    if (kind == TT_TASK_ALLGATHER)
        return (uintptr_t)call->send == (uintptr_t)call->recv + own_block;
    if (kind == TT_TASK_REDUCE_SCATTER)
        return (uintptr_t)call->recv == (uintptr_t)call->send + own_block;
    return call->send == call->recv;
}

HcclResult tt_hccl_check_call(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                              size_t *send_size, size_t *recv_size)
{
    bool has_one_buffer = callee->kind == TT_TASK_BROADCAST;

    if (!call->stream || tt_hccl_primary(call->stream)->comm != call->comm)
        return tt_hccl_refuse("stream is %p; allowed: a stream of this communicator",
                              (void *)call->stream);
    if (reduces(callee->kind))
        TT_HCCL_TRY(tt_hccl_check_op(call->op));
    TT_HCCL_TRY(check_sizes(callee->kind, call, send_size, recv_size));
    TT_HCCL_TRY(
        check_buffer(callee, call, has_one_buffer ? "buf" : "sendBuf", call->send, *send_size));
    TT_HCCL_TRY(check_buffer(callee, call, "recvBuf", call->recv, *recv_size));
    if (tt_hccl_overlap(call->send, *send_size, call->recv, *recv_size) &&
        !is_in_place(callee->kind, call))
        return tt_hccl_refuse(
            "sendBuf (%zu bytes at %p) and recvBuf (%zu bytes at %p) overlap in a "
            "way that %s does not allow",
            *send_size, (void *)call->send, *recv_size, (void *)call->recv, callee->site.function);
    return HCCL_SUCCESS;
}

/* A long list ends in a hash of all its values. */
static void describe_list(const uint64_t *values, uint32_t count, char text[LIST_BYTES])
{
    uint64_t hash = 0;
    uint32_t shown = 0;
    int length = 0;

    for (; shown < count && length < SHOWN_LIST_BYTES; shown++)
        length += snprintf(text + length, (size_t)(LIST_BYTES - length), "%s%" PRIu64,
                           shown ? " " : "", values[shown]);
    if (shown == count)
        return;
    for (uint32_t i = 0; i < count; i++)
        hash = tt_hccl_hash(hash, values[i]);
    snprintf(text + length, (size_t)(LIST_BYTES - length), " ... #%" PRIx64, hash);
}

void tt_hccl_describe_call(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                           char text[HCCL_MAX_DESCRIPTION + 1])
{
    const size_t capacity = HCCL_MAX_DESCRIPTION + 1;
    const char *type = tutti_type_name((tutti_type_t)call->type);
    const char *op = tutti_op_name((tutti_op_t)call->op);
    char counts[LIST_BYTES];
    char displs[LIST_BYTES];

    if (callee->kind == TT_TASK_REDUCE_SCATTERV) {
        describe_list(call->counts, call->comm->size, counts);
        describe_list(call->displs, call->comm->size, displs);
        snprintf(text, capacity, "%s(sendCounts %s, sendDispls %s, %s, %s)", callee->site.function,
                 counts, displs, type, op);
    } else if (callee->kind == TT_TASK_BROADCAST) {
        snprintf(text, capacity, "%s(%" PRIu64 " %s, root %u)", callee->site.function, call->count,
                 type, call->peer);
    } else if (reduces(callee->kind)) {
        snprintf(text, capacity, "%s(%" PRIu64 " %s, %s)", callee->site.function, call->count, type,
                 op);
    } else {
        snprintf(text, capacity, "%s(%" PRIu64 " %s)", callee->site.function, call->count, type);
    }
}
