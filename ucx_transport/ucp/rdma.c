/* One-sided access with UCX's gets and puts, where an adapter does them. */
#include "ucx_transport/ucp/hooks.h"
#include "ucx_transport/ucp/peer.h"

void tt_ucp_describe(tt_peer_t *peer, tt_exposure_t *exposure, tt_descriptor_t *descriptor)
{
    if (!exposure->bytes || !tt_ucp_has_rdma(peer))
        return;

    const tt_op_t *copy = tt_ucp_peer(peer)->read.copy;
    if (copy && copy->data == exposure->data) {
        tt_memh_describe(peer->transport->job, copy->bounce->memh, descriptor);
    } else if (exposure->bytes >= TT_ZERO_COPY_FROM) {
        exposure->memh = tt_memh_borrow(peer->transport, exposure->data, exposure->bytes);
        tt_memh_describe(peer->transport->job, exposure->memh, descriptor);
    }
    tt_ucp_peer(peer)->has_given_keys = true;
}

void tt_rdma_slot_forget_key(tt_peer_t *peer, tt_rdma_slot_t *slot)
{
    if (!slot->exposure)
        return;
    tt_lock_job(peer);
    ucp_rkey_destroy(slot->rkey);
    tt_unlock_job(peer);
    slot->exposure = 0;
}

static tt_progress_t unpack_key(tt_peer_t *peer, tt_rdma_slot_t *slot,
                                const tt_descriptor_t *remote)
{
    const tt_endpoint_t *endpoint = tt_ucp_peer(peer)->paths->endpoint;

    if (slot->exposure == remote->id)
        return TT_DONE;
    tt_rdma_slot_forget_key(peer, slot);
    tt_lock_job(peer);
    tt_ucx_mute(peer->transport->job->params.log);

    ucs_status_t status = endpoint->error != UCS_OK
                              ? endpoint->error
                              : ucp_ep_rkey_unpack(endpoint->handle, remote->rkey, &slot->rkey);
    tt_ucx_mute(NULL);
    tt_unlock_job(peer);
    if (status != UCS_OK)
        return tt_ucp_failed(peer, tt_ucp_peer(peer)->paths, status);
    slot->exposure = remote->id;
    return TT_DONE;
}

/* The owner of a window must know whom to stop when it abandons the communicator. */
static bool may_access_windows(tt_peer_t *peer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if (!ucp->has_announced_access) {
        ucp->has_announced_access = true;
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_ACCESSING}, NULL, 0);
        tt_am_push(peer);
    }
    return ucp->may_access;
}

/* With the lock held and nothing unread, no other thread can have told the peer that this one has
 * seen its TT_AM_ABANDONED. */
static void lock_up_to_date(tt_peer_t *peer)
{
    const tt_inbox_t *inbox = &peer->transport->inbox;

    for (tt_lock_job(peer); inbox->has_news && !inbox->is_in_use; tt_lock_job(peer)) {
        tt_unlock_job(peer);
        tt_am_deliver(peer->transport);
    }
}

static tt_progress_t begin(tt_peer_t *peer, tt_rdma_slot_t *slot, const tt_access_t *access)
{
    slot->is_running = true;
    tt_pipeline_begin(peer, &slot->pipeline, access->local, access->bytes);
    return unpack_key(peer, slot, access->remote);
}

static tt_progress_t post_fragments(tt_peer_t *peer, tt_rdma_slot_t *slot, tt_access_t *access)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    tt_progress_t result = TT_IDLE;
    tt_progress_t progress;
    tt_op_t *op;

    while ((progress = tt_pipeline_next(peer, &slot->pipeline, access->local, access->is_write,
                                        &op)) == TT_MOVED) {
        lock_up_to_date(peer);
        if (ucp->has_abandoned) {
            tt_unlock_job(peer);
            return tt_ucp_failed_abandoned(peer);
        }
        tt_op_access(op, ucp->paths->endpoint, access->is_write,
                     access->remote->address + access->offset + access->requested, slot->rkey);
        tt_unlock_job(peer);
        access->requested += op->bytes;
        result = TT_MOVED;
    }
    return progress == TT_FAILED ? TT_FAILED : result;
}

/* A put that has ended has only freed its buffer. The data is there once a flush has ended too. */
static tt_progress_t finish(tt_peer_t *peer, tt_rdma_slot_t *slot, const tt_access_t *access)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if (access->is_write && !slot->flush) {
        if (tt_ucp_new_op(peer, ucp->paths, 0, &slot->flush) == TT_FAILED)
            return TT_FAILED;
        tt_lock_job(peer);
        tt_op_flush(slot->flush, ucp->paths->endpoint);
        tt_unlock_job(peer);
    }

    tt_progress_t progress = slot->flush ? tt_ucp_test(peer, slot->flush) : TT_DONE;
    if (progress != TT_DONE)
        return progress;
    tt_ucp_release(peer, &slot->flush);
    slot->is_running = false;
    if (!access->acknowledges)
        return TT_DONE;
    tt_ucp_catch_up(peer);
    return ucp->has_abandoned ? tt_ucp_failed_abandoned(peer) : TT_DONE;
}

tt_progress_t tt_ucp_access(tt_peer_t *peer, tt_access_t *access)
{
    tt_rdma_slot_t *slot = &tt_ucp_peer(peer)->slots[access->slot];
    tt_progress_t progress;

    if (!slot->is_running) {
        if (!access->remote->rkey_bytes || !tt_ucp_has_rdma(peer))
            return tt_access_emulate(peer, access);
        if (!access->acknowledges && !may_access_windows(peer))
            return TT_IDLE;
        if (begin(peer, slot, access) == TT_FAILED)
            return TT_FAILED;
    }

    tt_progress_t result = post_fragments(peer, slot, access);
    if (result == TT_FAILED)
        return TT_FAILED;
    while ((progress = tt_pipeline_test(peer, &slot->pipeline)) == TT_DONE) {
        tt_pipeline_retire(peer, &slot->pipeline, access->local, access->is_write);
        result = TT_MOVED;
    }
    if (progress != TT_FAILED && tt_pipeline_has_posted_all(&slot->pipeline) &&
        slot->pipeline.posted == slot->pipeline.retired)
        progress = finish(peer, slot, access);
    return progress == TT_IDLE ? result : progress;
}
