#include "perf/common/interleave.h"

#include <stdlib.h>

#include "perf/common/check.h"

enum { WARM_UP_BATCHES = 4, FEWEST_ROUNDS = 5, USUAL_ROUNDS = 21, MOST_ROUNDS = 63 };

typedef struct {
    size_t calls;
    double spent;
    double seconds[MOST_ROUNDS];
} batches_t;

static double time_calls(const perf_call_t *call, size_t calls)
{
    double begin = perf_now();

    for (size_t i = 0; i < calls; i++)
        perf_must(call->start(call, NULL));
    if (call->drain)
        call->drain(call);
    return perf_now() - begin;
}

/* The variant's own barrier ends the batch, since a library may have deferred work that only its
 * own calls advance. */
static double run_batch(const perf_timing_t *timing, const perf_call_t *call, size_t calls)
{
    double seconds = 0;

    perf_must(call->barrier(call, NULL));
    if (!timing->rewrite)
        seconds = time_calls(call, calls);
    for (size_t i = 0; timing->rewrite && i < calls; i++) {
        perf_rewrite(call);
        seconds += time_calls(call, 1);
    }
    perf_must(call->barrier(call, NULL));
    return perf_allreduce(timing->comm, seconds, TUTTI_MAX);
}

/* Runs a batch and gives the time of one call. Batches are sized by the fastest one so far, so that
 * one disturbance cannot leave a variant with batches too short to time. */
static double take_turn(const perf_timing_t *timing, const perf_call_t *call, batches_t *batches)
{
    size_t calls = MAX(batches->calls, 1);
    double seconds = run_batch(timing, call, calls) / (double)calls;
    double fitting = timing->seconds / USUAL_ROUNDS / (seconds + 1e-9);

    batches->calls = MAX(calls, (size_t)fitting);
    if (timing->longest_batch)
        batches->calls = MIN(batches->calls, timing->longest_batch);
    batches->spent += seconds * (double)calls;
    return seconds;
}

static void warm_up(const perf_timing_t *timing, const perf_call_t *call, batches_t *batches)
{
    for (int i = 0; i < WARM_UP_BATCHES && batches->spent < timing->seconds / 2; i++)
        take_turn(timing, call, batches);
    batches->spent = 0;
}

/* Every other round runs backwards, so that no variant always follows the same one. The number of
 * rounds is odd, so that there is a middle one. */
static size_t run_rounds(const perf_timing_t *timing, const perf_variant_t *variants,
                         batches_t *batches, size_t count)
{
    bool time_left = true;
    size_t round = 0;

    for (; round < FEWEST_ROUNDS || round % 2 == 0 || (time_left && round < MOST_ROUNDS); round++) {
        double spent = 0;

        for (size_t turn = 0; turn < count; turn++) {
            size_t i = round % 2 ? count - 1 - turn : turn;

            batches[i].seconds[round] = take_turn(timing, &variants[i].call, &batches[i]);
            spent += batches[i].spent;
        }
        time_left = spent < timing->seconds * (double)count;
    }
    return round;
}

void perf_time_in_turns(const perf_timing_t *timing, perf_variant_t *variants, size_t count)
{
    batches_t *batches = perf_allocate(count, sizeof *batches);
    size_t rounds;

    for (size_t i = 0; i < count; i++)
        warm_up(timing, &variants[i].call, &batches[i]);
    rounds = run_rounds(timing, variants, batches, count);
    for (size_t i = 0; i < count; i++)
        variants[i].seconds = perf_percentile(batches[i].seconds, rounds, 50);
    free(batches);
}

void perf_time_and_check(const perf_timing_t *timing, perf_variant_t *variants, size_t count)
{
    for (size_t i = count; i-- > 0;)
        perf_fill(&variants[i].call, 0);
    perf_time_in_turns(timing, variants, count);
    for (size_t i = 0; i < count; i++)
        variants[i].wrong = variants[i].unchecked ? 0 : perf_check(&variants[i].call, 1 + i);
}
