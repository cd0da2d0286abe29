/* The tag link: each fragment of a transfer is one UCX tagged message. It lands in the caller's
 * memory, or in a slot from which it is reduced. */
#include "ucx_transport/ucp/peer.h"

static tt_progress_t advance(tt_transport_t *transport, tt_transfer_t *transfer, tt_turns_t *turns,
                             tt_pipeline_t *pipeline, __typeof__(tt_pipeline_send) *move)
{
    if (transfer->turn != turns->serving)
        return TT_IDLE;
    if (!transfer->begun)
        tt_pipeline_begin(pipeline, transfer, transfer->iter.left, NULL, 0);
    if (TT_UNLIKELY(pipeline->has_head_start))
        tt_pipeline_adopt(pipeline);
    transfer->begun = true;

    tt_progress_t step = move(transport, pipeline, transfer);
    turns->serving += step == TT_DONE;
    return step;
}

tt_progress_t tt_tag_send(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;

    return advance(transport, transfer, &peer->sends, &peer->stream->out, tt_pipeline_send);
}

tt_progress_t tt_tag_recv(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;

    return advance(transport, transfer, &peer->receives, &peer->stream->in, tt_pipeline_recv);
}
