/* The job's transport: how the ranks agree on their links, and how it is polled. */
#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "ucx_transport/devices/devices.h"
#include "ucx_transport/shm/shm.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/ucp.h"
#include "util/cgroup.h"
#include "util/system.h"

/* What each rank says first. */
typedef struct {
    tt_host_contact_t contact;
    tt_rdma_offer_t offer;
    tt_cpu_quota_t quota;
    uint64_t machine;
    cpu_set_t cores;
} resources_t;

enum { ALLOWS_SHM = 1, CAN_MAP = 2, CAN_COPY = 4, OVERSUBSCRIBED = 8 };

/* What each rank has found out about its own host. */
typedef struct {
    uint32_t flags;
    float rdma_rate, tcp_rate;
} findings_t;

/* What setting up needs only for a while. The arrays have an entry for each rank. */
typedef struct {
    resources_t *all;
    tt_rdma_offer_t *offers;
    findings_t *findings;
    tt_ucx_selection_t selection;
    tt_active_ports_t ports;
    tt_rdma_summary_t rdma;
} survey_t;

static bool is_local(const tt_job_transport_params_t *params, int rank)
{
    return params->host_of[rank] == params->host_of[params->rank];
}

/* Containers can be different hosts and still share a machine's cores. */
static bool lacks_cores(const tt_job_transport_params_t *params, const resources_t *all,
                        bool counts_machine)
{
    int ranks = 0;
    cpu_set_t cores;

    CPU_ZERO(&cores);
    for (int r = 0; r < params->size; r++) {
        if (counts_machine ? all[r].machine == params->machine : is_local(params, r)) {
            CPU_OR(&cores, &cores, &all[r].cores);
            ranks++;
        }
    }
    return ranks > CPU_COUNT(&cores);
}

/* Either ranks outnumber the cores that they may run on, or the ranks in this one's cgroup
 * outnumber the cores that its quota pays for. */
static bool is_oversubscribed(const tt_job_transport_params_t *params, const resources_t *all)
{
    const tt_cpu_quota_t *quota = &all[params->rank].quota;
    int in_cgroup = 0;

    for (int r = 0; r < params->size; r++)
        in_cgroup += all[r].machine == params->machine && all[r].quota.cgroup == quota->cgroup;
    return lacks_cores(params, all, false) || lacks_cores(params, all, true) ||
           (quota->cores > 0 && in_cgroup > 1 && in_cgroup > quota->cores);
}

static tutti_status_t check_forced_link(const tt_job_transport_params_t *params, int rank,
                                        uint32_t found)
{
    const tt_settings_t *settings = params->settings;

    if (settings->link == TT_LINK_MAPPED && params->host_of[rank] != 0)
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "TUTTI_LINK=mapped needs one host, but rank %d and rank 0 are on different "
                       "hosts",
                       rank);
    if (settings->link == TT_LINK_MAPPED && !(found & CAN_MAP))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "TUTTI_LINK=mapped needs shared memory, but rank %d %s", rank,
                       found & ALLOWS_SHM ? "cannot map it" : "has a UCX_TLS without it");
    if (settings->copy == TT_COPY_KERNEL && (found & CAN_MAP) && !(found & CAN_COPY))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "TUTTI_COPY=kernel needs process_vm_readv, which the system or UCX_TLS "
                       "denies to rank %d",
                       rank);
    return TUTTI_OK;
}

/* Every rank sees the same findings, so all decide, or refuse, alike. */
static tutti_status_t decide(tt_job_transport_t *job, const findings_t *findings)
{
    const tt_job_transport_params_t *params = &job->params;
    uint32_t everywhere = CAN_MAP | CAN_COPY;

    job->net_rate = findings[0].rdma_rate;
    for (int r = 0; r < params->size; r++) {
        const findings_t *found = &findings[r];

        TT_TRY(check_forced_link(params, r, found->flags));
        everywhere &= found->flags;
        job->oversubscribed[params->host_of[r]] |= (found->flags & OVERSUBSCRIBED) != 0;
        job->net_rate = fmin(job->net_rate, found->rdma_rate);
        if (found->tcp_rate > 0 && (job->tcp_rate == 0 || found->tcp_rate < job->tcp_rate))
            job->tcp_rate = found->tcp_rate;
    }
    job->mapped = everywhere & CAN_MAP;
    job->ucx_link = params->settings->link == TT_LINK_READ ? &tt_read_link : &tt_tag_link;
    if (job->mapped) {
        tt_host_allow_kernel_copy(job->host, everywhere & CAN_COPY);
    } else {
        tt_host_destroy(job->host);
        job->host = NULL;
    }
    tt_log(params->log, TT_LOG_INFO, "link on this host: %s%s; to other hosts: %s",
           tutti_link_name(job->mapped ? TUTTI_LINK_MAPPED : job->ucx_link->name),
           everywhere & CAN_COPY ? ", with process_vm_readv" : "",
           tutti_link_name(job->ucx_link->name));
    return TUTTI_OK;
}

static tutti_status_t try_host(tt_job_transport_t *job, tt_exchange_t *exchange,
                               const survey_t *survey, uint32_t *found)
{
    const resources_t *all = survey->all;
    const tt_job_transport_params_t *params = &job->params;
    int link = params->settings->link;
    bool is_mapped = false;

    *found = (tt_ucx_allows_shared_memory(&survey->selection) ? ALLOWS_SHM : 0) |
             (is_oversubscribed(params, all) ? OVERSUBSCRIBED : 0);
    if (link != TT_LINK_AUTO && link != TT_LINK_MAPPED)
        return TUTTI_OK;
    for (int r = 0; r < params->size; r++)
        if (is_local(params, r))
            tt_host_add(job->host, r, &all[r].contact);
    TT_TRY(tt_host_share(job->host, exchange, *found & ALLOWS_SHM, &is_mapped));
    if (is_mapped)
        *found |= CAN_MAP;
    if (is_mapped && params->settings->copy != TT_COPY_STAGED &&
        tt_ucx_allows_kernel_copy(&survey->selection) && tt_host_probe_kernel_copy(job->host))
        *found |= CAN_COPY;
    return TUTTI_OK;
}

static tutti_status_t choose_devices(const tt_job_transport_params_t *params, survey_t *survey,
                                     findings_t *found)
{
    double tcp_rate = 0;

    for (int r = 0; r < params->size; r++)
        survey->offers[r] = survey->all[r].offer;
    tt_rdma_choose(&survey->ports, survey->offers, params->host_of, params->size, params->rank,
                   &survey->rdma);
    found->rdma_rate = (float)survey->rdma.host_rate;
    if (params->hosts > 1 || *params->settings->rails)
        TT_TRY(tt_rails_rate(params->settings, survey->selection.devices, &tcp_rate));
    found->tcp_rate = (float)tcp_rate;
    return TUTTI_OK;
}

static tutti_status_t set_up(tt_job_transport_t *job, tt_exchange_t *exchange, survey_t *survey)
{
    const tt_job_transport_params_t *params = &job->params;
    resources_t mine = {.quota = tt_cgroup_cpu_quota(""), .machine = params->machine};
    findings_t found = {0};

    TT_TRY(tt_ucx_selection_read(params->log, &survey->selection));
    if (tt_ucx_allows_rdma(&survey->selection) && !*params->settings->rails)
        tt_active_ports_find(&survey->ports);
    mine.offer = tt_rdma_offer(&survey->ports, survey->selection.devices);
    if (sched_getaffinity(0, sizeof mine.cores, &mine.cores) != 0)
        memset(&mine.cores, 0xff, sizeof mine.cores);
    TT_TRY(tt_host_create(job, &mine.contact, &job->host));
    TT_TRY(exchange->allgather(exchange->context, &mine, sizeof mine, survey->all));
    TT_TRY(try_host(job, exchange, survey, &found.flags));
    TT_TRY(choose_devices(params, survey, &found));
    TT_TRY(exchange->allgather(exchange->context, &found, sizeof found, survey->findings));
    TT_TRY(decide(job, survey->findings));
    if (job->mapped)
        TT_TRY(tt_host_find_domains(job->host, exchange));
    /* The ranks of one host that share memory need nothing from UCX. */
    if (job->mapped && params->hosts == 1)
        return TUTTI_OK;
    return tt_rails_create(job, &survey->selection, &survey->rdma, exchange);
}

tutti_status_t tt_job_transport_create(const tt_job_transport_params_t *params,
                                       tt_exchange_t *exchange, tt_job_transport_t **result)
{
    tt_job_transport_t *job = *result = calloc(1, sizeof *job);

    if (!job)
        return tt_no_memory("the transport");
    job->params = *params;
    job->rails_fd = -1;
    pthread_mutex_init(&job->lock, NULL);
    STAILQ_INIT(&job->retired);
    job->oversubscribed = calloc((size_t)params->hosts, sizeof *job->oversubscribed);

    survey_t *survey = calloc(1, sizeof *survey);
    if (!survey)
        return tt_no_memory("the table of peers");
    survey->all = malloc((size_t)params->size * sizeof *survey->all);
    survey->offers = malloc((size_t)params->size * sizeof *survey->offers);
    survey->findings = malloc((size_t)params->size * sizeof *survey->findings);

    tutti_status_t status = job->oversubscribed && survey->all && survey->offers && survey->findings
                                ? set_up(job, exchange, survey)
                                : tt_no_memory("the table of peers");
    free(survey->all);
    free(survey->offers);
    free(survey->findings);
    free(survey);
    return status;
}

static void free_retired(tt_job_transport_t *job, double now)
{
    tt_address_range_t *address;

    while ((address = STAILQ_FIRST(&job->retired)) && address->expires <= now) {
        STAILQ_REMOVE_HEAD(&job->retired, link);
        tt_worker_release_retired(job->worker, address);
        tt_map_remove(&job->addresses, &address->range);
        free(address);
    }
}

void tt_job_transport_destroy(tt_job_transport_t *job)
{
    if (!job)
        return;
    tt_rails_disconnect(job);
    free_retired(job, __builtin_inf());
    TT_ASSERT(job->addresses.count == 0 && job->memories.count == 0);
    tt_rails_destroy(job);
    tt_host_destroy(job->host);
    pthread_mutex_destroy(&job->lock);
    free(job->domains);
    free(job->oversubscribed);
    free(job);
}

const tt_domains_t *tt_job_transport_domains(const tt_job_transport_t *job)
{
    return job->domains;
}

tt_transport_t *tt_transport_at(const tt_job_transport_t *job, uint32_t address)
{
    tt_range_t *range = tt_map_find(&job->addresses, address, 1);

    return range ? TT_CONTAINER(range, tt_address_range_t, range)->transport : NULL;
}

static bool poll_and_unlock(tt_job_transport_t *job, tt_transport_t *transport)
{
    bool moved = false;

    job->polling = transport;
    if (job->host)
        moved = tt_host_poll(job->host);
    if (job->worker)
        moved |= tt_rails_poll(job);
    job->polling = NULL;
    pthread_mutex_unlock(&job->lock);
    return moved;
}

bool tt_job_transport_poll_for(tt_job_transport_t *job, tt_transport_t *transport)
{
    return pthread_mutex_trylock(&job->lock) == 0 && poll_and_unlock(job, transport);
}

/* It waits for the lock, since its caller may take "nothing happened" as leave to sleep. */
bool tt_job_transport_poll(tt_job_transport_t *job)
{
    pthread_mutex_lock(&job->lock);
    return poll_and_unlock(job, NULL);
}

void tt_job_transport_tick(tt_job_transport_t *job)
{
    tt_address_range_t *address;

    if (!job->worker || pthread_mutex_trylock(&job->lock) != 0)
        return;
    tt_rails_settle(job);
    STAILQ_FOREACH(address, &job->retired, link)
        tt_rails_drain(job, &address->range);
    free_retired(job, tt_run_time());
    pthread_mutex_unlock(&job->lock);
}

bool tt_job_transport_flush(tt_job_transport_t *job)
{
    return tt_rails_flush(job);
}

void tt_job_transport_expect_ring(tt_job_transport_t *job)
{
    if (job->host)
        tt_host_expect_ring(job->host);
}

bool tt_job_transport_arm(tt_job_transport_t *job, int *fd)
{
    return tt_rails_arm(job, fd);
}
