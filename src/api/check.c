#include "api/check.h"

void tt_explain_type(tutti_type_t type)
{
    if (type == TUTTI_FIRST_RECORD)
        tt_set_error("the type is a record of a size that is not allowed: 1 to %d bytes",
                     TUTTI_MAX_RECORD_BYTES);
    else
        tt_set_error("type %d is no type; allowed: TUTTI_INT8 (0) to TUTTI_FLOAT64_LOC (%d), or "
                     "one from tutti_type_record",
                     (int)type, TUTTI_FLOAT64_LOC);
}

static const char *types_taken_by(tutti_op_t op)
{
    if (op == TUTTI_MINLOC || op == TUTTI_MAXLOC)
        return "_loc";
    if (op == TUTTI_BAND || op == TUTTI_BOR || op == TUTTI_BXOR)
        return "integer";
    if (op == TUTTI_AVG)
        return "float and complex";
    return op == TUTTI_SUM || op == TUTTI_PROD ? "integer, float and complex" : "integer and float";
}

tutti_status_t tt_check_any_op(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op)
{
    if (planner && tt_planner_has_op(planner, op))
        return TUTTI_OK;
    if ((unsigned)op >= TT_OP_COUNT)
        return tt_fail(TUTTI_ERR_INVALID,
                       "op %d is no reduction; allowed: TUTTI_SUM (0) to TUTTI_MAXLOC (%d)%s",
                       (int)op, TUTTI_MAXLOC, planner ? ", or one from tutti_op_create" : "");
    if (type >= TUTTI_FIRST_RECORD)
        return tt_fail(TUTTI_ERR_INVALID,
                       "op %s does not take a record; allowed: one from tutti_op_create",
                       tutti_op_name(op));
    if (!tt_kernels()->reduce[type][op])
        return tt_fail(TUTTI_ERR_INVALID, "op %s does not take %s; allowed: %s types",
                       tutti_op_name(op), tutti_type_name(type), types_taken_by(op));
    return TUTTI_OK;
}

tutti_status_t tt_check_binary_op(const tt_planner_t *planner, tutti_type_t type, tutti_op_t op)
{
    if (op == TUTTI_AVG)
        return tt_fail(TUTTI_ERR_INVALID, "op avg is only for collectives; use sum, and divide");
    return tt_check_op(planner, type, op);
}

tutti_status_t tt_read_struct(const char *name, const void *theirs, size_t first_size, void *ours,
                              size_t our_size)
{
    size_t their_size = *(const size_t *)theirs;

    if (their_size < first_size || their_size > 4 * TT_KIB)
        return tt_fail(TUTTI_ERR_INVALID, "struct_size is %zu; set it to sizeof(%s), which is %zu",
                       their_size, name, our_size);
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return tt_fail(TUTTI_ERR_UNSUPPORTED,
                           "%s has a struct_size of %zu, and sets a field that Tutti %s lacks",
                           name, their_size, tutti_version());
    memset(ours, 0, our_size);
    memcpy(ours, theirs, tt_min(their_size, our_size));
    return TUTTI_OK;
}

tutti_status_t tt_failed_in(const char *call, tutti_status_t status)
{
    return tt_fail(status, "tutti_%s: %s", call, tutti_last_error());
}
