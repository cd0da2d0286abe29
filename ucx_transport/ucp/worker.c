/* The life of the UCX worker and its endpoints. */
#include <stdio.h>
#include <stdlib.h>

#include "ucx_transport/state.h"
#include "ucx_transport/ucp/config.h"
#include "ucx_transport/ucp/hooks.h"
#include "util/system.h"

#define CLOSE_SECONDS 0.1
#define MOST_SETTLING_TURNS 256

static tutti_status_t explain(const char *step, ucs_status_t status)
{
    const char *detail = tt_ucx_muted_error();

    return tt_fail(status == UCS_ERR_NO_MEMORY ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM,
                   "UCX cannot %s: %s%s%s; run tutti-info --check", step, ucs_status_string(status),
                   *detail ? ": " : "", detail);
}

static tutti_status_t open_context(tt_net_t *net)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
        .tag_sender_mask = ~TT_TAG_BODY,
        .estimated_num_eps = (size_t)net->params->size};
    ucp_config_t *config;
    ucp_context_h context;
    ucs_status_t status = tt_ucx_config_read(net, &config);

    if (status != UCS_OK)
        return explain("read its UCX_* variables", status);
    status = ucp_init(&params, config, &context);
    ucp_config_release(config);
    if (status != UCS_OK)
        return explain("start", status);
    net->context = context;
    return TUTTI_OK;
}

static tutti_status_t open_worker(tt_net_t *net)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE |
                                                UCP_WORKER_PARAM_FIELD_FLAGS,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
    ucp_worker_h worker;
    ucs_status_t status = ucp_worker_create(net->context, &params, &worker);

    if (status != UCS_OK)
        return explain(
            status == UCS_ERR_NO_MEMORY
                ? "create a worker, which needs 5 MiB of /dev/shm unless UCX_TLS leaves posix out"
                : "create a worker",
            status);
    net->worker = worker;
    tt_ucx_count_workers(1);
    status = ucp_worker_get_efd(worker, &net->event_fd);
    return status == UCS_OK ? TUTTI_OK : explain("give a descriptor to sleep on", status);
}

tutti_status_t tt_net_open(tt_net_t *net, const tt_transport_params_t *params)
{
    net->params = params;
    net->endpoints = calloc((size_t)params->size, sizeof(tt_endpoint_t *));
    if (!net->endpoints)
        return tt_no_memory("the table of endpoints");
    tt_ucx_mute(params->log);
    tutti_status_t status = open_context(net);
    if (status == TUTTI_OK)
        status = open_worker(net);
    tt_ucx_mute(NULL);
    return status;
}

tutti_status_t tt_net_meet(tt_net_t *net, tt_exchange_t *exchange)
{
    ucp_address_t *address;
    size_t bytes;
    ucs_status_t got = ucp_worker_get_address(net->worker, &address, &bytes);

    if (got != UCS_OK)
        return explain("give its address", got);
    tutti_status_t status = tt_exchange_uneven(exchange, net->params->size, address, bytes,
                                               &net->addresses, &net->address_stride);
    ucp_worker_release_address(net->worker, address);
    return status;
}

/* A peer that has finished closes its end too, so only a failed operation is trouble. */
static void on_endpoint_error(void *net, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    tt_log(((tt_net_t *)net)->params->log, TT_LOG_DEBUG, "an endpoint closed: %s",
           ucs_status_string(status));
}

/* Lists the endpoint's lanes, such as "rc_verbs/mlx5_0:1 tcp/eth0". UCX 1.13 only prints them. */
static void list_lanes(ucp_ep_h endpoint, char *lanes, size_t capacity)
{
    char *report = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&report, &bytes);

    *lanes = '\0';
    if (!stream)
        return;
    ucp_ep_print_info(endpoint, stream);
    fclose(stream);
    for (const char *at = report; at && (at = strstr(at, "lane[")); at++) {
        char fragment[64];
        size_t used = strlen(lanes);

        if (sscanf(at, "lane[%*[0-9]]: %*[0-9]:%63s", fragment) == 1)
            snprintf(lanes + used, capacity - used, "%s%s", used ? " " : "", fragment);
    }
    free(report);
}

bool tt_net_has_rma(tt_net_t *net, int peer)
{
    tt_endpoint_t *endpoint = net->endpoints[peer];
    char lanes[256];

    if (TT_UNLIKELY(!endpoint->examined)) {
        list_lanes(endpoint->handle, lanes, sizeof lanes);
        endpoint->has_rma = *lanes && strncmp(lanes, "tcp/", 4) != 0;
        endpoint->examined = true;
    }
    return endpoint->has_rma;
}

static void describe(tt_net_t *net, int peer)
{
    const tt_transport_params_t *params = net->params;
    bool should_be_rdma = net->rdma.active_ports && tt_ucx_allows_rdma() && !net->described &&
                          params->host_of[peer] != params->host_of[params->rank];
    char lanes[256];

    if (!should_be_rdma && params->log->level < TT_LOG_INFO)
        return;
    list_lanes(net->endpoints[peer]->handle, lanes, sizeof lanes);
    tt_log(params->log, TT_LOG_INFO, "UCX reaches rank %d by %s", peer, lanes);
    net->described |= should_be_rdma;
    if (should_be_rdma && strncmp(lanes, "tcp/", 4) == 0)
        tt_log(params->log, TT_LOG_WARN,
               "UCX reaches rank %d by TCP although %s is active; run tutti-info --check on both "
               "hosts",
               peer, net->rdma.nearest);
}

/* UCX makes an endpoint when a peer asks to connect. If that peer has gone, UCX drops it only in
 * its next progress; until then ucp_ep_create adopts it, and the first send crashes. */
static void drop_half_made_endpoints(tt_net_t *net)
{
    int turns = 0;

    while (turns < MOST_SETTLING_TURNS && ucp_worker_progress(net->worker))
        turns++;
    if (turns)
        ucp_worker_signal(net->worker); /* a sleeping thread may wait for what has just come */
}

ucs_status_t tt_net_connect(tt_net_t *net, int peer)
{
    /* Only in peer mode can a stuck send be withdrawn. */
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)(net->addresses + (size_t)peer * net->address_stride),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_endpoint_error, net}};
    tt_endpoint_t *endpoint = calloc(1, sizeof *endpoint);

    if (!endpoint)
        return UCS_ERR_NO_MEMORY;
    tt_ucx_mute(net->params->log);
    drop_half_made_endpoints(net);
    ucs_status_t status = ucp_ep_create(net->worker, &params, &endpoint->handle);
    tt_ucx_mute(NULL);
    if (status != UCS_OK) {
        free(endpoint);
        return status;
    }
    net->endpoints[peer] = endpoint;
    describe(net, peer);
    return UCS_OK;
}

static void cancel_receives(tt_net_t *net)
{
    for (tt_op_t *op = LIST_FIRST(&net->pending), *next; op; op = next) {
        next = LIST_NEXT(op, link);
        if (op->is_receive)
            ucp_request_cancel(net->worker, op->request);
    }
}

void tt_net_abandon(tt_net_t *net)
{
    if (!net->worker)
        return;
    cancel_receives(net);
    if (!LIST_EMPTY(&net->pending) || net->exposures)
        tt_net_stop(net);
}

static void close_endpoint(tt_net_t *net, ucp_ep_h endpoint, double deadline)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint, &param);

    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && tt_now() < deadline)
        ucp_worker_progress(net->worker);
    ucp_request_free(request);
}

void tt_net_stop(tt_net_t *net)
{
    double deadline = tt_now() + CLOSE_SECONDS;

    if (!net->worker)
        return;
    tt_ucx_mute(net->params->log);
    cancel_receives(net);
    for (int peer = 0; peer < net->params->size; peer++)
        if (net->endpoints[peer])
            close_endpoint(net, net->endpoints[peer]->handle, deadline);
    while (!LIST_EMPTY(&net->keys))
        tt_rkey_close(LIST_FIRST(&net->keys));
    /* UCX ends a failed send, through the worker, when the last registration of its pages goes. */
    while (!LIST_EMPTY(&net->memhs))
        tt_memh_close(net, LIST_FIRST(&net->memhs));
    /* UCX 1.13 aborts if it is destroyed with the answer to a connecting peer still queued. */
    deadline = tt_now() + CLOSE_SECONDS;
    while (ucp_worker_progress(net->worker) && tt_now() < deadline)
        continue;
    ucp_worker_destroy(net->worker);
    tt_ucx_count_workers(-1);
    tt_ucx_mute(NULL);
    net->worker = NULL;
    LIST_INIT(&net->pending);
}

void tt_net_close(tt_net_t *net)
{
    if (net->context) {
        tt_ucx_mute(net->params->log);
        ucp_cleanup(net->context);
        tt_ucx_mute(NULL);
    }
    for (int peer = 0; net->endpoints && peer < net->params->size; peer++)
        free(net->endpoints[peer]);
    free(net->endpoints);
    free(net->addresses);
}
