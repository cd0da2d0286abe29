/* Moves a transfer through UCX in fragments, several at a time, so that packing or reducing one
 * overlaps the travel of the next. */
#ifndef TT_TRANSPORT_UCP_PIPELINE_H
#define TT_TRANSPORT_UCP_PIPELINE_H

#include "ucx_transport/transfer.h"
#include "ucx_transport/ucp/op.h"

#define TT_PIPELINE_DEPTH 4

typedef struct tt_slot tt_slot_t;

typedef struct {
    tt_op_t op;
    tt_slot_t *slot; /* NULL if the fragment travels from or to the caller's memory */
    size_t bytes;
} tt_fragment_t;

typedef struct {
    tt_fragment_t lanes[TT_PIPELINE_DEPTH];
    unsigned posted, retired;
    tt_iov_iter_t ahead; /* where the next fragment to post begins */
    size_t unposted;
    size_t unconfirmed;
    bool any_posted;
    bool has_head_start; /* on the tag link: the next lane holds the next transfer; see short.h */
    bool is_access;      /* of a window: there can be any number of them */

    /* To fetch with gets. Without a key, the fragments are tagged messages. */
    const tt_rkey_t *key;
    uint64_t address;
} tt_pipeline_t;

TT_INLINE tt_fragment_t *tt_pipeline_next_fragment(tt_pipeline_t *pipeline)
{
    return &pipeline->lanes[pipeline->posted % TT_PIPELINE_DEPTH];
}

/* Of a tagged receive that has ended well. */
TT_INLINE bool tt_fragment_is_as_expected(const tt_fragment_t *fragment, uint64_t tag)
{
    return fragment->op.tag == tag && fragment->op.bytes == fragment->bytes;
}

/* A sender that never hears back, such as a broadcast's root, would fill the receiver's memory.
 * So after this much, a fragment waits until it has been matched. */
#define TT_UNCONFIRMED_LIMIT (16 * TT_MIB)
#define TT_SMALLEST_WEIGHT (64 * TT_KIB)

TT_INLINE bool tt_pipeline_must_confirm(const tt_pipeline_t *pipeline, size_t bytes)
{
    return pipeline->unconfirmed + tt_max(bytes, TT_SMALLEST_WEIGHT) >= TT_UNCONFIRMED_LIMIT;
}

/* Counts a fragment as sent, and returns whether it is one that waits. */
TT_INLINE bool tt_pipeline_count_send(tt_pipeline_t *pipeline, size_t bytes)
{
    bool confirms = tt_pipeline_must_confirm(pipeline, bytes);

    pipeline->unconfirmed =
        confirms ? 0 : pipeline->unconfirmed + tt_max(bytes, TT_SMALLEST_WEIGHT);
    return confirms;
}

/* Sets it to move the transfer's next `bytes`: as one empty fragment if there are none. */
void tt_pipeline_begin(tt_pipeline_t *pipeline, const tt_transfer_t *transfer, size_t bytes,
                       const tt_rkey_t *key, uint64_t address);

/* After that, for a transfer with a head start. */
void tt_pipeline_adopt(tt_pipeline_t *pipeline);

tt_progress_t tt_pipeline_send(tt_transport_t *transport, tt_pipeline_t *pipeline,
                               tt_transfer_t *transfer);
tt_progress_t tt_pipeline_recv(tt_transport_t *transport, tt_pipeline_t *pipeline,
                               tt_transfer_t *transfer);

#endif
