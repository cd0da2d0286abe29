/* Looks at the requests that make no progress, and finds out why. */
#include <math.h>

#include "engine/engine.h"

#define CHECK_PERIOD 0.005
/* With very many requests, checks get rarer, so that they take a small share of the time. */
#define CHECK_SHARE 0.02
#define RAREST_CHECK 0.2

/* After a fault, operations that have all they need from the others get this long to end. */
#define GRACE 0.1
/* A peer's last messages may arrive this long after it has left, or has begun to shrink. */
#define HOPELESS_SECONDS 0.5
/* In a collective, the control plane gets time to find a better reason, such as a mismatch. */
#define HOPELESS_COLLECTIVE_SECONDS 2.0
#define LONGEST_BEFORE_PROBING 2.0

int tt_request_peer(tutti_request_t *request)
{
    return request->kind->awaited_peer ? request->kind->awaited_peer(request) : request->peer;
}

tt_wait_t tt_request_describe(tutti_request_t *request)
{
    tt_wait_t wait = {.call = request->call, .peer = TT_NOBODY};

    if (!request->call) {
        wait.peer = tt_request_peer(request);
        request->kind->describe(request, &wait);
    }
    return wait;
}

/* Whether `holds` is true of a rank without which the request cannot end. For a request that any
 * rank can end, it must be true of all the others. */
static bool is_true_of_awaited(tt_engine_t *engine, tutti_request_t *request,
                               bool (*holds)(tt_engine_t *engine, int peer, tt_text_t *why),
                               tt_text_t *why)
{
    const tt_executor_t *executor = &engine->executor;

    for (int i = 0; request->call && i < executor->active_count; i++) {
        int peer = executor->schedule->actions[executor->active[i] - executor->tasks].peer;

        if (holds(engine, peer, why))
            return true;
    }
    if (request->call)
        return false;

    int peer = tt_request_peer(request);
    if (peer != TT_NOBODY)
        return holds(engine, peer, why);
    /* Another thread of this rank may yet end the wait. */
    if (engine->settings->progress_thread || engine->size == 1)
        return false;
    for (int step = 1; step < engine->size; step++)
        if (!holds(engine, (engine->rank + step) % engine->size, why))
            return false;
    return true;
}

/* A rank leaves in good order after its part of a collective, but what it had sent can be lost with
 * its process if this rank took nothing for a long time. */
static bool has_left(tt_engine_t *engine, int peer, tt_text_t *why)
{
    if (!atomic_load(&engine->watch.any_left) || !tt_monitor_has_left(engine->monitor, peer))
        return false;
    *why->text = '\0';
    tt_append(why, "%s destroyed its communicator while %s waited for it",
              tt_engine_who(engine, peer).text, tt_engine_who(engine, engine->rank).text);
    return true;
}

static bool waits_for_this_rank(tt_engine_t *engine, int peer, tt_text_t *why)
{
    return tt_monitor_is_awaited_by(engine->monitor, peer, why);
}

static bool has_dead_link(tt_engine_t *engine, int peer, tt_text_t *why)
{
    (void)why; /* the transport keeps it */
    return tt_transport_check_link(engine->transport, peer) == TT_FAILED;
}

static void check_for_hope(tt_engine_t *engine, tutti_request_t *request, double now)
{
    bool is_attended = now - request->attended_at < TT_ATTENDED_SECONDS;
    tt_text_t why;
    bool left = (is_attended || !request->is_standing) &&
                is_true_of_awaited(engine, request, has_left, &why);

    if (!left && !(is_attended && is_true_of_awaited(engine, request, waits_for_this_rank, &why))) {
        request->hopeless_since = 0;
        return;
    }
    if (request->hopeless_since == 0)
        request->hopeless_since = now;
    if (now - request->hopeless_since >=
        (request->call && left ? HOPELESS_COLLECTIVE_SECONDS : HOPELESS_SECONDS))
        tt_monitor_raise(engine->monitor, TUTTI_ERR_PEER_FAILED, why.text);
}

static void check_timeouts(tt_engine_t *engine, tutti_request_t *request, double waited)
{
    bool timed_out = request->expires == 0 && waited >= engine->timeout;

    if (!timed_out && (waited < engine->settings->warn_after || request->warned))
        return;

    tt_wait_t wait = tt_request_describe(request);
    request->warned = true;
    request->halted = timed_out;
    engine->link_failed |= timed_out;
    tt_monitor_stalled(engine->monitor, &wait, waited, timed_out);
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
    if (request->waiters || request->was_tested)
        request->attended_at = now;
    request->was_tested = false;
    if (request->completion.moved || request->idle_since == 0) {
        request->completion.moved = false;
        request->idle_since = now;
        request->hopeless_since = 0;
        return;
    }

    double waited = now - request->idle_since;
    check_for_hope(engine, request, now);
    if (engine->networked && !engine->link_failed &&
        waited >= fmin(engine->settings->silence / 8, LONGEST_BEFORE_PROBING) &&
        is_true_of_awaited(engine, request, has_dead_link, NULL))
        tt_engine_halt(engine, NULL);
    if (!request->is_standing)
        check_timeouts(engine, request, waited);
}

/* A mismatch may have spared the call in flight. If this rank now drops it, the others must be
 * told, or they would wait in it. */
static void give_up(tt_engine_t *engine)
{
    if (tt_engine_is_awaited(engine))
        tt_monitor_raise(engine->monitor, TUTTI_ERR_ABORTED, "");
    tt_engine_abandon(engine, TUTTI_ERR_ABORTED);
}

static void check_list(tt_engine_t *engine, tt_request_list_t *list, double now)
{
    for (tutti_request_t *request = TAILQ_FIRST(list), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        check_request(engine, request, now);
    }
}

void tt_engine_check(tt_engine_t *engine, double now)
{
    if (engine->abandoned)
        return;
    if (tt_engine_has_fault(engine) && tt_engine_fault_applies(engine)) {
        if (engine->fault_seen == 0)
            engine->fault_seen = tt_run_time();
        if (tt_run_time() - engine->fault_seen >= GRACE)
            give_up(engine);
        return;
    }
    if (now < engine->next_check)
        return;

    double run_time = tt_run_time();
    tt_engine_note_waits(engine, run_time);
    if (!TAILQ_EMPTY(&engine->collectives))
        check_request(engine, TAILQ_FIRST(&engine->collectives), run_time);
    check_list(engine, &engine->polled, run_time);
    check_list(engine, &engine->parked, run_time);
    engine->next_check =
        now + fmin(fmax(CHECK_PERIOD, (tt_run_time() - run_time) / CHECK_SHARE), RAREST_CHECK);
}
