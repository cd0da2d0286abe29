/* Reductions outside collectives. */
#include "api/check.h"

tutti_status_t tutti_op_create(tutti_comm_t *comm, tutti_reduce_fn function, void *context,
                               bool commutative, tutti_op_t *op)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("op", op));
    if (!function)
        return tt_fail(TUTTI_ERR_INVALID, "function is NULL");

    tt_planner_t *planner = &comm->engine.planner;
    tutti_status_t status = TUTTI_OK;
    int index = 0;
    tt_engine_enter(&comm->engine);
    while (index < planner->user_op_count && planner->user_ops[index].function)
        index++;
    if (index < TUTTI_MAX_USER_OPS) {
        *op = (tutti_op_t)(TUTTI_FIRST_USER_OP + index);
        planner->user_ops[index] = (tt_user_op_t){function, context, commutative};
        planner->user_op_count += index == planner->user_op_count;
    } else {
        status = tt_fail(TUTTI_ERR_INVALID, "a communicator takes at most %d user reductions",
                         TUTTI_MAX_USER_OPS);
    }
    tt_engine_leave(&comm->engine);
    return status;
}

tutti_status_t tutti_op_free(tutti_comm_t *comm, tutti_op_t op)
{
    TT_TRY(tt_check_given("comm", comm));
    tt_engine_enter(&comm->engine);
    bool exists = tt_planner_has_op(&comm->engine.planner, op);
    if (exists)
        comm->engine.planner.user_ops[op - TUTTI_FIRST_USER_OP].function = NULL;
    tt_engine_leave(&comm->engine);
    if (!exists)
        return tt_fail(TUTTI_ERR_INVALID, "op %d is not from tutti_op_create, or is already freed",
                       (int)op);
    return TUTTI_OK;
}

static tutti_status_t combine(const tt_planner_t *planner, void *out, const void *left,
                              const void *right, size_t count, tutti_type_t type, tutti_op_t op)
{
    TT_TRY(tt_check_array("left", left, count, type));
    TT_TRY(tt_check_array("right", right, count, type));
    TT_TRY(tt_check_array("out", out, count, type));
    TT_TRY(tt_check_binary_op(planner, type, op));

    size_t bytes = count * tt_type_size(type);
    if ((out != left && tt_overlap(out, bytes, left, bytes)) ||
        (out != right && tt_overlap(out, bytes, right, bytes)))
        return tt_fail(TUTTI_ERR_INVALID, "out overlaps an operand; it may only be left or right");
    tt_reducer_t reducer = tt_planner_reducer(planner, type, op);
    if (bytes)
        tt_reduce(&reducer, out, left, right, bytes);
    return TUTTI_OK;
}

tutti_status_t tutti_reduce_local(void *out, const void *left, const void *right, size_t count,
                                  tutti_type_t type, tutti_op_t op)
{
    return combine(NULL, out, left, right, count, type, op);
}

tutti_status_t tt_comm_combine(tutti_comm_t *comm, void *out, const void *left, const void *right,
                               size_t count, tutti_type_t type, tutti_op_t op)
{
    return combine(&comm->engine.planner, out, left, right, count, type, op);
}
