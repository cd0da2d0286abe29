/* Runs everything that crosses a network once, checks each result, and reports. */
#include <stdlib.h>
#include <string.h>

#include "perf/common/check.h"
#include "perf/common/interleave.h"
#include "perf/common/process.h"
#include "perf/fabric/fabric.h"

#define SECONDS_EACH 0.02
#define SWEEP_FACTOR 8
/* A block of the first travels as a copy, and one of the second in place, from an address that is
 * not aligned. */
#define SHORT_BLOCK 100
#define LONG_BLOCK 40004
#define BLOCK_KINDS 2
/* Starting a job is slow, so algorithms share one, and TUTTI_ALGO tells them apart by the sizes of
 * their calls. A barrier has no size, and so many algorithms. */
#define JOBS_A_LINK 4
#define SPARE_BYTES 64 /* of a block, for those differences */

typedef struct {
    const perf_options_t *options;
    tutti_comm_t *world;
    perf_buffers_t buffers;
    size_t capacity; /* of each buffer */
    int checks, failures;
} selfcheck_t;

static const char *algorithm_of(const perf_operation_t *operation, int index)
{
    if (operation->collective == PERF_NO_COLLECTIVE)
        return index == 0 ? "-" : NULL;
    return tutti_algorithm_name(operation->collective, index);
}

static void append(char **text, char *more)
{
    char *earlier = *text;

    *text = perf_format("%s%s", earlier ? earlier : "", more);
    free(earlier);
    free(more);
}

static perf_call_t prepare(const selfcheck_t *check, tutti_comm_t *comm,
                           const perf_operation_t *operation, int index, size_t kind)
{
    size_t size = (size_t)tutti_comm_size(comm);
    size_t block = (kind ? LONG_BLOCK : SHORT_BLOCK) + index / JOBS_A_LINK * sizeof(float);
    perf_call_t call = {.operation = operation,
                        .comm = comm,
                        .type = TUTTI_FLOAT32,
                        .op = TUTTI_SUM,
                        .root = (int)size - 1,
                        .offset = kind * sizeof(float)};

    perf_call_prepare(&call, &check->buffers, block * size);
    return call;
}

static void add_rules(const selfcheck_t *check, const perf_operation_t *operation, int job,
                      char **rules)
{
    const char *collective = tutti_collective_name(operation->collective);
    const char *name = tutti_algorithm_name(operation->collective, job);

    if (name)
        append(rules, perf_format("%s=%s,", collective, name));
    for (int index = job + JOBS_A_LINK; (name = tutti_algorithm_name(operation->collective, index));
         index += JOBS_A_LINK) {
        for (size_t kind = 0; kind < BLOCK_KINDS; kind++) {
            perf_call_t call = prepare(check, check->world, operation, index, kind);
            size_t bytes = perf_block_count(&call, 0, 0) * sizeof(float) *
                           (perf_has(operation, PERF_BLOCKS) ? call.size : 1);

            append(rules, perf_format("%s:%zu-%zu=%s,", collective, bytes, bytes, name));
            perf_call_release(&call);
        }
    }
}

/* Job number `job` on that link, which runs every JOBS_A_LINK-th algorithm from that index on. */
static tutti_comm_t *create_forced(const selfcheck_t *check, const char *link, int job)
{
    char *rules = perf_format("TUTTI_ALGO=");
    tutti_comm_t *comm;

    for (size_t i = 0; i < perf_operation_count; i++)
        add_rules(check, &perf_operations[i], job, &rules);

    char *forced_link = perf_format("TUTTI_LINK=%s", link);
    const char *const settings[] = {rules, forced_link, "TUTTI_HIERARCHY=auto",
                                    "TUTTI_REPRODUCIBLE=0", NULL};
    const tutti_comm_params_t params = {
        .struct_size = sizeof params, .timeout = check->options->timeout, .settings = settings};
    perf_must(tutti_comm_create(&params, &comm));
    free(rules);
    free(forced_link);
    return comm;
}

static bool tally(selfcheck_t *check, bool is_right)
{
    check->checks++;
    check->failures += !is_right;
    return is_right;
}

static bool gives_right_results(selfcheck_t *check, tutti_comm_t *comm,
                                const perf_operation_t *operation, int index)
{
    bool is_right = true;

    perf_buffers_create_window(&check->buffers, comm, check->capacity, operation);
    for (size_t kind = 0; kind < BLOCK_KINDS; kind++) {
        perf_call_t call = prepare(check, comm, operation, index, kind);
        const char *ran;

        perf_must(perf_call_algorithm(&call, &ran));
        is_right &= perf_check(&call, (unsigned)check->checks) == 0 &&
                    strcmp(ran, algorithm_of(operation, index)) == 0;
        perf_call_release(&call);
    }
    perf_buffers_destroy_window(&check->buffers);
    return tally(check, is_right);
}

/* `jobs` are those of one link. */
static void check_operation(selfcheck_t *check, tutti_comm_t **jobs,
                            const perf_operation_t *operation)
{
    bool is_named = operation->collective != PERF_NO_COLLECTIVE;
    const char *algorithm;

    perf_say(check->world, "%-17s ", operation->name);
    if (perf_has(operation, PERF_ROUND_TRIP) && tutti_comm_size(check->world) % 2) {
        perf_say(check->world, "skipped: it needs an even number of ranks\n");
        return;
    }
    /* If a call fails, the report ends with the name of its algorithm. */
    for (int index = 0; (algorithm = algorithm_of(operation, index)); index++) {
        if (is_named)
            perf_say(check->world, "%s%s ", index ? ", " : "", algorithm);
        perf_say(check->world, "%s",
                 gives_right_results(check, jobs[index % JOBS_A_LINK], operation, index) ? "ok"
                                                                                         : "WRONG");
    }
    perf_say(check->world, "\n");
}

static void check_link(selfcheck_t *check, const char *link)
{
    tutti_comm_t *jobs[JOBS_A_LINK];

    perf_say(check->world, "\n## Link %s\n", link);
    for (int job = 0; job < JOBS_A_LINK; job++)
        jobs[job] = create_forced(check, link, job);
    for (size_t i = 0; i < perf_operation_count; i++)
        check_operation(check, jobs, &perf_operations[i]);
    for (int job = 0; job < JOBS_A_LINK; job++)
        perf_must(tutti_comm_destroy(jobs[job]));
}

static void time_allreduce(selfcheck_t *check, size_t bytes)
{
    const perf_timing_t timing = {.comm = check->world, .seconds = SECONDS_EACH};
    perf_variant_t variant = {.call = {.operation = perf_find_operation("allreduce"),
                                       .comm = check->world,
                                       .type = TUTTI_FLOAT32,
                                       .op = TUTTI_SUM}};
    perf_call_t *call = &variant.call;
    const char *algorithm;

    perf_call_prepare(call, &check->buffers, bytes);
    perf_time_and_check(&timing, &variant, 1);
    perf_must(perf_call_algorithm(call, &algorithm));
    perf_say(check->world, "%12zu %-15s %12.1f %10.3f  %s\n", call->bytes, algorithm,
             variant.seconds * 1e6,
             (double)call->bytes * perf_bus_factor(call->operation, call->size) / variant.seconds /
                 1e9,
             tally(check, !variant.wrong) ? "ok" : "WRONG");
    perf_call_release(call);
}

static void sweep(selfcheck_t *check)
{
    perf_say(check->world, "\n## Allreduce of float32\n%12s %-15s %12s %10s\n", "bytes",
             "algorithm", "time (us)", "bus GB/s");
    for (size_t bytes = 8; bytes < check->options->max_bytes; bytes *= SWEEP_FACTOR)
        time_allreduce(check, bytes);
    time_allreduce(check, check->options->max_bytes);
}

int perf_selfcheck(const perf_options_t *options, tutti_comm_t *world)
{
    int size = tutti_comm_size(world);
    int hosts = perf_count_hosts(world);
    selfcheck_t check = {options, world,
                         .capacity =
                             MAX(options->max_bytes, (size_t)size * (LONG_BLOCK + SPARE_BYTES))};

    if (size < 2)
        perf_exit(PERF_EXIT_USAGE, "selfcheck needs 2 ranks or more; start it with a launcher");
    check.buffers = perf_buffers_create(world, check.capacity, false);
    perf_say(world, "# Self-check of Tutti %s: %d ranks on %d host%s\n\n## Hosts\n",
             tutti_version(), size, hosts, hosts > 1 ? "s" : "");
    perf_describe_hosts(world);
    check_link(&check, "tag");
    check_link(&check, "read");
    sweep(&check);
    perf_buffers_destroy(&check.buffers);
    perf_say(world, "\n## Calibration\n");
    if (hosts > 1)
        perf_calibrate(world, options->max_bytes);
    else
        perf_say(world, "skipped: it needs 2 hosts\n");
    perf_say(world, "\n# %d of %d checks were right\n", check.checks - check.failures,
             check.checks);
    return check.failures ? PERF_EXIT_WRONG : 0;
}
