#include "engine/collective.h"

static tt_progress_t run(tt_engine_t *engine, tutti_request_t *request)
{
    const tt_plan_t *plan = &((tt_collective_t *)request)->operation.plan;
    tt_progress_t step = tt_executor_advance(&engine->executor, engine->transport);

    if (step != TT_DONE)
        return step;
    if (engine->networked)
        tt_transport_declare_buffers(engine->transport, &(tt_buffers_t){0});
    tt_engine_note_heard(engine, plan, request->call);
    return TT_DONE;
}

/* Gives the collective the executor. Without memory for that, the communicator ends. */
static bool begin(tt_engine_t *engine, tt_collective_t *collective)
{
    tutti_status_t status = tt_executor_begin(&engine->executor, &engine->planner.topology,
                                              engine->transport, &collective->operation);

    if (TT_UNLIKELY(status != TUTTI_OK)) {
        tt_engine_raise(engine, status);
        collective->request.halted = true;
        return false;
    }
    if (engine->networked)
        tt_executor_declare_buffers(&engine->executor, engine->transport);
    collective->request.advance = run;
    return true;
}

static tt_progress_t begin_in_turn(tt_engine_t *engine, tutti_request_t *request)
{
    return begin(engine, (tt_collective_t *)request) ? TT_MOVED : TT_IDLE;
}

tutti_status_t tt_engine_queue(tt_engine_t *engine, tt_collective_t *collective, uint64_t number,
                               int steps, tutti_request_t **handle)
{
    collective->request =
        (tutti_request_t){.advance = begin_in_turn, .call = number, .watched = true};
    if (TAILQ_EMPTY(&engine->collectives) && begin(engine, collective))
        tt_executor_skip(&engine->executor, steps);
    return tt_engine_submit(engine, &collective->request, handle);
}

void tt_engine_attend_after_fast_path(tt_engine_t *engine)
{
    if (engine->networked)
        tt_count_poll(&engine->job->progress.transport_polls);
    if (TT_UNLIKELY(tt_transport_is_busy(engine->transport))) {
        tt_engine_poll(engine, false);
        tt_engine_hand_over(engine);
    }
}

void tt_engine_refuse(tt_engine_t *engine)
{
    tt_journal_t *journal = &engine->watch.journal;
    uint64_t signature;

    tt_monitor_note_refusal(engine->monitor, atomic_load(&journal->started) + 1,
                            tutti_last_error());
    tt_journal_append(journal, &(tt_call_t){.kind = TT_CALL_REFUSED}, &signature);
    if (!engine->abandoned)
        tt_engine_note_completed(engine);
}
