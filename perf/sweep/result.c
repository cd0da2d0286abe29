#include "perf/sweep/result.h"

static tutti_link_t link_to(const perf_call_t *call, int peer)
{
    void *address = NULL;

    if (call->window) {
        perf_must(tutti_window_query(call->window, peer, NULL, &address));
        return address ? TUTTI_LINK_MAPPED : TUTTI_LINK_READ;
    }
    if (call->operation->collective == PERF_NO_COLLECTIVE)
        return TUTTI_LINK_TAG;
    return perf_peer_info(call->comm, peer).link;
}

static void name_links(const perf_call_t *call, char *names)
{
    uint32_t links = 0;

    for (int peer = 0; peer < call->size; peer++)
        if (peer != call->rank)
            links |= 1U << link_to(call, peer);
    perf_must(tutti_allreduce(call->comm, &links, &links, 1, TUTTI_UINT32, TUTTI_BOR, NULL));
    perf_name_links(links, names);
}

perf_result_t perf_describe(const perf_call_t *call, double seconds)
{
    const perf_operation_t *operation = call->operation;
    perf_result_t result = {
        .bytes = call->bytes,
        .count = call->count,
        .type = call->type,
        .op = perf_has(operation, PERF_REDUCES) ? tutti_op_name(call->op) : "none",
        .root = perf_has(operation, PERF_ROOTED) ? call->root : -1,
        .in_place = call->in_place,
        .algorithm = "orchestrated",
        .microseconds = seconds * 1e6,
        .algorithm_rate = seconds > 0 ? (double)call->bytes / seconds / 1e9 : 0,
    };

    result.bus_rate = result.algorithm_rate * perf_bus_factor(operation, call->size);
    if (call->start == operation->start)
        perf_must(perf_call_algorithm(call, &result.algorithm));
    name_links(call, result.link);
    return result;
}
