#include "job/job.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "bootstrap/bootstrap.h"

#define FLUSH_SECONDS 1.5

tutti_status_t tt_job_new(const tt_settings_t *settings, const char *name, tt_job_t **result)
{
    tt_job_t *job = calloc(1, sizeof *job);

    if (!job)
        return tt_no_memory("a job");
    job->settings = *settings;
    snprintf(job->name, sizeof job->name, "%s", name);
    job->log = (tt_log_t){(tt_log_level_t)settings->log, -1, job->name};
    job->holders = 1;
    pthread_mutex_init(&job->tally.lock, NULL);

    tutti_status_t status = tt_progress_init(&job->progress);
    if (status == TUTTI_OK)
        *result = job;
    else
        tt_job_release(job, false);
    return status;
}

static tutti_status_t gather(void *world, const void *mine, size_t bytes, void *all)
{
    return tt_monitor_allgather(world, NULL, mine, bytes, all);
}

static uint64_t ping(void *control, int rank)
{
    return tt_control_ping(control, rank);
}

static bool is_gone(void *control, int rank)
{
    return tt_control_is_gone(control, rank);
}

static void tick(void *transport)
{
    tt_job_transport_tick(transport);
}

tutti_status_t tt_job_start(tt_job_t *job, tt_bootstrap_t *bootstrap,
                            const tt_monitor_options_t *options, tt_monitor_t **world)
{
    job->root = bootstrap->root;
    TT_TRY(tt_control_create(bootstrap, options, &job->control, world));

    tt_job_transport_params_t links = {.rank = tt_monitor_rank(*world),
                                       .size = tt_monitor_size(*world),
                                       .machine = bootstrap->identity.machine,
                                       .settings = &job->settings,
                                       .log = &job->log,
                                       .doorbell = &job->progress.sleep.doorbell,
                                       .ping = ping,
                                       .is_gone = is_gone,
                                       .context = job->control};
    job->log.rank = links.rank;
    links.host_of = tt_control_hosts(job->control, &links.hosts);
    TT_TRY(
        tt_job_transport_create(&links, &(tt_exchange_t){gather, *world, false}, &job->transport));
    tt_control_set_tick(job->control, tick, job->transport);
    if (*job->settings.trace)
        TT_TRY(tt_trace_open(&job->settings, &job->log, &job->trace));
    return tt_progress_start(&job->progress, job->transport);
}

tt_job_t *tt_job_hold(tt_job_t *job)
{
    job->holders++;
    return job;
}

static void flush_links(tt_job_transport_t *transport)
{
    double deadline = tt_run_time() + FLUSH_SECONDS;

    while (!tt_job_transport_flush(transport) && tt_run_time() < deadline)
        if (!tt_job_transport_poll(transport))
            sched_yield();
}

void tt_job_release(tt_job_t *job, bool flush)
{
    if (job && flush)
        job->must_flush = true;
    if (!job || --job->holders > 0)
        return;
    if (job->must_flush)
        flush_links(job->transport);
    if (job->settings.summary && job->progress.exists)
        tt_control_summarize(job->control, job->tally.items, TT_COUNT(job->tally.items));
    if (job->control)
        tt_control_leave(job->control);
    tt_progress_stop(&job->progress);
    tt_job_transport_destroy(job->transport);
    tt_control_destroy(job->control);
    tt_progress_free(&job->progress);
    tt_trace_close(job->trace);
    pthread_mutex_destroy(&job->tally.lock);
    free(job);
}
