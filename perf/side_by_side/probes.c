/* The tasks that compare no variants. */
#include <stdlib.h>
#include <time.h>

#include "perf/side_by_side/bench.h"

#define OVERLAP_TRIALS 5
#define ALLOCATION_TRIALS 21

static const char *algorithm_at(const perf_bench_t *bench, const perf_operation_t *operation,
                                size_t count)
{
    const char *algorithm;

    perf_must(tutti_comm_algorithm(bench->comm, operation->collective, count, TUTTI_FLOAT32,
                                   TUTTI_SUM, &algorithm));
    return algorithm;
}

/* Gives the first size of each new algorithm, found by bisection within each doubling. */
void perf_find_thresholds(const perf_bench_t *bench, const perf_operation_t *operation)
{
    size_t unit =
        sizeof(float) * (perf_has(operation, PERF_BLOCKS) ? tutti_comm_size(bench->comm) : 1);
    size_t last = bench->bytes / unit;
    const char *separator = "";

    perf_bench_print(bench, "[");
    for (size_t low = 1, high; low < last; low = high) {
        const char *before = algorithm_at(bench, operation, low);

        high = MIN(2 * low, last);
        if (strcmp(algorithm_at(bench, operation, high), before) == 0)
            continue;
        while (high - low > 1) {
            size_t middle = low + (high - low) / 2;

            if (strcmp(algorithm_at(bench, operation, middle), before) == 0)
                low = middle;
            else
                high = middle;
        }
        perf_bench_print(bench, "%s%zu", separator, high * unit);
        separator = ", ";
    }
    perf_bench_print(bench, "]\n");
}

/* The time that tutti_wait still takes after a sleep. */
static double time_left_after(const perf_call_t *call, double sleep)
{
    struct timespec span = {.tv_sec = (time_t)sleep};
    tutti_request_t *request;
    double begin;

    span.tv_nsec = (long)((sleep - (double)span.tv_sec) * 1e9);
    perf_must(call->barrier(call, NULL));
    perf_must(call->start(call, &request));
    nanosleep(&span, NULL);
    begin = perf_now();
    perf_must(tutti_wait(request));
    return perf_allreduce(call->comm, perf_now() - begin, TUTTI_MAX);
}

void perf_time_overlap(const perf_bench_t *bench)
{
    perf_variant_t blocking = {
        .call = {.operation = perf_find_operation("allreduce"),
                 .comm = perf_bench_comm_create(bench, "TUTTI_PROGRESS_THREAD=1"),
                 .type = TUTTI_FLOAT32}};
    double left[OVERLAP_TRIALS];

    perf_call_prepare(&blocking.call, &bench->buffers, bench->bytes);
    perf_time_and_check(&bench->timing, &blocking, 1);
    if (blocking.wrong)
        perf_exit(PERF_EXIT_WRONG, "allreduce with the progress thread gave a wrong result");
    for (int trial = 0; trial < OVERLAP_TRIALS; trial++)
        left[trial] = time_left_after(&blocking.call, 3 * blocking.seconds);
    perf_bench_print(bench, "{\"blocking\": %.6g, \"left\": %.6g}\n", blocking.seconds,
                     perf_percentile(left, OVERLAP_TRIALS, 50));
    perf_must(tutti_comm_destroy(blocking.call.comm));
    perf_call_release(&blocking.call);
}

/* The store keeps the compiler from leaving the pair out, and costs a page fault if the block is
 * new. */
static double time_allocations(bool by_tutti, size_t bytes)
{
    enum { PAIRS = 1000 };
    double begin = perf_now();

    for (int i = 0; i < PAIRS; i++) {
        void *memory;

        if (by_tutti)
            perf_must(tutti_alloc(bytes, &memory));
        else if (!(memory = malloc(bytes)))
            perf_exit(PERF_EXIT_FAILED, "out of memory for a block of %zu bytes", bytes);
        *(volatile char *)memory = 1;
        if (by_tutti)
            perf_must(tutti_free(memory));
        else
            free(memory);
    }
    return (perf_now() - begin) / PAIRS;
}

void perf_time_allocation(const perf_bench_t *bench, size_t bytes)
{
    double ours[ALLOCATION_TRIALS], theirs[ALLOCATION_TRIALS];

    for (int trial = 0; trial < ALLOCATION_TRIALS; trial++) {
        ours[trial] = time_allocations(true, MAX(bytes, 1));
        theirs[trial] = time_allocations(false, MAX(bytes, 1));
    }
    perf_bench_print(bench, "{\"tutti\": %.6g, \"malloc\": %.6g}\n",
                     perf_percentile(ours, ALLOCATION_TRIALS, 50),
                     perf_percentile(theirs, ALLOCATION_TRIALS, 50));
}
