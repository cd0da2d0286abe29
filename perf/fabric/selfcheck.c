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

/* A job on that link, in which every collective runs its algorithm of that index. NULL if none has
 * so many. */
static tutti_comm_t *create_forced(const selfcheck_t *check, const char *link, int index)
{
    char *rules = NULL;
    tutti_comm_t *comm;

    for (tutti_collective_t each = 0; tutti_collective_name(each); each++)
        if (tutti_algorithm_name(each, index))
            append(&rules,
                   perf_format("%s%s=%s", rules ? "," : "TUTTI_ALGO=", tutti_collective_name(each),
                               tutti_algorithm_name(each, index)));
    if (!rules)
        return NULL;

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
                                const perf_operation_t *operation, const char *algorithm)
{
    static const size_t blocks[] = {SHORT_BLOCK, LONG_BLOCK};
    int size = tutti_comm_size(comm);
    bool is_right = true;

    perf_buffers_create_window(&check->buffers, comm, check->capacity, operation);
    for (size_t i = 0; i < PERF_COUNT(blocks); i++) {
        perf_call_t call = {.operation = operation,
                            .comm = comm,
                            .type = TUTTI_FLOAT32,
                            .op = TUTTI_SUM,
                            .root = size - 1,
                            .offset = i * sizeof(float)};
        const char *ran;

        perf_call_prepare(&call, &check->buffers, blocks[i] * (size_t)size);
        perf_must(perf_call_algorithm(&call, &ran));
        is_right &= perf_check(&call, (unsigned)check->checks) == 0 && strcmp(ran, algorithm) == 0;
        perf_call_release(&call);
    }
    perf_buffers_destroy_window(&check->buffers);
    return tally(check, is_right);
}

static void check_link(selfcheck_t *check, const char *link)
{
    char **rows = perf_allocate(perf_operation_count, sizeof *rows);
    bool is_odd = tutti_comm_size(check->world) % 2;
    tutti_comm_t *comm;

    perf_say(check->world, "\n## Link %s\n", link);
    for (int index = 0; (comm = create_forced(check, link, index)); index++) {
        for (size_t i = 0; i < perf_operation_count; i++) {
            const perf_operation_t *operation = &perf_operations[i];
            const char *algorithm = algorithm_of(operation, index);
            bool is_named = operation->collective != PERF_NO_COLLECTIVE;

            if (!algorithm || (is_odd && perf_has(operation, PERF_ROUND_TRIP)))
                continue;

            bool is_right = gives_right_results(check, comm, operation, algorithm);
            append(&rows[i], perf_format("%s%s%s%s", index ? ", " : "", is_named ? algorithm : "",
                                         is_named ? " " : "", is_right ? "ok" : "WRONG"));
        }
        perf_must(tutti_comm_destroy(comm));
    }
    for (size_t i = 0; i < perf_operation_count; i++) {
        perf_say(check->world, "%-17s %s\n", perf_operations[i].name,
                 rows[i] ? rows[i] : "skipped: it needs an even number of ranks");
        free(rows[i]);
    }
    free(rows);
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
                             MAX(options->max_bytes, (size_t)size * LONG_BLOCK + sizeof(float))};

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
