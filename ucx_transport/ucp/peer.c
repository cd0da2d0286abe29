/* What the tag and read links share: a peer's endpoint, its active messages, and its end. */
#include "ucx_transport/ucp/peer.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "ucx_transport/ucp/hooks.h"
#include "util/system.h"

/* One fragment for each peer fits in this. */
#define FRAGMENT_BUDGET (8 * TT_MIB)
/* An adapter ends an operation long before this, unless the link or the peer is out of order. */
#define ADAPTER_SECONDS 0.5

/* Both ends leave out the same rails. With none left, they try them all. */
static void find_paths(tt_ucp_peer_t *ucp, uint64_t broken)
{
    for (tt_worker_t *worker = ucp->peer.transport->job->worker; worker;
         worker = worker->next_rail, broken >>= 1)
        if (!(broken & 1))
            ucp->paths[ucp->path_count++].worker = worker;
}

void tt_ucp_open(tt_peer_t *peer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    find_paths(ucp, peer->transport->broken_rails);
    if (!ucp->path_count)
        find_paths(ucp, 0);
    ucp->fragment_bytes = 512 * TT_KIB;
    while (ucp->fragment_bytes * (size_t)peer->transport->params.size > FRAGMENT_BUDGET &&
           ucp->fragment_bytes > TT_BYTES_IN_FLIGHT / TT_PIPELINE_DEPTH)
        ucp->fragment_bytes /= 2;
}

void tt_path_give_up(tt_peer_t *peer, const tt_path_t *path)
{
    tt_lock_job(peer);

    tt_ucp_process_t *process = tt_process_of(path->worker, peer->job_rank);
    if (process)
        process->is_cut_off = true;
    tt_unlock_job(peer);
}

tt_progress_t tt_ucp_failed(tt_peer_t *peer, const tt_path_t *path, ucs_status_t status)
{
    tt_transport_t *transport = peer->transport;
    const tt_endpoint_t *endpoint = path->endpoint;
    const char *devices = path->worker->selection.devices;
    tt_who_t self = tt_who_am_i(transport);
    tt_who_t other = tt_who_is(transport, peer->rank);

    if (status == UCS_ERR_MESSAGE_TRUNCATED)
        return tt_failed_signature(transport, peer->rank);
    if (status == UCS_ERR_NO_MEMORY)
        return tt_failed_here(transport, tt_worker_explain_shortage(tt_worker_of(peer)));
    if (tt_worker_of(peer)->descriptor_shortages != tt_ucx_descriptor_shortages())
        return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                         "the link from %s to %s failed: %s has too many open files%s", self.text,
                         other.text, self.text, tt_limit_behind(EMFILE).text);
    tt_path_give_up(peer, path);
    if (status == UCS_ERR_UNREACHABLE && !endpoint)
        return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                         "%s has no UCX transport to %s%s%s; check the data link, UCX_TLS and "
                         "UCX_NET_DEVICES on both",
                         self.text, other.text, *devices ? " over " : "", devices);
    return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                     "the link from %s to %s%s%s broke: %s", self.text, other.text,
                     endpoint ? " over " : "", endpoint ? endpoint->lanes.names : "",
                     ucs_status_string(status));
}

/* A communicator keeps to the endpoint that it began with, since a new one would not keep order. */
static ucs_status_t connect_path(tt_peer_t *peer, tt_path_t *path)
{
    if (TT_LIKELY(path->endpoint))
        return UCS_OK;
    tt_lock_job(peer);
    path->process = tt_process_of(path->worker, peer->job_rank);

    ucs_status_t status = path->process
                              ? tt_process_connect(path->worker, path->process, TT_DATA_ENDPOINT)
                              : UCS_ERR_NO_MEMORY;
    if (status == UCS_OK) {
        path->endpoint = path->process->endpoints[TT_DATA_ENDPOINT];
        path->process->has_been_sent_data = true;
    }
    tt_unlock_job(peer);
    return status;
}

tt_progress_t tt_ucp_connect(tt_peer_t *peer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if (TT_LIKELY(ucp->is_connected))
        return TT_DONE;
    for (tt_path_t *path = ucp->paths; path < ucp->paths + ucp->path_count; path++) {
        ucs_status_t status = connect_path(peer, path);

        if (status != UCS_OK)
            return tt_ucp_failed(peer, path, status);
    }
    ucp->is_connected = true;
    return TT_DONE;
}

bool tt_ucp_has_rdma(tt_peer_t *peer)
{
    tt_path_t *path = tt_ucp_peer(peer)->paths;

    return path->worker->pinning.needed && connect_path(peer, path) == UCS_OK &&
           path->endpoint->lanes.has_rdma;
}

tt_progress_t tt_ucp_new_op(tt_peer_t *peer, const tt_path_t *path, size_t bounce_bytes,
                            tt_op_t **op)
{
    tt_lock_job(peer);

    tutti_status_t status = tt_op_new(path->worker, peer->transport, bounce_bytes, op);
    tt_unlock_job(peer);
    if (TT_UNLIKELY(status != TUTTI_OK)) {
        tt_failed_here(peer->transport, status);
        return TT_FAILED;
    }
    (*op)->process = path->process;
    return TT_DONE;
}

static const tt_path_t *path_of(tt_peer_t *peer, const tt_op_t *op)
{
    const tt_path_t *path = tt_ucp_peer(peer)->paths;

    while (path->worker != op->worker)
        path++;
    return path;
}

tt_progress_t tt_ucp_test(tt_peer_t *peer, const tt_op_t *op)
{
    const tt_worker_t *worker = op->worker;
    ucs_status_t status = tt_op_status(op);

    if (status != UCS_INPROGRESS)
        return TT_LIKELY(status == UCS_OK) ? TT_DONE
                                           : tt_ucp_failed(peer, path_of(peer, op), status);
    if (TT_UNLIKELY(atomic_load_explicit(&worker->pinning_failures, memory_order_relaxed) !=
                    op->pinning_failures))
        return tt_failed_here(peer->transport, tt_pinning_explain_exhaustion(&worker->pinning));
    return TT_IDLE;
}

void tt_ucp_release(tt_peer_t *peer, tt_op_t **op)
{
    if (!*op)
        return;
    tt_lock_job(peer);
    tt_op_release(*op);
    tt_unlock_job(peer);
    *op = NULL;
}

/* Nobody waits for these, and the peer may rightly have left before they reach it. */
static bool may_be_dropped(tt_am_kind_t kind)
{
    return kind == TT_AM_CREDIT || kind == TT_AM_TAG_CREDIT || kind == TT_AM_NOTIFY_ACK ||
           kind == TT_AM_PUT_ACK || kind == TT_AM_GET_REPLY || kind == TT_AM_ATS ||
           kind == TT_AM_WANT || kind == TT_AM_LAYER;
}

tt_progress_t tt_ucp_post(tt_peer_t *peer, tt_am_t *am)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    bool is_droppable = may_be_dropped((tt_am_kind_t)am->header.kind);

    if (!ucp->am) {
        ucs_status_t status = connect_path(peer, ucp->paths);

        if (TT_UNLIKELY(status != UCS_OK))
            return is_droppable && am->header.kind != TT_AM_LAYER && status != UCS_ERR_NO_MEMORY
                       ? TT_DONE
                       : tt_ucp_failed(peer, ucp->paths, status);
        if (tt_ucp_new_op(peer, ucp->paths, am->bytes ? sizeof(tt_am_frame_t) + am->bytes : 0,
                          &ucp->am) == TT_FAILED)
            return TT_FAILED;
        tt_lock_job(peer);
        tt_op_post(ucp->am, ucp->paths->endpoint, &am->header, am->payload, am->bytes);
        tt_unlock_job(peer);
    }

    ucs_status_t status = tt_op_status(ucp->am);
    tt_progress_t progress = is_droppable && status != UCS_INPROGRESS && status != UCS_ERR_NO_MEMORY
                                 ? TT_DONE
                                 : tt_ucp_test(peer, ucp->am);
    if (progress != TT_IDLE)
        tt_ucp_release(peer, &ucp->am);
    return progress;
}

/* Without RDMA, a rendezvous saves no copy. */
size_t tt_ucp_eager_limit(tt_peer_t *peer)
{
    return tt_worker_of(peer)->pinning.needed ? 2 * TT_ZERO_COPY_FROM
                                              : TT_LARGEST_BOUNCE - sizeof(tt_am_frame_t);
}

void tt_ucp_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload, size_t bytes)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if (header->kind == TT_AM_TAG_CREDIT) {
        ucp->tag.credited_weight = header->value;
    } else if (header->kind == TT_AM_ACCESSING && header->value) {
        ucp->may_access = true;
    } else if (header->kind == TT_AM_ACCESSING) {
        ucp->accesses_windows = true;
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_ACCESSING, .value = 1}, NULL, 0);
    } else if (header->kind == TT_AM_ABANDONED) {
        ucp->has_abandoned = true;
        ucp->whole_fragments = header->value;
    } else if (ucp->read.ready) {
        tt_failed_signature(peer->transport, peer->rank);
    } else if (!(ucp->read.ready = tt_am_keep(peer, header, payload, bytes))) {
        tt_failed_here(peer->transport, tt_no_memory("a message that has arrived"));
    }
}

static bool flush_path(tt_peer_t *peer, tt_path_t *path)
{
    if (path->endpoint && !path->flush) {
        tt_lock_job(peer);
        tt_ucx_mute(peer->transport->job->params.log);
        if (tt_op_new(path->worker, peer->transport, 0, &path->flush) == TUTTI_OK)
            tt_op_flush(path->flush, path->endpoint);
        tt_ucx_mute(NULL);
        tt_unlock_job(peer);
    }
    return !path->flush || tt_op_status(path->flush) != UCS_INPROGRESS;
}

bool tt_ucp_flush(tt_peer_t *peer)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);
    bool flushed = true;

    for (unsigned i = 0; i < ucp->path_count; i++)
        flushed &= flush_path(peer, &ucp->paths[i]);
    return flushed;
}

/* ---- Abandoning a communicator on RDMA ----
 *
 * A peer's adapter can read this rank's buffers after the caller has them back. So before that,
 * this rank puts TT_AM_ABANDONED into the peer's receive queue, which needs no help from the peer.
 * The peer looks there after each read, and drops what it has read. If an adapter does not finish
 * in time, the endpoint is closed by force, which ends the other communicators that use it too. */

void tt_ucp_catch_up(tt_peer_t *peer)
{
    tt_job_transport_t *job = peer->transport->job;

    tt_lock_job(peer);
    job->polling = peer->transport;
    tt_worker_settle(job->worker);
    job->polling = NULL;
    tt_unlock_job(peer);
    tt_am_deliver(peer->transport);
}

tt_progress_t tt_ucp_failed_abandoned(tt_peer_t *peer)
{
    return tt_failed(peer->transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                     "%s abandoned the call while %s accessed its memory",
                     tt_who_is(peer->transport, peer->rank).text,
                     tt_who_am_i(peer->transport).text);
}

static bool is_working_in_place(const tt_pipeline_t *pipeline)
{
    for (int i = 0; i < TT_PIPELINE_DEPTH; i++)
        if (pipeline->ops[i] && pipeline->ops[i]->memh && pipeline->ops[i]->request)
            return true;
    return false;
}

static bool is_adapter_busy(const tt_ucp_peer_t *ucp, const tt_op_t *flush, uint64_t ping)
{
    bool is_busy = is_working_in_place(&ucp->tag.in) || (flush && flush->request) ||
                   (ucp->paths->process->pongs < ping && ucp->paths->endpoint->error == UCS_OK);

    /* Even a get or put through a bounce buffer needs its slot's key until it ends. */
    for (const tt_rdma_slot_t *slot = ucp->slots; slot < ucp->slots + TT_ACCESS_SLOTS; slot++)
        for (int i = 0; i < TT_PIPELINE_DEPTH; i++)
            is_busy |= slot->pipeline.ops[i] && slot->pipeline.ops[i]->request;
    return is_busy;
}

/* Returns the flush that ends once the peer's adapter has it. */
static tt_op_t *announce_abandonment(tt_ucp_peer_t *ucp)
{
    tt_am_header_t header = {
        .address = ucp->peer.address, .kind = TT_AM_ABANDONED, .value = ucp->tag.out.retired};
    tt_worker_t *worker = tt_worker_of(&ucp->peer);
    tt_op_t *op;

    if (tt_op_new(worker, NULL, 0, &op) != TUTTI_OK)
        return NULL;
    tt_op_post(op, ucp->paths->endpoint, &header, NULL, 0);
    tt_op_release(op);
    if (tt_op_new(worker, NULL, 0, &op) != TUTTI_OK)
        return NULL;
    tt_op_flush(op, ucp->paths->endpoint);
    return op;
}

/* Called with the job's lock. */
static void take_buffers_back(tt_ucp_peer_t *ucp, bool peer_is_gone)
{
    tt_transport_t *transport = ucp->peer.transport;
    tt_worker_t *worker = transport->job->worker;
    double deadline = tt_now() + (peer_is_gone ? 0 : ADAPTER_SECONDS);
    bool guards_windows = ucp->accesses_windows && transport->windows.count > 0;
    bool must_announce =
        guards_windows || is_working_in_place(&ucp->tag.out) ||
        (ucp->has_given_keys && transport->exposures.count > transport->windows.count);
    tt_op_t *flush = must_announce ? announce_abandonment(ucp) : NULL;
    /* A write cannot be dropped afterwards, so the peer must have seen the notice. */
    uint64_t ping =
        guards_windows ? tt_process_ping(worker, ucp->paths->process, TT_DATA_ENDPOINT) : 0;

    for (int i = 0; i < TT_PIPELINE_DEPTH; i++)
        if (ucp->tag.in.ops[i] && ucp->tag.in.ops[i]->request)
            ucp_request_cancel(worker->handle, ucp->tag.in.ops[i]->request);
    while (is_adapter_busy(ucp, flush, ping) && tt_now() < deadline) {
        tt_worker_poll(worker);
        tt_unlock_job(&ucp->peer);
        sched_yield();
        tt_lock_job(&ucp->peer);
    }
    if (is_adapter_busy(ucp, flush, ping) || (must_announce && !flush))
        tt_endpoint_close(ucp->paths->endpoint, tt_now() + ADAPTER_SECONDS);
    if (flush)
        tt_op_release(flush);
}

static void release_pipeline(tt_peer_t *peer, tt_pipeline_t *pipeline)
{
    for (int i = 0; i < TT_PIPELINE_DEPTH; i++)
        tt_ucp_release(peer, &pipeline->ops[i]);
    tt_memh_release(peer->transport->job, pipeline->memh);
}

void tt_ucp_abandon(tt_peer_t *peer)
{
    const tt_job_transport_params_t *params = &peer->transport->job->params;
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if ((ucp->paths->endpoint || ucp->accesses_windows) && tt_ucp_has_rdma(peer)) {
        bool peer_is_gone = params->is_gone(params->context, peer->job_rank);

        tt_lock_job(peer);
        take_buffers_back(ucp, peer_is_gone);
        tt_unlock_job(peer);
    }
    release_pipeline(peer, &ucp->tag.in);
    release_pipeline(peer, &ucp->tag.out);
    for (tt_rdma_slot_t *slot = ucp->slots; slot < ucp->slots + TT_ACCESS_SLOTS; slot++) {
        release_pipeline(peer, &slot->pipeline);
        tt_ucp_release(peer, &slot->flush);
        tt_rdma_slot_forget_key(peer, slot);
    }
    tt_ucp_release(peer, &ucp->am);
    for (unsigned i = 0; i < ucp->path_count; i++)
        tt_ucp_release(peer, &ucp->paths[i].flush);
    tt_ucp_release(peer, &ucp->read.copy);
    free(ucp->read.ready);
    free(ucp->read.reading);
}
