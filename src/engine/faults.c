/* What the engine does about faults, timeouts and peers that have left. The control plane finds the
 * words, so that every rank tells the same story. */
#include <stdio.h>

#include "engine/engine.h"

#define NOBODY (-1)
#define CHECK_PERIOD 0.005
/* After a fault, operations that have all they need from the others get this long to end. */
#define GRACE 0.1
/* A peer's last messages may arrive this long after its goodbye. */
#define DESERTION_GRACE 0.5
/* In a collective, the control plane gets time to find a better reason, such as a mismatch. */
#define COLLECTIVE_DESERTION_GRACE 2.0

tutti_status_t tt_engine_report_fault(tt_engine_t *engine)
{
    atomic_store(&engine->fault_reported, true);
    return tt_control_fault(engine->control);
}

void tt_engine_raise(tt_engine_t *engine, tutti_status_t status)
{
    char text[TT_ERROR_BYTES];

    snprintf(text, sizeof text, "rank %d: %.1000s", engine->rank, tutti_last_error());
    tt_control_raise(engine->control, status, text);
}

/* A mismatch waits until this rank has completed the calls before it. */
static bool fault_applies(const tt_engine_t *engine)
{
    uint64_t failed_from = atomic_load(&engine->watch.failed_from);

    return failed_from && (engine->link_failed ||
                           atomic_load(&engine->watch.journal.completed) + 1 >= failed_from);
}

bool tt_engine_rules_out(const tt_engine_t *engine, const tutti_request_t *request)
{
    return engine->abandoned || fault_applies(engine) ||
           request->call >= atomic_load(&engine->watch.failed_from);
}

bool tt_engine_is_awaited(const tt_engine_t *engine)
{
    const tutti_request_t *running = TAILQ_FIRST(&engine->collectives);
    uint64_t failed_from = atomic_load(&engine->watch.failed_from);

    return running && (!failed_from || running->call < failed_from);
}

void tt_engine_halt(tt_engine_t *engine, tutti_request_t *request)
{
    const tt_error_t *error = tt_transport_error(engine->transport);

    engine->link_failed = true;
    if (request)
        request->halted = true;
    tt_log(&engine->log, TT_LOG_DEBUG, "%s", error->text);
    if (error->status == TUTTI_ERR_MISMATCH || error->status == TUTTI_ERR_PEER_FAILED)
        tt_control_suspect(engine->control, error->status, error->peer, request ? request->call : 0,
                           error->text);
    else
        tt_control_raise(engine->control, error->status, error->text);
}

void tt_engine_abandon(tt_engine_t *engine, tutti_status_t status)
{
    tutti_request_t *request;

    engine->abandoned = true;
    tt_transport_abandon(engine->transport);
    while ((request = TAILQ_FIRST(&engine->collectives)) ||
           (request = TAILQ_FIRST(&engine->others))) {
        request->halted = true;
        tt_request_end(request, status);
    }
}

/* A rank leaves in good order after its part of a collective, but what it had sent can be lost with
 * its worker if this rank took nothing for a long time. */
static int collective_deserter(const tt_engine_t *engine)
{
    const tt_executor_t *executor = &engine->executor;

    for (int i = 0; i < executor->active_count; i++) {
        int peer = executor->schedule->actions[executor->active[i] - executor->tasks].peer;

        if (tt_control_has_left(engine->control, peer))
            return peer;
    }
    return NOBODY;
}

/* A rank that has left, and without which the request cannot end. */
static int deserter(const tt_engine_t *engine, const tutti_request_t *request)
{
    if (request->call)
        return collective_deserter(engine);
    if (request->peer != TT_ANY_PEER)
        return tt_control_has_left(engine->control, request->peer) ? request->peer : NOBODY;
    /* Another thread of this rank may yet end the wait. */
    if (engine->settings.progress_thread || engine->size == 1)
        return NOBODY;
    for (int peer = 0; peer < engine->size; peer++)
        if (peer != engine->rank && !tt_control_has_left(engine->control, peer))
            return NOBODY;
    return (engine->rank + 1) % engine->size;
}

static void check_desertion(tt_engine_t *engine, tutti_request_t *request, double now)
{
    int peer = deserter(engine, request);
    char text[128];

    if (peer == NOBODY)
        return;
    if (request->deserted_since == 0)
        request->deserted_since = now;
    if (now - request->deserted_since <
        (request->call ? COLLECTIVE_DESERTION_GRACE : DESERTION_GRACE))
        return;
    snprintf(text, sizeof text, "rank %d destroyed its communicator while rank %d waited for it",
             peer, engine->rank);
    tt_control_raise(engine->control, TUTTI_ERR_PEER_FAILED, text);
}

static void check_request(tt_engine_t *engine, tutti_request_t *request, double now)
{
    if (request->halted)
        return;
    if (request->expires != 0 && now >= request->expires) {
        tt_request_end(request, TUTTI_ERR_TIMEOUT);
        return;
    }
    if (!request->watched)
        return;
    if (request->moved || request->idle_since == 0) {
        request->moved = false;
        request->idle_since = now;
        request->deserted_since = 0;
    }
    if (now > request->idle_since)
        check_desertion(engine, request, now);
    if (request->expires != 0)
        return;

    double waited = now - request->idle_since;
    bool timed_out = waited >= engine->settings.timeout;
    if (timed_out || (waited >= engine->settings.warn_after && !request->warned)) {
        request->warned = true;
        request->halted = timed_out;
        engine->link_failed |= timed_out;
        tt_control_stalled(engine->control, request->call, request->peer, waited, timed_out);
    }
}

/* If that takes a call that the fault had spared, other ranks must not wait in it either. */
static void give_up(tt_engine_t *engine)
{
    if (tt_engine_is_awaited(engine))
        tt_control_raise(engine->control, TUTTI_ERR_ABORTED, "");
    tt_engine_abandon(engine, TUTTI_ERR_ABORTED);
}

void tt_engine_check(tt_engine_t *engine, double now)
{
    tutti_request_t *request = TAILQ_FIRST(&engine->collectives);

    if (now < engine->next_check || engine->abandoned)
        return;
    engine->next_check = now + CHECK_PERIOD;

    double run_time = tt_run_time();
    if (fault_applies(engine)) {
        if (engine->fault_seen == 0)
            engine->fault_seen = run_time;
        if (run_time - engine->fault_seen >= GRACE)
            give_up(engine);
        return;
    }
    if (request)
        check_request(engine, request, run_time);
    request = TAILQ_FIRST(&engine->others);
    for (tutti_request_t *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        check_request(engine, request, run_time);
    }
}
