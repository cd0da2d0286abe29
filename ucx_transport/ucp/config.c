/* Tutti's defaults for UCX, each with its reason. UCX's own variables and files win over them. */
#include <stdio.h>
#include <sys/statvfs.h>
#include <uct/api/uct.h>

#include "ucx_transport/devices/interfaces.h"
#include "ucx_transport/ucp/worker.h"

/* UCX charges RC a nanosecond for each endpoint that it expects. Above 60 it prefers DC, which is
 * right for a large job. But on an adapter without DC it sends by UD from about 90, and above 256
 * it gives up RC and with it RDMA. */
#define MOST_EXPECTED_ENDPOINTS 64

typedef struct {
    const tt_worker_t *worker;
    ucp_config_t *config;
    tt_ucx_options_t options;
} draft_t;

size_t tt_ucx_expected_endpoints(int size)
{
    return tt_min((size_t)size, MOST_EXPECTED_ENDPOINTS);
}

/* `table` is the prefix that the variable has in the environment. UCX matches a transport's own
 * keys with it in some versions and without it in others, and ignores a key that it does not know.
 */
static void set_default(const draft_t *draft, const char *table, const char *key, const char *value)
{
    char name[64];

    snprintf(name, sizeof name, "%s%s", table, key);
    if (tt_ucx_option_is_set(&draft->options, name))
        return;
    ucp_config_modify(draft->config, name, value);
    if (*table)
        ucp_config_modify(draft->config, key, value);
}

/* On one host, only a UCX_TLS that asks for RDMA and not for shared memory gets a network. */
static bool needs_network(const tt_worker_t *worker)
{
    const tt_ucx_selection_t *selection = &worker->selection;

    return worker->job->params.hosts > 1 ||
           (!tt_ucx_allows_shared_memory(selection) && tt_ucx_allows_rdma(selection));
}

bool tt_ucx_uses_rdma(const tt_worker_t *worker)
{
    return worker->rdma.chosen_ports && (*worker->selection.devices || needs_network(worker));
}

static void choose_devices(const draft_t *draft)
{
    char devices[sizeof draft->worker->rdma.chosen + 512] = "lo";

    if (*draft->worker->job->params.settings->rails) {
        ucp_config_modify(draft->config, "NET_DEVICES", draft->worker->selection.devices);
        return;
    }
    if (needs_network(draft->worker)) {
        snprintf(devices, sizeof devices, "%s", draft->worker->rdma.chosen);
        tt_interfaces_append(devices, sizeof devices);
    }
    if (*devices)
        set_default(draft, "", "NET_DEVICES", devices);
}

static void avoid_verbs_traps(const draft_t *draft)
{
    /* UCX tells IPv4 from IPv6 by a field that Mellanox adapters fill. On others, 1.13's check
     * drops every IPv4 packet, and connecting hangs in silence. */
    if (!strstr(draft->worker->rdma.chosen, "mlx") &&
        !tt_ucx_option_is_set(&draft->options, "UD_VERBS_ETH_DGID_CHECK"))
        set_default(draft, "", "UD_ETH_DGID_CHECK", "n");
}

/* UCX takes over 4 MiB of /dev/shm for each worker, and more later. System V memory does as well.
 */
static bool is_short_of_posix_memory(const tt_job_transport_params_t *params)
{
    struct statvfs shm;
    size_t needed = 0;

    for (int r = 0; r < params->size; r++)
        needed += params->host_of[r] == params->host_of[params->rank] ? 16 * TT_MIB : 0;
    return statvfs("/dev/shm", &shm) != 0 || (shm.f_blocks && shm.f_bavail * shm.f_frsize < needed);
}

static void set_defaults(const draft_t *draft)
{
    const tt_worker_t *worker = draft->worker;

    choose_devices(draft);
    /* This lets endpoints use UCX's shared memory. There all senders share a receiver's FIFO, and
     * one that is killed in the middle of a write blocks it for every communicator. So it is the
     * last resort. */
    if (!tt_ucx_allows_network(&worker->selection))
        set_default(draft, "", "MM_ERROR_HANDLING", "y");
    /* The longest fragment and UCX's header fit one segment, and so one system call. */
    set_default(draft, "TCP_", "TX_SEG_SIZE", "513k");
    set_default(draft, "TCP_", "RX_SEG_SIZE", "513k");
    /* Otherwise each message over 1 KiB that comes before its receive takes a whole segment. */
    set_default(draft, "", "RX_MPOOL_SIZES", "64,1k,4k,16k,64k,256k");
    /* A blocking connect to a host that is gone would stall this rank for minutes. */
    set_default(draft, "TCP_", "CONN_NB", "y");
    /* With more events at once, UCX aborts if handling one closes the socket of another. */
    set_default(draft, "TCP_", "MAX_POLL", "1");
    /* Tutti watches its peers and links itself. With keepalive, 1.13 fails an assertion if an
     * endpoint closes during its handshake, and any version may give up on a stopped peer. */
    set_default(draft, "", "KEEPALIVE_INTERVAL", "inf");
    if (is_short_of_posix_memory(&worker->job->params))
        set_default(draft, "", "TLS", "^posix");
    /* Without RDMA a rendezvous saves no copy, and adds a round trip to every fragment. It also
     * starts a handshake, in which UCX 1.13 aborts if the peer dies. */
    if (!worker->pinning.needed)
        set_default(draft, "", "RNDV_THRESH", "inf");
    else
        avoid_verbs_traps(draft);
}

/* The options of verbs exist only once its module is loaded. */
static void load_modules(void)
{
    uct_component_h *components;
    unsigned count;

    if (uct_query_components(&components, &count) == UCS_OK)
        uct_release_component_list(components);
}

ucs_status_t tt_ucx_config_read(const tt_worker_t *worker, ucp_config_t **config)
{
    draft_t draft = {.worker = worker};
    ucs_status_t status = ucp_config_read(NULL, NULL, &draft.config);

    if (status != UCS_OK)
        return status;
    if (worker->pinning.needed)
        load_modules();
    if (tt_ucx_options_read(&draft.options)) {
        set_defaults(&draft);
        *config = draft.config;
    } else {
        ucp_config_release(draft.config);
        status = UCS_ERR_NO_MEMORY;
    }
    tt_ucx_options_free(&draft.options);
    return status;
}
