/* The life of the job's UCX context and worker. */
#include "ucx_transport/ucp/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "ucx_transport/devices/interfaces.h"
#include "ucx_transport/ucp/hooks.h"
#include "util/process.h"
#include "util/system.h"

#define CLOSE_SECONDS 0.1
#define MOST_SETTLING_TURNS 256
/* One chunk of each of UCX's pools for arriving messages; see RX_MPOOL_SIZES in config.c. */
#define ROOM_BYTES (128 * TT_MIB)

static tutti_status_t explain(const char *step, ucs_status_t status)
{
    const char *detail = tt_ucx_muted_error();

    return tt_fail(status == UCS_ERR_NO_MEMORY ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM,
                   "UCX cannot %s: %s%s%s; run tutti-info --check", step, ucs_status_string(status),
                   *detail ? ": " : "", detail);
}

/* UCX goes on without a device or a transport that it does not find, as long as it has another. */
static void warn_of_unknown_names(const tt_worker_t *worker)
{
    const tt_log_t *log = worker->job->params.log;
    const tt_ucx_unknown_t *unknown = tt_ucx_muted_unknown();

    if (*unknown->devices && *worker->selection.devices)
        tt_log(log, TT_LOG_WARN, "UCX_NET_DEVICES: %s", unknown->devices);
    if (*unknown->transports)
        tt_log(log, TT_LOG_WARN, "UCX_TLS: %s", unknown->transports);
}

static tutti_status_t open_context(tt_worker_t *worker)
{
    const tt_job_transport_params_t *job = &worker->job->params;
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
        .tag_sender_mask = ~TT_SIGNATURE_MASK,
        .estimated_num_eps = tt_ucx_expected_endpoints(job->size),
        .estimated_num_ppn = tt_divide_up((size_t)job->size, (size_t)job->hosts)};
    ucp_config_t *config;
    ucp_context_h context;
    ucs_status_t status = tt_ucx_config_read(worker, &config);

    if (status != UCS_OK)
        return explain("read its UCX_* variables", status);
    status = ucp_init(&params, config, &context);
    ucp_config_release(config);
    if (status != UCS_OK)
        return explain("start", status);
    worker->context = context;
    warn_of_unknown_names(worker);
    status = tt_revocable_create(&worker->revocable);
    if (status == UCS_OK)
        status = tt_am_datatype_create(&worker->am_datatype);
    return status == UCS_OK ? TUTTI_OK : explain("create a datatype", status);
}

static tutti_status_t open_worker(tt_worker_t *worker)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE |
                                                UCP_WORKER_PARAM_FIELD_FLAGS,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
    ucp_worker_h handle;
    ucs_status_t status = ucp_worker_create(worker->context, &params, &handle);

    if (status != UCS_OK)
        return explain(
            status == UCS_ERR_NO_MEMORY
                ? "create a worker, which needs 5 MiB of /dev/shm unless UCX_TLS leaves posix out"
                : "create a worker",
            status);
    worker->handle = handle;
    tt_ucx_count_workers(1);
    status = ucp_worker_get_efd(handle, &worker->event_fd);
    return status == UCS_OK ? TUTTI_OK : explain("give a descriptor to sleep on", status);
}

static tutti_status_t check_limits(const tt_worker_t *worker)
{
    char interfaces[512] = "";

    tt_interfaces_append(interfaces, sizeof interfaces);

    int count = *interfaces != '\0';
    for (const char *comma = interfaces; (comma = strchr(comma, ',')); comma++)
        count++;
    return tt_ucx_check_limits(count, worker->pinning.needed ? (int)worker->rdma.active_ports : 0);
}

static bool is_limited(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* If UCX cannot get a buffer for a message that has arrived, it aborts or drops the message. */
bool tt_worker_probe_room(void)
{
    return tt_probe_memory(ROOM_BYTES) == TUTTI_OK;
}

tutti_status_t tt_worker_explain_shortage(const tt_worker_t *worker)
{
    if (!worker->has_memory_limit)
        return tt_no_memory("a UCX operation");
    return tt_fail(TUTTI_ERR_NO_MEMORY, "UCX needs %zu MiB to spare for arriving messages%s",
                   ROOM_BYTES / TT_MIB, tt_limit_behind(ENOMEM).text);
}

static tutti_status_t start(tt_worker_t *worker)
{
    const tt_job_transport_params_t *params = &worker->job->params;
    unsigned failures = tt_pinning_failures();

    TT_TRY(tt_pinning_plan(tt_ucx_uses_rdma(worker), &worker->pinning));
    TT_TRY(check_limits(worker));
    /* On RDMA, the two system calls of a probe would double the latency. */
    worker->has_memory_limit =
        !worker->pinning.needed && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA));
    tt_ucx_mute(params->log);

    tutti_status_t status = open_context(worker);
    if (status == TUTTI_OK)
        status = open_worker(worker);
    tt_ucx_mute(NULL);
    return tt_pinning_failures() == failures ? status
                                             : tt_pinning_explain_exhaustion(&worker->pinning);
}

static tutti_status_t exchange_addresses(tt_worker_t *worker, tt_exchange_t *exchange)
{
    ucp_address_t *address;
    size_t bytes;

    tt_ucx_mute(worker->job->params.log);

    ucs_status_t got = ucp_worker_get_address(worker->handle, &address, &bytes);
    tt_ucx_mute(NULL);
    if (got != UCS_OK)
        return explain("give its address", got);

    tutti_status_t status = tt_exchange_uneven(exchange, worker->job->params.size, address, bytes,
                                               &worker->addresses, &worker->address_stride);
    ucp_worker_release_address(worker->handle, address);
    return status;
}

tutti_status_t tt_worker_create(tt_job_transport_t *job, const tt_ucx_selection_t *selection,
                                const tt_rdma_summary_t *rdma, tt_exchange_t *exchange,
                                tt_worker_t **result)
{
    tt_worker_t *worker = *result = calloc(1, sizeof *worker);

    if (!worker)
        return tt_no_memory("the UCX worker");
    worker->job = job;
    worker->selection = *selection;
    worker->rdma = *rdma;
    worker->descriptor_shortages = tt_ucx_descriptor_shortages();
    TAILQ_INIT(&worker->pings);
    worker->processes = calloc((size_t)job->params.size, sizeof(tt_ucp_process_t *));
    if (!worker->processes)
        return tt_no_memory("the table of endpoints");
    TT_TRY(start(worker));
    return exchange_addresses(worker, exchange);
}

/* When UCX cannot pin memory for its own queues, it only says so in its log, and tries for ever. */
static TT_COLD bool poll_under_memlock_limit(tt_worker_t *worker)
{
    unsigned failures = tt_pinning_failures();
    bool moved = ucp_worker_progress(worker->handle) != 0;

    if (tt_pinning_failures() != failures)
        worker->pinning_failures++;
    return moved;
}

bool tt_worker_poll(tt_worker_t *worker)
{
    tt_transport_t *transport = worker->job->polling;

    if (!tt_worker_has_room(worker)) {
        if (transport && transport->facts.networked && !transport->has_failed)
            tt_failed_here(transport, tt_worker_explain_shortage(worker));
        return false;
    }

    bool moved = TT_UNLIKELY(worker->pinning.limit) ? poll_under_memlock_limit(worker)
                                                    : ucp_worker_progress(worker->handle) != 0;

    if (tt_am_needs_receive(worker))
        moved |= tt_am_post_receives(worker);
    if (TT_UNLIKELY(!TAILQ_EMPTY(&worker->pings)))
        tt_worker_answer_pings(worker);
    return moved;
}

void tt_worker_settle(tt_worker_t *worker)
{
    int turns = 0;

    while (turns < MOST_SETTLING_TURNS && tt_worker_poll(worker))
        turns++;
}

bool tt_worker_arm(tt_worker_t *worker, int *fd)
{
    pthread_mutex_lock(&worker->job->lock);

    /* Without room nothing is taken, so the descriptor would stay readable. */
    bool has_room = tt_worker_has_room(worker);
    bool armed = has_room && TAILQ_EMPTY(&worker->pings) && !tt_am_needs_receive(worker) &&
                 ucp_worker_arm(worker->handle) == UCS_OK;
    pthread_mutex_unlock(&worker->job->lock);
    *fd = armed ? worker->event_fd : -1;
    return armed || !has_room;
}

void tt_worker_drain(tt_worker_t *worker, const tt_range_t *addresses)
{
    uint64_t tag = addresses->start << TT_SIGNATURE_BITS;
    uint64_t mask = ~(addresses->length - 1) << TT_SIGNATURE_BITS;
    ucp_tag_recv_info_t info;
    tt_op_t *op;

    while (worker->handle && ucp_tag_probe_nb(worker->handle, tag, mask, 0, &info) &&
           tt_op_new(worker, NULL, 0, &op) == TUTTI_OK) {
        tt_op_discard(op, ucp_tag_probe_nb(worker->handle, tag, mask, 1, &info));
        tt_op_release(op);
    }
}

void tt_worker_disconnect(tt_worker_t *worker)
{
    double deadline = tt_now() + CLOSE_SECONDS;
    tt_endpoint_t *endpoint;

    if (!worker->handle)
        return;
    SLIST_FOREACH(endpoint, &worker->endpoints, link)
        tt_endpoint_close(endpoint, deadline);
}

static void stop(tt_worker_t *worker)
{
    tt_op_t *op;

    /* UCX ends a failed send, through the worker, when the last registration of its pages goes. So
     * registrations go first, and ops that end meanwhile stay where they are. */
    worker->is_stopping = true;
    LIST_FOREACH(op, &worker->ops, link) {
        if (op->bounce) {
            tt_memh_drop(worker, op->bounce->memh);
            op->bounce->memh = NULL;
        }
        tt_memh_drop(worker, op->memh);
        op->memh = NULL;
    }
    tt_bounces_free(worker);
    /* UCX 1.13 aborts if it is destroyed with the answer to a connecting peer still queued. */
    for (double deadline = tt_now() + CLOSE_SECONDS;
         tt_worker_has_room(worker) && ucp_worker_progress(worker->handle) && tt_now() < deadline;)
        continue;
    ucp_worker_destroy(worker->handle);
    tt_ucx_count_workers(-1);
}

void tt_worker_destroy(tt_worker_t *worker)
{
    tt_ucx_mute(worker->job->params.log);
    if (worker->handle)
        stop(worker);
    tt_ops_free(worker);
    tt_bounces_free(worker);
    if (worker->revocable)
        ucp_dt_destroy(worker->revocable);
    if (worker->am_datatype)
        ucp_dt_destroy(worker->am_datatype);
    if (worker->context)
        ucp_cleanup(worker->context);
    tt_ucx_mute(NULL);
    for (tt_endpoint_t *endpoint = SLIST_FIRST(&worker->endpoints), *next; endpoint;
         endpoint = next) {
        next = SLIST_NEXT(endpoint, link);
        free(endpoint);
    }
    for (tt_packet_t *ping = TAILQ_FIRST(&worker->pings), *next; ping; ping = next) {
        next = TAILQ_NEXT(ping, link);
        free(ping);
    }
    for (int rank = 0; worker->processes && rank < worker->job->params.size; rank++)
        free(worker->processes[rank]);
    free(worker->processes);
    free(worker->addresses);
    free(worker);
}
