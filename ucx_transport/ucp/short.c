/* Each message is in the next lane of its pipeline, so that a transfer can adopt it. It goes
 * through a slot, so UCX holds nothing of the caller's if the call fails before then. */
#include "ucx_transport/ucp/short.h"

#include "ucx_transport/ucp/bounce.h"
#include "ucx_transport/ucp/peer.h"

TT_INLINE tt_fragment_t *take_fragment(tt_transport_t *transport, tt_pipeline_t *pipeline,
                                       size_t bytes)
{
    tt_fragment_t *fragment = tt_pipeline_next_fragment(pipeline);

    fragment->bytes = bytes;
    fragment->slot = NULL;
    if (bytes && (transport->slot_refused || tt_slot_take(transport, &fragment->slot) == TT_FAILED))
        return NULL;
    pipeline->has_head_start = true;
    return fragment;
}

TT_INLINE char *data_of(const tt_fragment_t *fragment)
{
    return fragment->slot ? fragment->slot->segment.base : NULL;
}

TT_INLINE const tt_memh_t *memh_of(const tt_fragment_t *fragment)
{
    return fragment->slot ? &fragment->slot->memh : NULL;
}

TT_INLINE void finish(tt_transport_t *transport, tt_pipeline_t *pipeline, tt_fragment_t *fragment)
{
    pipeline->has_head_start = false;
    tt_slot_give_back(transport, &fragment->slot);
}

bool tt_short_send(tt_transport_t *transport, int peer, const void *data, size_t bytes,
                   uint64_t signature)
{
    tt_ucp_peer_t *stream = transport->peers[peer].stream;
    tt_fragment_t *fragment = stream && !tt_pipeline_must_confirm(&stream->out, bytes)
                                  ? take_fragment(transport, &stream->out, bytes)
                                  : NULL;

    if (TT_UNLIKELY(!fragment))
        return false;
    if (fragment->slot)
        memcpy(fragment->slot->segment.base, data, bytes);
    tt_net_send(&transport->net, &fragment->op, peer, data_of(fragment), bytes,
                tt_tag(TT_TAG_DATA, transport->params.rank, signature), memh_of(fragment),
                tt_pipeline_count_send(&stream->out, bytes));
    if (TT_UNLIKELY(fragment->op.status != UCS_OK))
        return false;
    transport->peers[peer].bytes_sent += bytes;
    finish(transport, &stream->out, fragment);
    return true;
}

const tt_op_t *tt_short_expect(tt_transport_t *transport, int peer, size_t bytes,
                               uint64_t signature)
{
    tt_ucp_peer_t *stream = transport->peers[peer].stream;
    tt_fragment_t *fragment = stream ? take_fragment(transport, &stream->in, bytes) : NULL;

    if (TT_UNLIKELY(!fragment))
        return NULL;
    tt_net_recv(&transport->net, &fragment->op, data_of(fragment), bytes,
                tt_tag(TT_TAG_DATA, peer, signature), ~TT_TAG_BODY, memh_of(fragment));
    return &fragment->op;
}

bool tt_short_take(tt_transport_t *transport, int peer, uint64_t signature, const char **data)
{
    tt_pipeline_t *pipeline = &transport->peers[peer].stream->in;
    tt_fragment_t *fragment = tt_pipeline_next_fragment(pipeline);

    if (TT_UNLIKELY(fragment->op.status != UCS_OK ||
                    !tt_fragment_is_as_expected(fragment, tt_tag(TT_TAG_DATA, peer, signature))))
        return false;
    *data = data_of(fragment);
    finish(transport, pipeline, fragment);
    return true;
}
