/* MPI's Fortran subroutines, where they would bypass the C functions. All of Open MPI's do. Of
 * MPICH's, only mpi_f08's barrier does.
 *
 * Open MPI's three bindings pass their arguments alike: a handle of mpi_f08 is a struct of one
 * integer, and an `ierror` that it leaves out is NULL. */
#include <stdlib.h>

#include "mpi/layer/layer.h"

_Static_assert(_Generic((MPI_Fint)0, int
                        : true, default
                        : false),
               "arrays of counts are passed on as they are");

typedef const MPI_Fint *in_t;

#define SUBROUTINE(name, ...)                                                                      \
    void name##_(__VA_ARGS__, in_t comm, MPI_Fint *ierror) __attribute__((alias(#name "_f08_")));  \
    void name##_f08_(__VA_ARGS__, in_t comm, MPI_Fint *ierror)

#define RUN(collective, ...)                                                                       \
    give(ierror, call_run(&(call_t){collective, PMPI_Comm_f2c(*comm), __VA_ARGS__}))

void mpi_barrier_f08_(in_t comm, MPI_Fint *ierror)
{
    RUN(BARRIER, .root = 0);
}

#ifdef OPEN_MPI

void mpi_barrier_(in_t comm, MPI_Fint *ierror) __attribute__((alias("mpi_barrier_f08_")));

/* In Fortran, these two constants are the addresses of common blocks. */
static const void *address(const void *buffer)
{
    return buffer == layer.fortran_in_place ? MPI_IN_PLACE
           : buffer == layer.fortran_bottom ? MPI_BOTTOM
                                            : buffer;
}

static buffer_t even(const void *buffer, in_t count, in_t type)
{
    return (buffer_t){address(buffer), PMPI_Type_f2c(*type), .count = *count};
}

static buffer_t uneven(const void *buffer, in_t counts, in_t displs, in_t type)
{
    return (buffer_t){address(buffer), PMPI_Type_f2c(*type), .counts = counts, .displs = displs};
}

SUBROUTINE(mpi_bcast, void *buffer, in_t count, in_t datatype, in_t root)
{
    RUN(BCAST, even(buffer, count, datatype), even(buffer, count, datatype), .root = *root);
}

SUBROUTINE(mpi_gather, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcount, in_t recvtype, in_t root)
{
    RUN(GATHER, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
        .root = *root);
}

SUBROUTINE(mpi_gatherv, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcounts, in_t displs, in_t recvtype, in_t root)
{
    RUN(GATHERV, even(sendbuf, sendcount, sendtype), uneven(recvbuf, recvcounts, displs, recvtype),
        .root = *root);
}

SUBROUTINE(mpi_scatter, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcount, in_t recvtype, in_t root)
{
    RUN(SCATTER, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
        .root = *root);
}

SUBROUTINE(mpi_scatterv, const void *sendbuf, in_t sendcounts, in_t displs, in_t sendtype,
           void *recvbuf, in_t recvcount, in_t recvtype, in_t root)
{
    RUN(SCATTERV, uneven(sendbuf, sendcounts, displs, sendtype), even(recvbuf, recvcount, recvtype),
        .root = *root);
}

SUBROUTINE(mpi_allgather, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcount, in_t recvtype)
{
    RUN(ALLGATHER, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
        .root = 0);
}

SUBROUTINE(mpi_allgatherv, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcounts, in_t displs, in_t recvtype)
{
    RUN(ALLGATHERV, even(sendbuf, sendcount, sendtype),
        uneven(recvbuf, recvcounts, displs, recvtype), .root = 0);
}

SUBROUTINE(mpi_alltoall, const void *sendbuf, in_t sendcount, in_t sendtype, void *recvbuf,
           in_t recvcount, in_t recvtype)
{
    RUN(ALLTOALL, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
        .root = 0);
}

SUBROUTINE(mpi_alltoallv, const void *sendbuf, in_t sendcounts, in_t sdispls, in_t sendtype,
           void *recvbuf, in_t recvcounts, in_t rdispls, in_t recvtype)
{
    RUN(ALLTOALLV, uneven(sendbuf, sendcounts, sdispls, sendtype),
        uneven(recvbuf, recvcounts, rdispls, recvtype), .root = 0);
}

SUBROUTINE(mpi_alltoallw, const void *sendbuf, in_t sendcounts, in_t sdispls, in_t sendtypes,
           void *recvbuf, in_t recvcounts, in_t rdispls, in_t recvtypes)
{
    MPI_Comm mpi = PMPI_Comm_f2c(*comm);
    buffer_t send = {address(sendbuf), .counts = sendcounts, .displs = sdispls};
    buffer_t recv = {address(recvbuf), .counts = recvcounts, .displs = rdispls};
    int is_inter = false;
    int size = 1;

    PMPI_Comm_test_inter(mpi, &is_inter);
    (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(mpi, &size);
    MPI_Datatype *types = calloc(2 * (size_t)size, sizeof(MPI_Datatype));
    if (!types) {
        give(ierror, error_raise(mpi, call_name(ALLTOALLW), NO_MEMORY("a list of datatypes")));
        return;
    }
    for (int r = 0; r < size; r++) {
        types[r] = PMPI_Type_f2c(send.base == MPI_IN_PLACE ? recvtypes[r] : sendtypes[r]);
        types[size + r] = PMPI_Type_f2c(recvtypes[r]);
    }
    send.types = types;
    recv.types = types + size;
    RUN(ALLTOALLW, send, recv, .root = 0);
    free(types);
}

SUBROUTINE(mpi_reduce, const void *sendbuf, void *recvbuf, in_t count, in_t datatype, in_t op,
           in_t root)
{
    RUN(REDUCE, even(sendbuf, count, datatype), even(recvbuf, count, datatype),
        .op = PMPI_Op_f2c(*op), .root = *root);
}

SUBROUTINE(mpi_allreduce, const void *sendbuf, void *recvbuf, in_t count, in_t datatype, in_t op)
{
    RUN(ALLREDUCE, even(sendbuf, count, datatype), even(recvbuf, count, datatype),
        .op = PMPI_Op_f2c(*op));
}

SUBROUTINE(mpi_reduce_scatter_block, const void *sendbuf, void *recvbuf, in_t recvcount,
           in_t datatype, in_t op)
{
    RUN(REDUCE_SCATTER_BLOCK, even(sendbuf, recvcount, datatype),
        even(recvbuf, recvcount, datatype), .op = PMPI_Op_f2c(*op));
}

SUBROUTINE(mpi_reduce_scatter, const void *sendbuf, void *recvbuf, in_t recvcounts, in_t datatype,
           in_t op)
{
    RUN(REDUCE_SCATTER, uneven(sendbuf, recvcounts, NULL, datatype),
        uneven(recvbuf, recvcounts, NULL, datatype), .op = PMPI_Op_f2c(*op));
}

SUBROUTINE(mpi_scan, const void *sendbuf, void *recvbuf, in_t count, in_t datatype, in_t op)
{
    RUN(SCAN, even(sendbuf, count, datatype), even(recvbuf, count, datatype),
        .op = PMPI_Op_f2c(*op));
}

SUBROUTINE(mpi_exscan, const void *sendbuf, void *recvbuf, in_t count, in_t datatype, in_t op)
{
    RUN(EXSCAN, even(sendbuf, count, datatype), even(recvbuf, count, datatype),
        .op = PMPI_Op_f2c(*op));
}

#endif
