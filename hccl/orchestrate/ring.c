/* The ring: each rank reads only from the one before it, one slot a step. A slice goes once round
 * the ring to be reduced, and once more to be gathered. The stream's own thread does it all. */
#include "plan.h"

enum {
    READY, /* to the next rank: one more slot can be read */
    FREE   /* to the previous rank: this round's reads are over */
};

static uint32_t rank_before(const plan_t *plan, uint32_t distance)
{
    return rank_after(plan, plan->ranks - distance);
}

/* Sends a notify one way round the ring, and waits for the one that comes from the other side. */
static HcclResult pass_on(const plan_t *plan, uint32_t notify, uint32_t to_rank, uint32_t from_rank,
                          peer_t *from)
{
    peer_t to;

    TRY(get_peer(plan, to_rank, &to));
    TRY(get_peer(plan, from_rank, from));
    TRY(tell(plan, &to, notify));
    return wait_for(plan, from, notify);
}

static HcclResult begin_step(const plan_t *plan, peer_t *previous)
{
    return pass_on(plan, READY, rank_after(plan, 1), rank_before(plan, 1), previous);
}

static HcclResult end_round(const plan_t *plan)
{
    peer_t next;

    if (plan->ranks < 2)
        return HCCL_SUCCESS;
    return pass_on(plan, FREE, rank_before(plan, 1), rank_after(plan, 1), &next);
}

/* Each step adds to the slot that the previous rank completed in its last. The final one is this
 * rank's own. */
static HcclResult reduce_slices(const plan_t *plan)
{
    peer_t previous;

    TRY(fill_slots(plan));
    for (uint32_t step = 1; step < plan->ranks; step++) {
        uint32_t owner = rank_before(plan, step + 1);

        TRY(begin_step(plan, &previous));
        TRY(read_reduce(plan, plan->primary, &previous,
                        (range_t){owner * plan->slot_size, slice(plan, owner).size}));
    }
    return HCCL_SUCCESS;
}

/* After a reduction, the slot that a step overwrites is free: what arrives has been round the ring,
 * so the next rank has long since read what was there. */
static HcclResult gather_slices(const plan_t *plan)
{
    peer_t previous;

    TRY(copy_out(plan, slot(plan, plan->buffer, plan->rank), slice(plan, plan->rank)));
    for (uint32_t step = 1; step < plan->ranks; step++) {
        uint32_t owner = rank_before(plan, step);
        range_t output = slice(plan, owner);
        bool goes_on = step + 1 < plan->ranks; /* the last slice can go straight to the output */
        char *place = goes_on ? slot(plan, plan->buffer, owner) : plan->call->recv + output.offset;

        TRY(begin_step(plan, &previous));
        TRY(HcommReadOnThread(plan->primary, previous.channel, place,
                              slot(plan, previous.buffer, owner), output.size));
        if (goes_on)
            TRY(copy_out(plan, place, output));
    }
    return end_round(plan);
}

static HcclResult allreduce(const plan_t *plan)
{
    TRY(reduce_slices(plan));
    return gather_slices(plan);
}

static HcclResult allgather(const plan_t *plan)
{
    TRY(copy_in(plan, slot(plan, plan->buffer, plan->rank), own_slice(plan)));
    return gather_slices(plan);
}

static HcclResult reduce_scatter(const plan_t *plan)
{
    TRY(reduce_slices(plan));
    TRY(copy_out(plan, slot(plan, plan->buffer, plan->rank), own_slice(plan)));
    return end_round(plan);
}

const tt_hccl_algorithm_t tt_hccl_ring = {"ring", 0, allreduce, allgather, reduce_scatter};
