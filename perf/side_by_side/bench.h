/* side-by-side, the measuring half of perf/compare. Each argument is a task, and rank 0 answers
 * each with one line of JSON:
 *
 *   OPERATION,VARIANT,...     the time of each variant, which is KIND:BYTES:TYPE[:TUTTI_NAME=value]
 *                             with a KIND of tutti, peer, shm, ucp or memcpy
 *   habit,NAME                the time of a call in a habit of applications, for each library
 *   split,NAME                the time of making a communicator, for each library
 *   alloc,BYTES               the time to allocate and free, with tutti_alloc and with malloc
 *   thresholds,OPERATION      the sizes at which Tutti's algorithm changes
 *   ucx                       the version of UCX in the process
 *   overlap                   how much of a non-blocking allreduce is left after its caller sleeps
 */
#ifndef PERF_BENCH_H
#define PERF_BENCH_H

#include "perf/common/interleave.h"
#include "perf/side_by_side/floors.h"
#include "perf/side_by_side/library.h"

#define PERF_MOST_VARIANTS 16

enum { PERF_OWN, PERF_PEER, PERF_MOST_LIBRARIES };

typedef struct {
    tutti_comm_params_t bootstrap;
    tutti_comm_t *comm;
    const perf_mpi_t *mpi; /* NULL unless the peer is MPI */
    perf_library_t libraries[PERF_MOST_LIBRARIES];
    size_t library_count;
    perf_timing_t timing;
    size_t bytes; /* of each buffer */
    perf_buffers_t buffers;
    perf_buffers_t peer_buffers; /* the same, unless each library needs its own kind */
    perf_shm_floor_t *shm_floor; /* both NULL until they are needed */
    perf_ucp_floor_t *ucp_floor;
} perf_bench_t;

/* Prints on rank 0 alone. */
void perf_bench_print(const perf_bench_t *bench, const char *format, ...) PERF_PRINTF(2, 3);

/* Prints the time of each library, where one run of a variant counts as `calls` calls. */
void perf_print_library_times(const perf_bench_t *bench, const perf_variant_t *variants,
                              size_t calls);

/* Collective, like all that follow. Another communicator of the same ranks. */
tutti_comm_t *perf_bench_comm_create(const perf_bench_t *bench, const char *setting);

/* Overwrites the separators in `variants`. */
void perf_compare_variants(perf_bench_t *bench, const perf_operation_t *operation, char *variants);
void perf_time_habit(const perf_bench_t *bench, const char *name);
void perf_time_solver(const perf_bench_t *bench);
void perf_time_split(const perf_bench_t *bench, const char *name);
void perf_find_thresholds(const perf_bench_t *bench, const perf_operation_t *operation);
void perf_time_allocation(const perf_bench_t *bench, size_t bytes);
void perf_time_overlap(const perf_bench_t *bench);

#endif
