/* Starts UCX operations, and sees them to their end even if their communicator has gone. */
#include <stdlib.h>

#include "ucx_transport/ucp/worker.h"

tutti_status_t tt_op_new(tt_worker_t *worker, tt_transport_t *owner, size_t bounce_bytes,
                         tt_op_t **result)
{
    tt_op_t *op = LIST_FIRST(&worker->spare_ops);
    tt_bounce_t *bounce = NULL;

    if (bounce_bytes)
        TT_TRY(tt_bounce_take(worker, bounce_bytes, &bounce));
    if (TT_LIKELY(op)) {
        LIST_REMOVE(op, link);
    } else if (!(op = malloc(sizeof *op))) {
        tt_bounce_give_back(worker, bounce);
        return tt_no_memory("a UCX operation");
    }
    *op = (tt_op_t){.worker = worker,
                    .owner = owner,
                    .pinning_failures =
                        atomic_load_explicit(&worker->pinning_failures, memory_order_relaxed),
                    .data = bounce ? bounce->data : NULL,
                    .bytes = bounce_bytes,
                    .bounce = bounce};
    LIST_INSERT_HEAD(&worker->ops, op, link);
    *result = op;
    return TUTTI_OK;
}

static void recycle(tt_op_t *op)
{
    tt_memh_t *memh = op->memh;

    LIST_REMOVE(op, link);
    LIST_INSERT_HEAD(&op->worker->spare_ops, op, link);
    tt_bounce_give_back(op->worker, op->bounce);
    op->bounce = NULL;
    op->memh = NULL;
    tt_memh_drop(op->worker, memh);
}

/* The receiver would take whatever comes for data, so the send goes on from a copy, or not at all.
 */
static TT_COLD void detach_send(tt_op_t *op)
{
    if (tt_bounce_take(op->worker, op->bytes, &op->bounce) == TUTTI_OK) {
        op->data = memcpy(op->bounce->data, op->data, op->bytes);
        return;
    }
    tt_endpoint_close(op->endpoint, 0);
    op->data = NULL;
}

void tt_op_release(tt_op_t *op)
{
    if (TT_UNLIKELY(op->request) && op->endpoint)
        detach_send(op);
    if (TT_UNLIKELY(op->request) && op->is_receive)
        ucp_request_cancel(op->worker->handle, op->request);
    if (TT_LIKELY(!op->request)) {
        recycle(op);
        return;
    }
    op->owner = NULL;
    if (!op->endpoint)
        op->data = NULL;
    op->is_released = true;
}

void tt_ops_free(tt_worker_t *worker)
{
    while (!LIST_EMPTY(&worker->ops))
        recycle(LIST_FIRST(&worker->ops));
    for (tt_op_t *op = LIST_FIRST(&worker->spare_ops), *next; op; op = next) {
        next = LIST_NEXT(op, link);
        free(op);
    }
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    tt_op_t *op = argument;
    bool was_pending = op->request != NULL;

    op->request = NULL;
    ucp_request_free(request);
    atomic_store_explicit(&op->status, status, memory_order_release);
    if (op->is_released && !op->worker->is_stopping)
        recycle(op);
    else if (was_pending && op->owner)
        tt_transport_wake(op->owner);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *argument)
{
    tt_op_t *op = argument;

    if (status == UCS_OK) {
        op->received_tag = info->sender_tag;
        op->received_bytes = info->length;
        if (op->process && op->request)
            op->process->signs_of_life++;
    }
    on_sent(request, status, op);
}

/* ---- A datatype through which UCX copies from or into a caller's memory only until the op is
 * released. Its buffer is the op. ---- */

static void *start_unpacking(void *context, void *op, size_t count)
{
    (void)context, (void)count;
    return op;
}

static void *start_packing(void *context, const void *op, size_t count)
{
    return start_unpacking(context, (void *)op, count);
}

static size_t pack(void *state, size_t offset, void *piece, size_t capacity)
{
    const tt_op_t *op = state;
    size_t bytes = tt_min(op->bytes - offset, capacity);

    if (op->data)
        tt_copy(piece, op->data + offset, bytes);
    return bytes;
}

static size_t measure(void *op)
{
    return ((tt_op_t *)op)->bytes;
}

static ucs_status_t unpack(void *state, size_t offset, const void *piece, size_t bytes)
{
    const tt_op_t *op = state;

    if (offset + bytes > op->bytes)
        return UCS_ERR_MESSAGE_TRUNCATED;
    if (op->data)
        tt_copy(op->data + offset, piece, bytes);
    return UCS_OK;
}

static void finish(void *op)
{
    (void)op;
}

ucs_status_t tt_revocable_create(ucp_datatype_t *datatype)
{
    static const ucp_generic_dt_ops_t callbacks = {.start_pack = start_packing,
                                                   .pack = pack,
                                                   .start_unpack = start_unpacking,
                                                   .packed_size = measure,
                                                   .unpack = unpack,
                                                   .finish = finish};

    return ucp_dt_create_generic(&callbacks, NULL, datatype);
}

/* ---- Starting ---- */

TT_INLINE void prepare(tt_op_t *op, ucp_request_param_t *param)
{
    const tt_memh_t *memh = op->bounce ? op->bounce->memh : op->memh;

    param->op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    param->cb.send = on_sent;
    param->user_data = op;
    param->memory_type = UCS_MEMORY_TYPE_HOST;
    if (memh) {
        param->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        param->memh = memh->handle;
    }
    atomic_store_explicit(&op->status, UCS_INPROGRESS, memory_order_relaxed);
}

/* False, with the op ended, if the endpoint no longer works or UCX has no room. */
TT_INLINE bool prepare_send(tt_op_t *op, const tt_endpoint_t *endpoint, ucp_request_param_t *param)
{
    TT_ASSERT(op->bounce || !op->memh || endpoint->lanes.has_rdma);
    prepare(op, param);

    ucs_status_t error = tt_worker_has_room(op->worker) ? endpoint->error : UCS_ERR_NO_MEMORY;
    if (TT_UNLIKELY(error != UCS_OK))
        atomic_store_explicit(&op->status, error, memory_order_relaxed);
    return error == UCS_OK;
}

/* The callback may have run before the call that starts the operation has returned. */
TT_INLINE void started(tt_op_t *op, ucs_status_ptr_t result)
{
    if (tt_op_status(op) != UCS_INPROGRESS)
        return;
    if (UCS_PTR_IS_PTR(result))
        op->request = result;
    else
        atomic_store_explicit(&op->status, UCS_PTR_STATUS(result), memory_order_relaxed);
}

void tt_op_send(tt_op_t *op, tt_endpoint_t *endpoint, uint64_t tag, bool prefers_copy)
{
    ucp_request_param_t param;

    if (!prepare_send(op, endpoint, &param))
        return;
    if (prefers_copy)
        param.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
    if (op->bytes >= TT_ZERO_COPY_FROM && !op->bounce && !op->memh) {
        op->endpoint = endpoint;
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        param.datatype = op->worker->revocable;
    }
    started(op, ucp_tag_send_nbx(endpoint->handle, op->endpoint ? (void *)op : op->data, op->bytes,
                                 tag, &param));
}

void tt_op_access(tt_op_t *op, const tt_endpoint_t *endpoint, bool is_write, uint64_t address,
                  ucp_rkey_h rkey)
{
    ucp_request_param_t param;

    if (!prepare_send(op, endpoint, &param))
        return;
    started(op, is_write
                    ? ucp_put_nbx(endpoint->handle, op->data, op->bytes, address, rkey, &param)
                    : ucp_get_nbx(endpoint->handle, op->data, op->bytes, address, rkey, &param));
}

void tt_op_flush(tt_op_t *op, const tt_endpoint_t *endpoint)
{
    ucp_request_param_t param;

    if (!prepare_send(op, endpoint, &param))
        return;
    started(op, ucp_ep_flush_nbx(endpoint->handle, &param));
}

TT_INLINE void prepare_receive(tt_op_t *op, ucp_request_param_t *param)
{
    prepare(op, param);
    /* Before UCX 1.16, a receive that ends at once does not say what it got. */
    param->op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    param->cb.recv = on_received;
}

void tt_op_recv(tt_op_t *op, uint64_t tag)
{
    bool is_revocable = op->bytes && !op->bounce && !op->memh;
    ucp_request_param_t param;

    prepare_receive(op, &param);
    op->is_receive = true;
    if (is_revocable) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        param.datatype = op->worker->revocable;
    }
    started(op, ucp_tag_recv_nbx(op->worker->handle, is_revocable ? (void *)op : op->data,
                                 op->bytes, tag, ~TT_SIGNATURE_MASK, &param));
}

void tt_op_discard(tt_op_t *op, ucp_tag_message_h message)
{
    ucp_request_param_t param;

    prepare_receive(op, &param);
    started(op, ucp_tag_msg_recv_nbx(op->worker->handle, NULL, 0, message, &param));
}
