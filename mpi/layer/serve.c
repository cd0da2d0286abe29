#include "mpi/layer/serve.h"

typedef enum { NO_ROOT, ROOT_SENDS, ROOT_RECEIVES } root_t;

static const struct {
    const char *name;
    shape_t send, recv;
    root_t root; /* which buffer the root alone has */
} collectives[COLLECTIVE_COUNT] = {
    [BARRIER] = {"MPI_Barrier", UNUSED, UNUSED, NO_ROOT},
    [BCAST] = {"MPI_Bcast", ONE_BLOCK, ONE_BLOCK, ROOT_SENDS},
    [GATHER] = {"MPI_Gather", ONE_BLOCK, EVEN_BLOCKS, ROOT_RECEIVES},
    [GATHERV] = {"MPI_Gatherv", ONE_BLOCK, UNEVEN_BLOCKS, ROOT_RECEIVES},
    [SCATTER] = {"MPI_Scatter", EVEN_BLOCKS, ONE_BLOCK, ROOT_SENDS},
    [SCATTERV] = {"MPI_Scatterv", UNEVEN_BLOCKS, ONE_BLOCK, ROOT_SENDS},
    [ALLGATHER] = {"MPI_Allgather", ONE_BLOCK, EVEN_BLOCKS, NO_ROOT},
    [ALLGATHERV] = {"MPI_Allgatherv", ONE_BLOCK, UNEVEN_BLOCKS, NO_ROOT},
    [ALLTOALL] = {"MPI_Alltoall", EVEN_BLOCKS, EVEN_BLOCKS, NO_ROOT},
    [ALLTOALLV] = {"MPI_Alltoallv", UNEVEN_BLOCKS, UNEVEN_BLOCKS, NO_ROOT},
    [ALLTOALLW] = {"MPI_Alltoallw", UNEVEN_BLOCKS, UNEVEN_BLOCKS, NO_ROOT},
    [REDUCE] = {"MPI_Reduce", ONE_BLOCK, ONE_BLOCK, ROOT_RECEIVES},
    [ALLREDUCE] = {"MPI_Allreduce", ONE_BLOCK, ONE_BLOCK, NO_ROOT},
    [REDUCE_SCATTER_BLOCK] = {"MPI_Reduce_scatter_block", EVEN_BLOCKS, ONE_BLOCK, NO_ROOT},
    [REDUCE_SCATTER] = {"MPI_Reduce_scatter", UNEVEN_BLOCKS, ONE_BLOCK, NO_ROOT},
    [SCAN] = {"MPI_Scan", ONE_BLOCK, ONE_BLOCK, NO_ROOT},
    [EXSCAN] = {"MPI_Exscan", ONE_BLOCK, ONE_BLOCK, NO_ROOT},
};

const char *call_name(collective_t collective)
{
    return collectives[collective].name;
}

INLINE shapes_t shapes_of(const served_t *served)
{
    const call_t *call = served->call;
    root_t root = collectives[call->collective].root;
    shapes_t shapes = {collectives[call->collective].send, collectives[call->collective].recv,
                       false};

    if (root != NO_ROOT && served->comm->rank != call->root) {
        *(root == ROOT_SENDS ? &shapes.send : &shapes.recv) = UNUSED;
    } else if (root == ROOT_SENDS) {
        /* In place, the root keeps its block where it is, and must not write it. */
        if (call->collective == BCAST || call->recv.base == MPI_IN_PLACE)
            shapes.recv = UNUSED;
    } else if (call->send.base == MPI_IN_PLACE) {
        shapes.in_place = true;
    } else if (call->collective == EXSCAN && served->comm->rank == 0) {
        shapes.recv = UNUSED;
    }
    return shapes;
}

shapes_t serve_shapes(const served_t *served)
{
    return shapes_of(served);
}

/* This rank's block of a view that has one for each rank. It owns no memory. */
static view_t own_block(const served_t *served, const view_t *all)
{
    size_t rank = (size_t)served->comm->rank;
    size_t before = all->displs ? all->displs[rank] : rank * all->count;

    return (view_t){.data = all->count ? all->data + before * served->element.unit : NULL,
                    .count = all->count};
}

static view_t whole(const view_t *view)
{
    return (view_t){
        .data = view->data, .count = view->count, .counts = view->counts, .displs = view->displs};
}

INLINE int open_views(const served_t *served, view_t *send, view_t *recv)
{
    const call_t *call = served->call;
    shapes_t shapes = shapes_of(served);

    if (!shapes.in_place) {
        TRY(view_open(send, served, &call->send, shapes.send, VIEW_READ));
        TRY(view_open(recv, served, &call->recv, shapes.recv, 0));
        if (shapes.recv == UNUSED && collectives[call->collective].root == ROOT_SENDS)
            *recv = shapes.send == ONE_BLOCK ? whole(send) : own_block(served, send);
    } else if (shapes.recv == ONE_BLOCK && shapes.send != ONE_BLOCK) {
        /* MPI's reduce-scatter puts the result over the first block, and Tutti's over its own. */
        TRY(view_open_blocks(send, served, &call->recv, shapes.send, VIEW_READ));
        TRY(view_open_blocks(recv, served, &call->recv, ONE_BLOCK, VIEW_COPY));
    } else {
        TRY(view_open(recv, served, &call->recv, shapes.recv, VIEW_READ));
        *send = shapes.send == shapes.recv ? whole(recv) : own_block(served, recv);
    }
    if (UNLIKELY(send->count != recv->count) && shapes.send != UNUSED && shapes.recv != UNUSED)
        return FAIL(MPI_ERR_TRUNCATE, "rank %d sends itself %zu bytes, but receives %zu",
                    served->comm->rank, send->count, recv->count);
    return MPI_SUCCESS;
}

INLINE int prepare(const served_t *served, view_t *send, view_t *recv)
{
    const call_t *call = served->call;

    if (UNLIKELY((unsigned)call->root >= (unsigned)served->comm->size))
        return FAIL(MPI_ERR_ROOT, "root %d is no rank; allowed: 0 to %d", call->root,
                    served->comm->size - 1);
    if (served->element.op >= TUTTI_FIRST_USER_OP)
        TRY(reducer_prepare(&served->comm->reducer));
    return open_views(served, send, recv);
}

INLINE tutti_status_t run(const served_t *served, const view_t *send, const view_t *recv)
{
    tutti_comm_t *comm = served->comm->tutti;
    tutti_type_t type = served->element.type;
    tutti_op_t op = served->element.op;
    int root = served->call->root;
    const void *in = send->data;
    void *out = recv->data;

    switch (served->call->collective) {
    case BCAST:
        return tutti_broadcast(comm, in, out, recv->count, type, root, NULL);
    case GATHER:
        return tutti_gather(comm, in, out, send->count, type, root, NULL);
    case GATHERV:
        return tutti_gatherv(comm, in, send->count, out, recv->counts, recv->displs, type, root,
                             NULL);
    case SCATTER:
        return tutti_scatter(comm, in, out, recv->count, type, root, NULL);
    case SCATTERV:
        return tutti_scatterv(comm, in, send->counts, send->displs, out, recv->count, type, root,
                              NULL);
    case ALLGATHER:
        return tutti_allgather(comm, in, out, send->count, type, NULL);
    case ALLGATHERV:
        return tutti_allgatherv(comm, in, out, recv->counts, recv->displs, type, NULL);
    case ALLTOALL:
        return tutti_alltoall(comm, in, out, send->count, type, NULL);
    case ALLTOALLV:
    case ALLTOALLW:
        return tutti_alltoallv(comm, in, send->counts, send->displs, out, recv->counts,
                               recv->displs, type, NULL);
    case REDUCE:
        return tutti_reduce(comm, in, out, send->count, type, op, root, NULL);
    case ALLREDUCE:
        return tutti_allreduce(comm, in, out, send->count, type, op, NULL);
    case REDUCE_SCATTER_BLOCK:
        return tutti_reduce_scatter(comm, in, out, send->count, type, op, NULL);
    case REDUCE_SCATTER:
        return tutti_reduce_scatterv(comm, in, send->counts, send->displs, out, type, op, NULL);
    case SCAN:
        return tutti_scan(comm, in, out, send->count, type, op, NULL);
    case EXSCAN:
        return tutti_exscan(comm, in, out, send->count, type, op, NULL);
    default:
        return tutti_barrier(comm, NULL);
    }
}

int serve(served_t *served)
{
    view_t send;
    view_t recv;

    send.blocks = recv.blocks = NULL;
    int class = prepare(served, &send, &recv);
    if (UNLIKELY(class != MPI_SUCCESS)) {
        /* The other ranks then get an error that names this one, and do not wait for it. */
        tutti_comm_refuse(served->comm->tutti, error_text());
    } else {
        class = error_from_tutti(run(served, &send, &recv));
        if (UNLIKELY(recv.is_copy) && class == MPI_SUCCESS)
            class = view_copy(&recv, served, UNPACK);
        served->bytes = send.bytes > recv.bytes ? send.bytes : recv.bytes;
    }
    view_close(&send);
    view_close(&recv);
    return class;
}
