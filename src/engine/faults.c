/* What the engine does about a fault. The control plane finds the words, so that every rank tells
 * the same story. */
#include "engine/engine.h"

tt_who_t tt_engine_who(const tt_engine_t *engine, int rank)
{
    return tt_monitor_who(engine->monitor, rank);
}

tutti_status_t tt_engine_report_fault(tt_engine_t *engine)
{
    atomic_store(&engine->fault_reported, true);
    return tt_monitor_fault(engine->monitor);
}

void tt_engine_raise(tt_engine_t *engine, tutti_status_t status)
{
    tt_text_t text = {0};

    tt_append(&text, "%s: %s", tt_engine_who(engine, tt_monitor_rank(engine->monitor)).text,
              tutti_last_error());
    tt_monitor_raise(engine->monitor, status, text.text);
}

/* A mismatch waits until this rank has completed the calls before it. */
bool tt_engine_fault_applies(const tt_engine_t *engine)
{
    uint64_t failed_from = atomic_load(&engine->watch.failed_from);

    return failed_from && (engine->link_failed ||
                           atomic_load(&engine->watch.journal.completed) + 1 >= failed_from);
}

bool tt_engine_rules_out(const tt_engine_t *engine, const tutti_request_t *request)
{
    return engine->abandoned || tt_engine_fault_applies(engine) ||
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
    const tt_transport_error_t *error = tt_transport_error(engine->transport);
    bool may_have_another_cause = !error->is_certain && (error->status == TUTTI_ERR_MISMATCH ||
                                                         error->status == TUTTI_ERR_PEER_FAILED);

    if (request)
        request->halted = true;
    else if (engine->link_failed)
        return;
    engine->link_failed = true;
    tt_log(&engine->log, TT_LOG_DEBUG, "%s", error->text);
    if (may_have_another_cause)
        tt_monitor_suspect(engine->monitor, error->status, request ? request->call : 0,
                           error->text);
    else
        tt_monitor_raise(engine->monitor, error->status, error->text);
}

void tt_engine_abandon(tt_engine_t *engine, tutti_status_t status)
{
    tutti_request_t *request;

    engine->abandoned = true;
    tt_transport_abandon(engine->transport);
    while ((request = TAILQ_FIRST(&engine->collectives)) ||
           (request = TAILQ_FIRST(&engine->polled)) || (request = TAILQ_FIRST(&engine->parked))) {
        request->halted = true;
        tt_request_end(request, status);
    }
}
