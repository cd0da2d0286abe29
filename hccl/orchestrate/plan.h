/* What the algorithms share. The data is one block for each rank, and each HCCL buffer has one slot
 * for each rank. An operator runs in rounds, and a round moves the next slice of every block.
 *
 * Everything here only enqueues, and needs nothing but <tutti/hccl.h>. */
#ifndef TT_HCCL_PLAN_H
#define TT_HCCL_PLAN_H

#include "orchestrate.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        HcclResult step_ = (call);                                                                 \
        if (step_ != HCCL_SUCCESS)                                                                 \
            return step_;                                                                          \
    } while (0)

#define CACHE_LINE 64

typedef struct {
    uint64_t offset;
    uint64_t size;
} range_t;

typedef struct {
    const tt_hccl_arguments_t *call;
    uint32_t rank;
    uint32_t ranks;
    ThreadHandle primary;
    ThreadHandle secondary[HCCL_ORCHESTRATION_THREADS];
    uint32_t secondaries;
    char *buffer;
    uint64_t slot_size;
    uint64_t element_size;
    uint64_t block_size; /* of the largest block */
    uint64_t total_size; /* of all blocks, where they lie end to end */
    uint64_t moved;      /* of each block, by earlier rounds */
} plan_t;

typedef struct {
    uint32_t rank;
    ChannelHandle channel;
    char *buffer;
} peer_t;

/* One round of each operator. A round may begin only when no peer reads this rank's buffer, and
 * must leave it so. */
struct tt_hccl_algorithm {
    const char *name;
    uint32_t secondaries; /* the most secondary threads that it uses */
    HcclResult (*allreduce)(const plan_t *plan);
    HcclResult (*allgather)(const plan_t *plan);
    HcclResult (*reduce_scatter)(const plan_t *plan);
};

extern const tt_hccl_algorithm_t tt_hccl_mesh, tt_hccl_ring, tt_hccl_tree;

static inline uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Up to `size` bytes of a range, from `start` on. */
static inline range_t part(range_t whole, uint64_t start, uint64_t size)
{
    start = min(start, whole.size);
    return (range_t){whole.offset + start, min(size, whole.size - start)};
}

/* The size that cuts a range into at most `parts` parts, none of which shares a cache line. */
static inline uint64_t share(uint64_t size, uint64_t parts)
{
    uint64_t row = parts * CACHE_LINE;

    return (size + row - 1) / row * CACHE_LINE;
}

/* The rank that comes `distance` after this one, in a circle. */
static inline uint32_t rank_after(const plan_t *plan, uint32_t distance)
{
    return (plan->rank + distance) % plan->ranks;
}

static inline HcclResult get_peer(const plan_t *plan, uint32_t rank, peer_t *peer)
{
    void *buffer;
    uint64_t size;

    peer->rank = rank;
    TRY(HcclGetChannel(plan->call->comm, rank, HCCL_CHANNELS_PER_PEER - 1, &peer->channel));
    TRY(HcclChannelGetBuffer(peer->channel, &buffer, &size));
    peer->buffer = buffer;
    return HCCL_SUCCESS;
}

static inline HcclResult tell(const plan_t *plan, const peer_t *peer, uint32_t notify)
{
    return HcommChannelNotifyRecordOnThread(plan->primary, peer->channel, notify);
}

static inline HcclResult wait_for(const plan_t *plan, const peer_t *peer, uint32_t notify)
{
    return HcommChannelNotifyWaitOnThread(plan->primary, peer->channel, notify, HCCL_COMM_TIMEOUT);
}

static inline char *slot(const plan_t *plan, char *buffer, uint32_t rank)
{
    return buffer + rank * plan->slot_size;
}

/* Step 3: split. What this round moves of a rank's block. */
static inline range_t slice(const plan_t *plan, uint32_t rank)
{
    const tt_hccl_arguments_t *call = plan->call;
    range_t block = part((range_t){0, plan->total_size}, rank * plan->block_size, plan->block_size);

    if (call->counts)
        block = (range_t){call->displs[rank] * plan->element_size,
                          call->counts[rank] * plan->element_size};
    return part(block, plan->moved, plan->slot_size);
}

/* This rank's slice, in a buffer that holds its block alone. */
static inline range_t own_slice(const plan_t *plan)
{
    return (range_t){plan->moved, slice(plan, plan->rank).size};
}

/* Step 2: copy a range of the input to a place in the HCCL buffer. */
static inline HcclResult copy_in(const plan_t *plan, char *place, range_t input)
{
    if (input.size == 0)
        return HCCL_SUCCESS;
    return HcommLocalCopyOnThread(plan->primary, place, plan->call->send + input.offset,
                                  input.size);
}

/* Step 7: copy from a place in the HCCL buffer to a range of the output. */
static inline HcclResult copy_out(const plan_t *plan, const char *place, range_t output)
{
    if (output.size == 0)
        return HCCL_SUCCESS;
    return HcommLocalCopyOnThread(plan->primary, plan->call->recv + output.offset, place,
                                  output.size);
}

/* Fills every slot from the input; this rank's own comes last, to be in the cache. */
static inline HcclResult fill_slots(const plan_t *plan)
{
    for (uint32_t distance = 1; distance <= plan->ranks; distance++) {
        uint32_t rank = rank_after(plan, distance);

        TRY(copy_in(plan, slot(plan, plan->buffer, rank), slice(plan, rank)));
    }
    return HCCL_SUCCESS;
}

/* Step 5, reducing: folds a range of the peer's buffer into the same range of this rank's. */
static inline HcclResult read_reduce(const plan_t *plan, ThreadHandle thread, const peer_t *peer,
                                     range_t range)
{
    return HcommReadReduceOnThread(thread, peer->channel, plan->buffer + range.offset,
                                   peer->buffer + range.offset, range.size / plan->element_size,
                                   plan->call->type, plan->call->op);
}

#endif
