/* What the tag and read links keep for one peer of one communicator. */
#ifndef TT_TRANSPORT_UCP_PEER_H
#define TT_TRANSPORT_UCP_PEER_H

#include "ucx_transport/ucp/worker.h"

/* What one pipeline keeps under way, in a job of any size: over twice what 400 Gb/s carry in a
 * round trip of 16 us. */
#define TT_BYTES_IN_FLIGHT (2 * TT_MIB)
#define TT_PIPELINE_DEPTH 32

/* Moves data in fragments, several at a time, so that copying or reducing one overlaps the travel
 * of the next. */
typedef struct {
    tt_op_t *ops[TT_PIPELINE_DEPTH];
    uint64_t posted, retired; /* fragments, ever */
    size_t bytes_in_flight;
    tt_iov_iter_t ahead; /* where the next fragment to post begins */
    size_t unposted;
    size_t fragment_bytes;
    bool any_posted;
    /* The caller's range that was last registered, whole, for its fragments. */
    const tt_iov_t *registered;
    tt_memh_t *memh;
} tt_pipeline_t;

/* A slot of tt_access_queue_t, for gets and puts by RDMA. */
typedef struct {
    tt_pipeline_t pipeline;
    bool is_running;
    tt_op_t *flush;
    uint64_t exposure; /* whose key it has unpacked, or 0 */
    ucp_rkey_h rkey;
} tt_rdma_slot_t;

typedef struct {
    tt_pipeline_t out, in;
    uint32_t posting_send, posting_recv; /* the turns of the transfers that may fill them */
    bool send_has_head_start, recv_has_head_start; /* from the fast path */
    uint64_t sent_weight, credited_weight, received_weight, announced_weight;
} tt_tag_state_t;

typedef struct {
    bool is_offering, was_read;
    tt_exposure_t exposure;
    tt_op_t *copy;                /* only for its bounce buffer */
    tt_packet_t *ready, *reading; /* the peer's next offer, and the one before it */
    bool has_read;
    tt_completion_t completion;
    tt_access_t access;
} tt_read_state_t;

/* The way to a peer over one rail. */
typedef struct {
    tt_worker_t *worker;
    tt_ucp_process_t *process; /* this and the endpoint are NULL until they are needed */
    tt_endpoint_t *endpoint;
    tt_op_t *flush;
} tt_path_t;

typedef struct {
    tt_peer_t peer;
    /* The tag link's fragments take them in turn. All else takes the first. RDMA has only one. */
    tt_path_t paths[TT_MAX_RAILS];
    unsigned path_count;
    bool is_connected;
    size_t fragment_bytes;
    tt_op_t *am;
    tt_tag_state_t tag;
    tt_read_state_t read;
    tt_rdma_slot_t slots[TT_ACCESS_SLOTS];

    /* For abandoning a communicator on RDMA; see peer.c. */
    bool has_given_keys, accesses_windows, has_announced_access, may_access;
    bool has_abandoned;
    uint64_t whole_fragments;
} tt_ucp_peer_t;

TT_INLINE tt_ucp_peer_t *tt_ucp_peer(tt_peer_t *peer)
{
    return (tt_ucp_peer_t *)peer;
}

TT_INLINE tt_worker_t *tt_worker_of(const tt_peer_t *peer)
{
    return ((const tt_ucp_peer_t *)peer)->paths->worker;
}

TT_INLINE tt_path_t *tt_path_for(tt_peer_t *peer, uint64_t fragment)
{
    tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    return &ucp->paths[TT_LIKELY(ucp->path_count == 1) ? 0 : fragment % ucp->path_count];
}

TT_INLINE void tt_lock_job(const tt_peer_t *peer)
{
    pthread_mutex_lock(&peer->transport->job->lock);
}

TT_INLINE void tt_unlock_job(const tt_peer_t *peer)
{
    pthread_mutex_unlock(&peer->transport->job->lock);
}

/* ---- peer.c: the entries that the two links' tables share ---- */

void tt_ucp_open(tt_peer_t *peer);
void tt_ucp_abandon(tt_peer_t *peer);
bool tt_ucp_flush(tt_peer_t *peer);
tt_progress_t tt_ucp_post(tt_peer_t *peer, tt_am_t *am);
void tt_ucp_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload, size_t bytes);
size_t tt_ucp_eager_limit(tt_peer_t *peer);

/* Each of the next two gives TT_DONE or TT_FAILED. */
tt_progress_t tt_ucp_connect(tt_peer_t *peer);
tt_progress_t tt_ucp_new_op(tt_peer_t *peer, const tt_path_t *path, size_t bounce_bytes,
                            tt_op_t **op);
/* Gives TT_IDLE while it runs. */
tt_progress_t tt_ucp_test(tt_peer_t *peer, const tt_op_t *op);
/* Clears *op, which may be NULL. */
void tt_ucp_release(tt_peer_t *peer, tt_op_t **op);
tt_progress_t tt_ucp_failed(tt_peer_t *peer, const tt_path_t *path, ucs_status_t status) TT_COLD;
/* Later communicators with this peer will do without the rail. */
void tt_path_give_up(tt_peer_t *peer, const tt_path_t *path) TT_COLD;
bool tt_ucp_has_rdma(tt_peer_t *peer);

/* After reading the peer's memory by RDMA: makes sure that `has_abandoned` is up to date. */
void tt_ucp_catch_up(tt_peer_t *peer);
tt_progress_t tt_ucp_failed_abandoned(tt_peer_t *peer) TT_COLD;

/* ---- probe.c, rdma.c ---- */

tt_progress_t tt_ucp_check(tt_peer_t *peer);
void tt_ucp_describe(tt_peer_t *peer, tt_exposure_t *exposure, tt_descriptor_t *descriptor);
tt_progress_t tt_ucp_access(tt_peer_t *peer, tt_access_t *access);
void tt_rdma_slot_forget_key(tt_peer_t *peer, tt_rdma_slot_t *slot);

#define TT_UCP_LINK_ENTRIES                                                                        \
    .peer_bytes = sizeof(tt_ucp_peer_t), .open = tt_ucp_open, .abandon = tt_ucp_abandon,           \
    .flush = tt_ucp_flush, .check = tt_ucp_check, .post = tt_ucp_post, .hear = tt_ucp_hear,        \
    .eager_limit = tt_ucp_eager_limit, .am_bytes = 512 * TT_KIB, .describe = tt_ucp_describe,      \
    .access = tt_ucp_access

/* ---- pipeline.c ---- */

/* Sets it to move the next `bytes` of the transfer: as one empty fragment if there are none. The
 * last transfer's fragments may still be under way. */
void tt_pipeline_begin(tt_peer_t *peer, tt_pipeline_t *pipeline, const tt_transfer_t *transfer,
                       size_t bytes);

/* Gives the next fragment its op and its buffer, which holds the data if it is to be sent. The
 * caller then starts the op. Gives TT_IDLE if there is no fragment, or no room for one yet. */
tt_progress_t tt_pipeline_next(tt_peer_t *peer, tt_pipeline_t *pipeline,
                               const tt_transfer_t *transfer, bool is_send, tt_op_t **result);

TT_INLINE tt_op_t **tt_pipeline_oldest(tt_pipeline_t *pipeline)
{
    return &pipeline->ops[pipeline->retired % TT_PIPELINE_DEPTH];
}

TT_INLINE void tt_pipeline_drop_oldest(tt_peer_t *peer, tt_pipeline_t *pipeline)
{
    tt_op_t **op = tt_pipeline_oldest(pipeline);

    pipeline->bytes_in_flight -= (*op)->bytes;
    pipeline->retired++;
    tt_ucp_release(peer, op);
}

/* Gives TT_DONE if the oldest fragment has ended well, and TT_IDLE if it has not or there is none.
 */
tt_progress_t tt_pipeline_test(tt_peer_t *peer, tt_pipeline_t *pipeline);
/* Ends that fragment. One that was received goes into the transfer. */
void tt_pipeline_retire(tt_peer_t *peer, tt_pipeline_t *pipeline, tt_transfer_t *transfer,
                        bool is_send);

TT_INLINE bool tt_pipeline_has_posted_all(const tt_pipeline_t *pipeline)
{
    return pipeline->any_posted && !pipeline->unposted;
}

#endif
