#include "ucx_transport/ucp/emulated_rma.h"

#include "ucx_transport/state.h"

typedef enum { SEND_DATA, RECEIVE_DATA, CONFIRM, FINISHED } task_t;

typedef struct {
    uint64_t task;
    uint64_t number;
    uint64_t address;
    uint64_t bytes;
} emulated_rma_t;

static uint64_t post(tt_transport_t *transport, task_t task, tt_rma_range_t remote)
{
    emulated_rma_t emulated_rma = {task, ++transport->emulated_rmas_posted, remote.address,
                                   remote.bytes};

    if (tt_am_post(transport, remote.peer, TT_BOX_EMULATED_RMA, &emulated_rma,
                   sizeof emulated_rma) != TUTTI_OK)
        transport->am_lost = true;
    return emulated_rma.number;
}

void tt_remote_read(tt_transport_t *transport, tt_op_t *op, void *data, tt_rma_range_t remote,
                    const tt_memh_t *memh)
{
    tt_net_t *net = &transport->net;

    if (tt_net_has_rma(net, remote.peer))
        tt_net_get(net, op, data, remote.bytes, remote.address, remote.key, memh);
    else
        tt_net_recv(net, op, data, remote.bytes,
                    tt_tag(TT_TAG_FROM_TARGET, remote.peer, post(transport, SEND_DATA, remote)),
                    UINT64_MAX, memh);
}

void tt_remote_write(tt_transport_t *transport, tt_op_t *op, tt_op_t *arrival, const void *data,
                     tt_rma_range_t remote, const tt_memh_t *memh)
{
    tt_net_t *net = &transport->net;

    if (tt_net_has_rma(net, remote.peer)) {
        tt_net_put(net, op, data, remote.bytes, remote.address, remote.key, memh);
        tt_net_flush(net, arrival, remote.peer);
        return;
    }
    uint64_t number = post(transport, RECEIVE_DATA, remote);
    tt_net_send(net, op, remote.peer, data, remote.bytes,
                tt_tag(TT_TAG_TO_TARGET, transport->params.rank, number), memh, false);
    tt_net_recv(net, arrival, NULL, 0, tt_tag(TT_TAG_FROM_TARGET, remote.peer, number), UINT64_MAX,
                NULL);
}

bool tt_emulated_rma_continue(tt_transport_t *transport, tt_packet_t *packet)
{
    tt_net_t *net = &transport->net;
    emulated_rma_t emulated_rma;

    memcpy(&emulated_rma, packet->data, sizeof emulated_rma);
    if (emulated_rma.task == FINISHED || packet->op.status != UCS_OK)
        return false;
    tt_net_expect(net, packet->source);

    void *data = (void *)(uintptr_t)emulated_rma.address;
    if (emulated_rma.task == RECEIVE_DATA)
        tt_net_recv(net, &packet->op, data, emulated_rma.bytes,
                    tt_tag(TT_TAG_TO_TARGET, packet->source, emulated_rma.number), UINT64_MAX,
                    NULL);
    else
        tt_net_send(net, &packet->op, packet->source, data,
                    emulated_rma.task == CONFIRM ? 0 : emulated_rma.bytes,
                    tt_tag(TT_TAG_FROM_TARGET, transport->params.rank, emulated_rma.number), NULL,
                    false);
    emulated_rma.task = emulated_rma.task == RECEIVE_DATA ? CONFIRM : FINISHED;
    memcpy(packet->data, &emulated_rma, sizeof emulated_rma);
    return true;
}
