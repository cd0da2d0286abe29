/* Starts UCX operations, and keeps a list of those that have not ended. */
#include "ucx_transport/ucp/generic.h"

/* Pinning a shorter message would cost more than copying it. */
#define PINNED_FROM (8 * TT_KIB)

static void end(tt_op_t *op, void *request, ucs_status_t status)
{
    LIST_REMOVE(op, link);
    op->request = NULL;
    op->status = status;
    ucp_request_free(request);
}

static void on_sent(void *request, ucs_status_t status, void *op)
{
    end(op, request, status);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *argument)
{
    tt_op_t *op = argument;

    if (status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED) {
        op->tag = info->sender_tag;
        op->bytes = info->length;
    }
    end(op, request, status);
}

/* A callback may run before the call that starts the operation returns, so the list comes first. */
TT_INLINE void begin(tt_net_t *net, tt_op_t *op, const tt_memh_t *memh, ucp_request_param_t *param)
{
    param->op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    param->cb.send = on_sent;
    param->user_data = op;
    param->memory_type = UCS_MEMORY_TYPE_HOST;
    if (memh && memh->handle) {
        param->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        param->memh = memh->handle;
    }
    op->status = UCS_INPROGRESS;
    op->request = NULL;
    op->is_receive = false;
    LIST_INSERT_HEAD(&net->pending, op, link);
}

TT_INLINE void settle(tt_op_t *op, ucs_status_ptr_t result)
{
    if (op->status != UCS_INPROGRESS)
        return;
    if (UCS_PTR_IS_PTR(result)) {
        op->request = result;
        return;
    }
    LIST_REMOVE(op, link);
    op->status = UCS_PTR_STATUS(result);
}

TT_INLINE ucp_ep_h endpoint_for(tt_net_t *net, tt_op_t *op, int peer)
{
    ucp_ep_h endpoint;

    op->request = NULL;
    op->status = tt_net_endpoint(net, peer, &endpoint);
    return endpoint;
}

static bool must_send_copy(tt_net_t *net, const void *data, size_t bytes)
{
    return bytes < PINNED_FROM ? bytes > TT_NEVER_PINNED : !tt_net_can_read(net, data, bytes);
}

void tt_net_send(tt_net_t *net, tt_op_t *op, int peer, const void *data, size_t bytes, uint64_t tag,
                 const tt_memh_t *memh, bool synchronous)
{
    ucp_ep_h endpoint = endpoint_for(net, op, peer);
    ucp_request_param_t param;

    if (!endpoint)
        return;
    begin(net, op, memh, &param);
    if (bytes <= PINNED_FROM)
        param.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
    if (net->pinning.needed && !memh && must_send_copy(net, data, bytes)) {
        if (!tt_copied_describe(op, data, bytes, &param)) {
            settle(op, UCS_STATUS_PTR(UCS_ERR_NO_MEMORY));
            return;
        }
        data = op;
    }
    settle(op, synchronous ? ucp_tag_send_sync_nbx(endpoint, data, bytes, tag, &param)
                           : ucp_tag_send_nbx(endpoint, data, bytes, tag, &param));
}

void tt_net_recv(tt_net_t *net, tt_op_t *op, void *data, size_t bytes, uint64_t tag, uint64_t mask,
                 const tt_memh_t *memh)
{
    ucp_request_param_t param;

    begin(net, op, memh, &param);
    /* Before UCX 1.16, a receive that ends at once does not say what it got. */
    param.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    param.cb.recv = on_received;
    op->is_receive = true;
    if (!memh && !tt_net_can_write(net, bytes)) {
        if (!tt_copied_describe(op, data, bytes, &param)) {
            settle(op, UCS_STATUS_PTR(UCS_ERR_NO_MEMORY));
            return;
        }
        data = op;
    }
    settle(op, ucp_tag_recv_nbx(net->worker, data, bytes, tag, mask, &param));
}

void tt_net_get(tt_net_t *net, tt_op_t *op, void *data, size_t bytes, uint64_t address,
                const tt_rkey_t *key, const tt_memh_t *memh)
{
    ucp_request_param_t param;

    begin(net, op, memh, &param);
    settle(op, ucp_get_nbx(key->endpoint, data, bytes, address, key->handle, &param));
}

void tt_net_put(tt_net_t *net, tt_op_t *op, const void *data, size_t bytes, uint64_t address,
                const tt_rkey_t *key, const tt_memh_t *memh)
{
    ucp_request_param_t param;

    begin(net, op, memh, &param);
    settle(op, ucp_put_nbx(key->endpoint, data, bytes, address, key->handle, &param));
}

void tt_net_flush(tt_net_t *net, tt_op_t *op, int peer)
{
    ucp_ep_h endpoint = endpoint_for(net, op, peer);
    ucp_request_param_t param;

    if (!endpoint)
        return;
    begin(net, op, NULL, &param);
    settle(op, ucp_ep_flush_nbx(endpoint, &param));
}

void tt_net_post(tt_net_t *net, tt_op_t *op, int peer, unsigned handler, const void *data,
                 size_t bytes)
{
    ucp_ep_h endpoint = endpoint_for(net, op, peer);
    ucp_request_param_t param;

    if (!endpoint)
        return;
    begin(net, op, NULL, &param);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_AM_SEND_FLAG_EAGER;
    settle(op, ucp_am_send_nbx(endpoint, handler, NULL, 0, data, bytes, &param));
}
