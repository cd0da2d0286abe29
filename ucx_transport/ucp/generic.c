#include "ucx_transport/ucp/generic.h"

#include <stdatomic.h>
#include <string.h>

static void *start_unpacking(void *context, void *op, size_t count)
{
    (void)context, (void)count;
    return op;
}

static void *start_packing(void *context, const void *op, size_t count)
{
    return start_unpacking(context, (void *)op, count);
}

static size_t measure(void *op)
{
    return ((tt_op_t *)op)->bytes;
}

static size_t pack(void *state, size_t offset, void *piece, size_t capacity)
{
    const tt_op_t *op = state;
    size_t bytes = tt_min(capacity, op->bytes - offset);

    memcpy(piece, op->copied + offset, bytes);
    return bytes;
}

static ucs_status_t unpack(void *state, size_t offset, const void *piece, size_t bytes)
{
    const tt_op_t *op = state;

    if (offset + bytes > op->bytes)
        return UCS_ERR_MESSAGE_TRUNCATED;
    memcpy(op->copied + offset, piece, bytes);
    return UCS_OK;
}

static void finish(void *op)
{
    (void)op;
}

/* The datatype belongs to no context, so the process shares one. Gives 0 on failure. */
static ucp_datatype_t datatype(void)
{
    static const ucp_generic_dt_ops_t callbacks = {start_packing, start_unpacking, measure,
                                                   pack,          unpack,          finish};
    static _Atomic ucp_datatype_t shared;
    ucp_datatype_t earlier = 0;
    ucp_datatype_t made;

    if (!shared && ucp_dt_create_generic(&callbacks, NULL, &made) == UCS_OK &&
        !atomic_compare_exchange_strong(&shared, &earlier, made))
        ucp_dt_destroy(made);
    return shared;
}

bool tt_copied_describe(tt_op_t *op, const void *data, size_t bytes, ucp_request_param_t *param)
{
    op->copied = (char *)data;
    op->bytes = bytes;
    param->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    param->datatype = datatype();
    return param->datatype != 0;
}
