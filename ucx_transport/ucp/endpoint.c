/* Endpoints to the other processes, made when they are first needed. */
#include <stdio.h>
#include <stdlib.h>

#include "ucx_transport/ucp/hooks.h"
#include "ucx_transport/ucp/worker.h"
#include "util/system.h"

#define MOST_TURNS_BEFORE_CONNECTING 256

tt_ucp_process_t *tt_process_of(tt_worker_t *worker, int job_rank)
{
    tt_ucp_process_t **process = &worker->processes[job_rank];

    if (!*process && (*process = calloc(1, sizeof **process)))
        (*process)->job_rank = job_rank;
    return *process;
}

/* A peer that has finished closes its end too, so this is an error only for whoever still needs it.
 */
static void on_error(void *argument, ucp_ep_h handle, ucs_status_t status)
{
    tt_endpoint_t *endpoint = argument;

    (void)handle;
    endpoint->error = status;
    tt_log(endpoint->worker->job->params.log, TT_LOG_DEBUG, "an endpoint closed: %s",
           ucs_status_string(status));
}

static void find_lanes(tt_endpoint_t *endpoint)
{
    char *report = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&report, &bytes);

    if (!stream)
        return;
    ucp_ep_print_info(endpoint->handle, stream);
    fclose(stream);
    endpoint->lanes = tt_lanes_parse(report ? report : "");
    endpoint->lanes.has_rdma &= endpoint->worker->pinning.needed;
    free(report);
}

static void describe(tt_worker_t *worker, const tt_lanes_t *lanes, int job_rank)
{
    const tt_job_transport_params_t *params = &worker->job->params;

    tt_log(params->log, TT_LOG_INFO, "UCX reaches rank %d by %s%s", job_rank, lanes->names,
           lanes->has_rdma ? ", with RDMA" : "");
    if (worker->has_warned_of_lanes || !worker->rdma.active_ports || lanes->has_rdma ||
        params->host_of[job_rank] == params->host_of[params->rank])
        return;
    worker->has_warned_of_lanes = true;
    if (strcmp(lanes->messages, "tcp") == 0)
        tt_log(params->log, TT_LOG_WARN,
               "UCX reaches rank %d by TCP although %s is active; run tutti-info --check on both "
               "hosts",
               job_rank, worker->rdma.first_active);
    else if (strchr(lanes->names, ':')) /* only an RDMA port has a number */
        tt_log(params->log, TT_LOG_WARN,
               "UCX reaches rank %d by %s without RDMA, so all data is copied; check UCX_TLS and "
               "UCX_NUM_EPS",
               job_rank, lanes->names);
}

/* UCX makes an endpoint when a peer asks to connect. If that peer has gone, UCX drops it only in
 * its next progress; until then ucp_ep_create adopts it, and the first send crashes. */
static void drop_half_made_endpoints(tt_worker_t *worker)
{
    int turns = 0;

    while (turns < MOST_TURNS_BEFORE_CONNECTING && ucp_worker_progress(worker->handle))
        turns++;
}

ucs_status_t tt_process_connect(tt_worker_t *worker, tt_ucp_process_t *process, int which)
{
    if (process->endpoints[which] && process->endpoints[which]->error == UCS_OK)
        return UCS_OK;
    if (!tt_ucx_has_room_to_connect(worker->job->params.size - 1))
        return UCS_ERR_EXCEEDS_LIMIT;
    if (!tt_worker_has_room(worker))
        return UCS_ERR_NO_MEMORY;

    tt_endpoint_t *endpoint = calloc(1, sizeof *endpoint);
    /* In UCX's other mode, a peer's death may abort this process. */
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)(worker->addresses +
                                           (size_t)process->job_rank * worker->address_stride),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_error, endpoint}};

    if (!endpoint)
        return UCS_ERR_NO_MEMORY;
    endpoint->worker = worker;
    tt_ucx_mute(worker->job->params.log);
    drop_half_made_endpoints(worker);

    ucs_status_t status = ucp_ep_create(worker->handle, &params, &endpoint->handle);
    if (status == UCS_OK)
        find_lanes(endpoint);
    tt_ucx_mute(NULL);
    if (status != UCS_OK) {
        free(endpoint);
        return status;
    }
    SLIST_INSERT_HEAD(&worker->endpoints, endpoint, link);
    process->endpoints[which] = endpoint;
    if (which == TT_DATA_ENDPOINT)
        describe(worker, &endpoint->lanes, process->job_rank);
    return UCS_OK;
}

void tt_endpoint_close(tt_endpoint_t *endpoint, double deadline)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    tt_worker_t *worker = endpoint->worker;

    if (!endpoint->handle)
        return;
    tt_ucx_mute(worker->job->params.log);

    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint->handle, &param);
    endpoint->handle = NULL;
    if (endpoint->error == UCS_OK)
        endpoint->error = UCS_ERR_CANCELED;
    if (UCS_PTR_IS_PTR(request)) {
        while (ucp_request_check_status(request) == UCS_INPROGRESS && tt_now() < deadline &&
               tt_worker_has_room(worker))
            ucp_worker_progress(worker->handle);
        ucp_request_free(request);
    }
    tt_ucx_mute(NULL);
}
