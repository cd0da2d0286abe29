/* --api hccl. The model's device memory is host memory, so it is filled and checked in place. */
#include <stdlib.h>
#include <tutti/hccl.h>

#include "perf/sweep/sweep.h"

struct perf_hccl {
    HcclComm comm;
    aclrtStream stream;
};

static void must(HcclResult result)
{
    if (result != HCCL_SUCCESS)
        perf_exit(PERF_EXIT_FAILED, "%s", HcclGetLastError());
}

static HcclResult enqueue(const perf_call_t *call, const perf_hccl_t *hccl)
{
    HcclDataType type = (HcclDataType)call->type;
    HcclReduceOp op = (HcclReduceOp)call->op;

    _Static_assert(sizeof *call->counts == sizeof(uint64_t), "the layer takes 64-bit counts");
    switch (call->operation->collective) {
    case TUTTI_ALLREDUCE:
        return HcclOrchestratedAllReduce(call->send, call->recv, call->count, type, op, hccl->comm,
                                         hccl->stream);
    case TUTTI_ALLGATHER:
        return HcclOrchestratedAllGather(call->send, call->recv, call->count, type, hccl->comm,
                                         hccl->stream);
    case TUTTI_REDUCE_SCATTER:
        return HcclOrchestratedReduceScatter(call->send, call->recv, call->count, type, op,
                                             hccl->comm, hccl->stream);
    default:
        return HcclOrchestratedReduceScatterV(call->send, call->counts, call->displs, call->recv,
                                              call->recv_count, type, op, hccl->comm, hccl->stream);
    }
}

static tutti_status_t start(const perf_call_t *call, tutti_request_t **request)
{
    (void)request;
    must(enqueue(call, call->context));
    return TUTTI_OK;
}

static void drain(const perf_call_t *call)
{
    const perf_hccl_t *hccl = call->context;

    must(HcclStreamSynchronize(hccl->stream));
}

void perf_hccl_adopt(perf_hccl_t *hccl, perf_call_t *call)
{
    call->start = start;
    call->drain = drain;
    call->context = hccl;
}

bool perf_hccl_takes(const perf_operation_t *operation, tutti_type_t type, tutti_op_t op)
{
    bool is_unsigned = !perf_is_float(type) && type % 2 == 1;

    return op <= TUTTI_MAX && !(operation->collective == TUTTI_REDUCE_SCATTERV &&
                                (is_unsigned || type == TUTTI_FLOAT64));
}

perf_hccl_t *perf_hccl_create(const perf_options_t *options, size_t bytes, perf_buffers_t *buffers)
{
    const tutti_comm_params_t params = {.struct_size = sizeof params, .timeout = options->timeout};
    const HcclCommConfig config = {.structSize = sizeof config, .params = &params};
    tutti_collective_t collective = options->operation->collective;
    perf_hccl_t *hccl = perf_allocate(1, sizeof *hccl);
    void *send;
    void *recv;

    if (collective > TUTTI_REDUCE_SCATTERV || collective == TUTTI_ALLGATHERV)
        perf_exit(
            PERF_EXIT_USAGE,
            "--api hccl takes allreduce, allgather, reduce_scatter or reduce_scatterv, not %s",
            options->operation->name);
    must(HcclCommInit(&config, &hccl->comm));
    must(HcclStreamCreate(hccl->comm, &hccl->stream));
    must(HcclMemAlloc(hccl->comm, MAX(bytes, 1), &send));
    must(HcclMemAlloc(hccl->comm, MAX(bytes, 1), &recv));
    *buffers = (perf_buffers_t){.send = send, .recv = recv};
    return hccl;
}

void perf_hccl_destroy(perf_hccl_t *hccl)
{
    must(HcclCommDestroy(hccl->comm));
    free(hccl);
}
