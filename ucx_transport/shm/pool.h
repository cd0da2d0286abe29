/* Where a rank stages the fragments that it sends in one communicator. All its channels share the
 * pool, so its size does not depend on the number of peers, and a fragment that goes to several of
 * them is staged once. Only the owner writes to it, so its pages lie on the owner's NUMA node.
 *
 * Readers that have not yet come to their receives could fill the pool, and so hold up the very
 * send that they wait for. A few slots are therefore reserved for readers that have asked for their
 * next cell. Those always come free again. */
#ifndef TT_TRANSPORT_SHM_POOL_H
#define TT_TRANSPORT_SHM_POOL_H

#include "ucx_transport/shm/channel.h"

#define TT_POOL_SLOTS 64
#define TT_SLOTS_FOR_A_READER 8

typedef struct {
    int holders;      /* cells that point to it, and have not been seen consumed */
    int readers_left; /* that are expected, but have not been sent it yet */
    /* What it holds. */
    uint64_t signature, content;
    const char *source;
    size_t bytes;
    const struct tt_holding *reader; /* the last one */
} tt_slot_t;

/* The slots that one reader holds, oldest first. It starts zeroed. */
typedef struct tt_holding {
    SLIST_ENTRY(tt_holding) link;
    tt_channel_end_t *end; /* NULL until it is in the pool's list */
    unsigned first, count;
    uint32_t tickets[TT_SLOTS_FOR_A_READER];
    uint8_t slots[TT_SLOTS_FOR_A_READER];
} tt_holding_t;

typedef struct {
    char *base;
    size_t fragment_bytes;
    unsigned for_a_reader;
    int slot_count;
    bool has_enough_for_all;
    int slots_touched;
    uint64_t bytes_staged;
    SLIST_HEAD(, tt_holding) holdings;
    tt_slot_t slots[TT_POOL_SLOTS];
} tt_pool_t;

/* For that many ranks on the host. Sets all but `base`, and returns the bytes that it needs there.
 */
size_t tt_pool_init(tt_pool_t *pool, int ranks, bool oversubscribed);

/* A slot for the transfer's next `bytes`, held for the next cell of `end`; or NULL for now. Unless
 * *is_filled, the caller must fill it. */
char *tt_pool_take(tt_pool_t *pool, tt_holding_t *holding, tt_channel_end_t *end,
                   const tt_transfer_t *transfer, size_t bytes, bool *is_filled);

#endif
