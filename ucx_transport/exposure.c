/* The owner's side of one-sided access. A peer names a range by its id, so it can reach nothing
 * that is not exposed at that moment. */
#include <stdlib.h>

#include "ucx_transport/memory.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/ucp.h"

bool tt_expose(tt_transport_t *transport, tt_peer_t *peer, tt_exposure_t *exposure,
               tt_descriptor_t *descriptor)
{
    exposure->id = (tt_range_t){++transport->exposures_made, 1};
    exposure->memh = exposure->descriptor = NULL;
    if (!tt_map_add(&transport->exposures, &exposure->id)) {
        exposure->id.length = 0;
        return false;
    }
    descriptor->id = exposure->id.start;
    descriptor->address = (uintptr_t)exposure->data;
    descriptor->reference = tt_memory_reference(transport, exposure->data, exposure->bytes);
    descriptor->rkey_bytes = 0;
    if (peer && peer->link->describe && peer->rank != transport->params.rank)
        peer->link->describe(peer, exposure, descriptor);
    return true;
}

void tt_withdraw(tt_transport_t *transport, tt_exposure_t *exposure)
{
    if (!exposure->id.length)
        return;
    tt_map_remove(&transport->exposures, &exposure->id);
    exposure->id.length = 0;
    free(exposure->descriptor);
    /* A peer that has not yet learned of a fault may still read it by RDMA. If that failed, it
     * would break the endpoint for every communicator. */
    if (transport->is_abandoned && exposure->on_read)
        tt_memh_retire(transport, exposure->memh);
    else
        tt_memh_release(transport->job, exposure->memh);
    exposure->memh = NULL;
}

void tt_withdraw_all(tt_transport_t *transport)
{
    for (tt_range_t *id; (id = tt_map_any(&transport->exposures));)
        tt_withdraw(transport, TT_CONTAINER(id, tt_exposure_t, id));
}

static void serve(tt_peer_t *peer, tt_exposure_t *exposure, const tt_am_header_t *header,
                  const void *payload, size_t bytes)
{
    tt_am_header_t reply = {.tag = header->tag, .bytes = (uint32_t)bytes};
    char *data = exposure->data + header->value;

    if (header->kind == TT_AM_PUT) {
        memcpy(data, payload, bytes);
        reply.kind = TT_AM_PUT_ACK;
        tt_am_send_copy(peer, reply, NULL, 0);
    } else {
        reply.kind = TT_AM_GET_REPLY;
        tt_am_send_from(peer, reply, data, bytes);
    }
}

void tt_exposure_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                      size_t bytes)
{
    tt_transport_t *transport = peer->transport;
    tt_range_t *id = tt_map_find(&transport->exposures, header->id, 1);
    tt_exposure_t *exposure = id ? TT_CONTAINER(id, tt_exposure_t, id) : NULL;
    size_t wanted = header->kind == TT_AM_GET ? header->bytes : bytes;

    if (!exposure || header->value > exposure->bytes || wanted > exposure->bytes - header->value ||
        (header->kind == TT_AM_PUT && !exposure->is_writable) ||
        (header->kind == TT_AM_ATS && !exposure->on_read)) {
        tt_failed(transport, TUTTI_ERR_MISMATCH, peer->rank,
                  "%s accessed memory that %s does not expose",
                  tt_who_is(transport, peer->rank).text, tt_who_am_i(transport).text);
        return;
    }
    if (exposure->completion)
        exposure->completion->moved = true;
    if (header->kind == TT_AM_ATS) {
        tt_withdraw(transport, exposure);
        exposure->on_read(peer, exposure);
    } else {
        serve(peer, exposure, header, payload, wanted);
    }
}
