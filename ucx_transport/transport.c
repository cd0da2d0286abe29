/* Hands transfers to their links, and advances UCX. */
#include <sched.h>
#include <stdlib.h>

#include "ucx_transport/ucp/hooks.h"
#include "ucx_transport/ucp/peer.h"
#include "util/system.h"

/* A neighbour may have died in the middle of writing to a window. */
#define WRITER_SECONDS 0.5

static TT_COLD tt_progress_t open_stream(tt_transport_t *transport, tt_peer_t *peer)
{
    tt_net_expect(&transport->net, peer->rank);
    peer->stream = calloc(1, sizeof *peer->stream);
    return peer->stream ? TT_DONE : tt_failed_here(transport, tt_no_memory("a link to a peer"));
}

TT_INLINE tt_progress_t start(tt_transport_t *transport, tt_peer_t *peer, tt_turns_t *turns,
                              const tt_advance_fn *by_link, tt_transfer_t *transfer)
{
    if (TT_UNLIKELY(!peer->neighbour && !peer->stream) && open_stream(transport, peer) == TT_FAILED)
        return TT_FAILED;
    transfer->signature = tt_transfer_signature(transfer->signature, transfer->iter.left);
    transfer->begun = transfer->exposed = false;
    transfer->turn = turns->issued++;
    transfer->peer = peer;
    transfer->advance = by_link[peer->link];
    return transfer->advance(transport, transfer);
}

tt_progress_t tt_transport_send(tt_transport_t *transport, int rank, tt_transfer_t *transfer)
{
    static const tt_advance_fn by_link[] = {tt_tag_send, tt_read_send, tt_mapped_send};
    tt_peer_t *peer = &transport->peers[rank];

    peer->bytes_sent += transfer->iter.left;
    return start(transport, peer, &peer->sends, by_link, transfer);
}

tt_progress_t tt_transport_recv(tt_transport_t *transport, int rank, tt_transfer_t *transfer)
{
    static const tt_advance_fn by_link[] = {tt_tag_recv, tt_read_recv, tt_mapped_recv};
    tt_peer_t *peer = &transport->peers[rank];

    return start(transport, peer, &peer->receives, by_link, transfer);
}

bool tt_transport_progress(tt_transport_t *transport, bool serve)
{
    tt_net_t *net = &transport->net;

    if ((!serve && LIST_EMPTY(&net->pending)) || !net->worker)
        return false;
    return TT_UNLIKELY(net->pinning.limit) ? tt_net_progress_watched(net)
                                           : ucp_worker_progress(net->worker) != 0;
}

void tt_transport_abandon(tt_transport_t *transport)
{
    tt_presence_t *presence = transport->host.presence;
    double deadline = tt_now() + WRITER_SECONDS;

    if (presence && !atomic_exchange(&presence->abandoned, true))
        while (atomic_load(&presence->writers) && tt_now() < deadline)
            sched_yield();
    tt_fence(memory_order_seq_cst);
    tt_net_abandon(&transport->net);
}

tt_progress_t tt_transport_flush(tt_transport_t *transport,
                                 bool (*has_left)(void *context, int peer), void *context)
{
    tt_net_t *net = &transport->net;
    tt_progress_t step = TT_DONE;

    tt_ucx_mute(transport->params.log);
    for (int peer = 0; net->worker && peer < transport->params.size; peer++) {
        tt_endpoint_t *endpoint = net->endpoints[peer];

        if (!endpoint || has_left(context, peer))
            continue;
        if (!endpoint->flushing)
            tt_net_flush(net, &endpoint->flush, peer);
        endpoint->flushing = true;
        if (endpoint->flush.request)
            step = TT_IDLE;
    }
    tt_ucx_mute(NULL);
    return step;
}

void tt_transport_expect_ring(tt_transport_t *transport)
{
    if (transport->host.presence)
        atomic_store(&transport->host.presence->expects_ring, true);
}

bool tt_transport_arm(tt_transport_t *transport, int *fd)
{
    tt_net_t *net = &transport->net;

    *fd = net->worker ? net->event_fd : -1;
    return !net->worker || ucp_worker_arm(net->worker) == UCS_OK;
}

const tt_transport_facts_t *tt_transport_facts(const tt_transport_t *transport)
{
    return &transport->facts;
}

void tt_transport_describe(const tt_transport_t *transport, int peer, tutti_peer_info_t *info)
{
    const tt_shm_peer_t *neighbour = transport->peers[peer].neighbour;

    info->link = transport->peers[peer].link;
    info->host = transport->params.host_of[peer];
    info->has_endpoint = transport->net.endpoints[peer] != NULL;
    info->bytes_sent =
        transport->peers[peer].bytes_sent + (neighbour ? neighbour->fast_path_bytes : 0);
}

tutti_link_t tt_transport_link(const tt_transport_t *transport, int peer)
{
    return transport->peers[peer].link;
}

tt_shm_peer_t *tt_transport_neighbour(const tt_transport_t *transport, int peer)
{
    return transport->peers[peer].neighbour;
}
