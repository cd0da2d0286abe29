/* Parses a task's variants, times them in turns and prints the times. */
#include <stdlib.h>
#include <string.h>

#include "perf/side_by_side/bench.h"

static tutti_status_t start_memcpy(const perf_call_t *call, tutti_request_t **request)
{
    (void)request;
    memcpy(call->recv, call->send, call->bytes);
    return TUTTI_OK;
}

static bool has_floor(const perf_call_t *call)
{
    tutti_collective_t collective = call->operation->collective;

    return call->size == 2 && (collective == TUTTI_ALLREDUCE || collective == TUTTI_ALLGATHER ||
                               collective == TUTTI_REDUCE_SCATTER);
}

/* False if that kind of floor cannot make the call. */
static bool use_floor(perf_bench_t *bench, const char *kind, perf_call_t *call)
{
    if (strcmp(kind, "memcpy") == 0) {
        call->start = start_memcpy;
    } else if (strcmp(kind, "shm") == 0 && has_floor(call)) {
        if (!bench->shm_floor)
            bench->shm_floor = perf_shm_floor_create(bench->comm);
        call->start = perf_shm_floor_start;
        call->context = bench->shm_floor;
    } else if (strcmp(kind, "ucp") == 0 && has_floor(call)) {
        if (!bench->ucp_floor)
            bench->ucp_floor = perf_ucp_floor_create(bench->comm);
        call->start = perf_ucp_floor_start;
        call->barrier = perf_ucp_floor_barrier;
        call->context = bench->ucp_floor;
    } else {
        return false;
    }
    return true;
}

/* False if that kind cannot make the call. Tutti goes through the table too where it can, so that
 * both libraries pay for it. */
static bool use_kind(perf_bench_t *bench, const char *kind, perf_call_t *call,
                     perf_target_t *target)
{
    const perf_library_t *peer = &bench->libraries[PERF_PEER];

    if (strcmp(kind, "tutti") == 0) {
        const perf_library_t *own = &bench->libraries[PERF_OWN];

        *target = (perf_target_t){own, call->comm == bench->comm ? own->world : call->comm};
        perf_retarget(call, target);
        return true;
    }
    if (call->type != TUTTI_FLOAT32)
        return false;
    if (strcmp(kind, "peer") != 0)
        return use_floor(bench, kind, call);
    *target = (perf_target_t){peer, peer->world};
    return peer->world && perf_retarget(call, target);
}

static const char *parse_variant(perf_bench_t *bench, const perf_operation_t *operation, char *text,
                                 perf_variant_t *variant, perf_target_t *target)
{
    const char *kind = strsep(&text, ":");
    const char *size = strsep(&text, ":");
    const char *type = strsep(&text, ":");
    size_t bytes = size ? strtoull(size, NULL, 10) : 0;
    perf_call_t *call = &variant->call;

    /* MPI_Bcast has one buffer, so Tutti's broadcast gets one too. */
    *call = (perf_call_t){.operation = operation,
                          .comm = text ? perf_bench_comm_create(bench, text) : bench->comm,
                          .in_place = operation->collective == TUTTI_BROADCAST};
    if (!type || !perf_find_type(type, &call->type) || bytes > bench->bytes)
        perf_exit(PERF_EXIT_USAGE, "variant %s needs a type, and a size up to %zu", kind,
                  bench->bytes);
    perf_call_prepare(call, strcmp(kind, "peer") == 0 ? &bench->peer_buffers : &bench->buffers,
                      bytes);
    if (!use_kind(bench, kind, call, target))
        perf_exit(PERF_EXIT_USAGE, "%s cannot run this %s", kind, operation->name);
    variant->unchecked = call->start == start_memcpy;
    return kind;
}

static void print_variant(const perf_bench_t *bench, const char *kind,
                          const perf_variant_t *variant)
{
    const perf_call_t *call = &variant->call;
    const char *algorithm = kind;
    bool halved = perf_has(call->operation, PERF_ROUND_TRIP);

    if (variant->wrong)
        perf_exit(PERF_EXIT_WRONG, "%s got %ju elements of a %s of %zu bytes wrong", kind,
                  (uintmax_t)variant->wrong, call->operation->name, call->bytes);
    if (strcmp(kind, "tutti") == 0)
        perf_must(perf_call_algorithm(call, &algorithm));
    perf_bench_print(bench, "{\"bytes\": %zu, \"seconds\": %.6g, \"algorithm\": \"%s\"}",
                     call->bytes, variant->seconds / (halved ? 2 : 1), algorithm);
}

void perf_compare_variants(perf_bench_t *bench, const perf_operation_t *operation, char *variants)
{
    perf_variant_t parsed[PERF_MOST_VARIANTS] = {0};
    perf_target_t targets[PERF_MOST_VARIANTS];
    const char *kinds[PERF_MOST_VARIANTS];
    size_t count = 0;

    perf_buffers_create_window(&bench->buffers, bench->comm, bench->bytes, operation);
    for (; variants && count < PERF_MOST_VARIANTS; count++)
        kinds[count] = parse_variant(bench, operation, strsep(&variants, ","), &parsed[count],
                                     &targets[count]);
    if (variants || count == 0)
        perf_exit(PERF_EXIT_USAGE, "a task takes 1 to %d variants", PERF_MOST_VARIANTS);
    perf_time_and_check(&bench->timing, parsed, count);
    for (size_t i = 0; i < count; i++) {
        perf_bench_print(bench, i == 0 ? "[" : ", ");
        print_variant(bench, kinds[i], &parsed[i]);
        if (parsed[i].call.comm != bench->comm)
            perf_must(tutti_comm_destroy(parsed[i].call.comm));
        perf_call_release(&parsed[i].call);
    }
    perf_bench_print(bench, "]\n");
    perf_buffers_destroy_window(&bench->buffers);
}
