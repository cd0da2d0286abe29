/* The job, and what nccl-tests' environment variables ask of it. */
#ifndef PERF_JOB_H
#define PERF_JOB_H

#include "perf/sweep/options.h"

typedef struct {
    tutti_comm_t *world;
    tutti_comm_t *group; /* where the calls run: the world, unless NCCL_TESTS_SPLIT divides it */
    int color;
    int smallest_group;  /* its ranks */
    double min_bus_rate; /* NCCL_TESTS_MIN_BW in GB/s; negative without it */
} perf_job_t;

/* Both collective. Rank 0's variables count, since a launcher may not pass them to every host. */
perf_job_t perf_job_create(const perf_options_t *options, tutti_comm_t *world);
void perf_job_destroy(const perf_job_t *job);

#endif
