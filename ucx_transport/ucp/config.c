/* Tutti's defaults for UCX, each with its reason. UCX's own variables win over them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "ucx_transport/devices/interfaces.h"
#include "ucx_transport/ucp/worker.h"

/* Whether a list such as "rc_verbs,sm" has an entry that begins with one of `prefixes`. */
static bool lists(const char *list, const char *const *prefixes)
{
    for (; *list; list += strcspn(list, ",")) {
        list += strspn(list, ",^\\ ");
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (strncmp(list, *prefix, strlen(*prefix)) == 0)
                return true;
    }
    return false;
}

#define LISTS(list, ...) lists(list, (const char *const[]){__VA_ARGS__, NULL})

static const char *transports(void)
{
    const char *list = getenv("UCX_TLS");

    return list && *list ? list : "all";
}

bool tt_ucx_allows_shared_memory(void)
{
    const char *list = transports();

    if (*list == '^')
        return !LISTS(list, "sm", "shm", "mm") && !(LISTS(list, "posix") && LISTS(list, "sysv"));
    return LISTS(list, "all", "sm", "shm", "mm", "posix", "sysv", "xpmem");
}

bool tt_ucx_allows_kernel_copy(void)
{
    return LISTS(transports(), "all", "sm", "shm", "cma") != (*transports() == '^');
}

bool tt_ucx_allows_rdma(void)
{
    const char *list = transports();

    return *list == '^' ? !LISTS(list, "ib") : LISTS(list, "all", "ib", "rc", "ud", "dc", "srd");
}

static bool allows_network(void)
{
    const char *list = transports();

    return *list == '^' ? !LISTS(list, "tcp") : LISTS(list, "tcp") || tt_ucx_allows_rdma();
}

/* `table` is the prefix that the variable has in the environment. UCX matches a transport's own
 * keys with it in some versions and without it in others, and ignores a key that it does not know.
 */
static void set_default(ucp_config_t *config, const char *table, const char *key, const char *value)
{
    char variable[64];

    snprintf(variable, sizeof variable, "UCX_%s%s", table, key);
    if (getenv(variable))
        return;
    ucp_config_modify(config, variable + strlen("UCX_"), value);
    if (*table)
        ucp_config_modify(config, key, value);
}

/* On one host, only a UCX_TLS that asks for RDMA and not for shared memory gets a network. */
static bool needs_network(int hosts)
{
    return hosts > 1 || (!tt_ucx_allows_shared_memory() && tt_ucx_allows_rdma());
}

/* RDMA ports have names such as "mlx5_0:1". */
bool tt_ucx_uses_rdma(const tt_rdma_summary_t *rdma, int hosts)
{
    const char *devices = getenv("UCX_NET_DEVICES");

    return rdma->active_ports && tt_ucx_allows_rdma() &&
           (devices ? strpbrk(devices, ":^") || LISTS(devices, "all") : needs_network(hosts));
}

static void choose_devices(const tt_worker_t *worker, ucp_config_t *config)
{
    char devices[512] = "lo";

    if (needs_network(worker->job->params.hosts)) {
        snprintf(devices, sizeof devices, "%s", tt_ucx_allows_rdma() ? worker->rdma.nearest : "");
        tt_interfaces_append(devices, sizeof devices);
    }
    if (*devices)
        set_default(config, "", "NET_DEVICES", devices);
}

static void avoid_verbs_traps(const tt_worker_t *worker, ucp_config_t *config)
{
    /* UCX tells IPv4 from IPv6 by a field that Mellanox adapters fill. On others, 1.13's check
     * drops every IPv4 packet, and connecting hangs in silence. */
    if (!strstr(worker->rdma.nearest, "mlx") && !getenv("UCX_UD_VERBS_ETH_DGID_CHECK"))
        set_default(config, "", "UD_ETH_DGID_CHECK", "n");
}

/* For its keepalive, 1.13 opens each endpoint with a handshake, and fails an assertion if either
 * end closes in the middle of it. The control plane watches the peers anyway. */
static void avoid_keepalive_trap(ucp_config_t *config)
{
    unsigned major, minor, release;

    ucp_get_version(&major, &minor, &release);
    if (UCP_VERSION(major, minor) < UCP_VERSION(1, 14))
        set_default(config, "", "KEEPALIVE_INTERVAL", "inf");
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

ucs_status_t tt_ucx_config_read(const tt_worker_t *worker, ucp_config_t **config)
{
    ucs_status_t status = ucp_config_read(NULL, NULL, config);

    if (status != UCS_OK)
        return status;
    choose_devices(worker, *config);
    /* This lets endpoints use UCX's shared memory. There all senders share a receiver's FIFO, and
     * one that is killed in the middle of a write blocks it for every communicator. So it is the
     * last resort. */
    if (!allows_network())
        set_default(*config, "", "MM_ERROR_HANDLING", "y");
    /* The longest fragment and UCX's header fit one segment, and so one system call. */
    set_default(*config, "TCP_", "TX_SEG_SIZE", "513k");
    set_default(*config, "TCP_", "RX_SEG_SIZE", "513k");
    /* Otherwise each message over 1 KiB that comes before its receive takes a whole segment. */
    set_default(*config, "", "RX_MPOOL_SIZES", "64,1k,4k,16k,64k,256k");
    /* A blocking connect to a host that is gone would stall this rank for minutes. */
    set_default(*config, "TCP_", "CONN_NB", "y");
    /* With more events at once, UCX aborts if handling one closes the socket of another. */
    set_default(*config, "TCP_", "MAX_POLL", "1");
    avoid_keepalive_trap(*config);
    if (is_short_of_posix_memory(&worker->job->params))
        set_default(*config, "", "TLS", "^posix");
    /* Without RDMA a rendezvous saves no copy, and adds a round trip to every fragment. It also
     * starts a handshake, in which UCX 1.13 aborts if the peer dies. */
    if (!worker->pinning.needed)
        set_default(*config, "", "RNDV_THRESH", "inf");
    else
        avoid_verbs_traps(worker, *config);
    return UCS_OK;
}
