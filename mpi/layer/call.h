/* A blocking collective as the program made it, in any language. */
#ifndef TT_MPI_CALL_H
#define TT_MPI_CALL_H

#include <mpi.h>
#include <stdbool.h>

typedef enum {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE, /* this one and the rest reduce */
    ALLREDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    COLLECTIVE_COUNT
} collective_t;

/* The arguments that describe one buffer. Counts and arrays that the call lacks are 0. */
typedef struct {
    const void *base;
    MPI_Datatype type;
    MPI_Count count;
    const void *counts, *displs; /* of int, or in a large call of MPI_Count and MPI_Aint */
    const MPI_Datatype *types;
} buffer_t;

typedef struct {
    collective_t collective;
    MPI_Comm comm;
    buffer_t send, recv;
    MPI_Op op;
    int root;
    bool large; /* one of MPI 4's calls that end in _c */
} call_t;

/* Runs the call on Tutti, or on MPI if Tutti cannot serve it. Returns as MPI's call would. */
int call_run(const call_t *call);

int call_run_on_mpi(const call_t *call);

/* Such as "MPI_Allreduce". */
const char *call_name(collective_t collective);

#endif
