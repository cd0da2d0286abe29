/* Setting an engine up, and taking it down. */
#include <sched.h>
#include <stdlib.h>

#include "engine/engine.h"

#define SPINS 2000
/* A poll of the network can be a system call. */
#define NETWORK_SPINS 400
/* Threads of one rank often share a core. */
#define THREADED_SPINS 50
#define FLUSH_SECONDS 2.0

static void wake(void *context)
{
    const tt_engine_t *engine = context;

    tt_doorbell_ring(&engine->doorbell, engine->doorbell.name);
}

tutti_status_t tt_engine_init(tt_engine_t *engine, const char *name, tt_control_options_t *options)
{
    TAILQ_INIT(&engine->collectives);
    TAILQ_INIT(&engine->others);
    TAILQ_INIT(&engine->ended);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_mutex_init(&engine->thread.lock, NULL);
    tt_cond_init(&engine->woken);
    tt_cond_init(&engine->thread.kick);
    engine->log = (tt_log_t){(tt_log_level_t)engine->settings.log, -1, name};
    *options = (tt_control_options_t){&engine->settings, name, &engine->watch, wake, engine};
    return tt_doorbell_open(&engine->doorbell);
}

static tutti_status_t gather_out_of_band(void *control, const void *mine, size_t bytes, void *all)
{
    return tt_control_allgather(control, mine, bytes, all);
}

static tutti_status_t set_up(tt_engine_t *engine)
{
    const tt_settings_t *settings = &engine->settings;
    tt_planner_t *planner = &engine->planner;
    tt_topology_t *topology = &planner->topology;
    tt_exchange_t exchange = {gather_out_of_band, engine->control, false};

    topology->size = engine->size;
    topology->host_of = tt_control_hosts(engine->control, &topology->hosts);
    topology->hierarchy = settings->hierarchy;
    planner->rank = engine->rank;
    planner->reproducible = settings->reproducible;
    planner->log = &engine->log;
    if (*settings->trace)
        TT_TRY(tt_trace_open(settings->trace, &engine->log, &engine->trace));

    tt_transport_params_t params = {engine->rank, engine->size, topology->hosts,  topology->host_of,
                                    settings,     &engine->log, &engine->doorbell};
    TT_TRY(tt_transport_create(&params, &exchange, &engine->transport));

    const tt_transport_facts_t *facts = tt_transport_facts(engine->transport);
    tt_fabric_t fabric = {facts->mapped, facts->oversubscribed, facts->net_rate};
    engine->networked = facts->networked;
    if (!facts->oversubscribed)
        engine->spins = settings->progress_thread ? THREADED_SPINS
                        : facts->networked        ? NETWORK_SPINS
                                                  : SPINS;
    TT_TRY(tt_selector_create(settings, topology, &fabric, &planner->selector));
    return settings->progress_thread || facts->networked ? tt_engine_share(engine) : TUTTI_OK;
}

tutti_status_t tt_engine_connect(tt_engine_t *engine)
{
    engine->rank = engine->log.rank = tt_control_rank(engine->control);
    engine->size = tt_control_size(engine->control);

    tutti_status_t status = set_up(engine);
    if (status != TUTTI_OK && !tt_engine_has_fault(engine))
        tt_engine_raise(engine, status);
    return status;
}

static bool has_left(void *control, int peer)
{
    return tt_control_has_left(control, peer);
}

/* Peers may still need what this rank has sent, unless a fault has ended every call. */
static void flush(tt_engine_t *engine)
{
    double deadline = tt_run_time() + FLUSH_SECONDS;

    while (tt_transport_flush(engine->transport, has_left, engine->control) != TT_DONE &&
           atomic_load(&engine->watch.failed_from) != 1 && tt_run_time() < deadline)
        if (!tt_transport_progress(engine->transport, true))
            sched_yield();
}

tutti_status_t tt_engine_close(tt_engine_t *engine)
{
    tt_engine_enter(engine);
    if (tt_engine_is_awaited(engine)) {
        tt_set_error("the communicator was destroyed with a collective in flight");
        tt_engine_raise(engine, TUTTI_ERR_ABORTED);
    }
    if (!engine->abandoned)
        flush(engine);
    bool verified = engine->verified == atomic_load(&engine->watch.journal.started);
    tt_engine_leave(engine);

    /* The progress thread goes on answering the peers' flushes. */
    tutti_status_t status = tt_control_leave(engine->control, verified);
    tt_engine_stop_thread(engine);
    tt_engine_abandon(engine, TUTTI_ERR_ABORTED);
    if (status == TUTTI_OK || atomic_load(&engine->fault_reported))
        return TUTTI_OK;
    return tt_engine_report_fault(engine);
}

void tt_engine_free(tt_engine_t *engine)
{
    tt_engine_stop_thread(engine);
    tt_transport_destroy(engine->transport);
    for (tutti_request_t *request = TAILQ_FIRST(&engine->ended), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        free(request);
    }
    tt_executor_free(&engine->executor);
    tt_planner_free(&engine->planner);
    tt_control_destroy(engine->control);
    tt_trace_close(engine->trace);
    tt_doorbell_close(&engine->doorbell);
    pthread_cond_destroy(&engine->thread.kick);
    pthread_cond_destroy(&engine->woken);
    pthread_mutex_destroy(&engine->thread.lock);
    pthread_mutex_destroy(&engine->lock);
}
