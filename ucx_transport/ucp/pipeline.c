#include "ucx_transport/ucp/peer.h"

void tt_pipeline_begin(tt_pipeline_t *pipeline, const tt_transfer_t *transfer, size_t bytes)
{
    TT_ASSERT(pipeline->posted == pipeline->retired && !pipeline->memh);
    pipeline->ahead = transfer->iter;
    pipeline->unposted = bytes;
    pipeline->any_posted = false;
    pipeline->registered = NULL;
}

/* Registering a whole range once costs less than registering each of its fragments. */
static tt_memh_t *registration(tt_peer_t *peer, tt_pipeline_t *pipeline)
{
    const tt_iov_t *iov = pipeline->ahead.iov;

    if (pipeline->registered != iov) {
        tt_memh_release(peer->transport->job, pipeline->memh);
        pipeline->memh = tt_memh_borrow(peer->transport, iov->data, iov->bytes);
        pipeline->registered = iov;
    }
    return pipeline->memh;
}

/* Whether UCX may work on the caller's memory; see worker.h. */
static bool goes_in_place(tt_peer_t *peer, tt_pipeline_t *pipeline, const tt_transfer_t *transfer,
                          size_t bytes)
{
    if (transfer->reducer || bytes < TT_ZERO_COPY_FROM ||
        tt_iter_contiguous(&pipeline->ahead) < bytes)
        return false;
    return !tt_ucp_has_rdma(peer) || registration(peer, pipeline);
}

tt_progress_t tt_pipeline_next(tt_peer_t *peer, tt_pipeline_t *pipeline,
                               const tt_transfer_t *transfer, bool is_send, tt_op_t **result)
{
    uint64_t in_flight = pipeline->posted - pipeline->retired;
    tt_op_t *op;

    if ((pipeline->any_posted && !pipeline->unposted) || in_flight == TT_PIPELINE_DEPTH)
        return TT_IDLE;

    size_t bytes =
        tt_fragment(pipeline->unposted, tt_ucp_peer(peer)->fragment_bytes, transfer->unit);
    bool in_place = goes_in_place(peer, pipeline, transfer, bytes);
    /* A pipeline's only fragment always gets a buffer, so transfers never wait for each other. */
    if (!in_place && in_flight && !tt_bounce_to_spare(tt_worker_of(peer)))
        return TT_IDLE;
    if (tt_ucp_new_op(peer, in_place ? 0 : bytes, &op) == TT_FAILED)
        return TT_FAILED;
    if (in_place) {
        op->data = tt_iter_data(&pipeline->ahead);
        op->bytes = bytes;
        tt_lock_job(peer);
        op->memh = tt_memh_share(pipeline->memh);
        tt_unlock_job(peer);
    }
    if (is_send && !in_place)
        tt_iter_pack(&pipeline->ahead, false, op->data, bytes);
    else
        tt_iter_skip(&pipeline->ahead, bytes);
    pipeline->unposted -= bytes;
    pipeline->any_posted = true;
    *result = pipeline->ops[pipeline->posted++ % TT_PIPELINE_DEPTH] = op;
    return TT_MOVED;
}

tt_progress_t tt_pipeline_test(tt_peer_t *peer, tt_pipeline_t *pipeline)
{
    const tt_op_t *op = *tt_pipeline_oldest(pipeline);

    return op ? tt_ucp_test(peer, op) : TT_IDLE;
}

void tt_pipeline_retire(tt_peer_t *peer, tt_pipeline_t *pipeline, tt_transfer_t *transfer,
                        bool is_send)
{
    tt_op_t **op = tt_pipeline_oldest(pipeline);

    if (!is_send && (*op)->bounce)
        tt_transfer_absorb(transfer, (*op)->data, (*op)->bytes);
    else
        tt_iter_skip(&transfer->iter, (*op)->bytes);
    tt_ucp_release(peer, op);
    pipeline->retired++;
}

bool tt_pipeline_has_ended(tt_peer_t *peer, tt_pipeline_t *pipeline)
{
    if (!pipeline->any_posted || pipeline->unposted || pipeline->posted != pipeline->retired)
        return false;
    tt_memh_release(peer->transport->job, pipeline->memh);
    pipeline->memh = NULL;
    return true;
}
