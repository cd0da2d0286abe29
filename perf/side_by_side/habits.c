/* The habits of applications. A sweep repeats one call, which any cache in a library serves. A
 * program goes through a cycle of different calls, and each habit here is such a cycle. */
#include <stdlib.h>
#include <string.h>

#include "perf/common/check.h"
#include "perf/side_by_side/bench.h"

enum { LONGEST_CYCLE = 100, COMMUNICATORS = 4 };

typedef struct {
    perf_target_t world;
    perf_target_t parts[COMMUNICATORS]; /* each NULL unless the habit has made it */
    const perf_bench_t *bench;
    const perf_buffers_t *buffers;
    size_t used; /* bytes of the buffers: each call has its own, so that all can be checked */
    perf_call_t calls[LONGEST_CYCLE];
    size_t count;
} cycle_t;

#define DOUBLES(...) ((perf_call_t){.type = TUTTI_FLOAT64, __VA_ARGS__})

/* `count` is the elements of the vector, or of the mean block. */
static perf_call_t *add(cycle_t *cycle, const char *operation, size_t count, perf_call_t model)
{
    perf_call_t *call = &cycle->calls[cycle->count++];
    size_t bytes = count * tutti_type_size(model.type);

    *call = model;
    call->operation = perf_find_operation(operation);
    call->comm = cycle->bench->comm;
    call->offset = cycle->used;
    if (perf_has(call->operation, PERF_BLOCKS))
        bytes *= tutti_comm_size(call->comm);
    cycle->used += roundup(bytes, PERF_CACHE_LINE);
    if (cycle->used > cycle->bench->bytes)
        perf_exit(PERF_EXIT_USAGE, "this habit needs a -b of over %zu", cycle->bench->bytes);
    perf_call_prepare(call, cycle->buffers, bytes);
    perf_retarget(call, &cycle->world);
    return call;
}

static void mixed_allreduce(cycle_t *cycle)
{
    static const tutti_type_t types[] = {TUTTI_INT32, TUTTI_INT64, TUTTI_FLOAT32, TUTTI_FLOAT64};
    static const tutti_op_t ops[] = {TUTTI_SUM, TUTTI_MIN, TUTTI_MAX};

    for (size_t count = 1; count <= 9; count *= 3)
        for (size_t op = 0; op < PERF_COUNT(ops); op++)
            for (size_t type = 0; type < PERF_COUNT(types); type++)
                add(cycle, "allreduce", count, (perf_call_t){.type = types[type], .op = ops[op]});
}

/* Step k of GMRES sums the products of a new vector with k earlier ones. */
static void growing_allreduce(cycle_t *cycle)
{
    for (size_t count = 1; count <= LONGEST_CYCLE; count++)
        add(cycle, "allreduce", count, DOUBLES());
}

static void changing_allgatherv(cycle_t *cycle)
{
    for (size_t count = 1; count <= 40; count++)
        add(cycle, "allgatherv", count, DOUBLES());
}

static void changing_alltoallv(cycle_t *cycle)
{
    for (size_t count = 1; count <= 40; count++)
        add(cycle, "alltoallv", count, DOUBLES());
}

static tutti_status_t start_allreduce_and_wait(const perf_call_t *call, tutti_request_t **unused)
{
    const perf_target_t *target = call->context;
    const perf_library_t *library = target->library;
    tutti_request_t *request;

    (void)unused;
    perf_library_must(library, library->allreduce(target->comm, call->send, call->recv, call->count,
                                                  call->type, call->op, &request));
    perf_library_must(library, library->wait(request));
    return TUTTI_OK;
}

static void nonblocking(cycle_t *cycle)
{
    add(cycle, "allreduce", 4, DOUBLES())->start = start_allreduce_and_wait;
}

static void small_halo(cycle_t *cycle)
{
    add(cycle, "sendrecv", 64 / sizeof(double), DOUBLES());
}

static void large_halo(cycle_t *cycle)
{
    add(cycle, "sendrecv", 64 * PERF_KIB / sizeof(double), DOUBLES());
}

static void alternating(cycle_t *cycle)
{
    for (int turn = 0; turn < 4; turn++) {
        int root = turn % tutti_comm_size(cycle->bench->comm);

        add(cycle, "broadcast", 8, DOUBLES(.root = root, .in_place = true));
        add(cycle, "allreduce", 1, DOUBLES());
        add(cycle, "reduce", 4, DOUBLES(.root = root));
        add(cycle, "allgather", 2, DOUBLES());
        add(cycle, "alltoall", 2, DOUBLES());
        add(cycle, "barrier", 0, DOUBLES());
    }
}

static void communicators(cycle_t *cycle)
{
    const perf_library_t *library = cycle->world.library;

    for (perf_target_t *part = cycle->parts; part < cycle->parts + COMMUNICATORS; part++) {
        part->library = library;
        perf_library_must(library, library->comm_split(library->world, 0, 0, &part->comm));
        perf_retarget(add(cycle, "allreduce", 4, DOUBLES()), part);
    }
}

/* The maximum, because a sum that is repeated in place would overflow. */
static void in_place(cycle_t *cycle)
{
    for (size_t count = 1; count <= 256; count *= 4) {
        add(cycle, "allreduce", count, DOUBLES(.op = TUTTI_MAX, .in_place = true));
        add(cycle, "allgather", count, DOUBLES(.in_place = true));
    }
}

typedef struct {
    const char *name;
    void (*plan)(cycle_t *cycle);
} habit_t;

static const habit_t habits[] = {
    {"mixed_allreduce", mixed_allreduce},
    {"growing_allreduce", growing_allreduce},
    {"changing_allgatherv", changing_allgatherv},
    {"changing_alltoallv", changing_alltoallv},
    {"nonblocking", nonblocking},
    {"small_halo", small_halo},
    {"large_halo", large_halo},
    {"alternating", alternating},
    {"communicators", communicators},
    {"in_place", in_place},
};

static const habit_t *find_habit(const char *name)
{
    for (size_t i = 0; i < PERF_COUNT(habits); i++)
        if (strcmp(habits[i].name, name) == 0)
            return &habits[i];
    perf_exit(PERF_EXIT_USAGE, "\"%s\" is no habit", name);
}

static tutti_status_t run_cycle(const perf_call_t *whole, tutti_request_t **request)
{
    const cycle_t *cycle = whole->context;

    (void)request;
    for (const perf_call_t *call = cycle->calls; call < cycle->calls + cycle->count; call++)
        perf_must(call->start(call, NULL));
    return TUTTI_OK;
}

static void fill_cycle(cycle_t *cycle, unsigned seed)
{
    for (size_t i = 0; i < cycle->count; i++)
        perf_fill(&cycle->calls[i], seed + i);
}

/* The calls run back to back, as they were timed, so that one that disturbs the next shows. */
static void check_cycle(const perf_call_t *whole, const char *name)
{
    cycle_t *cycle = whole->context;
    uint64_t wrong = 0;

    fill_cycle(cycle, LONGEST_CYCLE);
    run_cycle(whole, NULL);
    perf_target_barrier(whole, NULL);
    for (size_t i = 0; i < cycle->count; i++)
        wrong += perf_count_wrong(&cycle->calls[i], LONGEST_CYCLE + i);
    if (wrong)
        perf_exit(PERF_EXIT_WRONG, "%s got %ju elements of %s wrong", cycle->world.library->name,
                  (uintmax_t)wrong, name);
}

static void release_cycle(cycle_t *cycle)
{
    const perf_library_t *library = cycle->world.library;

    for (size_t i = 0; i < cycle->count; i++)
        perf_call_release(&cycle->calls[i]);
    for (size_t i = 0; i < COMMUNICATORS && cycle->parts[i].comm; i++)
        perf_library_must(library, library->comm_destroy(cycle->parts[i].comm));
}

void perf_time_habit(const perf_bench_t *bench, const char *name)
{
    const habit_t *habit = find_habit(name);
    const perf_timing_t timing = {.comm = bench->comm, .seconds = bench->timing.seconds};
    cycle_t *cycles = perf_allocate(bench->library_count, sizeof *cycles);
    perf_variant_t variants[PERF_MOST_LIBRARIES] = {0};

    for (size_t i = 0; i < bench->library_count; i++) {
        cycles[i].world = (perf_target_t){&bench->libraries[i], bench->libraries[i].world};
        cycles[i].bench = bench;
        cycles[i].buffers = i == PERF_PEER ? &bench->peer_buffers : &bench->buffers;
        habit->plan(&cycles[i]);
        fill_cycle(&cycles[i], 0);
        variants[i].call = (perf_call_t){
            .start = run_cycle, .barrier = perf_target_barrier, .context = &cycles[i]};
    }
    perf_time_in_turns(&timing, variants, bench->library_count);
    for (size_t i = 0; i < bench->library_count; i++) {
        check_cycle(&variants[i].call, name);
        release_cycle(&cycles[i]);
    }
    perf_print_library_times(bench, variants, cycles->count);
    free(cycles);
}
