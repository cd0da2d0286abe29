/* The collectives whose blocks are all of one size. One inlined body serves them all, so that each
 * keeps only its own checks. */
#include "api/launch.h"
#include "api/uneven.h"

/* What a buffer holds on this rank. */
typedef enum {
    UNUSED,
    VECTOR,    /* count elements */
    OWN_SHARE, /* this rank's count elements, of a collective with a share for each rank */
    ALL_SHARES,
} holds_t;

typedef struct {
    tutti_collective_t collective;
    const void *send;
    holds_t send_holds;
    void *recv;
    holds_t recv_holds;
    size_t count;
    tutti_type_t type;
    tutti_op_t op;
    int root;
    const int *destinations;
} arguments_t;

tutti_status_t tt_refuse(tutti_comm_t *comm, tutti_collective_t collective, tutti_status_t status)
{
    return tt_comm_refuse(comm, tt_failed_in(tutti_collective_name(collective), status));
}

static TT_COLD tutti_status_t refuse_overlap(const void *send, const void *recv, const char *rule)
{
    return tt_fail(TUTTI_ERR_INVALID, "send (%p) and recv (%p) overlap; %s", send, recv, rule);
}

TT_INLINE tutti_status_t check_buffers(const tt_engine_t *engine, const arguments_t *call,
                                       bool *in_place)
{
    size_t size = (size_t)engine->size;
    size_t share = call->count * tt_type_size(call->type);
    size_t held[] = {
        [UNUSED] = 0, [VECTOR] = share, [OWN_SHARE] = share, [ALL_SHARES] = share * size};
    size_t own_offset = (size_t)engine->rank * share;
    uintptr_t send = (uintptr_t)call->send;
    uintptr_t recv = (uintptr_t)call->recv;

    TT_TRY(tt_check_count(call->count, tt_collective_is_per_rank(call->collective) ? size : 1,
                          call->type));
    TT_TRY(tt_check_buffer("send", call->send, held[call->send_holds], call->type));
    TT_TRY(tt_check_buffer("recv", call->recv, held[call->recv_holds], call->type));
    *in_place = tt_overlap(call->send, held[call->send_holds], call->recv, held[call->recv_holds]);
    if (!*in_place)
        return TUTTI_OK;
    if (call->collective == TUTTI_PERMUTE)
        return refuse_overlap(call->send, call->recv, "this call is out of place only");
    if (call->send_holds == OWN_SHARE && send != recv + own_offset)
        return refuse_overlap(call->send, call->recv, "in place, send == recv + rank * count");
    if (call->recv_holds == OWN_SHARE && recv != send + own_offset)
        return refuse_overlap(call->send, call->recv, "in place, recv == send + rank * count");
    if (call->send_holds == call->recv_holds && send != recv)
        return refuse_overlap(call->send, call->recv, "in place, send == recv");
    return TUTTI_OK;
}

static tutti_status_t check_permutation(const tt_engine_t *engine, const int *destinations,
                                        tt_call_t *call, tt_plan_key_t *key)
{
    TT_TRY(tt_check_given("destinations", destinations));
    int *sources = calloc((size_t)engine->size, sizeof *sources); /* each plus 1 */
    tutti_status_t status = sources ? TUTTI_OK : tt_no_memory("a permutation");

    for (int r = 0; r < engine->size && status == TUTTI_OK; r++) {
        int to = destinations[r];

        status = tt_check_rank(engine, "destination", to);
        if (status != TUTTI_OK)
            break;
        if (sources[to])
            status =
                tt_fail(TUTTI_ERR_INVALID,
                        "the destinations are no permutation: rank %d and rank %d both send to "
                        "rank %d",
                        sources[to] - 1, r, to);
        sources[to] = r + 1;
        call->detail = tt_mix(call->detail + 1, (uint64_t)to);
    }
    if (status == TUTTI_OK) {
        key->source = sources[engine->rank] - 1;
        key->destination = destinations[engine->rank];
    }
    free(sources);
    return status;
}

TT_INLINE tutti_status_t describe(const tutti_comm_t *comm, const arguments_t *call,
                                  tt_call_t *agreed, tt_plan_key_t *key, tt_operation_t *operation)
{
    TT_TRY(tt_check_call(comm, call->collective, call->type, call->op, call->root, agreed));
    TT_TRY(check_buffers(&comm->engine, call, &key->in_place));
    agreed->count = operation->count = key->count = call->count;
    operation->layouts[TT_INPUT] =
        (tt_layout_t){.base = (char *)call->send, .single = call->send_holds == OWN_SHARE};
    operation->layouts[TT_OUTPUT] =
        (tt_layout_t){.base = call->recv, .single = call->recv_holds == OWN_SHARE};
    if (call->collective == TUTTI_PERMUTE)
        return check_permutation(&comm->engine, call->destinations, agreed, key);
    return TUTTI_OK;
}

TT_INLINE tutti_status_t run(tutti_comm_t *comm, arguments_t call, tutti_request_t **handle)
{
    tt_collective_t on_stack;
    tt_plan_key_t key = {0};
    tt_call_t agreed;

    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    tt_collective_t *collective = handle ? malloc(sizeof *collective) : &on_stack;
    tutti_status_t status = collective
                                ? describe(comm, &call, &agreed, &key, &collective->operation)
                                : tt_no_memory("a request");
    if (TT_LIKELY(status == TUTTI_OK))
        return tt_launch(comm, &agreed, &key, collective, handle);
    if (handle)
        free(collective);
    return tt_refuse(comm, call.collective, status);
}

TT_INLINE holds_t only_at(const tutti_comm_t *comm, int root, holds_t holds)
{
    return comm && comm->engine.rank == root ? holds : UNUSED;
}

#define RUN(kind, send_holds, recv_holds, op, root, destinations)                                  \
    run(comm,                                                                                      \
        (arguments_t){kind, send, send_holds, recv, recv_holds, count, type, op, root,             \
                      destinations},                                                               \
        request)

/* Where a call has no reduction or root, its signature holds 0. */
#define NO_OP TUTTI_SUM
#define NO_ROOT 0

tutti_status_t tutti_allreduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    return RUN(TUTTI_ALLREDUCE, VECTOR, VECTOR, op, NO_ROOT, NULL);
}

tutti_status_t tutti_allgather(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, tutti_request_t **request)
{
    return RUN(TUTTI_ALLGATHER, OWN_SHARE, ALL_SHARES, NO_OP, NO_ROOT, NULL);
}

tutti_status_t tutti_reduce_scatter(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                    tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    return RUN(TUTTI_REDUCE_SCATTER, ALL_SHARES, OWN_SHARE, op, NO_ROOT, NULL);
}

tutti_status_t tutti_broadcast(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, int root, tutti_request_t **request)
{
    return RUN(TUTTI_BROADCAST, only_at(comm, root, VECTOR), VECTOR, NO_OP, root, NULL);
}

tutti_status_t tutti_reduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, tutti_op_t op, int root, tutti_request_t **request)
{
    return RUN(TUTTI_REDUCE, VECTOR, only_at(comm, root, VECTOR), op, root, NULL);
}

tutti_status_t tutti_gather(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, int root, tutti_request_t **request)
{
    return RUN(TUTTI_GATHER, OWN_SHARE, only_at(comm, root, ALL_SHARES), NO_OP, root, NULL);
}

tutti_status_t tutti_scatter(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                             tutti_type_t type, int root, tutti_request_t **request)
{
    return RUN(TUTTI_SCATTER, only_at(comm, root, ALL_SHARES), OWN_SHARE, NO_OP, root, NULL);
}

tutti_status_t tutti_alltoall(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                              tutti_type_t type, tutti_request_t **request)
{
    if (TT_UNLIKELY(send == recv) && count)
        return tt_alltoall_in_place(comm, recv, count, type, request);
    return RUN(TUTTI_ALLTOALL, ALL_SHARES, ALL_SHARES, NO_OP, NO_ROOT, NULL);
}

tutti_status_t tutti_scan(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                          tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    return RUN(TUTTI_SCAN, VECTOR, VECTOR, op, NO_ROOT, NULL);
}

tutti_status_t tutti_exscan(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    return RUN(TUTTI_EXSCAN, VECTOR, only_at(comm, 0, VECTOR) ? UNUSED : VECTOR, op, NO_ROOT, NULL);
}

tutti_status_t tutti_permute(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                             tutti_type_t type, const int *destinations, tutti_request_t **request)
{
    return RUN(TUTTI_PERMUTE, VECTOR, VECTOR, NO_OP, NO_ROOT, destinations);
}

tutti_status_t tutti_barrier(tutti_comm_t *comm, tutti_request_t **request)
{
    return run(comm, (arguments_t){.collective = TUTTI_BARRIER}, request);
}
