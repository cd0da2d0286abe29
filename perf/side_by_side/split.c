/* The cost of a communicator: the ranks split into the even and the odd ones. */
#include <string.h>

#include "perf/side_by_side/bench.h"

enum { MOST_PARTS = 16 };

typedef struct {
    perf_target_t world;
    tutti_comm_t *parts[MOST_PARTS];
    size_t count;
} splitter_t;

static tutti_status_t split(const perf_call_t *call, tutti_request_t **request)
{
    splitter_t *splitter = call->context;
    const perf_library_t *library = splitter->world.library;
    tutti_comm_t **part = &splitter->parts[splitter->count++];

    (void)request;
    perf_library_must(library, library->comm_split(library->world, call->rank % 2, 0, part));
    if (library->comm_rank(*part) != call->rank / 2)
        perf_exit(PERF_EXIT_WRONG, "%s put rank %d in the wrong place", library->name, call->rank);
    return TUTTI_OK;
}

static void destroy_parts(splitter_t *splitter)
{
    const perf_library_t *library = splitter->world.library;

    while (splitter->count > 0)
        perf_library_must(library, library->comm_destroy(splitter->parts[--splitter->count]));
}

static tutti_status_t split_and_destroy(const perf_call_t *call, tutti_request_t **request)
{
    split(call, request);
    destroy_parts(call->context);
    return TUTTI_OK;
}

/* Shows the cost that a library puts off until the first use. */
static tutti_status_t split_use_and_destroy(const perf_call_t *call, tutti_request_t **request)
{
    splitter_t *splitter = call->context;
    const perf_library_t *library = splitter->world.library;
    int32_t members = 1;

    split(call, request);
    perf_library_must(library, library->allreduce(splitter->parts[0], &members, &members, 1,
                                                  TUTTI_INT32, TUTTI_SUM, NULL));
    if (members != (call->size + 1 - call->rank % 2) / 2)
        perf_exit(PERF_EXIT_WRONG, "%s got an allreduce in a part wrong", library->name);
    destroy_parts(splitter);
    return TUTTI_OK;
}

/* The barriers around a batch are off the clock, and so is destroying what the batch has left. */
static tutti_status_t end_batch(const perf_call_t *call, tutti_request_t **request)
{
    destroy_parts(call->context);
    return perf_target_barrier(call, request);
}

void perf_time_split(const perf_bench_t *bench, const char *name)
{
    const perf_timing_t timing = {
        .comm = bench->comm, .seconds = bench->timing.seconds, .longest_batch = MOST_PARTS};
    perf_start_fn start = strcmp(name, "alone") == 0     ? split
                          : strcmp(name, "destroy") == 0 ? split_and_destroy
                          : strcmp(name, "use") == 0     ? split_use_and_destroy
                                                         : NULL;
    perf_variant_t variants[PERF_MOST_LIBRARIES] = {0};
    splitter_t splitters[PERF_MOST_LIBRARIES];

    if (!start)
        perf_exit(PERF_EXIT_USAGE, "split takes alone, destroy or use, not \"%s\"", name);
    for (size_t i = 0; i < bench->library_count; i++) {
        splitters[i] = (splitter_t){.world = {&bench->libraries[i], bench->libraries[i].world}};
        variants[i].call = (perf_call_t){.start = start,
                                         .barrier = end_batch,
                                         .context = &splitters[i],
                                         .rank = tutti_comm_rank(bench->comm),
                                         .size = tutti_comm_size(bench->comm)};
    }
    perf_time_in_turns(&timing, variants, bench->library_count);
    perf_print_library_times(bench, variants, 1);
}
