/* MPI ends the job on any error. The caller keeps counts within an int. */
#include <mpi.h>

#include "perf/side_by_side/peer.h"

#define START(name, function, ...)                                                                 \
    static tutti_status_t name(const perf_call_t *c, tutti_request_t **request)                    \
    {                                                                                              \
        (void)c, (void)request;                                                                    \
        function(__VA_ARGS__);                                                                     \
        return TUTTI_OK;                                                                           \
    }
#define FLOATS (int)c->count, MPI_FLOAT

START(allreduce, MPI_Allreduce, c->send, c->recv, FLOATS, MPI_SUM, MPI_COMM_WORLD)
START(allgather, MPI_Allgather, c->send, FLOATS, c->recv, FLOATS, MPI_COMM_WORLD)
START(reduce_scatter, MPI_Reduce_scatter_block, c->send, c->recv, FLOATS, MPI_SUM, MPI_COMM_WORLD)
START(broadcast, MPI_Bcast, c->recv, FLOATS, c->root, MPI_COMM_WORLD)
START(reduce, MPI_Reduce, c->send, c->recv, FLOATS, MPI_SUM, c->root, MPI_COMM_WORLD)
START(alltoall, MPI_Alltoall, c->send, FLOATS, c->recv, FLOATS, MPI_COMM_WORLD)
START(barrier, MPI_Barrier, MPI_COMM_WORLD)

static int bootstrap_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void init(tutti_comm_params_t *params)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &params->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &params->size);
    params->allgather = bootstrap_allgather;
}

static void finalize(void)
{
    MPI_Finalize();
}

const perf_peer_t perf_peer = {
    .init = init,
    .finalize = finalize,
    .start = {[TUTTI_ALLREDUCE] = allreduce,
              [TUTTI_ALLGATHER] = allgather,
              [TUTTI_REDUCE_SCATTER] = reduce_scatter,
              [TUTTI_BROADCAST] = broadcast,
              [TUTTI_REDUCE] = reduce,
              [TUTTI_ALLTOALL] = alltoall,
              [TUTTI_BARRIER] = barrier},
};
