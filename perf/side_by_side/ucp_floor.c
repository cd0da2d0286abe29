/* The bare UCP loop: a tag send and a tag receive, with UCX's default settings. */
#include <sched.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "perf/side_by_side/floors.h"

/* Sums go in pieces that are still in the cache when they are added. */
#define PIECE_FLOATS (256 * PERF_KIB / sizeof(float))
#define ADDRESS_BYTES (16 * PERF_KIB)
#define SPINS_BEFORE_YIELD 4096

struct perf_ucp_floor {
    tutti_comm_t *comm;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;
};

static void must(ucs_status_t status)
{
    if (status != UCS_OK)
        perf_exit(PERF_EXIT_FAILED, "the UCP floor failed: %s", ucs_status_string(status));
}

static void finish(const perf_ucp_floor_t *floor, ucs_status_ptr_t request)
{
    ucs_status_t status = UCS_PTR_STATUS(request);

    if (UCS_PTR_IS_PTR(request)) {
        for (unsigned spins = 1; (status = ucp_request_check_status(request)) == UCS_INPROGRESS;
             spins++)
            if (ucp_worker_progress(floor->worker) == 0 && spins % SPINS_BEFORE_YIELD == 0)
                sched_yield();
        ucp_request_free(request);
    }
    must(status);
}

tutti_status_t perf_ucp_floor_start(const perf_call_t *call, tutti_request_t **request)
{
    static const ucp_request_param_t plain;
    const perf_ucp_floor_t *floor = call->context;
    perf_exchange_t exchange = perf_begin_exchange(call);
    size_t piece = exchange.own ? PIECE_FLOATS : exchange.count;

    (void)request;
    for (size_t at = 0; at < exchange.count; at += piece) {
        size_t count = MIN(exchange.count - at, piece);
        float *result = exchange.result + at;
        ucs_status_ptr_t receive =
            ucp_tag_recv_nbx(floor->worker, result, count * sizeof(float), 0, 0, &plain);

        finish(floor, ucp_tag_send_nbx(floor->endpoint, exchange.outgoing + at,
                                       count * sizeof(float), 0, &plain));
        finish(floor, receive);
        if (exchange.own)
            perf_add(result, exchange.own + at, result, count);
    }
    return TUTTI_OK;
}

/* A barrier that keeps this worker going, for what the peer may still need of it. */
static void barrier(const perf_ucp_floor_t *floor)
{
    tutti_request_t *request;
    bool done = false;

    perf_must(tutti_barrier(floor->comm, &request));
    while (!done) {
        ucp_worker_progress(floor->worker);
        perf_must(tutti_test(request, &done));
    }
}

tutti_status_t perf_ucp_floor_barrier(const perf_call_t *call, tutti_request_t **request)
{
    (void)request;
    barrier(call->context);
    return TUTTI_OK;
}

static void connect_to_peer(perf_ucp_floor_t *floor)
{
    int rank = tutti_comm_rank(floor->comm);
    char *addresses = perf_allocate(2, ADDRESS_BYTES);
    char *mine = addresses + rank * ADDRESS_BYTES;
    const ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
        .address = (const ucp_address_t *)(addresses + (1 - rank) * ADDRESS_BYTES)};
    ucp_address_t *address;
    size_t bytes;

    must(ucp_worker_get_address(floor->worker, &address, &bytes));
    must(bytes <= ADDRESS_BYTES ? UCS_OK : UCS_ERR_BUFFER_TOO_SMALL);
    memcpy(mine, address, bytes);
    ucp_worker_release_address(floor->worker, address);
    perf_must(tutti_allgather(floor->comm, mine, addresses, ADDRESS_BYTES, TUTTI_UINT8, NULL));
    must(ucp_ep_create(floor->worker, &params, &floor->endpoint));
    free(addresses);
}

perf_ucp_floor_t *perf_ucp_floor_create(tutti_comm_t *comm)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_TAG};
    const ucp_worker_params_t worker_params = {0};
    perf_ucp_floor_t *floor = perf_allocate(1, sizeof *floor);

    floor->comm = comm;
    must(ucp_init(&params, NULL, &floor->context));
    must(ucp_worker_create(floor->context, &worker_params, &floor->worker));
    connect_to_peer(floor);
    return floor;
}

void perf_ucp_floor_destroy(perf_ucp_floor_t *floor)
{
    finish(floor, ucp_ep_close_nbx(floor->endpoint, &(ucp_request_param_t){0}));
    barrier(floor);
    ucp_worker_destroy(floor->worker);
    ucp_cleanup(floor->context);
    free(floor);
}

const char *perf_ucx_version(void)
{
    return ucp_get_version_string();
}
