/* --tune: auto and each forced algorithm take turns, each on a communicator of its own. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "perf/common/interleave.h"
#include "perf/sweep/sweep.h"

#define SECONDS_EACH 0.03
/* An algorithm keeps its range unless another is faster by more than noise would make it. */
#define CLEAR_LEAD 0.95

typedef struct {
    const char *algorithm; /* NULL for auto */
    tutti_comm_t *comm;
    perf_buffers_t buffers;
    double log_seconds; /* summed over the sizes; infinite once it has been refused */
    double seconds;     /* at this size */
} candidate_t;

typedef struct {
    const perf_options_t *options;
    candidate_t *candidates; /* auto comes first */
    size_t count;
    const candidate_t *winner; /* from size `low` to size `high` */
    size_t low;
    size_t high;
    char *rules; /* the value for TUTTI_ALGO; NULL before the first rule */
    perf_report_t report;
} tuner_t;

/* Ordinary buffers serve all candidates. With -R, each allocates from its own communicator. */
static void create_candidates(tuner_t *tuner, tutti_comm_t *comm)
{
    const perf_options_t *options = tuner->options;
    tutti_collective_t collective = options->operation->collective;

    for (tuner->count = 1; tutti_algorithm_name(collective, (int)tuner->count - 1);)
        tuner->count++;
    tuner->candidates = perf_allocate(tuner->count, sizeof *tuner->candidates);
    for (size_t i = 0; i < tuner->count; i++) {
        candidate_t *candidate = &tuner->candidates[i];
        char setting[128];

        candidate->comm = comm;
        if (i > 0) {
            candidate->algorithm = tutti_algorithm_name(collective, (int)i - 1);
            snprintf(setting, sizeof setting, "TUTTI_ALGO=%s=%s", tutti_collective_name(collective),
                     candidate->algorithm);
            perf_must(perf_comm_create(options, setting, &candidate->comm));
        }
        candidate->buffers =
            i == 0 || options->registered
                ? perf_buffers_create(candidate->comm, perf_stride(options), options->registered)
                : tuner->candidates->buffers;
    }
}

static void destroy_candidates(tuner_t *tuner)
{
    for (size_t i = tuner->count; i-- > 0;) {
        if (i == 0 || tuner->options->registered)
            perf_buffers_destroy(&tuner->candidates[i].buffers);
        if (i > 0)
            perf_must(tutti_comm_destroy(tuner->candidates[i].comm));
    }
    free(tuner->candidates);
}

/* False if the candidate's algorithm cannot serve the call. */
static bool prepare(const perf_options_t *options, const candidate_t *candidate, size_t bytes,
                    perf_call_t *call)
{
    const char *algorithm;
    tutti_status_t status;

    *call = (perf_call_t){.operation = options->operation,
                          .comm = candidate->comm,
                          .type = options->type,
                          .op = options->op,
                          .root = options->root,
                          .offset = options->unalign * tutti_type_size(options->type)};
    perf_call_prepare(call, &candidate->buffers, bytes);
    status = perf_call_algorithm(call, &algorithm);
    if (!candidate->algorithm)
        perf_must(status);
    if (status != TUTTI_OK)
        perf_call_release(call);
    return status == TUTTI_OK;
}

static void record(tuner_t *tuner, candidate_t *candidate, const perf_variant_t *variant)
{
    perf_result_t result = perf_describe(&variant->call, variant->seconds);

    result.forced = candidate->algorithm != NULL;
    result.wrong = (int64_t)variant->wrong;
    perf_report_line(&tuner->report, &result, 1);
    if (!variant->wrong)
        candidate->seconds = variant->seconds;
}

/* Sets every candidate's seconds, and gives the call's size as TUTTI_ALGO counts it. */
static size_t time_candidates(tuner_t *tuner, size_t bytes)
{
    const perf_timing_t timing = {.comm = tuner->candidates->comm,
                                  .seconds = SECONDS_EACH,
                                  .rewrite = tuner->options->rewrite};
    perf_variant_t *variants = perf_allocate(tuner->count, sizeof *variants);
    const perf_call_t *call = &variants->call;
    size_t entered = 0;

    for (size_t i = 0; i < tuner->count; i++) {
        tuner->candidates[i].seconds = INFINITY;
        entered += prepare(tuner->options, &tuner->candidates[i], bytes, &variants[entered].call);
    }
    perf_time_and_check(&timing, variants, entered);
    bytes = perf_block_count(call, 0, 0) * tutti_type_size(call->type) *
            (perf_has(call->operation, PERF_BLOCKS) ? call->size : 1);
    for (size_t i = 0, next = 0; i < tuner->count; i++) {
        candidate_t *candidate = &tuner->candidates[i];

        if (next < entered && variants[next].call.comm == candidate->comm) {
            record(tuner, candidate, &variants[next]);
            perf_call_release(&variants[next++].call);
        }
        candidate->log_seconds += log(candidate->seconds);
    }
    free(variants);
    return bytes;
}

static const candidate_t *fastest(const tuner_t *tuner, bool overall)
{
    const candidate_t *best = &tuner->candidates[1];

    for (const candidate_t *each = best; each < tuner->candidates + tuner->count; each++)
        if (overall ? each->log_seconds < best->log_seconds : each->seconds < best->seconds)
            best = each;
    return best;
}

static void add_rule(tuner_t *tuner, const char *range, const candidate_t *winner)
{
    char *earlier = tuner->rules;

    tuner->rules = perf_format("%s%s%s%s=%s", earlier ? earlier : "", earlier ? "," : "",
                               tutti_collective_name(tuner->options->operation->collective), range,
                               winner->algorithm);
    free(earlier);
    if (strlen(tuner->rules) >= TUTTI_MAX_SETTING_BYTES)
        perf_exit(PERF_EXIT_FAILED, "the rules outgrow TUTTI_ALGO's %d bytes; tune fewer sizes",
                  TUTTI_MAX_SETTING_BYTES - 1);
}

static void end_range(tuner_t *tuner, size_t high)
{
    char range[64];

    snprintf(range, sizeof range, ":%zu-%zu", tuner->low, high);
    add_rule(tuner, range, tuner->winner);
    tuner->low = high + 1;
}

/* Ranges meet halfway between the sizes that were tried. */
static void extend_ranges(tuner_t *tuner, size_t bytes)
{
    const candidate_t *best = fastest(tuner, false);

    if (!tuner->winner) {
        tuner->winner = best;
        tuner->low = bytes;
    } else if (bytes > tuner->high && best->seconds < CLEAR_LEAD * tuner->winner->seconds) {
        end_range(tuner, tuner->high + (bytes - tuner->high) / 2);
        tuner->winner = best;
    }
    tuner->high = bytes;
}

int perf_tune(const perf_options_t *options, const perf_job_t *job)
{
    tutti_collective_t collective = options->operation->collective;
    bool takes_ranges = collective != TUTTI_ALLTOALLV && collective != TUTTI_GATHERV &&
                        collective != TUTTI_SCATTERV && collective != TUTTI_BARRIER;
    tuner_t tuner = {.options = options};
    size_t bytes = options->min_bytes;
    int status;

    create_candidates(&tuner, job->world);
    tuner.report = perf_report_begin(options, job);
    do {
        size_t counted = time_candidates(&tuner, bytes);

        if (takes_ranges)
            extend_ranges(&tuner, counted);
    } while (perf_next_size(options, &bytes));
    if (takes_ranges)
        end_range(&tuner, tuner.high);
    else
        add_rule(&tuner, "", fastest(&tuner, true));
    destroy_candidates(&tuner);
    tuner.report.tutti_algo = tuner.rules;
    status = perf_report_end(&tuner.report);
    free(tuner.rules);
    return status;
}
