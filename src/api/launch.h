/* The last step of every collective call: from checked arguments to the engine. */
#ifndef TT_API_LAUNCH_H
#define TT_API_LAUNCH_H

#include <stdlib.h>

#include "api/check.h"

/* Counts a collective as refused, and names it in the error. */
tutti_status_t tt_refuse(tutti_comm_t *comm, tutti_collective_t collective,
                         tutti_status_t status) TT_COLD;

TT_INLINE tutti_status_t tt_check_call(const tutti_comm_t *comm, tutti_collective_t collective,
                                       tutti_type_t type, tutti_op_t op, int root, tt_call_t *call)
{
    TT_TRY(tt_check_type(type));
    if (tt_collective_reduces(collective))
        TT_TRY(tt_check_op(&comm->engine.planner, type, op));
    if (tt_collective_has_root(collective))
        TT_TRY(tt_check_rank(&comm->engine, "root", root));
    *call = (tt_call_t){.kind = collective, .type = type, .op = op, .root = (unsigned)root};
    return TUTTI_OK;
}

/* The operation's layouts and count are filled. With a handle, `collective` comes from malloc, and
 * this takes it over. */
TT_INLINE tutti_status_t tt_launch(tutti_comm_t *comm, const tt_call_t *call, tt_plan_key_t *key,
                                   tt_collective_t *collective, tutti_request_t **handle)
{
    tt_engine_t *engine = &comm->engine;

    key->what = call->words[0];
    if (handle)
        tt_engine_share(engine);
    tt_engine_enter(engine);

    tutti_status_t status = tt_plan_make(&engine->planner, key, &collective->operation.plan);
    if (TT_UNLIKELY(status != TUTTI_OK)) {
        tt_engine_leave(engine);
        tt_refuse(comm, (tutti_collective_t)call->kind, status);
        if (handle)
            free(collective);
        return status;
    }
    atomic_store_explicit(&comm->generation,
                          atomic_load_explicit(&comm->generation, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    status = tt_engine_collective(engine, call, collective, handle);
    tt_engine_leave(engine);
    return status;
}

#endif
