/* The queues of requests. */
#include <math.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "ucx_transport/ucp/am.h"

/* Even a rank that needs nothing from UCX serves its peers once in this many polls. */
#define SERVE_EVERY 256

tutti_status_t tt_request_collect(tutti_request_t *request)
{
    tt_engine_t *engine = request->engine;

    TAILQ_REMOVE(&engine->ended, request, link);
    if (TT_LIKELY(request->status == TUTTI_OK))
        return TUTTI_OK;
    if (request->status == TUTTI_ERR_TIMEOUT && !request->halted)
        return tt_fail(TUTTI_ERR_TIMEOUT, "no notify reached rank %d in time", engine->rank);
    if (tt_engine_has_fault(engine))
        return tt_engine_report_fault(engine);
    return tt_fail(request->status, "rank %d destroyed the communicator", engine->rank);
}

void tt_request_call_back(tutti_request_t *request)
{
    request->callback(tt_request_collect(request), request->callback_context);
    free(request);
}

void tt_request_end(tutti_request_t *request, tutti_status_t status)
{
    tt_engine_t *engine = request->engine;

    TAILQ_REMOVE(request->call ? &engine->collectives : &engine->others, request, link);
    TAILQ_INSERT_TAIL(&engine->ended, request, link);
    request->status = status;
    request->done = true;
    if (request->call && status == TUTTI_OK)
        tt_engine_note_completed(engine);
    if (request->waiter_asleep)
        tt_engine_wake(engine);
    if (request->callback)
        tt_request_call_back(request);
}

TT_INLINE tt_progress_t advance(tt_engine_t *engine, tutti_request_t *request)
{
    tt_progress_t step = request->halted ? TT_IDLE : request->advance(engine, request);

    if (step == TT_DONE)
        tt_request_end(request, TUTTI_OK);
    else if (step == TT_MOVED)
        request->moved = true;
    else if (TT_UNLIKELY(step == TT_FAILED))
        tt_engine_halt(engine, request);
    return step;
}

tutti_status_t tt_engine_submit(tt_engine_t *engine, tutti_request_t *request,
                                tutti_request_t **handle)
{
    tt_request_list_t *queue = request->call ? &engine->collectives : &engine->others;

    if (TT_UNLIKELY(tt_engine_has_fault(engine)) && tt_engine_rules_out(engine, request)) {
        if (handle)
            free(request);
        return tt_engine_report_fault(engine);
    }
    request->engine = engine;
    TAILQ_INSERT_TAIL(queue, request, link);
    if (!request->call || request == TAILQ_FIRST(queue))
        advance(engine, request);
    if (handle) {
        *handle = request;
        if (!request->done)
            tt_engine_hand_over(engine);
        return TUTTI_OK;
    }
    if (!request->done)
        tt_engine_wait(engine, request, INFINITY);
    return tt_request_collect(request);
}

static void deliver_am(tt_engine_t *engine)
{
    tt_packet_t *packet;
    tt_progress_t step;

    while ((step = tt_am_collect(engine->transport, &packet)) == TT_MOVED) {
        engine->on_am(engine, packet->source, packet->box, packet->data, packet->bytes);
        free(packet);
    }
    if (step == TT_FAILED && !engine->link_failed &&
        !tt_control_has_left(engine->control, tt_transport_error(engine->transport)->peer))
        tt_engine_halt(engine, NULL);
}

bool tt_engine_poll(tt_engine_t *engine, bool serve)
{
    unsigned polls = atomic_load_explicit(&engine->polls, memory_order_relaxed) + 1;
    tutti_request_t *request;

    atomic_store_explicit(&engine->polls, polls, memory_order_relaxed);
    if (TT_UNLIKELY(engine->abandoned))
        return false;
    serve |= polls % SERVE_EVERY == 0;
    bool moved = tt_transport_progress(engine->transport, serve || engine->networked);
    if (moved || serve)
        deliver_am(engine);

    request = TAILQ_FIRST(&engine->collectives);
    if (request)
        moved |= advance(engine, request) != TT_IDLE;
    request = TAILQ_FIRST(&engine->others);
    for (tutti_request_t *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        moved |= advance(engine, request) != TT_IDLE;
    }
    if (TT_UNLIKELY(polls % SERVE_EVERY == 0 || tt_engine_has_fault(engine)))
        tt_engine_check(engine, tt_now());
    return moved;
}
