#include "ucx_transport/ucp/peer.h"

/* A transfer that is cut for several rails has no shorter fragments than this, but for its last. */
#define LEAST_STRIPE (16 * TT_KIB)

/* Every rail gets the same number of fragments. */
static size_t fragment_limit(const tt_ucp_peer_t *ucp, size_t bytes)
{
    if (TT_LIKELY(ucp->path_count == 1) || !bytes)
        return ucp->fragment_bytes;

    size_t fragments = tt_round_up(tt_divide_up(bytes, ucp->fragment_bytes), ucp->path_count);
    return tt_max(tt_round_up(tt_divide_up(bytes, fragments), TT_KIB), LEAST_STRIPE);
}

void tt_pipeline_begin(tt_peer_t *peer, tt_pipeline_t *pipeline, const tt_transfer_t *transfer,
                       size_t bytes)
{
    TT_ASSERT(!pipeline->unposted && !pipeline->memh);
    pipeline->ahead = transfer->iter;
    pipeline->unposted = bytes;
    pipeline->fragment_bytes = fragment_limit(tt_ucp_peer(peer), bytes);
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
    const tt_path_t *path = tt_path_for(peer, pipeline->posted);
    tt_op_t *op;

    if (tt_pipeline_has_posted_all(pipeline) || in_flight == TT_PIPELINE_DEPTH ||
        pipeline->bytes_in_flight >= TT_BYTES_IN_FLIGHT)
        return TT_IDLE;

    size_t bytes = tt_fragment(pipeline->unposted, pipeline->fragment_bytes, transfer->unit);
    bool in_place = goes_in_place(peer, pipeline, transfer, bytes);
    /* A pipeline's only fragment always gets a buffer, so transfers never wait for each other. */
    if (!in_place && in_flight && !tt_bounce_to_spare(path->worker))
        return TT_IDLE;
    if (tt_ucp_new_op(peer, path, in_place ? 0 : bytes, &op) == TT_FAILED)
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
    pipeline->bytes_in_flight += bytes;
    pipeline->any_posted = true;
    if (!pipeline->unposted) {
        tt_memh_release(peer->transport->job, pipeline->memh);
        pipeline->memh = NULL;
    }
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
    tt_pipeline_drop_oldest(peer, pipeline);
}
