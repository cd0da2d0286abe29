/* An MPI library, behind a plug-in that perf/compare builds with that library's mpicc. */
#ifndef PERF_PEER_H
#define PERF_PEER_H

#include "perf/common/call.h"

typedef struct {
    /* Starts MPI, and fills in how Tutti bootstraps through it. */
    void (*init)(tutti_comm_params_t *params);
    void (*finalize)(void);
    /* For float32 sums; NULL where the plug-in has none. */
    perf_start_fn start[TUTTI_BARRIER + 1];
} perf_peer_t;

/* The plug-in's one symbol. */
extern const perf_peer_t perf_peer;

#endif
