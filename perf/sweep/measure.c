/* Timing in the manner of nccl-tests, or of the OSU benchmarks. */
#include <math.h>
#include <stdlib.h>

#include "perf/common/check.h"
#include "perf/sweep/result.h"

#define WANTED_SECONDS 0.02
#define ENOUGH_TO_JUDGE (WANTED_SECONDS / 16)
#define FEWEST_ITERATIONS 3
#define FEWEST_FOR_PERCENTILES 20

typedef struct {
    const perf_options_t *options;
    tutti_comm_t *world;
    perf_call_t *calls;
    tutti_request_t **requests;
} loop_t;

static double read_clock(const loop_t *loop)
{
    return perf_read_clock(loop->options->cpu_time ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC);
}

static void drain(const perf_call_t *call)
{
    if (call->drain)
        call->drain(call);
}

static void iterate(const loop_t *loop)
{
    int count = loop->options->in_flight;
    int pacing = loop->options->pacing;
    bool one_by_one = pacing == PERF_BARRIER_TIMED || pacing == PERF_ONE_BY_ONE;
    bool by_request = count > 1 && !one_by_one && !loop->calls->drain;

    for (int i = 0; i < count; i++) {
        const perf_call_t *call = &loop->calls[i];

        perf_must(call->start(call, by_request ? &loop->requests[i] : NULL));
        if (one_by_one)
            drain(call);
        if (pacing == PERF_BARRIER_TIMED)
            perf_must(call->barrier(call, NULL));
    }
    for (int i = 0; by_request && i < count; i++)
        perf_must(tutti_wait(loop->requests[i]));
}

static double time_iterations(const loop_t *loop, size_t iterations)
{
    double begin = read_clock(loop);

    for (size_t i = 0; i < iterations; i++)
        iterate(loop);
    drain(loop->calls);
    return read_clock(loop) - begin;
}

/* What a program would do between two iterations. */
static void prepare_iteration(const loop_t *loop)
{
    const perf_options_t *options = loop->options;

    for (perf_call_t *call = loop->calls; call < loop->calls + options->in_flight; call++) {
        if (options->fresh) {
            perf_call_renew(call);
            perf_fill(call, 0);
        } else if (options->rewrite) {
            perf_rewrite(call);
        }
    }
    /* Without the barrier, one rank's page faults would count as another's wait. */
    if (options->fresh || options->pacing == PERF_BARRIER_UNTIMED)
        perf_must(loop->calls->barrier(loop->calls, NULL));
}

/* This rank's time for all the iterations. `samples`, if not NULL, gets each one's. */
static double run(const loop_t *loop, size_t iterations, double *samples)
{
    const perf_options_t *options = loop->options;
    double total = 0;

    perf_must(tutti_barrier(loop->world, NULL));
    if (!samples && !options->rewrite && !options->fresh && options->pacing != PERF_BARRIER_UNTIMED)
        return time_iterations(loop, iterations);
    for (size_t i = 0; i < iterations; i++) {
        double seconds;

        prepare_iteration(loop);
        seconds = time_iterations(loop, 1);
        total += seconds;
        if (samples)
            samples[i] = seconds;
    }
    return total;
}

static double probe(const loop_t *loop, size_t iterations)
{
    double begin = perf_now();

    run(loop, iterations, NULL);
    return perf_allreduce(loop->world, perf_now() - begin, TUTTI_MAX);
}

static size_t choose_iterations(const loop_t *loop, size_t fewest)
{
    if (loop->options->iterations)
        return loop->options->iterations;
    for (size_t tried = 1;; tried *= 4) {
        double took = probe(loop, tried);

        /* A probe may be long only because a rank lost its core for a moment. */
        if (took > ENOUGH_TO_JUDGE && took < WANTED_SECONDS)
            took = fmin(took, probe(loop, tried));
        if (took > ENOUGH_TO_JUDGE)
            return loop->options->skipped +
                   MAX((size_t)((double)tried * WANTED_SECONDS / took), fewest);
    }
}

static double across_ranks(tutti_comm_t *world, int average, double seconds)
{
    static const tutti_op_t ops[] = {[PERF_OF_RANK_0] = TUTTI_SUM,
                                     [PERF_OF_MEAN] = TUTTI_AVG,
                                     [PERF_OF_MIN] = TUTTI_MIN,
                                     [PERF_OF_MAX] = TUTTI_MAX};

    return perf_allreduce(world,
                          average == PERF_OF_RANK_0 && tutti_comm_rank(world) != 0 ? 0 : seconds,
                          ops[average]);
}

static void summarize(perf_result_t *result, double *samples, size_t count, double to_microseconds)
{
    double mean = 0;
    double variance = 0;

    for (size_t i = 0; i < count; i++) {
        samples[i] *= to_microseconds;
        mean += samples[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        variance += (samples[i] - mean) * (samples[i] - mean) / (double)count;
    result->single.variation = mean > 0 ? 100 * sqrt(variance) / mean : 0;
    result->single.p50 = perf_percentile(samples, count, 50);
    result->single.p99 = perf_percentile(samples, count, 99);
    result->single.min = samples[0];
    result->single.max = samples[count - 1];
}

static int64_t count_wrong(const loop_t *loop)
{
    const perf_options_t *options = loop->options;
    uint64_t wrong = 0;

    if (!options->checks)
        return -1;
    for (int i = 0; i < options->checks; i++)
        wrong += perf_check(&loop->calls[i % options->in_flight], 1U + i);
    /* Each rank has its group's count. */
    return (int64_t)perf_allreduce(loop->world, loop->calls->rank == 0 ? (double)wrong : 0,
                                   TUTTI_SUM);
}

perf_result_t perf_measure(const perf_options_t *options, const perf_job_t *job, perf_call_t *calls)
{
    loop_t loop = {options, job->world, calls,
                   perf_allocate(options->in_flight, sizeof(tutti_request_t *))};
    bool sampled = options->percentiles || options->spread;
    double share = (perf_has(calls->operation, PERF_ROUND_TRIP) ? 0.5 : 1.0) / options->in_flight;

    for (int i = 0; i < options->in_flight; i++)
        perf_fill(&calls[i], 0);
    run(&loop, options->warmups, NULL);

    size_t iterations =
        choose_iterations(&loop, sampled ? FEWEST_FOR_PERCENTILES : FEWEST_ITERATIONS);
    double *samples = sampled ? perf_allocate(iterations, sizeof *samples) : NULL;
    double seconds = run(&loop, iterations, samples) * share / (double)iterations;
    perf_result_t result =
        perf_describe(calls, across_ranks(job->world, options->average, seconds));

    if (samples) {
        perf_must(tutti_allreduce(job->world, samples, samples, iterations, TUTTI_FLOAT64,
                                  TUTTI_MAX, NULL));
        summarize(&result, samples + options->skipped, iterations - options->skipped, share * 1e6);
    }
    result.wrong = count_wrong(&loop);
    free(samples);
    free(loop.requests);
    return result;
}
