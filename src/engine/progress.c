/* The queues of requests. */
#include <math.h>
#include <stdlib.h>

#include "engine/engine.h"

/* Even a rank that needs nothing from the job's transport serves it once in this many polls. */
#define SERVE_EVERY 256

static TT_COLD tutti_status_t explain(tutti_request_t *request)
{
    tt_engine_t *engine = request->engine;

    if (request->status == TUTTI_ERR_TIMEOUT && !request->halted)
        return tt_fail(TUTTI_ERR_TIMEOUT, "no notify reached %s in time",
                       tt_engine_who(engine, engine->rank).text);
    if (!tt_engine_has_fault(engine))
        return tt_fail(request->status, "%s destroyed the communicator",
                       tt_engine_who(engine, engine->rank).text);

    tutti_status_t status = tt_engine_report_fault(engine);
    if (status != TUTTI_ERR_TIMEOUT)
        return status;

    tt_wait_t wait = tt_request_describe(request);
    return tt_monitor_fault_in(engine->monitor, &wait);
}

tutti_status_t tt_request_collect(tutti_request_t *request)
{
    TAILQ_REMOVE(&request->engine->ended, request, link);
    return TT_LIKELY(request->status == TUTTI_OK) ? TUTTI_OK : explain(request);
}

void tt_request_call_back(tutti_request_t *request)
{
    request->callback(tt_request_collect(request), request->callback_context);
    free(request);
}

TT_INLINE tt_request_list_t *queue_of(tt_engine_t *engine, const tutti_request_t *request)
{
    return request->call        ? &engine->collectives
           : request->is_parked ? &engine->parked
                                : &engine->polled;
}

void tt_request_end(tutti_request_t *request, tutti_status_t status)
{
    tt_engine_t *engine = request->engine;

    TT_ASSERT(!request->done);
    TAILQ_REMOVE(queue_of(engine, request), request, link);
    TAILQ_INSERT_TAIL(&engine->ended, request, link);
    engine->ended_count++;
    request->status = status;
    request->done = true;
    atomic_store_explicit(&engine->watch.activity.ended_requests, engine->ended_count,
                          memory_order_relaxed);
    if (TT_UNLIKELY(engine->sample.is_open))
        tt_engine_end_sample(engine);
    if (TT_UNLIKELY(request->was_noted))
        tt_engine_forget_wait(engine, request);
    if (TT_UNLIKELY(engine->is_recorded))
        tt_record_request(engine, request);
    if (request->call && status == TUTTI_OK)
        tt_engine_note_completed(engine);
    if (request->kind && request->kind->on_end)
        request->kind->on_end(request);
    if (request->waiters)
        tt_engine_wake(engine);
    if (request->callback)
        tt_request_call_back(request);
}

TT_INLINE tt_progress_t advance(tt_engine_t *engine, tutti_request_t *request)
{
    tt_progress_t progress = request->halted ? TT_IDLE : request->advance(engine, request);

    if (progress == TT_DONE)
        tt_request_end(request, TUTTI_OK);
    else if (progress == TT_MOVED)
        request->completion.moved = true;
    else if (TT_UNLIKELY(progress == TT_FAILED))
        tt_engine_halt(engine, request);
    return progress;
}

/* Takes the result of a push or a poll of the transport, and returns whether anything moved. */
TT_INLINE bool end_completed(tt_engine_t *engine, tt_progress_t progress)
{
    tt_completion_t *completion;
    bool moved = progress == TT_MOVED;

    if (TT_UNLIKELY(progress == TT_FAILED))
        tt_engine_halt(engine, NULL);
    while (!TAILQ_EMPTY(&engine->parked) &&
           (completion = tt_transport_take_completion(engine->transport))) {
        tt_request_end(TT_CONTAINER(completion, tutti_request_t, completion), TUTTI_OK);
        moved = true;
    }
    return moved;
}

static void start(tt_engine_t *engine, tutti_request_t *request)
{
    TAILQ_INSERT_TAIL(queue_of(engine, request), request, link);
    if (request->call && request != TAILQ_FIRST(&engine->collectives))
        return;
    if (advance(engine, request) == TT_DONE || request->advance)
        return;
    TAILQ_REMOVE(&engine->polled, request, link);
    TAILQ_INSERT_TAIL(&engine->parked, request, link);
    request->is_parked = true;
    end_completed(engine, tt_transport_push(engine->transport));
}

tutti_status_t tt_engine_submit(tt_engine_t *engine, tutti_request_t *request,
                                tutti_request_t **handle)
{
    TT_ASSERT(!handle || tt_engine_is_shared(engine));
    if (TT_UNLIKELY(engine->is_recorded))
        request->began = request->call ? engine->recorder.call_began : tt_now();
    if (TT_UNLIKELY(tt_engine_has_fault(engine)) && tt_engine_rules_out(engine, request)) {
        request->status = TUTTI_ERR_ABORTED;
        if (engine->is_recorded)
            tt_record_request(engine, request);
        if (handle)
            free(request);
        return tt_engine_report_fault(engine);
    }
    request->engine = engine;
    start(engine, request);
    if (!handle && !request->done)
        tt_engine_wait(engine, &request, 1, INFINITY);
    else
        tt_engine_hand_over(engine);
    if (!handle)
        return tt_request_collect(request);
    *handle = request;
    return TUTTI_OK;
}

TT_INLINE bool has_requests_besides_collectives(const tt_engine_t *engine)
{
    return !TAILQ_EMPTY(&engine->polled) || !TAILQ_EMPTY(&engine->parked);
}

TT_INLINE bool poll(tt_engine_t *engine, bool serve)
{
    bool moved = end_completed(engine, tt_transport_progress(engine->transport, serve));
    tutti_request_t *request = TAILQ_FIRST(&engine->collectives);

    if (request)
        moved |= advance(engine, request) != TT_IDLE;
    request = TAILQ_FIRST(&engine->polled);
    for (tutti_request_t *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        moved |= advance(engine, request) != TT_IDLE;
    }
    if (TT_UNLIKELY(++engine->polls % SERVE_EVERY == 0 || tt_engine_has_fault(engine)))
        tt_engine_check(engine, tt_now());
    return moved;
}

bool tt_engine_poll(tt_engine_t *engine, bool serve)
{
    tt_count_poll(&engine->client.polls);
    if (TT_UNLIKELY(engine->abandoned))
        return false;
    serve |= engine->networked || has_requests_besides_collectives(engine);
    if (serve)
        tt_count_poll(&engine->job->progress.transport_polls);
    return poll(engine, serve || engine->polls % SERVE_EVERY == 0);
}

bool tt_engine_poll_for_thread(tt_client_t *client, bool before_sleep)
{
    tt_engine_t *engine = TT_CONTAINER(client, tt_engine_t, client);

    if (engine->abandoned)
        return false;
    if (before_sleep && (!TAILQ_EMPTY(&engine->collectives) || !TAILQ_EMPTY(&engine->polled)))
        tt_transport_expect_ring(engine->transport);

    /* The thread polls the job's transport once for all its clients, or a caller does. */
    bool moved = poll(engine, false);
    if (!before_sleep)
        return moved;

    tutti_request_t *running = TAILQ_FIRST(&engine->collectives);
    double now = tt_now();
    /* A program that has asked for a callback waits for that outside Tutti. */
    if (running && running->callback)
        tt_engine_sample(engine, running, now, TT_LONGEST_SAMPLE);
    tt_engine_check(engine, now);
    return moved;
}

bool tt_engine_has_work(tt_client_t *client)
{
    const tt_engine_t *engine = TT_CONTAINER(client, tt_engine_t, client);

    return !engine->abandoned &&
           (!TAILQ_EMPTY(&engine->collectives) || has_requests_besides_collectives(engine) ||
            tt_transport_is_busy(engine->transport) ||
            (tt_engine_has_fault(engine) && tt_engine_fault_applies(engine)));
}

void tt_engine_hand_over(tt_engine_t *engine)
{
    if (tt_engine_is_shared(engine) && tt_engine_has_work(&engine->client)) {
        /* A caller that went to sleep earlier knows nothing of this work. */
        tt_engine_wake(engine);
        tt_progress_hand_over(&engine->job->progress, &engine->client);
    }
}
