/* The C functions that take counts. c_binding.c includes this once for the usual ones, and once for
 * those with large counts, and defines NAME, COUNT, DISPL and RUN for each. */

int NAME(MPI_Bcast)(void *buffer, COUNT count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    return RUN(BCAST, comm, EVEN(buffer, count, datatype), EVEN(buffer, count, datatype), NO_OP,
               root);
}

int NAME(MPI_Gather)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                     COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return RUN(GATHER, comm, EVEN(sendbuf, sendcount, sendtype), EVEN(recvbuf, recvcount, recvtype),
               NO_OP, root);
}

int NAME(MPI_Gatherv)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                      const COUNT recvcounts[], const DISPL displs[], MPI_Datatype recvtype,
                      int root, MPI_Comm comm)
{
    return RUN(GATHERV, comm, EVEN(sendbuf, sendcount, sendtype),
               UNEVEN(recvbuf, recvcounts, displs, recvtype), NO_OP, root);
}

int NAME(MPI_Scatter)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                      COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return RUN(SCATTER, comm, EVEN(sendbuf, sendcount, sendtype),
               EVEN(recvbuf, recvcount, recvtype), NO_OP, root);
}

int NAME(MPI_Scatterv)(const void *sendbuf, const COUNT sendcounts[], const DISPL displs[],
                       MPI_Datatype sendtype, void *recvbuf, COUNT recvcount, MPI_Datatype recvtype,
                       int root, MPI_Comm comm)
{
    return RUN(SCATTERV, comm, UNEVEN(sendbuf, sendcounts, displs, sendtype),
               EVEN(recvbuf, recvcount, recvtype), NO_OP, root);
}

int NAME(MPI_Allgather)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                        COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return RUN(ALLGATHER, comm, EVEN(sendbuf, sendcount, sendtype),
               EVEN(recvbuf, recvcount, recvtype), NO_OP, 0);
}

int NAME(MPI_Allgatherv)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                         const COUNT recvcounts[], const DISPL displs[], MPI_Datatype recvtype,
                         MPI_Comm comm)
{
    return RUN(ALLGATHERV, comm, EVEN(sendbuf, sendcount, sendtype),
               UNEVEN(recvbuf, recvcounts, displs, recvtype), NO_OP, 0);
}

int NAME(MPI_Alltoall)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                       COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return RUN(ALLTOALL, comm, EVEN(sendbuf, sendcount, sendtype),
               EVEN(recvbuf, recvcount, recvtype), NO_OP, 0);
}

int NAME(MPI_Alltoallv)(const void *sendbuf, const COUNT sendcounts[], const DISPL sdispls[],
                        MPI_Datatype sendtype, void *recvbuf, const COUNT recvcounts[],
                        const DISPL rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    return RUN(ALLTOALLV, comm, UNEVEN(sendbuf, sendcounts, sdispls, sendtype),
               UNEVEN(recvbuf, recvcounts, rdispls, recvtype), NO_OP, 0);
}

int NAME(MPI_Alltoallw)(const void *sendbuf, const COUNT sendcounts[], const DISPL sdispls[],
                        const MPI_Datatype sendtypes[], void *recvbuf, const COUNT recvcounts[],
                        const DISPL rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    return RUN(ALLTOALLW, comm, TYPED(sendbuf, sendcounts, sdispls, sendtypes),
               TYPED(recvbuf, recvcounts, rdispls, recvtypes), NO_OP, 0);
}

int NAME(MPI_Reduce)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype,
                     MPI_Op op, int root, MPI_Comm comm)
{
    return RUN(REDUCE, comm, EVEN(sendbuf, count, datatype), EVEN(recvbuf, count, datatype), op,
               root);
}

int NAME(MPI_Allreduce)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm)
{
    return RUN(ALLREDUCE, comm, EVEN(sendbuf, count, datatype), EVEN(recvbuf, count, datatype), op,
               0);
}

int NAME(MPI_Reduce_scatter_block)(const void *sendbuf, void *recvbuf, COUNT recvcount,
                                   MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return RUN(REDUCE_SCATTER_BLOCK, comm, EVEN(sendbuf, recvcount, datatype),
               EVEN(recvbuf, recvcount, datatype), op, 0);
}

int NAME(MPI_Reduce_scatter)(const void *sendbuf, void *recvbuf, const COUNT recvcounts[],
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return RUN(REDUCE_SCATTER, comm, UNEVEN(sendbuf, recvcounts, NULL, datatype),
               UNEVEN(recvbuf, recvcounts, NULL, datatype), op, 0);
}

int NAME(MPI_Scan)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype,
                   MPI_Op op, MPI_Comm comm)
{
    return RUN(SCAN, comm, EVEN(sendbuf, count, datatype), EVEN(recvbuf, count, datatype), op, 0);
}

int NAME(MPI_Exscan)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm)
{
    return RUN(EXSCAN, comm, EVEN(sendbuf, count, datatype), EVEN(recvbuf, count, datatype), op, 0);
}

#undef NAME
#undef COUNT
#undef DISPL
#undef RUN
