/* Registration of memory with UCX, and the keys by which peers reach it. */
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/hooks.h"

static ucs_status_t map(tt_net_t *net, const void *data, size_t bytes, ucp_mem_h *handle)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = (void *)data,
                                   .length = bytes,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};

    tt_ucx_mute(net->params->log);
    ucs_status_t status = ucp_mem_map(net->context, &params, handle);
    tt_ucx_mute(NULL);
    return status;
}

static ucs_status_t map_with_key(tt_net_t *net, const void *data, size_t bytes, tt_memh_t *memh)
{
    ucp_mem_h handle;
    ucs_status_t status = map(net, data, bytes, &handle);

    *memh = (tt_memh_t){.id = ++net->memhs_made};
    if (status == UCS_OK) {
        memh->handle = handle;
        LIST_INSERT_HEAD(&net->memhs, memh, link);
        status = ucp_rkey_pack(net->context, handle, &memh->key, &memh->key_bytes);
    }
    if (status != UCS_OK)
        tt_memh_close(net, memh);
    return status;
}

tutti_status_t tt_memh_open(tt_net_t *net, const void *data, size_t bytes, tt_memh_t *memh)
{
    *memh = (tt_memh_t){0};
    TT_TRY(tt_pinning_check(&net->pinning, bytes));

    ucs_status_t status = map_with_key(net, data, bytes, memh);
    if (status == UCS_OK)
        return TUTTI_OK;
    return tt_fail(status == UCS_ERR_NO_MEMORY ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM,
                   "UCX cannot register %zu bytes: %s; the memory must be writable and within the "
                   "memlock limit (ulimit -l). %s",
                   bytes, ucs_status_string(status), tt_ucx_muted_error());
}

bool tt_memh_borrow(tt_net_t *net, const void *data, size_t bytes, tt_memh_t *memh)
{
    return tt_pinning_can_spare(&net->pinning, bytes) &&
           map_with_key(net, data, bytes, memh) == UCS_OK;
}

/* The registration stays in UCX's cache, where the transfer and later probes find it. */
bool tt_net_can_read(tt_net_t *net, const void *data, size_t bytes)
{
    ucp_mem_h handle;

    if (!net->pinning.needed || bytes <= TT_NEVER_PINNED)
        return true;
    if (!tt_pinning_can_spare(&net->pinning, bytes) || map(net, data, bytes, &handle) != UCS_OK)
        return false;
    ucp_mem_unmap(net->context, handle);
    return true;
}

bool tt_net_progress_watched(tt_net_t *net)
{
    unsigned failures = tt_pinning_failures();
    bool moved = ucp_worker_progress(net->worker) != 0;

    net->pinning.exhausted |= tt_pinning_failures() != failures;
    return moved || tt_pinning_failures() != failures;
}

void tt_memh_close(tt_net_t *net, tt_memh_t *memh)
{
    if (memh->key)
        ucp_rkey_buffer_release(memh->key);
    if (memh->handle) {
        LIST_REMOVE(memh, link);
        ucp_mem_unmap(net->context, memh->handle);
    }
    *memh = (tt_memh_t){0};
}

tt_progress_t tt_rkey_open(tt_transport_t *transport, int peer, const void *packed, tt_rkey_t *key)
{
    tt_op_t op = {.status = tt_net_endpoint(&transport->net, peer, &key->endpoint)};
    ucp_rkey_h handle = NULL;

    if (op.status == UCS_OK)
        op.status = ucp_ep_rkey_unpack(key->endpoint, packed, &handle);
    if (op.status != UCS_OK)
        return tt_failed_op(transport, peer, &op);
    key->handle = handle;
    LIST_INSERT_HEAD(&transport->net.keys, key, link);
    return TT_DONE;
}

void tt_rkey_close(tt_rkey_t *key)
{
    if (!key->handle)
        return;
    LIST_REMOVE(key, link);
    ucp_rkey_destroy(key->handle);
    key->handle = NULL;
}
