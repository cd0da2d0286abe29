#include "ucx_transport/ucp/pipeline.h"

#include "ucx_transport/memory_state.h"
#include "ucx_transport/ucp/bounce.h"
#include "ucx_transport/ucp/emulated_rma.h"

void tt_pipeline_begin(tt_pipeline_t *pipeline, const tt_transfer_t *transfer, size_t bytes,
                       const tt_rkey_t *key, uint64_t address)
{
    pipeline->ahead = transfer->iter;
    pipeline->unposted = bytes;
    pipeline->any_posted = pipeline->is_access = false;
    pipeline->key = key;
    pipeline->address = address;
}

void tt_pipeline_adopt(tt_pipeline_t *pipeline)
{
    pipeline->has_head_start = false;
    pipeline->posted++;
    pipeline->unposted = 0;
    pipeline->any_posted = true;
}

static bool all_posted(const tt_pipeline_t *pipeline)
{
    return pipeline->any_posted && !pipeline->unposted;
}

static bool needs_slot(const tt_transport_t *transport, const tt_pipeline_t *pipeline,
                       const tt_transfer_t *transfer, size_t bytes)
{
    if (transfer->reducer || tt_iter_contiguous(&pipeline->ahead) < bytes)
        return true;
    return pipeline->key && !tt_net_can_write(&transport->net, bytes) &&
           !tt_memory_memh(transport, tt_iter_data(&pipeline->ahead), bytes);
}

/* Takes the next lane, with a slot unless the fragment can use the caller's memory. Gives TT_IDLE
 * if that must wait. A pipeline's only lane always gets a slot, so transfers never wait for each
 * other's; but all accesses of windows together count as one pipeline. */
static tt_progress_t take_fragment(tt_transport_t *transport, tt_pipeline_t *pipeline,
                                   const tt_transfer_t *transfer, tt_fragment_t **taken)
{
    unsigned in_flight = pipeline->posted - pipeline->retired;
    tt_fragment_t *fragment = tt_pipeline_next_fragment(pipeline);

    if (all_posted(pipeline) || in_flight == TT_PIPELINE_DEPTH)
        return TT_IDLE;
    fragment->bytes = tt_fragment(pipeline->unposted, transport->slot_bytes, transfer->unit);
    fragment->slot = NULL;
    if (fragment->bytes && needs_slot(transport, pipeline, transfer, fragment->bytes)) {
        if ((in_flight || (pipeline->is_access && transport->access_slots)) &&
            !tt_slot_to_spare(transport))
            return TT_IDLE;
        if (tt_slot_take(transport, &fragment->slot) == TT_FAILED)
            return TT_FAILED;
        transport->access_slots += pipeline->is_access;
    }
    pipeline->posted++;
    pipeline->unposted -= fragment->bytes;
    pipeline->any_posted = true;
    *taken = fragment;
    return TT_MOVED;
}

static char *fragment_data(const tt_transport_t *transport, const tt_pipeline_t *pipeline,
                           const tt_fragment_t *fragment, const tt_memh_t **memh)
{
    char *data = fragment->slot ? fragment->slot->segment.base : tt_iter_data(&pipeline->ahead);

    *memh =
        fragment->slot ? &fragment->slot->memh : tt_memory_memh(transport, data, fragment->bytes);
    return data;
}

static tt_fragment_t *ended_fragment(tt_pipeline_t *pipeline)
{
    tt_fragment_t *fragment = &pipeline->lanes[pipeline->retired % TT_PIPELINE_DEPTH];

    return pipeline->retired != pipeline->posted && !fragment->op.request ? fragment : NULL;
}

static tt_progress_t outcome(const tt_pipeline_t *pipeline, bool moved)
{
    if (all_posted(pipeline) && pipeline->retired == pipeline->posted)
        return TT_DONE;
    return moved ? TT_MOVED : TT_IDLE;
}

tt_progress_t tt_pipeline_send(tt_transport_t *transport, tt_pipeline_t *pipeline,
                               tt_transfer_t *transfer)
{
    uint64_t tag = tt_tag(TT_TAG_DATA, transport->params.rank, transfer->signature);
    int peer = transfer->peer->rank;
    bool moved = false;
    tt_fragment_t *fragment;
    tt_progress_t step;

    for (; (step = take_fragment(transport, pipeline, transfer, &fragment)) == TT_MOVED;
         moved = true) {
        const tt_memh_t *memh;
        char *data = fragment_data(transport, pipeline, fragment, &memh);

        if (fragment->slot)
            tt_iter_pack(&pipeline->ahead, false, data, fragment->bytes);
        else
            tt_iter_skip(&pipeline->ahead, fragment->bytes);
        tt_net_send(&transport->net, &fragment->op, peer, data, fragment->bytes, tag, memh,
                    tt_pipeline_count_send(pipeline, fragment->bytes));
    }
    if (step == TT_FAILED)
        return TT_FAILED;
    for (; (fragment = ended_fragment(pipeline)); pipeline->retired++, moved = true) {
        if (fragment->op.status != UCS_OK)
            return tt_failed_op(transport, peer, &fragment->op);
        tt_slot_give_back(transport, &fragment->slot);
    }
    return outcome(pipeline, moved);
}

tt_progress_t tt_pipeline_recv(tt_transport_t *transport, tt_pipeline_t *pipeline,
                               tt_transfer_t *transfer)
{
    int peer = transfer->peer->rank;
    uint64_t tag = tt_tag(TT_TAG_DATA, peer, transfer->signature);
    bool moved = false;
    tt_fragment_t *fragment;
    tt_progress_t step;

    for (; (step = take_fragment(transport, pipeline, transfer, &fragment)) == TT_MOVED;
         moved = true) {
        const tt_memh_t *memh;
        char *data = fragment_data(transport, pipeline, fragment, &memh);

        /* The signature is not matched but compared, so that a wrong one is seen at once. */
        if (pipeline->key)
            tt_remote_read(
                transport, &fragment->op, data,
                (tt_rma_range_t){peer, pipeline->key, pipeline->address, fragment->bytes}, memh);
        else
            tt_net_recv(&transport->net, &fragment->op, data, fragment->bytes, tag, ~TT_TAG_BODY,
                        memh);
        tt_iter_skip(&pipeline->ahead, fragment->bytes);
        pipeline->address += fragment->bytes;
    }
    if (step == TT_FAILED)
        return TT_FAILED;
    for (; (fragment = ended_fragment(pipeline)); pipeline->retired++, moved = true) {
        if (fragment->op.status != UCS_OK)
            return tt_failed_op(transport, peer, &fragment->op);
        if (!pipeline->key && !tt_fragment_is_as_expected(fragment, tag))
            return tt_failed_signature(transport, peer);
        if (fragment->slot)
            tt_transfer_absorb(transfer, fragment->slot->segment.base, fragment->bytes);
        else
            tt_iter_skip(&transfer->iter, fragment->bytes);
        transport->access_slots -= pipeline->is_access && fragment->slot;
        tt_slot_give_back(transport, &fragment->slot);
    }
    return outcome(pipeline, moved);
}
