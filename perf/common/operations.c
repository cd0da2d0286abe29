/* The table of operations. */
#include "perf/common/call.h"

/* Each operation is a line: how a perf_call_t named `c` becomes Tutti's arguments. */
#define START(name, function, ...)                                                                 \
    static tutti_status_t start_##name(const perf_call_t *c, tutti_request_t **request)            \
    {                                                                                              \
        return function(__VA_ARGS__, request);                                                     \
    }
#define COLLECTIVE(name, ...) START(name, tutti_##name, c->comm, c->send, __VA_ARGS__)
#define ONE_SIDED(name, ...)                                                                       \
    START(name, tutti_window_##name, c->window, __VA_ARGS__, perf_next_rank(c), c->offset)

COLLECTIVE(allreduce, c->recv, c->count, c->type, c->op)
COLLECTIVE(allgather, c->recv, c->count, c->type)
COLLECTIVE(allgatherv, c->recv, c->counts, c->displs, c->type)
COLLECTIVE(reduce_scatter, c->recv, c->count, c->type, c->op)
COLLECTIVE(reduce_scatterv, c->counts, c->displs, c->recv, c->type, c->op)
COLLECTIVE(broadcast, c->recv, c->count, c->type, c->root)
COLLECTIVE(reduce, c->recv, c->count, c->type, c->op, c->root)
COLLECTIVE(gather, c->recv, c->count, c->type, c->root)
COLLECTIVE(gatherv, c->send_count, c->recv, c->counts, c->displs, c->type, c->root)
COLLECTIVE(scatter, c->recv, c->count, c->type, c->root)
COLLECTIVE(scatterv, c->counts, c->displs, c->recv, c->recv_count, c->type, c->root)
COLLECTIVE(alltoall, c->recv, c->count, c->type)
COLLECTIVE(alltoallv, c->counts, c->displs, c->recv, c->counts, c->displs, c->type)
COLLECTIVE(scan, c->recv, c->count, c->type, c->op)
COLLECTIVE(exscan, c->recv, c->count, c->type, c->op)
COLLECTIVE(permute, c->recv, c->count, c->type, c->destinations)
START(barrier, tutti_barrier, c->comm)
ONE_SIDED(read, c->recv, c->count, c->type)
ONE_SIDED(read_reduce, c->recv, c->count, c->type, c->op)
ONE_SIDED(write, c->send, c->count, c->type)

static tutti_status_t start_scatter_buffers(const perf_call_t *c, tutti_request_t **request)
{
    return tutti_scatter_buffers(c->comm, c->send_blocks, c->recv, c->count, c->type, c->root,
                                 request);
}

static tutti_status_t start_sendrecv(const perf_call_t *c, tutti_request_t **request)
{
    const tutti_message_t messages[] = {
        {sizeof *messages, false, c->recv, c->count, c->type, perf_previous_rank(c), 0},
        {sizeof *messages, true, c->send, c->count, c->type, perf_next_rank(c), 0},
    };

    return tutti_batch(c->comm, messages, PERF_COUNT(messages), request);
}

static tutti_status_t start_pingpong(const perf_call_t *c, tutti_request_t **request)
{
    int partner = c->rank ^ 1;

    if (c->rank < partner) {
        perf_must(tutti_send(c->comm, c->send, c->count, c->type, partner, 0, NULL));
        return tutti_recv(c->comm, c->recv, c->count, c->type, partner, 0, request);
    }
    perf_must(tutti_recv(c->comm, c->recv, c->count, c->type, partner, 0, NULL));
    return tutti_send(c->comm, c->send, c->count, c->type, partner, 0, request);
}

#define ROW(name, ...)                                                                             \
    {                                                                                              \
#name, start_##name, __VA_ARGS__                                                           \
    }
#define FOLD (PERF_REDUCES | PERF_IN_PLACE)
#define GATHER (PERF_RECV_BLOCKS | PERF_TO_A_ROOT | PERF_IN_PLACE)
#define SCATTER (PERF_SEND_BLOCKS | PERF_FROM_A_ROOT | PERF_IN_PLACE)

const perf_operation_t perf_operations[] = {
    ROW(allreduce, TUTTI_ALLREDUCE, PERF_FROM_ALL, FOLD),
    ROW(allgather, TUTTI_ALLGATHER, PERF_FROM_OWNER, PERF_RECV_BLOCKS | PERF_IN_PLACE),
    ROW(allgatherv, TUTTI_ALLGATHERV, PERF_FROM_OWNER, PERF_RECV_BLOCKS | PERF_UNEVEN),
    ROW(reduce_scatter, TUTTI_REDUCE_SCATTER, PERF_FROM_ALL, FOLD | PERF_SEND_BLOCKS),
    ROW(reduce_scatterv, TUTTI_REDUCE_SCATTERV, PERF_FROM_ALL,
        PERF_REDUCES | PERF_SEND_BLOCKS | PERF_UNEVEN),
    ROW(broadcast, TUTTI_BROADCAST, PERF_FROM_ROOT, PERF_FROM_A_ROOT | PERF_IN_PLACE),
    ROW(reduce, TUTTI_REDUCE, PERF_FROM_ALL, FOLD | PERF_TO_A_ROOT),
    ROW(gather, TUTTI_GATHER, PERF_FROM_OWNER, GATHER),
    ROW(gatherv, TUTTI_GATHERV, PERF_FROM_OWNER, GATHER | PERF_UNEVEN),
    ROW(scatter, TUTTI_SCATTER, PERF_FROM_ROOT, SCATTER),
    ROW(scatterv, TUTTI_SCATTERV, PERF_FROM_ROOT, SCATTER | PERF_UNEVEN),
    ROW(scatter_buffers, TUTTI_SCATTER, PERF_FROM_ROOT, SCATTER),
    ROW(alltoall, TUTTI_ALLTOALL, PERF_FROM_OWNER, PERF_BLOCKS),
    ROW(alltoallv, TUTTI_ALLTOALLV, PERF_FROM_OWNER, PERF_BLOCKS | PERF_UNEVEN),
    ROW(scan, TUTTI_SCAN, PERF_FROM_UP_TO_SELF, FOLD),
    ROW(exscan, TUTTI_EXSCAN, PERF_FROM_BELOW_SELF, FOLD),
    ROW(permute, TUTTI_PERMUTE, PERF_FROM_PREVIOUS, 0),
    ROW(barrier, TUTTI_BARRIER, PERF_FROM_NOBODY, 0),
    ROW(sendrecv, PERF_NO_COLLECTIVE, PERF_FROM_PREVIOUS, 0),
    ROW(pingpong, PERF_NO_COLLECTIVE, PERF_FROM_PARTNER, PERF_ROUND_TRIP),
    ROW(read, PERF_NO_COLLECTIVE, PERF_FROM_NEXT, PERF_EXPOSES_SEND),
    ROW(read_reduce, PERF_NO_COLLECTIVE, PERF_FROM_SELF_AND_NEXT, PERF_EXPOSES_SEND | PERF_REDUCES),
    ROW(write, PERF_NO_COLLECTIVE, PERF_FROM_PREVIOUS, PERF_EXPOSES_RECV),
};

const size_t perf_operation_count = PERF_COUNT(perf_operations);

const perf_operation_t *perf_find_operation(const char *typed)
{
    for (size_t i = 0; i < perf_operation_count; i++)
        if (perf_same_name(perf_operations[i].name, typed))
            return &perf_operations[i];
    return NULL;
}

double perf_bus_factor(const perf_operation_t *operation, int ranks)
{
    double remote_share = (double)(ranks - 1) / ranks;

    if (operation->collective == TUTTI_ALLREDUCE)
        return 2 * remote_share;
    return perf_has(operation, PERF_BLOCKS) ? remote_share : 1;
}
