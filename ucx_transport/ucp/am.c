/* Active messages over UCX. They travel as tagged messages: UCX's own active messages begin with a
 * handshake, in which UCX 1.13 aborts if the peer dies. */
#include "ucx_transport/ucp/worker.h"

/* Its address is that of no communicator. */
#define AM_TAG UINT64_MAX
#define WHOLE_TAG UINT64_MAX

void tt_op_post(tt_op_t *op, tt_endpoint_t *endpoint, const tt_am_header_t *header,
                const void *payload, size_t bytes)
{
    op->frame = (tt_am_frame_t){*header, bytes};
    op->bytes = sizeof op->frame + bytes;
    if (bytes) {
        memcpy(op->data, &op->frame, sizeof op->frame);
        tt_copy(op->data + sizeof op->frame, payload, bytes);
    } else {
        op->data = (char *)&op->frame;
    }
    tt_op_send(op, endpoint, AM_TAG, true);
}

static void deliver(tt_op_t *op, const char *message)
{
    const tt_am_header_t *header = &op->frame.header;

    if (header->kind >= TT_AM_PING)
        tt_worker_hear(op->worker, header);
    else
        tt_am_arrive(op->worker->job, header, message + sizeof op->frame, op->frame.payload_bytes);
}

/* ---- A datatype that hands a message over straight from UCX's buffer, if it comes in one piece.
 * Otherwise it collects the pieces in a bounce buffer. Its buffer is the op. ---- */

static void *start_unpacking(void *context, void *op, size_t count)
{
    (void)context, (void)count;
    return op;
}

static size_t measure(void *op)
{
    (void)op;
    return TT_LARGEST_BOUNCE;
}

static ucs_status_t unpack(void *state, size_t offset, const void *piece, size_t bytes)
{
    tt_op_t *op = state;
    size_t total = TT_LARGEST_BOUNCE; /* until the first piece says */

    if (op->worker->is_stopping)
        return UCS_OK;
    if (offset == 0 && bytes >= sizeof op->frame) {
        memcpy(&op->frame, piece, sizeof op->frame);
        total = tt_min(sizeof op->frame + op->frame.payload_bytes, total);
    }
    if (TT_LIKELY(bytes == total)) {
        deliver(op, piece);
        return UCS_OK;
    }
    if (op->bytes == 0) {
        op->bytes = total;
        if (tt_bounce_take(op->worker, total, &op->bounce) != TUTTI_OK)
            op->bounce = NULL;
    }
    if (offset + bytes > op->bytes)
        return UCS_ERR_MESSAGE_TRUNCATED;
    if (op->bounce)
        tt_copy(op->bounce->data + offset, piece, bytes);
    return UCS_OK;
}

static void finish(void *op)
{
    (void)op;
}

ucs_status_t tt_am_datatype_create(ucp_datatype_t *datatype)
{
    static const ucp_generic_dt_ops_t callbacks = {.start_unpack = start_unpacking,
                                                   .packed_size = measure,
                                                   .unpack = unpack,
                                                   .finish = finish};

    return ucp_dt_create_generic(&callbacks, NULL, datatype);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *argument)
{
    tt_op_t *op = argument;

    (void)info;
    ucp_request_free(request);
    op->worker->am_receives--;
    if (op->worker->is_stopping)
        return;
    if (status == UCS_OK && op->bounce)
        deliver(op, op->bounce->data);
    else if (status == UCS_OK && op->bytes)
        tt_am_lose(op->worker->job, &op->frame.header);
    tt_op_release(op);
}

/* A receive that a slow or dead sender has begun to fill must not hold up the others. So one more
 * is posted whenever a message waits. */
bool tt_am_needs_receive(const tt_worker_t *worker)
{
    ucp_tag_recv_info_t info;

    return worker->am_receives == 0 ||
           ucp_tag_probe_nb(worker->handle, AM_TAG, WHOLE_TAG, 0, &info);
}

bool tt_am_post_receives(tt_worker_t *worker)
{
    ucp_request_param_t param = {.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                     UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                 .cb.recv = on_received,
                                 .datatype = worker->am_datatype};
    bool posted = false;
    tt_op_t *op;

    while (tt_op_new(worker, NULL, 0, &op) == TUTTI_OK) {
        param.user_data = op;
        worker->am_receives++;
        if (UCS_PTR_IS_ERR(ucp_tag_recv_nbx(worker->handle, op, 1, AM_TAG, WHOLE_TAG, &param))) {
            worker->am_receives--;
            tt_op_release(op);
            break;
        }
        posted = true;
        if (!tt_am_needs_receive(worker))
            break;
    }
    return posted;
}
