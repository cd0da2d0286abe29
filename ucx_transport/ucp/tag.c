/* The tag link: each fragment of a transfer is one UCX tagged message. A transfer posts its
 * fragments as soon as the one before it has posted all of its own, so the pipeline stays full. */
#include "ucx_transport/ucp/peer.h"

/* A sender that never hears back, such as a broadcast's root, would fill the receiver's memory. So
 * it may be only this far ahead. UCX keeps even a short message in a large buffer, hence the least
 * weight. */
#define BACKLOG_LIMIT (16 * TT_MIB)
#define LEAST_WEIGHT (64 * TT_KIB)

/* After this many fragments, other transfers get their turn. */
#define SENDS_IN_A_TURN 4

/* With the fragment's number in it, a lost fragment cannot go unnoticed. */
TT_INLINE uint64_t tag_of(uint64_t address, uint64_t signature, uint64_t fragment)
{
    return address << TT_SIGNATURE_BITS | (tt_mix(signature, fragment) & TT_SIGNATURE_MASK);
}

TT_INLINE uint64_t incoming_tag(const tt_peer_t *peer, uint64_t signature, uint64_t fragment)
{
    return tag_of(peer->transport->address->start + (uint64_t)peer->rank, signature, fragment);
}

TT_INLINE bool has_credit(const tt_tag_state_t *tag)
{
    return tag->sent_weight - tag->credited_weight < BACKLOG_LIMIT;
}

/* Of the fragment that was put into the pipeline last. */
TT_INLINE void start_send(tt_peer_t *peer, tt_op_t *op, uint64_t signature)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    uint64_t fragment = ucp->tag.out.posted - 1;

    ucp->tag.sent_weight += tt_max(op->bytes, LEAST_WEIGHT);
    tt_lock_job(peer);
    tt_op_send(op, tt_path_for(peer, fragment)->endpoint,
               tag_of(peer->address, signature, fragment), op->bytes < TT_ZERO_COPY_FROM);
    tt_unlock_job(peer);
}

TT_INLINE void start_receive(tt_peer_t *peer, tt_op_t *op)
{
    tt_lock_job(peer);
    tt_op_recv(op, incoming_tag(peer, 0, 0));
    tt_unlock_job(peer);
}

TT_INLINE bool is_as_expected(const tt_peer_t *peer, const tt_pipeline_t *in, const tt_op_t *op,
                              uint64_t signature)
{
    return op->received_bytes == op->bytes &&
           op->received_tag == incoming_tag(peer, signature, in->retired);
}

TT_INLINE void give_credit(tt_peer_t *peer, size_t bytes)
{
    tt_tag_state_t *tag = &tt_ucp_peer(peer)->tag;

    tag->received_weight += tt_max(bytes, LEAST_WEIGHT);
    if (TT_LIKELY(tag->received_weight - tag->announced_weight < BACKLOG_LIMIT / 2))
        return;
    tag->announced_weight = tag->received_weight;
    tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_TAG_CREDIT, .value = tag->received_weight},
                    NULL, 0);
    tt_am_push(peer);
}

/* Returns whether the transfer has fragments to post now. */
static bool is_posting(tt_transfer_t *transfer, uint32_t turn, tt_pipeline_t *pipeline,
                       bool *has_head_start)
{
    if (transfer->turn != turn)
        return false;
    if (!transfer->begun && !*has_head_start)
        tt_pipeline_begin(transfer->peer, pipeline, transfer, transfer->iter.left);
    TT_ASSERT(!*has_head_start || (*tt_pipeline_oldest(pipeline))->bytes == transfer->iter.left);
    transfer->begun = true;
    *has_head_start = false;
    return true;
}

static void pass_turn_if_posted(tt_transfer_t *transfer, uint32_t *turn,
                                const tt_pipeline_t *pipeline)
{
    if (transfer->turn != *turn || !tt_pipeline_has_posted_all(pipeline))
        return;
    transfer->awaiting = (uint32_t)pipeline->posted;
    ++*turn;
}

static bool has_ended(const tt_transfer_t *transfer, uint32_t posting_turn,
                      const tt_pipeline_t *pipeline)
{
    return transfer->begun && transfer->turn != posting_turn &&
           transfer->awaiting == (uint32_t)pipeline->retired;
}

/* As tt_pipeline_test, if the oldest fragment is this transfer's. */
static tt_progress_t test_own(const tt_transfer_t *transfer, const tt_turns_t *turns,
                              uint32_t posting_turn, tt_pipeline_t *pipeline)
{
    return transfer->turn == turns->serving && !has_ended(transfer, posting_turn, pipeline)
               ? tt_pipeline_test(transfer->peer, pipeline)
               : TT_IDLE;
}

static tt_progress_t outcome(const tt_transfer_t *transfer, tt_turns_t *turns,
                             uint32_t posting_turn, const tt_pipeline_t *pipeline, bool moved)
{
    if (!has_ended(transfer, posting_turn, pipeline))
        return moved ? TT_MOVED : TT_IDLE;
    turns->serving++;
    return TT_DONE;
}

static tt_progress_t send_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_tag_state_t *tag = &tt_ucp_peer(peer)->tag;
    tt_progress_t progress = TT_MOVED;
    bool moved = false;
    tt_op_t *op;

    (void)transport;
    if (tt_ucp_connect(peer) == TT_FAILED)
        return TT_FAILED;
    /* A send often ends at once, and its buffer then serves the next fragment while it is hot. */
    for (int i = 0; i < SENDS_IN_A_TURN && progress == TT_MOVED; i++) {
        progress = is_posting(transfer, tag->posting_send, &tag->out, &tag->send_has_head_start) &&
                           has_credit(tag)
                       ? tt_pipeline_next(peer, &tag->out, transfer, true, &op)
                       : TT_IDLE;
        if (progress == TT_MOVED)
            start_send(peer, op, transfer->signature);
        moved |= progress == TT_MOVED;
        pass_turn_if_posted(transfer, &tag->posting_send, &tag->out);

        tt_progress_t oldest;
        for (; (oldest = test_own(transfer, &peer->sends, tag->posting_send, &tag->out)) == TT_DONE;
             moved = true)
            tt_pipeline_retire(peer, &tag->out, transfer, true);
        if (progress == TT_FAILED || oldest == TT_FAILED)
            return TT_FAILED;
    }
    return outcome(transfer, &peer->sends, tag->posting_send, &tag->out, moved);
}

static tt_progress_t accept_fragment(tt_peer_t *peer, tt_transfer_t *transfer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    tt_pipeline_t *in = &ucp->tag.in;
    const tt_op_t *op = *tt_pipeline_oldest(in);

    if (TT_UNLIKELY(!is_as_expected(peer, in, op, transfer->signature)))
        return tt_failed_signature(peer->transport, peer->rank);
    /* A fragment of this size may have been read straight from the sender's memory. */
    if (op->bytes >= TT_ZERO_COPY_FROM && tt_worker_of(peer)->pinning.needed) {
        tt_ucp_catch_up(peer);
        if (ucp->has_abandoned && in->retired >= ucp->whole_fragments)
            return tt_ucp_failed_abandoned(peer);
    }
    give_credit(peer, op->bytes);
    tt_pipeline_retire(peer, in, transfer, false);
    return TT_DONE;
}

static tt_progress_t recv_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_tag_state_t *tag = &tt_ucp_peer(peer)->tag;
    tt_progress_t progress = TT_IDLE;
    bool moved = false;
    tt_op_t *op;

    (void)transport;
    if (is_posting(transfer, tag->posting_recv, &tag->in, &tag->recv_has_head_start)) {
        for (; (progress = tt_pipeline_next(peer, &tag->in, transfer, false, &op)) == TT_MOVED;
             moved = true)
            start_receive(peer, op);
        pass_turn_if_posted(transfer, &tag->posting_recv, &tag->in);
    }
    while (progress != TT_FAILED && (progress = test_own(transfer, &peer->receives,
                                                         tag->posting_recv, &tag->in)) == TT_DONE) {
        progress = accept_fragment(peer, transfer);
        moved = true;
    }
    return progress == TT_FAILED
               ? TT_FAILED
               : outcome(transfer, &peer->receives, tag->posting_recv, &tag->in, moved);
}

/* The fast path's fragment goes into the pipeline as a whole transfer would, so that the real
 * transfer can take it over. NULL if there is no memory for it, which that transfer will find too.
 */
TT_INLINE tt_op_t *begin_head_start(tt_peer_t *peer, tt_pipeline_t *pipeline, size_t bytes)
{
    tt_op_t *op = NULL;

    TT_ASSERT(bytes < TT_SHORT_BYTES && pipeline->posted == pipeline->retired);
    tt_lock_job(peer);
    tt_op_new(tt_path_for(peer, pipeline->posted)->worker, peer->transport, bytes, &op);
    tt_unlock_job(peer);
    if (TT_UNLIKELY(!op))
        return NULL;
    pipeline->ops[pipeline->posted++ % TT_PIPELINE_DEPTH] = op;
    pipeline->bytes_in_flight += bytes;
    pipeline->any_posted = true;
    return op;
}

static bool fast_send(tt_peer_t *peer, const void *data, size_t bytes, uint64_t signature)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    tt_op_t *op = ucp->is_connected && has_credit(&ucp->tag)
                      ? begin_head_start(peer, &ucp->tag.out, bytes)
                      : NULL;

    if (TT_UNLIKELY(!op))
        return false;
    if (bytes)
        memcpy(op->data, data, bytes);
    start_send(peer, op, signature);
    ucp->tag.send_has_head_start = tt_op_status(op) != UCS_OK;
    if (TT_UNLIKELY(ucp->tag.send_has_head_start))
        return false;
    tt_pipeline_drop_oldest(peer, &ucp->tag.out);
    return true;
}

static const char *fast_recv(tt_peer_t *peer, size_t bytes, uint64_t signature, unsigned spins)
{
    tt_tag_state_t *tag = &tt_ucp_peer(peer)->tag;
    tt_op_t *op = begin_head_start(peer, &tag->in, bytes);

    if (TT_UNLIKELY(!op))
        return NULL;
    start_receive(peer, op);
    for (unsigned polls = 0; tt_op_status(op) == UCS_INPROGRESS && polls <= spins; polls++)
        tt_job_transport_poll_for(peer->transport->job, peer->transport);
    tag->recv_has_head_start =
        tt_op_status(op) != UCS_OK || !is_as_expected(peer, &tag->in, op, signature);
    if (TT_UNLIKELY(tag->recv_has_head_start))
        return NULL;
    return bytes ? op->data : "";
}

static void fast_release(tt_peer_t *peer)
{
    give_credit(peer, 0);
    tt_pipeline_drop_oldest(peer, &tt_ucp_peer(peer)->tag.in);
}

const tt_link_t tt_tag_link = {
    .name = TUTTI_LINK_TAG,
    .send = send_transfer,
    .recv = recv_transfer,
    .fast_send = fast_send,
    .fast_recv = fast_recv,
    .fast_release = fast_release,
    TT_UCP_LINK_ENTRIES,
};
