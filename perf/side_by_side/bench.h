/* side-by-side, the measuring half of perf/compare. Each argument is a task, and rank 0 answers
 * each with one line of JSON:
 *
 *   OPERATION,VARIANT,...     the time of each variant, which is KIND:BYTES:TYPE[:TUTTI_NAME=value]
 *                             with a KIND of tutti, mpi, shm, ucp or memcpy
 *   thresholds,OPERATION      the sizes at which Tutti's algorithm changes
 *   ucx                       the version of UCX in the process
 *   overlap                   how much of a non-blocking allreduce is left after its caller sleeps
 */
#ifndef PERF_BENCH_H
#define PERF_BENCH_H

#include "perf/common/interleave.h"
#include "perf/side_by_side/floors.h"
#include "perf/side_by_side/peer.h"

#define PERF_MOST_VARIANTS 16

typedef struct {
    tutti_comm_params_t bootstrap;
    tutti_comm_t *comm;
    const perf_peer_t *peer; /* NULL without MPI */
    perf_timing_t timing;
    size_t bytes; /* of each buffer */
    perf_buffers_t buffers;
    perf_shm_floor_t *shm_floor; /* both NULL until they are needed */
    perf_ucp_floor_t *ucp_floor;
} perf_bench_t;

/* Collective, like all that follow. Another communicator of the same ranks. */
tutti_comm_t *perf_bench_comm_create(const perf_bench_t *bench, const char *setting);

/* Prints on rank 0 alone. */
void perf_bench_print(const perf_bench_t *bench, const char *format, ...) PERF_PRINTF(2, 3);

/* Overwrites the separators in `variants`. */
void perf_compare_variants(perf_bench_t *bench, const perf_operation_t *operation, char *variants);
void perf_find_thresholds(const perf_bench_t *bench, const perf_operation_t *operation);
void perf_time_overlap(const perf_bench_t *bench);

#endif
