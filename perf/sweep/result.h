/* One measurement of one call. */
#ifndef PERF_RESULT_H
#define PERF_RESULT_H

#include "perf/common/process.h"
#include "perf/sweep/job.h"

typedef struct {
    size_t bytes;
    size_t count;
    tutti_type_t type;
    const char *op; /* "none" if there is none */
    int root;       /* -1 if there is none */
    bool in_place;
    bool forced; /* the algorithm, by --tune */
    const char *algorithm;
    char link[PERF_LINK_NAMES_BYTES];
    double microseconds;
    double algorithm_rate; /* GB/s */
    double bus_rate;
    int64_t wrong; /* -1 if unchecked */
    struct {
        double min, p50, p99, max, variation;
    } single; /* over single iterations, each as slow as its slowest rank */
} perf_result_t;

/* Collective. Everything but the figures of single iterations and `wrong`. */
perf_result_t perf_describe(const perf_call_t *call, double seconds);

/* Collective over the job. Times and checks options->in_flight calls, in all groups at once. */
perf_result_t perf_measure(const perf_options_t *options, const perf_job_t *job,
                           perf_call_t *calls);

#endif
