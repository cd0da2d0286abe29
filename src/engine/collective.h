/* How a collective enters the engine: it is numbered, and runs on the fast path or as a request. */
#ifndef TT_ENGINE_COLLECTIVE_H
#define TT_ENGINE_COLLECTIVE_H

#include "engine/engine.h"

/* Numbers a collective that tutti_last_error() says is refused. */
void tt_engine_refuse(tt_engine_t *engine);

/* The slow part of tt_engine_collective, after `steps` of the fast path. */
tutti_status_t tt_engine_queue(tt_engine_t *engine, tt_collective_t *collective, uint64_t number,
                               int steps, tutti_request_t **handle);

/* A caller who makes only fast calls holds the lock nearly always, so it must serve its peers
 * itself. */
void tt_engine_attend_after_fast_path(tt_engine_t *engine);

TT_INLINE void tt_engine_note_heard(tt_engine_t *engine, const tt_plan_t *plan, uint64_t number)
{
    if (tt_collective_synchronizes(plan->shape.collective))
        engine->verified = number;
}

/* NULL unless a call may try the fast path now. */
TT_INLINE const tt_fast_path_t *tt_engine_fast_path(const tt_engine_t *engine,
                                                    const tt_plan_t *plan)
{
    if (!TAILQ_EMPTY(&engine->collectives) || tt_engine_has_fault(engine))
        return NULL;

    const tt_kept_schedule_t *kept = tt_schedules_find(&engine->executor.schedules, plan);
    return kept && kept->fast_path.step_count >= 0 ? &kept->fast_path : NULL;
}

/* The operation's plan, layouts and count are filled. `handle` is as in tt_engine_submit. */
TT_INLINE tutti_status_t tt_engine_collective(tt_engine_t *engine, const tt_call_t *call,
                                              tt_collective_t *collective, tutti_request_t **handle)
{
    tt_operation_t *operation = &collective->operation;
    /* Word by word: a wider load would stall on the stores that have just filled the call. */
    tt_call_t planned = {
        .words = {call->words[0], call->count, call->detail, operation->plan.fingerprint}};

    if (TT_UNLIKELY(engine->is_recorded))
        engine->recorder.call_began = tt_now();

    uint64_t number = tt_journal_append(&engine->watch.journal, &planned, &operation->signature);
    const tt_fast_path_t *path = handle ? NULL : tt_engine_fast_path(engine, &operation->plan);
    int steps =
        path ? tt_fast_path_run(path, operation, engine->executor.scratch, engine->spins) : 0;
    if (!path || TT_UNLIKELY(steps < path->step_count))
        return tt_engine_queue(engine, collective, number, steps, handle);
    atomic_store_explicit(&engine->watch.journal.completed, number, memory_order_relaxed);
    tt_engine_note_heard(engine, &operation->plan, number);
    engine->fast_calls++;
    if (TT_UNLIKELY(engine->is_recorded))
        tt_record_fast_call(engine, number, operation);
    if (tt_engine_is_shared(engine))
        tt_engine_attend_after_fast_path(engine);
    return TUTTI_OK;
}

#endif
