/* tutti-perf's command line. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "perf/common/call.h"

#define PERF_EVERY (-1)

enum { PERF_TABLE, PERF_CSV, PERF_JSON, PERF_NCCL_TESTS };
enum { PERF_PAIR_AUTO, PERF_PAIR_HOSTS, PERF_PAIR_RANKS };
enum { PERF_API_NATIVE, PERF_API_HCCL };
enum { PERF_OF_RANK_0, PERF_OF_MEAN, PERF_OF_MIN, PERF_OF_MAX };
enum { PERF_BACK_TO_BACK, PERF_BARRIER_TIMED, PERF_ONE_BY_ONE, PERF_BARRIER_UNTIMED };

typedef struct {
    const perf_operation_t *operation; /* NULL for links */
    size_t min_bytes;
    size_t max_bytes;
    size_t step_bytes;
    int step_factor; /* below 2, step_bytes counts */
    int type;        /* this and the next two may be PERF_EVERY */
    int op;
    int root;
    int iterations; /* 0 leaves it to the clock */
    int warmups;
    int in_flight;
    int cycles;
    int checks;
    int average;
    int pacing;
    int registered;
    int unalign;
    int spread; /* nccl-tests' columns of single iterations */
    int skipped;
    int timestamps;
    int cpu_time;
    int memory;
    int percentiles;
    int rewrite;
    int fresh;
    int tune;
    int api;
    int format;
    double timeout;
    const char *json_path;
    int pairs; /* this and the next two are for links */
    int sample;
    const char *heat_map_path;
} perf_options_t;

/* Exits after --help, --version or a mistake. */
perf_options_t perf_parse_options(int argc, char **argv);

/* Moves *bytes on to the next size of the sweep; false after the last. */
bool perf_next_size(const perf_options_t *options, size_t *bytes);

#endif
