/* The read link: notify, read, notify. The sender says "ready" with the place of a piece, the
 * receiver fetches it with UCX gets and says "done". A piece is the caller's own memory where that
 * is registered or large enough to be worth registering, and otherwise a copy in a slot. */
#include "ucx_transport/memory_state.h"
#include "ucx_transport/ucp/bounce.h"
#include "ucx_transport/ucp/peer.h"

#define REGISTERED_FROM (4 * TT_KIB)
#define BORROWED_FROM (64 * TT_KIB)
#define READY_HEADER offsetof(tt_ready_t, key)

/* The region through which the peer can read the next run in place, or NULL. */
static const tt_memh_t *memh_in_place(tt_transport_t *transport, tt_exposer_t *exposer,
                                      const tt_iov_iter_t *iter)
{
    size_t bytes = tt_iter_contiguous(iter);
    const char *data = tt_iter_data(iter);
    const tt_memh_t *memh =
        bytes >= REGISTERED_FROM ? tt_memory_memh(transport, data, bytes) : NULL;

    if (!memh && bytes >= BORROWED_FROM &&
        tt_memh_borrow(&transport->net, data, bytes, &exposer->borrowed))
        return &exposer->borrowed;
    return memh;
}

/* Returns how many bytes of the key must travel. Place 0 is for borrowed regions. */
static size_t attach_key(tt_exposer_t *exposer, const tt_memh_t *memh)
{
    size_t place = memh == &exposer->borrowed ? 0 : 1 + memh->id % (TT_RKEY_PLACES - 1);

    exposer->ready.key_place = place;
    if (exposer->known_memhs[place] == memh->id)
        return 0;
    exposer->known_memhs[place] = memh->id;
    memcpy(exposer->ready.key, memh->key, memh->key_bytes);
    return memh->key_bytes;
}

static tt_progress_t expose_piece(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_exposer_t *exposer = &transfer->peer->stream->exposer;
    tt_iov_iter_t *iter = &transfer->iter;
    tt_ready_t *ready = &exposer->ready;
    tt_net_t *net = &transport->net;
    int peer = transfer->peer->rank;
    const tt_memh_t *memh = memh_in_place(transport, exposer, iter);

    if (memh) {
        ready->address = (uintptr_t)tt_iter_data(iter);
        ready->bytes = tt_iter_contiguous(iter);
        tt_iter_skip(iter, ready->bytes);
    } else {
        if (tt_slot_take(transport, &exposer->slot) == TT_FAILED)
            return TT_FAILED;
        memh = &exposer->slot->memh;
        ready->address = (uintptr_t)exposer->slot->segment.base;
        ready->bytes = tt_fragment(iter->left, transport->slot_bytes, transfer->unit);
        tt_iter_pack(iter, false, exposer->slot->segment.base, ready->bytes);
    }
    if (memh->key_bytes > TT_RKEY_BYTES)
        return tt_failed_here(transport, tt_fail(TUTTI_ERR_UNSUPPORTED,
                                                 "a remote key of %zu bytes exceeds %d; name fewer "
                                                 "devices in UCX_NET_DEVICES",
                                                 memh->key_bytes, TT_RKEY_BYTES));
    exposer->waiting = true;
    net->exposures++;
    tt_net_recv(net, &exposer->done_op, NULL, 0, tt_tag(TT_TAG_DONE, peer, 0), UINT64_MAX, NULL);
    tt_net_send(net, &exposer->ready_op, peer, ready, READY_HEADER + attach_key(exposer, memh),
                tt_tag(TT_TAG_READY, transport->params.rank, transfer->signature), NULL, false);
    return TT_MOVED;
}

tt_progress_t tt_read_send(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_exposer_t *exposer = &peer->stream->exposer;

    if (transfer->turn != peer->sends.serving)
        return TT_IDLE;
    if (!exposer->waiting)
        return expose_piece(transport, transfer);
    if (!exposer->ready_op.request && exposer->ready_op.status != UCS_OK)
        return tt_failed_op(transport, peer->rank, &exposer->ready_op);
    if (exposer->ready_op.request || exposer->done_op.request)
        return TT_IDLE;
    if (exposer->done_op.status != UCS_OK)
        return tt_failed_op(transport, peer->rank, &exposer->done_op);

    exposer->waiting = false;
    transport->net.exposures--;
    tt_slot_give_back(transport, &exposer->slot);
    tt_memh_close(&transport->net, &exposer->borrowed);
    if (transfer->iter.left)
        return expose_piece(transport, transfer);
    peer->sends.serving++;
    return TT_DONE;
}

static tt_progress_t accept_ready(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_ucp_peer_t *stream = transfer->peer->stream;
    const tt_ready_t *ready = &stream->reader.ready;
    const tt_op_t *op = &stream->reader.op;
    int peer = transfer->peer->rank;

    if (op->tag != tt_tag(TT_TAG_READY, peer, transfer->signature) || op->bytes < READY_HEADER ||
        ready->bytes > transfer->iter.left)
        return tt_failed_signature(transport, peer);

    tt_rkey_t *key = &stream->reader.keys[ready->key_place % TT_RKEY_PLACES];
    if (op->bytes > READY_HEADER) {
        tt_rkey_close(key);
        if (tt_rkey_open(transport, peer, ready->key, key) == TT_FAILED)
            return TT_FAILED;
    }
    tt_pipeline_begin(&stream->in, transfer, ready->bytes, key, ready->address);
    stream->reader.phase = TT_READER_READING;
    return TT_MOVED;
}

static tt_progress_t read_piece(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_ucp_peer_t *stream = transfer->peer->stream;
    tt_progress_t step = tt_pipeline_recv(transport, &stream->in, transfer);

    if (step != TT_DONE)
        return step;
    tt_net_send(&transport->net, &stream->reader.op, transfer->peer->rank, NULL, 0,
                tt_tag(TT_TAG_DONE, transport->params.rank, 0), NULL, false);
    stream->reader.phase = TT_READER_REPLYING;
    return TT_MOVED;
}

tt_progress_t tt_read_recv(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_reader_t *reader = &peer->stream->reader;

    if (transfer->turn != peer->receives.serving || reader->op.request)
        return TT_IDLE;
    if (reader->op.status != UCS_OK)
        return tt_failed_op(transport, peer->rank, &reader->op);
    switch (reader->phase) {
    case TT_READER_IDLE:
        tt_net_recv(&transport->net, &reader->op, &reader->ready, sizeof reader->ready,
                    tt_tag(TT_TAG_READY, peer->rank, 0), ~TT_TAG_BODY, NULL);
        reader->phase = TT_READER_WAITING;
        return TT_MOVED;
    case TT_READER_WAITING:
        return accept_ready(transport, transfer);
    case TT_READER_READING:
        return read_piece(transport, transfer);
    case TT_READER_REPLYING:
        break;
    }
    reader->phase = TT_READER_IDLE;
    if (transfer->iter.left)
        return TT_MOVED;
    peer->receives.serving++;
    return TT_DONE;
}
