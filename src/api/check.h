/* Checks of arguments against a communicator. Each names the value and what is allowed. */
#ifndef TT_API_CHECK_H
#define TT_API_CHECK_H

#include "api/arguments.h"
#include "api/comm.h"

TT_INLINE tutti_status_t tt_check_not_forked(const tt_engine_t *engine)
{
    if (TT_LIKELY(!tt_is_inherited(engine->fork_mark)))
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "a forked child cannot use a communicator of its parent");
}

TT_INLINE tutti_status_t tt_check_comm(const char *name, const tutti_comm_t *comm)
{
    TT_TRY(tt_check_given(name, comm));
    return tt_check_not_forked(&comm->engine);
}

TT_INLINE tutti_status_t tt_check_request(const tutti_request_t *request)
{
    TT_TRY(tt_check_given("request", request));
    return tt_check_not_forked(request->engine);
}

tutti_status_t tt_check_any_op(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op);
/* For a reduction between two operands, which AVG is not. `planner` may be NULL. */
tutti_status_t tt_check_binary_op(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op);

TT_INLINE tutti_status_t tt_check_op(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op)
{
    bool fits_every_number = (unsigned)op <= TUTTI_MAX && (unsigned)type <= TUTTI_FLOAT64;

    return TT_LIKELY(fits_every_number) ? TUTTI_OK : tt_check_any_op(planner, type, op);
}

TT_INLINE tutti_status_t tt_check_rank(const tt_engine_t *engine, const char *name, int rank)
{
    if (TT_LIKELY((unsigned)rank < (unsigned)engine->size))
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "%s %d is no rank; allowed: 0 to %d", name, rank,
                   engine->size - 1);
}

#endif
