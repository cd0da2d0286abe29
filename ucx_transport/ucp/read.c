/* The read link: each piece of a transfer is a rendezvous. The sender says that it is ready, the
 * receiver reads the piece and acknowledges it. A piece is the caller's own memory if that is long
 * enough to be worth exposing, and otherwise a copy in a bounce buffer. */
#include <stdlib.h>

#include "ucx_transport/ucp/peer.h"

/* A long piece on a slow link must not look like a stall. */
static tt_progress_t signs_of_progress(tt_read_state_t *read)
{
    bool moved = read->completion.moved;

    read->completion.moved = false;
    return moved ? TT_MOVED : TT_IDLE;
}

static void on_read(tt_peer_t *peer, tt_exposure_t *exposure)
{
    (void)exposure;
    tt_ucp_peer(peer)->read.was_read = true;
}

static tt_progress_t offer_piece(tt_peer_t *peer, tt_transfer_t *transfer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    tt_read_state_t *read = &ucp->read;
    tt_iov_iter_t *iter = &transfer->iter;
    tt_descriptor_t descriptor;

    read->exposure = (tt_exposure_t){.data = tt_iter_data(iter),
                                     .bytes = tt_iter_contiguous(iter),
                                     .completion = &read->completion,
                                     .on_read = on_read};
    if (read->exposure.bytes >= TT_ZERO_COPY_FROM || !iter->left) {
        tt_iter_skip(iter, read->exposure.bytes);
    } else {
        read->exposure.bytes = tt_fragment(iter->left, ucp->fragment_bytes, transfer->unit);
        if (tt_ucp_new_op(peer, ucp->paths, read->exposure.bytes, &read->copy) == TT_FAILED)
            return TT_FAILED;
        read->exposure.data = read->copy->data;
        tt_iter_pack(iter, false, read->copy->data, read->exposure.bytes);
    }
    if (!tt_expose(peer->transport, peer, &read->exposure, &descriptor))
        return tt_failed_here(peer->transport, tt_no_memory("a transfer"));
    read->is_offering = true;
    if (!tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_READY, .value = transfer->signature},
                         &descriptor, tt_descriptor_bytes(&descriptor)))
        return TT_FAILED;
    tt_am_push(peer);
    return TT_MOVED;
}

static tt_progress_t send_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_read_state_t *read = &tt_ucp_peer(peer)->read;

    (void)transport;
    if (transfer->turn != peer->sends.serving)
        return TT_IDLE;
    if (!read->is_offering)
        return offer_piece(peer, transfer);
    if (!read->was_read)
        return signs_of_progress(read);
    read->is_offering = read->was_read = false;
    tt_ucp_release(peer, &read->copy);
    if (transfer->iter.left)
        return offer_piece(peer, transfer);
    peer->sends.serving++;
    return TT_DONE;
}

static void on_access_end(tt_peer_t *peer, tt_access_t *access)
{
    (void)access;
    tt_ucp_peer(peer)->read.has_read = true;
}

static tt_progress_t read_piece(tt_peer_t *peer, tt_transfer_t *transfer)
{
    tt_read_state_t *read = &tt_ucp_peer(peer)->read;
    const tt_descriptor_t *remote = (const void *)read->ready->payload;

    if (read->ready->header.value != transfer->signature ||
        remote->reference.bytes > transfer->iter.left)
        return tt_failed_signature(peer->transport, peer->rank);
    read->reading = read->ready;
    read->ready = NULL;
    read->access = (tt_access_t){.remote = remote,
                                 .bytes = remote->reference.bytes,
                                 .local = transfer,
                                 .acknowledges = true,
                                 .completion = &read->completion,
                                 .on_end = on_access_end};
    tt_access_start(peer, &read->access);
    return TT_MOVED;
}

static tt_progress_t recv_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_read_state_t *read = &tt_ucp_peer(peer)->read;

    (void)transport;
    if (transfer->turn != peer->receives.serving)
        return TT_IDLE;
    if (!read->reading)
        return read->ready ? read_piece(peer, transfer) : TT_IDLE;
    if (!read->has_read)
        return signs_of_progress(read);
    free(read->reading);
    read->reading = NULL;
    read->has_read = false;
    if (transfer->iter.left)
        return TT_MOVED;
    peer->receives.serving++;
    return TT_DONE;
}

const tt_link_t tt_read_link = {
    .name = TUTTI_LINK_READ,
    .send = send_transfer,
    .recv = recv_transfer,
    TT_UCP_LINK_ENTRIES,
};
