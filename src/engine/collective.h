/* How a collective enters the engine: it is numbered, and runs on the fast path or as a request. */
#ifndef TT_ENGINE_COLLECTIVE_H
#define TT_ENGINE_COLLECTIVE_H

#include "engine/engine.h"

/* Numbers a collective that tutti_last_error() says is refused. */
void tt_engine_refuse(tt_engine_t *engine);

/* The slow part of tt_engine_collective, after `steps` of the fast path. */
tutti_status_t tt_engine_queue(tt_engine_t *engine, tt_cached_plan_t *prepared,
                               tt_collective_t *collective, uint64_t number, int steps,
                               tutti_request_t **handle);

/* A caller who makes only fast calls holds the lock nearly always, so it must serve its peers
 * itself. */
void tt_engine_attend_after_fast_path(tt_engine_t *engine);

TT_INLINE void tt_engine_note_heard(tt_engine_t *engine, const tt_plan_t *plan, uint64_t number)
{
    if (tt_collective_synchronizes(plan->shape.collective))
        engine->verified = number;
}

/* The operation's layouts and count are filled. `handle` is as in tt_engine_submit. */
TT_INLINE tutti_status_t tt_engine_collective(tt_engine_t *engine, const tt_call_t *call,
                                              tt_cached_plan_t *prepared,
                                              tt_collective_t *collective, tutti_request_t **handle)
{
    tt_operation_t *operation = &collective->operation;
    tt_call_t planned = *call;

    planned.plan = prepared->plan.fingerprint;

    uint64_t number = tt_journal_append(&engine->watch.journal, &planned, &operation->signature);

    if (handle || prepared->state != TT_FAST_PATH_READY || operation->layouts[TT_INPUT].blocks ||
        !TAILQ_EMPTY(&engine->collectives) || tt_engine_has_fault(engine))
        return tt_engine_queue(engine, prepared, collective, number, 0, handle);

    char *buffers[] = {operation->layouts[TT_INPUT].base, operation->layouts[TT_OUTPUT].base,
                       engine->executor.scratch};
    int steps = tt_fast_path_run(&prepared->fast_path, buffers, &prepared->plan.reducer,
                                 operation->signature, engine->spins);
    if (TT_UNLIKELY(steps < prepared->fast_path.step_count))
        return tt_engine_queue(engine, prepared, collective, number, steps, NULL);
    atomic_store_explicit(&engine->watch.journal.completed, number, memory_order_relaxed);
    tt_engine_note_heard(engine, &prepared->plan, number);
    engine->fast_calls++;
    if (tt_engine_is_shared(engine))
        tt_engine_attend_after_fast_path(engine);
    return TUTTI_OK;
}

#endif
