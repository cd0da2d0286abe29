/* Measures each size, type, reduction and root that the options name. */
#include "perf/sweep/sweep.h"

#include <stdlib.h>

typedef struct {
    const perf_options_t *options;
    const perf_job_t *job;
    perf_buffers_t buffers;
    perf_hccl_t *hccl; /* NULL with the native interface */
    perf_call_t *calls;
    perf_report_t report;
} sweep_t;

tutti_status_t perf_comm_create(const perf_options_t *options, const char *setting,
                                tutti_comm_t **comm)
{
    const char *const settings[] = {setting, NULL};
    const tutti_comm_params_t params = {
        .struct_size = sizeof params, .timeout = options->timeout, .settings = settings};

    return tutti_comm_create(&params, comm);
}

size_t perf_stride(const perf_options_t *options)
{
    return roundup(options->max_bytes + options->unalign * sizeof(double), PERF_CACHE_LINE);
}

static perf_result_t measure(sweep_t *sweep, const perf_options_t *options,
                             const perf_call_t *model, size_t bytes)
{
    perf_result_t result;

    for (int i = 0; i < options->in_flight; i++) {
        perf_call_t *call = &sweep->calls[i];

        *call = *model;
        call->offset = i * perf_stride(options) + options->unalign * tutti_type_size(call->type);
        perf_call_prepare(call, &sweep->buffers, bytes);
        if (sweep->hccl)
            perf_hccl_adopt(sweep->hccl, call);
    }
    result = perf_measure(options, sweep->job, sweep->calls);
    for (int i = 0; i < options->in_flight; i++)
        perf_call_release(&sweep->calls[i]);
    return result;
}

/* nccl-tests rounds each rank's block down to 16 bytes. It also fills the second half of every
 * line: where there is no call in place, with another unchecked measurement. */
static void sweep_sizes(sweep_t *sweep, perf_call_t model)
{
    const perf_options_t *options = sweep->options;
    bool as_nccl = options->format == PERF_NCCL_TESTS;
    bool has_in_place = perf_has(model.operation, PERF_IN_PLACE);
    size_t halves = has_in_place || as_nccl ? 2 : 1;
    size_t unit =
        as_nccl && perf_has(model.operation, PERF_BLOCKS) ? 16 * tutti_comm_size(model.comm) : 1;
    size_t bytes = options->min_bytes;
    perf_options_t second = *options;

    second.checks = has_in_place ? options->checks : 0;
    do {
        perf_result_t results[2];

        for (size_t i = 0; i < halves; i++) {
            model.in_place = i == 1 && has_in_place;
            results[i] = measure(sweep, i == 1 ? &second : options, &model, bytes - bytes % unit);
        }
        perf_report_line(&sweep->report, results, halves);
    } while (perf_next_size(options, &bytes));
}

static bool exists(const perf_options_t *options, tutti_type_t type, tutti_op_t op)
{
    if (options->api == PERF_API_HCCL)
        return perf_hccl_takes(options->operation, type, op);
    if (op == TUTTI_AVG)
        return perf_is_float(type) && !perf_has(options->operation, PERF_ONE_SIDED);
    return !perf_is_float(type) || op < TUTTI_BAND || op > TUTTI_BXOR;
}

/* "all" leaves out the pairs that do not exist. A pair that the user names goes to the library,
 * which says why it refuses. */
static bool is_wanted(const perf_options_t *options, tutti_type_t type, tutti_op_t op)
{
    if ((options->type != PERF_EVERY && options->type != (int)type) ||
        (options->op != PERF_EVERY && options->op != (int)op))
        return false;
    return (options->type != PERF_EVERY && options->op != PERF_EVERY) || exists(options, type, op);
}

static void sweep_once(sweep_t *sweep)
{
    const perf_options_t *options = sweep->options;
    perf_call_t model = {.operation = options->operation, .comm = sweep->job->group};

    for (model.type = 0; model.type < PERF_TYPE_COUNT; model.type++)
        for (model.op = 0; model.op < PERF_OP_COUNT; model.op++)
            for (model.root = 0; model.root < sweep->job->smallest_group; model.root++)
                if (is_wanted(options, model.type, model.op) &&
                    (options->root == PERF_EVERY || options->root == model.root))
                    sweep_sizes(sweep, model);
    if (sweep->report.results == 0)
        perf_exit(PERF_EXIT_USAGE, "%s takes none of the types and reductions that -d and -o name",
                  options->operation->name);
}

int perf_sweep(const perf_options_t *options, const perf_job_t *job)
{
    sweep_t sweep = {.options = options, .job = job};
    tutti_comm_t *comm = job->group;
    size_t bytes = perf_stride(options) * options->in_flight;

    sweep.calls = perf_allocate(options->in_flight, sizeof *sweep.calls);
    if (options->api == PERF_API_HCCL)
        sweep.hccl = perf_hccl_create(options, bytes, &sweep.buffers);
    else
        sweep.buffers = perf_buffers_create(comm, bytes, options->registered);
    perf_buffers_create_window(&sweep.buffers, comm, bytes, options->operation);
    sweep.report = perf_report_begin(options, job);
    for (int64_t cycle = 0; options->cycles == 0 || cycle < options->cycles; cycle++)
        sweep_once(&sweep);
    if (sweep.hccl)
        perf_hccl_destroy(sweep.hccl);
    else
        perf_buffers_destroy(&sweep.buffers);
    free(sweep.calls);
    return perf_report_end(&sweep.report);
}
