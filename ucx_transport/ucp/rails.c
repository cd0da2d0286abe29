/* The job's workers, one for each rail. Without TUTTI_RAILS there is one, on all the devices.
 *
 * UCX can spread one endpoint over several interfaces, but it cannot be told to leave a broken one
 * out. So each rail has a worker that knows only its own interface. */
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "ucx_transport/devices/interfaces.h"
#include "ucx_transport/ucp/worker.h"
#include "util/parse.h"
#include "util/system.h"

#define EACH_RAIL(job) for (tt_worker_t *worker = (job)->worker; worker; worker = worker->next_rail)

typedef struct {
    char names[TT_MAX_RAILS][IF_NAMESIZE];
    int count;
} rails_t;

static tutti_status_t add_rail(rails_t *rails, const char *name)
{
    if (rails->count == TT_MAX_RAILS)
        return tt_fail(TUTTI_ERR_INVALID, "TUTTI_RAILS takes at most %d interfaces", TT_MAX_RAILS);
    if (strlen(name) >= IF_NAMESIZE || strchr(name, ':') || !if_nametoindex(name))
        return tt_fail(TUTTI_ERR_INVALID,
                       "TUTTI_RAILS names \"%.64s\", which is no network interface of this host; "
                       "RDMA ports go in UCX_NET_DEVICES",
                       name);
    for (int i = 0; i < rails->count; i++)
        if (strcmp(rails->names[i], name) == 0)
            return tt_fail(TUTTI_ERR_INVALID, "TUTTI_RAILS names %s twice", name);
    memcpy(rails->names[rails->count++], name, strlen(name) + 1);
    return TUTTI_OK;
}

static tutti_status_t parse(const char *setting, rails_t *rails)
{
    char text[TT_TEXT_BYTES];

    *rails = (rails_t){0};
    snprintf(text, sizeof text, "%s", setting);
    for (char *rest = *text ? text : NULL, *word; (word = strsep(&rest, ","));) {
        char name[80];

        tt_trim(word, name, sizeof name);
        TT_TRY(add_rail(rails, name));
    }
    return TUTTI_OK;
}

tutti_status_t tt_rails_rate(const tt_settings_t *settings, const char *devices, double *rate)
{
    rails_t rails;

    TT_TRY(parse(settings->rails, &rails));
    *rate = rails.count ? 0 : tt_interfaces_rate(devices);
    for (int i = 0; i < rails.count; i++)
        *rate += tt_interfaces_rate(rails.names[i]);
    return TUTTI_OK;
}

/* A sleeping thread watches one descriptor for all the rails. */
static tutti_status_t join_descriptors(tt_job_transport_t *job)
{
    bool joined = (job->rails_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0;

    EACH_RAIL(job)
        joined = joined && epoll_ctl(job->rails_fd, EPOLL_CTL_ADD, worker->event_fd,
                                     &(struct epoll_event){.events = EPOLLIN}) == 0;
    return joined ? TUTTI_OK
                  : tt_fail(TUTTI_ERR_SYSTEM, "cannot watch the rails: %s%s", strerror(errno),
                            tt_limit_behind(errno).text);
}

tutti_status_t tt_rails_create(tt_job_transport_t *job, const tt_ucx_selection_t *selection,
                               const tt_rdma_summary_t *rdma, tt_exchange_t *exchange)
{
    tt_ucx_selection_t own = *selection;
    tt_worker_t **end = &job->worker;
    rails_t rails;

    TT_TRY(parse(job->params.settings->rails, &rails));
    if (!rails.count)
        return tt_worker_create(job, selection, rdma, exchange, end);
    for (int i = 0; i < rails.count; i++, end = &(*end)->next_rail) {
        snprintf(own.devices, sizeof own.devices, "%s", rails.names[i]);
        TT_TRY(tt_worker_create(job, &own, rdma, exchange, end));
    }
    return join_descriptors(job);
}

void tt_rails_disconnect(tt_job_transport_t *job)
{
    EACH_RAIL(job)
        tt_worker_disconnect(worker);
}

void tt_rails_destroy(tt_job_transport_t *job)
{
    if (job->rails_fd >= 0)
        close(job->rails_fd);
    for (tt_worker_t *worker = job->worker, *next; worker; worker = next) {
        next = worker->next_rail;
        tt_worker_destroy(worker);
    }
}

bool tt_rails_flush(tt_job_transport_t *job)
{
    bool flushed = true;

    EACH_RAIL(job)
        flushed &= tt_worker_flush(worker);
    return flushed;
}

bool tt_rails_arm(tt_job_transport_t *job, int *fd)
{
    *fd = -1;
    EACH_RAIL(job)
        if (!tt_worker_arm(worker, fd))
            return false;
    if (*fd >= 0 && job->rails_fd >= 0)
        *fd = job->rails_fd;
    return true;
}

bool tt_rails_poll(tt_job_transport_t *job)
{
    bool moved = false;

    EACH_RAIL(job)
        moved |= tt_worker_poll(worker);
    return moved;
}

void tt_rails_settle(tt_job_transport_t *job)
{
    EACH_RAIL(job)
        tt_worker_settle(worker);
}

void tt_rails_drain(tt_job_transport_t *job, const tt_range_t *addresses)
{
    EACH_RAIL(job)
        tt_worker_drain(worker, addresses);
}

void tt_rails_give_up(tt_job_transport_t *job, const int *job_ranks, int size, uint64_t broken)
{
    pthread_mutex_lock(&job->lock);
    EACH_RAIL(job) {
        for (int r = 0; r < size && (broken & 1); r++) {
            tt_ucp_process_t *process =
                job_ranks[r] == job->params.rank ? NULL : tt_process_of(worker, job_ranks[r]);

            if (process)
                process->is_cut_off = true;
        }
        broken >>= 1;
    }
    pthread_mutex_unlock(&job->lock);
}

uint64_t tt_rails_broken(tt_job_transport_t *job, const int *job_ranks, int size)
{
    uint64_t broken = 0, bit = 1;

    if (job->rails_fd < 0)
        return 0;
    pthread_mutex_lock(&job->lock);
    EACH_RAIL(job) {
        for (int r = 0; r < size; r++)
            if (worker->processes[job_ranks[r]] && worker->processes[job_ranks[r]]->is_cut_off)
                broken |= bit;
        bit <<= 1;
    }
    pthread_mutex_unlock(&job->lock);
    return broken;
}

void tt_rails_describe(tt_job_transport_t *job, int job_rank, tutti_peer_info_t *info)
{
    pthread_mutex_lock(&job->lock);
    EACH_RAIL(job) {
        const tt_ucp_process_t *process = worker->processes[job_rank];
        size_t used = strlen(info->transports);

        if (!process || !process->endpoints[TT_DATA_ENDPOINT])
            continue;
        info->has_endpoint = true;
        snprintf(info->transports + used, sizeof info->transports - used, "%s%s", used ? " " : "",
                 process->endpoints[TT_DATA_ENDPOINT]->lanes.names);
    }
    pthread_mutex_unlock(&job->lock);
}
