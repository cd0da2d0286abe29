/* A library under test, as a table of Tutti's calls. This build, another installed Tutti and an MPI
 * library all fill the same table, so each benchmark is written once. */
#ifndef PERF_LIBRARY_H
#define PERF_LIBRARY_H

#include "perf/common/call.h"

/* clang-format off */
#define PERF_LIBRARY_CALLS(X)                                                                      \
    X(allreduce) X(allgather) X(allgatherv) X(reduce_scatter) X(broadcast) X(reduce) X(alltoall)   \
    X(alltoallv) X(barrier) X(send) X(recv) X(batch) X(wait) X(comm_split) X(comm_destroy)         \
    X(comm_rank) X(comm_size) X(mem_alloc) X(last_error)
/* clang-format on */
#define PERF_MEMBER(name) __typeof__(tutti_##name) *(name);

typedef struct {
    const char *name; /* for messages */
    tutti_comm_t *world;
    PERF_LIBRARY_CALLS(PERF_MEMBER) /* with MPI, mem_alloc is NULL */
} perf_library_t;

/* The one symbol of the plug-in that perf/compare builds with an MPI library's mpicc. */
typedef struct {
    /* Starts MPI, and fills in how Tutti bootstraps through it. */
    perf_library_t (*init)(tutti_comm_params_t *params);
    void (*finalize)(void);
} perf_mpi_t;

extern const perf_mpi_t perf_mpi;

perf_library_t perf_own_library(tutti_comm_t *world);

/* Collective. Loads another libtutti.so, and makes its world of the ranks of `comm`. */
perf_library_t perf_load_tutti(const char *path, tutti_comm_t *comm);

static inline void perf_library_must(const perf_library_t *library, tutti_status_t status)
{
    if (status != TUTTI_OK)
        perf_exit(PERF_EXIT_FAILED, "%s failed: %s", library->name, library->last_error());
}

/* A communicator, with the library that it belongs to. */
typedef struct {
    const perf_library_t *library;
    tutti_comm_t *comm;
} perf_target_t;

/* Makes a prepared call run on `target`, which becomes its context. False, with the call unchanged,
 * if the table lacks its operation. */
bool perf_retarget(perf_call_t *call, perf_target_t *target);

/* The `barrier` of any call whose context begins with a perf_target_t. */
tutti_status_t perf_target_barrier(const perf_call_t *call, tutti_request_t **request);

#endif
