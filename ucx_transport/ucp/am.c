#include "ucx_transport/ucp/am.h"

#include <stdlib.h>

#include "ucx_transport/state.h"
#include "ucx_transport/ucp/emulated_rma.h"
#include "ucx_transport/window.h"

#define HANDLER 0
#define ENVELOPE (offsetof(tt_packet_t, data) - offsetof(tt_packet_t, source))

static char *travelling_part(tt_packet_t *packet)
{
    return (char *)packet + offsetof(tt_packet_t, source);
}

/* Only queues the packet: UCX must not be called from its own callback. */
static ucs_status_t on_arrival(void *argument, const void *header, size_t header_bytes, void *data,
                               size_t bytes, const ucp_am_recv_param_t *param)
{
    tt_transport_t *transport = argument;
    tt_packet_t *packet = bytes >= ENVELOPE ? malloc(sizeof *packet + bytes) : NULL;

    (void)header, (void)header_bytes, (void)param;
    if (!packet) {
        transport->am_lost = true;
        return UCS_OK;
    }
    packet->bytes = bytes - ENVELOPE;
    memcpy(travelling_part(packet), data, bytes);
    STAILQ_INSERT_TAIL(&transport->inbox, packet, inbox_link);
    return UCS_OK;
}

tutti_status_t tt_am_open(tt_transport_t *transport)
{
    ucp_am_handler_param_t param = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = HANDLER,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_arrival,
        .arg = transport};
    ucs_status_t status = ucp_worker_set_am_recv_handler(transport->net.worker, &param);

    if (status != UCS_OK)
        return tt_fail(TUTTI_ERR_SYSTEM, "UCX cannot take active messages: %s",
                       ucs_status_string(status));
    return TUTTI_OK;
}

static bool keep_busy(tt_transport_t *transport, tt_packet_t *packet)
{
    while (!packet->op.request && packet->is_emulated_rma &&
           tt_emulated_rma_continue(transport, packet))
        continue;
    return packet->op.request != NULL;
}

static void empty_outbox(tt_transport_t *transport)
{
    for (tt_packet_t *packet = LIST_FIRST(&transport->outbox), *next; packet; packet = next) {
        next = LIST_NEXT(packet, outbox_link);
        if (transport->net.worker && keep_busy(transport, packet))
            continue;
        LIST_REMOVE(packet, outbox_link);
        free(packet);
    }
}

tutti_status_t tt_am_post(tt_transport_t *transport, int peer, int box, const void *data,
                          size_t bytes)
{
    tt_packet_t *packet = malloc(sizeof *packet + bytes);

    if (!packet)
        return tt_no_memory("an active message");
    packet->bytes = bytes;
    packet->is_emulated_rma = false;
    packet->op.status = UCS_OK;
    packet->source = transport->params.rank;
    packet->box = box;
    if (bytes)
        memcpy(packet->data, data, bytes);
    if (peer == transport->params.rank) {
        STAILQ_INSERT_TAIL(&transport->inbox, packet, inbox_link);
        return TUTTI_OK;
    }
    LIST_INSERT_HEAD(&transport->outbox, packet, outbox_link);
    tt_net_post(&transport->net, &packet->op, peer, HANDLER, travelling_part(packet),
                ENVELOPE + bytes);
    if (packet->op.status == UCS_ERR_UNREACHABLE)
        transport->unreachable = &transport->peers[peer];
    if (packet->op.status != UCS_ERR_NO_MEMORY)
        return TUTTI_OK;
    return tt_no_memory("an active message");
}

static void open_own_packet(tt_transport_t *transport, tt_packet_t *packet)
{
    if (packet->box == TT_BOX_NOTIFY) {
        tt_window_deliver(transport, packet->data, packet->bytes);
        free(packet);
        return;
    }
    packet->is_emulated_rma = true;
    packet->op = (tt_op_t){.status = UCS_OK};
    LIST_INSERT_HEAD(&transport->outbox, packet, outbox_link);
    keep_busy(transport, packet);
}

tt_progress_t tt_am_collect(tt_transport_t *transport, tt_packet_t **packet)
{
    if (transport->am_lost)
        return tt_failed_here(transport, tt_no_memory("an active message"));
    if (transport->net.pinning.exhausted)
        return tt_failed_here(transport, tt_pinning_explain_exhaustion(&transport->net.pinning));
    if (transport->unreachable) {
        int peer = transport->unreachable->rank;

        transport->unreachable = NULL;
        return tt_failed_op(transport, peer, &(tt_op_t){.status = UCS_ERR_UNREACHABLE});
    }
    while ((*packet = STAILQ_FIRST(&transport->inbox))) {
        STAILQ_REMOVE_HEAD(&transport->inbox, inbox_link);
        if ((*packet)->box >= 0)
            return TT_MOVED;
        open_own_packet(transport, *packet);
    }
    empty_outbox(transport);
    return TT_IDLE;
}

void tt_am_close(tt_transport_t *transport)
{
    empty_outbox(transport);
    while (!STAILQ_EMPTY(&transport->inbox)) {
        tt_packet_t *packet = STAILQ_FIRST(&transport->inbox);

        STAILQ_REMOVE_HEAD(&transport->inbox, inbox_link);
        free(packet);
    }
}
