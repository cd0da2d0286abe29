/* Setting an engine up, and taking it down. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "engine/topology.h"

#define SPINS 2000
/* A poll of the network can be a system call. */
#define NETWORK_SPINS 400
/* Threads of one rank often share a core. */
#define THREADED_SPINS 50
#define FLUSH_SECONDS 2.0

static void wake(void *context)
{
    tt_engine_t *engine = context;

    tt_progress_notify(&engine->job->progress, &engine->client);
}

static void idle(void *context)
{
    const tt_engine_t *engine = context;

    engine->idle(engine->idle_context);
}

tutti_status_t tt_engine_init(tt_engine_t *engine, tt_job_t *job, const char *name,
                              tt_monitor_options_t *options)
{
    engine->job = job;
    engine->settings = &job->settings;
    engine->timeout = job->settings.timeout;
    TAILQ_INIT(&engine->collectives);
    TAILQ_INIT(&engine->polled);
    TAILQ_INIT(&engine->parked);
    TAILQ_INIT(&engine->ended);
    engine->client.poll = tt_engine_poll_for_thread;
    engine->client.has_work = tt_engine_has_work;
    engine->client.is_eager = job->settings.progress_thread;
    pthread_mutex_init(&engine->client.lock, NULL);
    pthread_mutex_init(&engine->watch.activity.lock, NULL);
    snprintf(engine->name, sizeof engine->name, "%s", name);
    *options = (tt_monitor_options_t){engine->name, &engine->watch, wake,
                                      engine->idle ? idle : NULL, engine};
    return tt_fork_mark(&engine->fork_mark);
}

void tt_engine_set_idle(tt_engine_t *engine, tutti_idle_fn hook, void *context)
{
    engine->idle = hook;
    engine->idle_context = context;
    tt_monitor_set_idle(engine->monitor, hook ? idle : NULL);
}

/* A part's lines begin with the long form of its rank, and the world's with its name and number. */
static void name_the_log(tt_engine_t *engine)
{
    tt_log_level_t level = (tt_log_level_t)engine->settings->log;

    engine->log_name = tt_engine_who(engine, engine->rank);
    engine->log = tt_monitor_is_world(engine->monitor)
                      ? (tt_log_t){level, engine->rank, engine->name}
                      : (tt_log_t){level, -1, engine->log_name.text};
}

void tt_engine_set_name(tt_engine_t *engine, const char *name)
{
    snprintf(engine->name, sizeof engine->name, "%s", name);
    tt_monitor_set_name(engine->monitor, name);
    name_the_log(engine);
}

static tt_who_t who(void *engine, int rank)
{
    return tt_engine_who(engine, rank);
}

static void on_am(void *context, int peer, int layer, const void *data, size_t bytes)
{
    tt_engine_t *engine = context;

    engine->on_am(engine, peer, layer, data, bytes);
}

tutti_status_t tt_engine_open(tt_engine_t *engine, tt_transport_address_t *address)
{
    const tt_settings_t *settings = engine->settings;
    tt_planner_t *planner = &engine->planner;

    planner->rank = engine->rank = tt_monitor_rank(engine->monitor);
    engine->size = tt_monitor_size(engine->monitor);
    name_the_log(engine);
    tt_recorder_init(engine);
    planner->reproducible = settings->reproducible;
    planner->kernels = tt_kernels();
    planner->log = &engine->log;
    TT_TRY(tt_topology_find(engine->job, tt_monitor_job_ranks(engine->monitor), engine->size,
                            &planner->topology));

    tt_transport_params_t params = {.rank = engine->rank,
                                    .size = engine->size,
                                    .hosts = planner->topology.hosts,
                                    .job_ranks = tt_monitor_job_ranks(engine->monitor),
                                    .host_of = planner->topology.host_of,
                                    .who = who,
                                    .on_am = on_am,
                                    .wake = wake,
                                    .context = engine};
    TT_TRY(tt_transport_create(engine->job->transport, &params, address, &engine->transport));

    const tt_transport_facts_t *facts = tt_transport_facts(engine->transport);
    tt_fabric_t fabric = {facts->mapped, facts->oversubscribed, facts->net_rate, facts->tcp_rate,
                          settings->fabric};
    engine->networked = facts->networked;
    if (!facts->oversubscribed)
        engine->spins = settings->progress_thread ? THREADED_SPINS
                        : facts->networked        ? NETWORK_SPINS
                                                  : SPINS;
    return tt_selector_create(settings, &planner->topology, &fabric, &planner->selector);
}

tutti_status_t tt_engine_connect(tt_engine_t *engine, const tt_transport_address_t *all)
{
    TT_TRY(tt_transport_connect(engine->transport, all));
    if (engine->settings->progress_thread || engine->networked)
        tt_engine_share(engine);
    return TUTTI_OK;
}

tutti_status_t tt_engine_connect_out_of_band(tt_engine_t *engine, tt_monitor_t *parent)
{
    tt_transport_address_t mine;

    TT_TRY(tt_engine_open(engine, &mine));

    tt_transport_address_t *all = malloc((size_t)engine->size * sizeof *all);
    tutti_status_t status =
        all ? tt_monitor_allgather(engine->monitor, parent, &mine, sizeof mine, all)
            : tt_no_memory("the table of peers");
    if (status == TUTTI_OK)
        status = tt_engine_connect(engine, all);
    free(all);
    return status;
}

static bool has_left(void *monitor, int peer)
{
    return tt_monitor_has_left(monitor, peer);
}

/* Peers may still need what this rank has sent, unless a fault has ended every call. */
static bool flush(tt_engine_t *engine)
{
    double deadline = tt_run_time() + FLUSH_SECONDS;

    while (!engine->abandoned && atomic_load(&engine->watch.failed_from) != 1) {
        if (tt_transport_flush(engine->transport, has_left, engine->monitor))
            return true;
        if (tt_run_time() >= deadline)
            break;
        if (!tt_engine_poll(engine, true))
            sched_yield();
    }
    return false;
}

tutti_status_t tt_engine_close(tt_engine_t *engine)
{
    tt_engine_enter(engine);
    if (tt_engine_is_awaited(engine)) {
        tt_set_error("the communicator was destroyed with a collective in flight");
        tt_engine_raise(engine, TUTTI_ERR_ABORTED);
    }
    engine->is_flushed = flush(engine);

    bool verified = engine->verified == atomic_load(&engine->watch.journal.started);
    tt_engine_leave(engine);

    tutti_status_t status = tt_monitor_leave(engine->monitor, verified);
    tt_progress_remove(&engine->job->progress, &engine->client);
    tt_engine_abandon(engine, TUTTI_ERR_ABORTED);
    if (status == TUTTI_OK || atomic_load(&engine->fault_reported))
        return TUTTI_OK;
    return tt_engine_report_fault(engine);
}

void tt_engine_free(tt_engine_t *engine)
{
    /* A mismatch spares earlier calls, whose data late peers may have yet to read. */
    uint64_t failed_from = atomic_load(&engine->watch.failed_from);
    bool flush_job = engine->is_flushed || failed_from > 1;

    tt_progress_remove(&engine->job->progress, &engine->client);
    tt_transport_destroy(engine->transport, failed_from != 0);
    for (tutti_request_t *request = TAILQ_FIRST(&engine->ended), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        free(request);
    }
    tt_executor_free(&engine->executor);
    tt_planner_free(&engine->planner);
    free((void *)engine->planner.topology.host_of);
    if (engine->monitor)
        tt_monitor_release(engine->monitor);
    pthread_mutex_destroy(&engine->watch.activity.lock);
    pthread_mutex_destroy(&engine->client.lock);
    tt_job_release(engine->job, flush_job);
}
