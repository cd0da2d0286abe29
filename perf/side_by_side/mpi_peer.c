/* The table of calls on MPI, as far as the benchmarks use it: counts fit an int, a broadcast has
 * one buffer, and of the collectives only allreduce takes a request. MPI ends the job on any error.
 */
#include <mpi.h>
#include <stdlib.h>

#include "perf/side_by_side/library.h"

enum { MOST_REQUESTS = 4, LONGEST_BATCH = 4 };

struct tutti_comm {
    MPI_Comm mpi;
    int rank;
    int size;
};

struct tutti_request {
    int count;
    MPI_Request mpi[LONGEST_BATCH];
};

static const MPI_Datatype types[PERF_TYPE_COUNT] = {[TUTTI_INT32] = MPI_INT32_T,
                                                    [TUTTI_INT64] = MPI_INT64_T,
                                                    [TUTTI_FLOAT32] = MPI_FLOAT,
                                                    [TUTTI_FLOAT64] = MPI_DOUBLE};
static const size_t type_sizes[PERF_TYPE_COUNT] = {
    [TUTTI_INT32] = 4, [TUTTI_INT64] = 8, [TUTTI_FLOAT32] = 4, [TUTTI_FLOAT64] = 8};
static const MPI_Op ops[PERF_OP_COUNT] = {
    [TUTTI_SUM] = MPI_SUM, [TUTTI_MIN] = MPI_MIN, [TUTTI_MAX] = MPI_MAX};

#define ELEMENTS (int)count, types[type]

static tutti_status_t status_of(int code)
{
    return code == MPI_SUCCESS ? TUTTI_OK : TUTTI_ERR_SYSTEM;
}

/* Requests come from a ring, so that MPI is not charged for an allocation. */
static MPI_Request *new_request(tutti_request_t **request, int count)
{
    static tutti_request_t ring[MOST_REQUESTS];
    static unsigned next;

    *request = &ring[next++ % MOST_REQUESTS];
    (*request)->count = count;
    return (*request)->mpi;
}

static int *to_ints(const tutti_comm_t *comm, const size_t *values, int *ints)
{
    for (int rank = 0; rank < comm->size; rank++)
        ints[rank] = (int)values[rank];
    return ints;
}

static tutti_status_t allreduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    const void *input = send == recv ? MPI_IN_PLACE : send;

    if (request)
        return status_of(
            MPI_Iallreduce(input, recv, ELEMENTS, ops[op], comm->mpi, new_request(request, 1)));
    return status_of(MPI_Allreduce(input, recv, ELEMENTS, ops[op], comm->mpi));
}

static tutti_status_t allgather(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                tutti_type_t type, tutti_request_t **request)
{
    bool in_place = send == (char *)recv + comm->rank * count * type_sizes[type];

    (void)request;
    return status_of(
        MPI_Allgather(in_place ? MPI_IN_PLACE : send, ELEMENTS, recv, ELEMENTS, comm->mpi));
}

static tutti_status_t allgatherv(tutti_comm_t *comm, const void *send, void *recv,
                                 const size_t *counts, const size_t *displs, tutti_type_t type,
                                 tutti_request_t **request)
{
    int ints[2][comm->size];

    (void)request;
    return status_of(MPI_Allgatherv(send, (int)counts[comm->rank], types[type], recv,
                                    to_ints(comm, counts, ints[0]), to_ints(comm, displs, ints[1]),
                                    types[type], comm->mpi));
}

static tutti_status_t reduce_scatter(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                     tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    (void)request;
    return status_of(MPI_Reduce_scatter_block(send, recv, ELEMENTS, ops[op], comm->mpi));
}

static tutti_status_t broadcast(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                tutti_type_t type, int root, tutti_request_t **request)
{
    (void)send, (void)request;
    return status_of(MPI_Bcast(recv, ELEMENTS, root, comm->mpi));
}

static tutti_status_t reduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                             tutti_type_t type, tutti_op_t op, int root, tutti_request_t **request)
{
    (void)request;
    return status_of(MPI_Reduce(send, recv, ELEMENTS, ops[op], root, comm->mpi));
}

static tutti_status_t alltoall(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, tutti_request_t **request)
{
    (void)request;
    return status_of(MPI_Alltoall(send, ELEMENTS, recv, ELEMENTS, comm->mpi));
}

static tutti_status_t alltoallv(tutti_comm_t *comm, const void *send, const size_t *send_counts,
                                const size_t *send_displs, void *recv, const size_t *recv_counts,
                                const size_t *recv_displs, tutti_type_t type,
                                tutti_request_t **request)
{
    int ints[4][comm->size];

    (void)request;
    return status_of(MPI_Alltoallv(send, to_ints(comm, send_counts, ints[0]),
                                   to_ints(comm, send_displs, ints[1]), types[type], recv,
                                   to_ints(comm, recv_counts, ints[2]),
                                   to_ints(comm, recv_displs, ints[3]), types[type], comm->mpi));
}

static tutti_status_t barrier(tutti_comm_t *comm, tutti_request_t **request)
{
    (void)request;
    return status_of(MPI_Barrier(comm->mpi));
}

static tutti_status_t post_send(tutti_comm_t *comm, const void *send, size_t count,
                                tutti_type_t type, int peer, int tag, tutti_request_t **request)
{
    return status_of(MPI_Isend(send, ELEMENTS, peer, tag, comm->mpi, new_request(request, 1)));
}

static tutti_status_t post_recv(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type,
                                int peer, int tag, tutti_request_t **request)
{
    return status_of(MPI_Irecv(recv, ELEMENTS, peer, tag, comm->mpi, new_request(request, 1)));
}

static tutti_status_t batch(tutti_comm_t *comm, const tutti_message_t *messages, size_t count,
                            tutti_request_t **request)
{
    MPI_Request *next = new_request(request, (int)count);

    if (count > LONGEST_BATCH)
        return TUTTI_ERR_UNSUPPORTED;
    for (const tutti_message_t *m = messages; m < messages + count; m++) {
        if (m->is_send)
            MPI_Isend(m->buffer, (int)m->count, types[m->type], m->peer, m->tag, comm->mpi, next++);
        else
            MPI_Irecv(m->buffer, (int)m->count, types[m->type], m->peer, m->tag, comm->mpi, next++);
    }
    return TUTTI_OK;
}

static tutti_status_t wait_for(tutti_request_t *request)
{
    MPI_Status statuses[LONGEST_BATCH];

    if (request->count == 1)
        return status_of(MPI_Wait(request->mpi, MPI_STATUS_IGNORE));
    return status_of(MPI_Waitall(request->count, request->mpi, statuses));
}

static void describe(tutti_comm_t *comm)
{
    MPI_Comm_rank(comm->mpi, &comm->rank);
    MPI_Comm_size(comm->mpi, &comm->size);
}

static tutti_status_t comm_split(tutti_comm_t *comm, int color, int key, tutti_comm_t **part)
{
    *part = malloc(sizeof **part);
    if (!*part)
        return TUTTI_ERR_NO_MEMORY;
    MPI_Comm_split(comm->mpi, color, key, &(*part)->mpi);
    describe(*part);
    return TUTTI_OK;
}

static tutti_status_t comm_destroy(tutti_comm_t *comm)
{
    MPI_Comm_free(&comm->mpi);
    free(comm);
    return TUTTI_OK;
}

static int comm_rank(const tutti_comm_t *comm)
{
    return comm->rank;
}

static int comm_size(const tutti_comm_t *comm)
{
    return comm->size;
}

static const char *last_error(void)
{
    return "the plug-in cannot make this call";
}

static int bootstrap_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static perf_library_t init(tutti_comm_params_t *params)
{
    static tutti_comm_t world = {.mpi = MPI_COMM_WORLD};
    int initialized;

    /* To measure tutti-mpi, a process loads two builds of this file. */
    MPI_Initialized(&initialized);
    if (!initialized)
        MPI_Init(NULL, NULL);
    describe(&world);
    params->rank = world.rank;
    params->size = world.size;
    params->allgather = bootstrap_allgather;
    return (perf_library_t){.name = "MPI",
                            .world = &world,
                            .allreduce = allreduce,
                            .allgather = allgather,
                            .allgatherv = allgatherv,
                            .reduce_scatter = reduce_scatter,
                            .broadcast = broadcast,
                            .reduce = reduce,
                            .alltoall = alltoall,
                            .alltoallv = alltoallv,
                            .barrier = barrier,
                            .send = post_send,
                            .recv = post_recv,
                            .batch = batch,
                            .wait = wait_for,
                            .comm_split = comm_split,
                            .comm_destroy = comm_destroy,
                            .comm_rank = comm_rank,
                            .comm_size = comm_size,
                            .last_error = last_error};
}

static void finalize(void)
{
    MPI_Finalize();
}

const perf_mpi_t perf_mpi = {init, finalize};
