/* Runs the transport's collective exchanges on the engine, so that they are numbered, compared and
 * timed like any collective. */
#include "api/comm.h"

static tutti_status_t run(tt_setup_t *setup, tutti_collective_t kind, const void *mine,
                          size_t bytes, void *all)
{
    tt_call_t as_run = {.kind = kind, .type = TUTTI_UINT8};
    tt_call_t as_journalled = {.kind = setup->kind, .count = bytes, .detail = setup->detail};
    tt_collective_t collective = {
        .operation = {.layouts = {{.base = (char *)mine, .single = true}, {.base = all}},
                      .count = bytes}};

    TT_TRY(tt_plan_make(&setup->engine->planner,
                        &(tt_plan_key_t){.what = as_run.words[0], .count = bytes},
                        &collective.operation.plan));
    return tt_engine_collective(setup->engine, &as_journalled, &collective, NULL);
}

static tutti_status_t gather(void *setup, const void *mine, size_t bytes, void *all)
{
    return run(setup, TUTTI_ALLGATHER, mine, bytes, all);
}

void tt_setup_begin(tt_setup_t *setup, tt_engine_t *engine, tt_call_kind_t kind, uint64_t detail)
{
    *setup = (tt_setup_t){{gather, setup, false}, engine, kind, detail};
}

tutti_status_t tt_setup_barrier(tt_setup_t *setup)
{
    return run(setup, TUTTI_BARRIER, NULL, 0, NULL);
}

tutti_status_t tt_setup_end(tt_setup_t *setup, tutti_status_t status)
{
    if (status != TUTTI_OK && !setup->exchange.failure_agreed &&
        !tt_engine_has_fault(setup->engine)) {
        tt_engine_raise(setup->engine, status);
        atomic_store(&setup->engine->fault_reported, true);
    }
    return status;
}
