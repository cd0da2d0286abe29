/* One message of a collective, as a link sees it: a list of ranges to send, fill or reduce. */
#ifndef TT_TRANSPORT_TRANSFER_H
#define TT_TRANSPORT_TRANSFER_H

#include "reduce/store.h"

/* What one attempt to advance an operation achieved. After TT_FAILED, see tt_transport_error. */
typedef enum { TT_IDLE, TT_MOVED, TT_DONE, TT_FAILED } tt_progress_t;

typedef struct {
    char *data;
    const char *own; /* the other operand of a reduction; else the same as data */
    size_t bytes;    /* never 0 */
} tt_iov_t;

typedef struct {
    const tt_iov_t *iov;
    size_t offset;
    size_t left;
} tt_iov_iter_t;

typedef struct tt_transport tt_transport_t;
typedef struct tt_peer tt_peer_t;
typedef struct tt_transfer tt_transfer_t;

typedef tt_progress_t (*tt_advance_fn)(tt_transport_t *transport, tt_transfer_t *transfer);

struct tt_transfer {
    /* The engine fills these. */
    tt_iov_iter_t iter;
    const tt_reducer_t *reducer; /* NULL to copy */
    uint64_t signature;
    uint32_t unit; /* fragments are multiples of it */
    bool incoming_first;
    bool non_temporal; /* the call is too large for the caches, and will not read this again */

    bool is_first_slice;   /* of a send; the later ones come in the same struct */
    bool is_hot;           /* a send of what this core has just written, or will soon overwrite */
    bool may_be_rewritten; /* a send for which the link is to find that out */
    bool is_exchanged;     /* a send of a call in which all ranks copy as much in as out, within the
                              caches */
    int readers;           /* of a send: how many ranks of this host get the same data */
    uint64_t content;      /* of a send: names its data, among all that the call sends */

    /* The link's own. */
    bool begun;
    uint32_t turn;     /* its place in the queue to or from the peer */
    uint32_t awaiting; /* the count of consumed cells, or of retired fragments, at which it ends */
    bool exposed;
    bool through_kernel;
    uint8_t route_timing;
    tt_peer_t *peer;
    tt_advance_fn advance;
};

/* The ranks of an alltoallv agree on lengths in pairs only, so a call's signature lacks them. */
TT_INLINE uint64_t tt_transfer_signature(uint64_t call_signature, size_t bytes)
{
    return call_signature + bytes;
}

/* The most whole elements that fit in `limit` bytes, or all of `bytes`. */
TT_INLINE size_t tt_fragment(size_t bytes, size_t limit, size_t unit)
{
    return bytes <= limit ? bytes : limit - limit % unit;
}

TT_INLINE size_t tt_iter_contiguous(const tt_iov_iter_t *iter)
{
    return iter->left ? iter->iov->bytes - iter->offset : 0;
}

TT_INLINE char *tt_iter_data(const tt_iov_iter_t *iter)
{
    return iter->left ? iter->iov->data + iter->offset : NULL;
}

TT_INLINE void tt_iter_skip(tt_iov_iter_t *iter, size_t bytes)
{
    iter->left -= bytes;
    iter->offset += bytes;
    while (iter->left && iter->offset >= iter->iov->bytes)
        iter->offset -= iter->iov++->bytes;
}

TT_INLINE void tt_iter_pack(tt_iov_iter_t *iter, bool non_temporal, char *to, size_t bytes)
{
    while (bytes) {
        size_t part = tt_min(bytes, iter->iov->bytes - iter->offset);

        tt_store(NULL, non_temporal, to, NULL, iter->iov->data + iter->offset, part);
        tt_iter_skip(iter, part);
        to += part;
        bytes -= part;
    }
}

/* Takes in the next bytes of a receive: copies them, or reduces them with its own operand. */
TT_INLINE void tt_transfer_absorb(tt_transfer_t *transfer, const char *incoming, size_t bytes)
{
    tt_iov_iter_t *iter = &transfer->iter;
    bool swapped = transfer->reducer && transfer->incoming_first;

    while (bytes) {
        size_t part = tt_min(bytes, iter->iov->bytes - iter->offset);
        char *out = iter->iov->data + iter->offset;
        const char *own = iter->iov->own + iter->offset;

        tt_store(transfer->reducer, transfer->non_temporal, out, swapped ? incoming : own,
                 swapped ? own : incoming, part);
        tt_iter_skip(iter, part);
        incoming += part;
        bytes -= part;
    }
}

#endif
