/* Tells the control plane what this rank waits in, and how long it has waited for whom. */
#include <math.h>
#include <string.h>

#include "engine/engine.h"

/* Of a collective's transfers, the receives are what a late peer holds up. If there are several,
 * they take turns from one sample to the next. */
static int awaited_in_collective(tt_engine_t *engine)
{
    const tt_executor_t *executor = &engine->executor;
    unsigned turn = engine->sample.turn++;
    int peer = TT_NOBODY;

    for (int i = 0; i < executor->active_count; i++) {
        const tt_task_t *task =
            executor->active[(turn + (unsigned)i) % (unsigned)executor->active_count];
        const tt_action_t *action = &executor->schedule->actions[task - executor->tasks];

        peer = action->peer;
        if (action->kind != TT_SEND)
            break;
    }
    return peer;
}

static void close_sample(tt_engine_t *engine, double now)
{
    tt_activity_t *activity = &engine->watch.activity;
    tt_sample_t *sample = &engine->sample;

    if (!sample->is_open)
        return;
    sample->is_open = false;
    pthread_mutex_lock(&activity->lock);
    tt_delays_add(&activity->delays, sample->job_rank,
                  fmin(fmax(now - sample->since, 0), sample->longest));
    pthread_mutex_unlock(&activity->lock);
}

void tt_engine_end_sample(tt_engine_t *engine)
{
    close_sample(engine, tt_now());
}

void tt_engine_sample(tt_engine_t *engine, tutti_request_t *request, double now, double longest)
{
    tt_sample_t *sample = &engine->sample;
    int peer = request->call ? awaited_in_collective(engine) : tt_request_peer(request);

    close_sample(engine, now);
    sample->is_open = true;
    sample->job_rank = peer == TT_NOBODY || peer == engine->rank
                           ? TT_NOBODY
                           : tt_monitor_job_ranks(engine->monitor)[peer];
    sample->since = now;
    sample->longest = longest;
}

/* A program that has asked for a callback waits for that outside Tutti, unless it is a server's. */
static bool is_waited_for(const tutti_request_t *request, double now)
{
    return request->waiters || request->was_tested ||
           now - request->attended_at < TT_ATTENDED_SECONDS ||
           (request->callback && !request->is_standing);
}

/* Most requests end before the watchdog has seen them twice, and are never noted. */
static int note(tt_engine_t *engine, tutti_request_t *request, double now, tt_noted_wait_t *waits,
                int count)
{
    if (request->idle_since == 0)
        return count;
    request->was_noted = true;
    waits[count] = (tt_noted_wait_t){request, request->completion.moved ? now : request->idle_since,
                                     tt_request_describe(request)};
    if (count == 0)
        tt_record_unfinished(engine, request);
    return count + 1;
}

void tt_engine_note_waits(tt_engine_t *engine, double now)
{
    tt_request_list_t *others[] = {&engine->polled, &engine->parked};
    tt_activity_t *activity = &engine->watch.activity;
    tt_noted_wait_t waits[TT_NOTED_WAITS];
    tutti_request_t *request;
    int count = 0;

    /* To wait for any collective is to wait for the one that is running. */
    TAILQ_FOREACH(request, &engine->collectives, link) {
        if (is_waited_for(request, now)) {
            count = note(engine, TAILQ_FIRST(&engine->collectives), now, waits, count);
            break;
        }
    }
    for (size_t i = 0; i < TT_COUNT(others); i++)
        TAILQ_FOREACH(request, others[i], link)
            if (count < TT_NOTED_WAITS && is_waited_for(request, now))
                count = note(engine, request, now, waits, count);
    pthread_mutex_lock(&activity->lock);
    memcpy(activity->waits, waits, (size_t)count * sizeof *waits);
    activity->wait_count = count;
    activity->noted_at = now;
    pthread_mutex_unlock(&activity->lock);
}

void tt_engine_forget_wait(tt_engine_t *engine, const tutti_request_t *request)
{
    tt_activity_t *activity = &engine->watch.activity;

    pthread_mutex_lock(&activity->lock);
    for (int i = activity->wait_count - 1; i >= 0; i--)
        if (activity->waits[i].request == request)
            activity->waits[i] = activity->waits[--activity->wait_count];
    pthread_mutex_unlock(&activity->lock);
}
