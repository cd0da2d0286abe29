/* A binomial tree under rank 0: data is reduced or gathered upwards, and the result comes back
 * down, in 2 log2(ranks) steps. Rank r has the children r + 1, r + 2, r + 4, ... below its lowest
 * set bit, so each subtree is a run of ranks. A round's slices lie end to end in the buffer,
 * without slots, and one read moves those of a whole subtree. The stream's own thread does it all.
 */
#include "plan.h"

enum {
    UP,   /* to the parent: this subtree's data can be read */
    DOWN, /* to a child: the result can be read */
    FREE  /* to the parent: the result has been read */
};

static uint32_t parent_of(uint32_t rank)
{
    return rank & (rank - 1);
}

static uint32_t subtree_size(const plan_t *plan, uint32_t rank)
{
    return rank == 0 ? plan->ranks : (uint32_t)min(rank - parent_of(rank), plan->ranks - rank);
}

/* Where the slices of `count` ranks lie in any rank's buffer. */
static range_t place_of(const plan_t *plan, uint32_t first, uint32_t count)
{
    range_t place = {0, 0};

    for (uint32_t rank = 0; rank < first + count; rank++)
        *(rank < first ? &place.offset : &place.size) += slice(plan, rank).size;
    return place;
}

static range_t all_slices(const plan_t *plan)
{
    return place_of(plan, 0, plan->ranks);
}

static range_t subtree_slices(const plan_t *plan, uint32_t rank)
{
    return place_of(plan, rank, subtree_size(plan, rank));
}

static char *own_place(const plan_t *plan)
{
    return plan->buffer + place_of(plan, plan->rank, 1).offset;
}

/* Slices that adjoin in the caller's buffer, as those of a short vector do, take one copy. */
static HcclResult copy_all_slices(const plan_t *plan, bool inwards)
{
    char *place = plan->buffer;

    for (uint32_t rank = 0; rank < plan->ranks;) {
        range_t run = slice(plan, rank++);

        while (rank < plan->ranks && slice(plan, rank).offset == run.offset + run.size)
            run.size += slice(plan, rank++).size;
        TRY(inwards ? copy_in(plan, place, run) : copy_out(plan, place, run));
        place += run.size;
    }
    return HCCL_SUCCESS;
}

static HcclResult read_from(const plan_t *plan, const peer_t *peer, range_t range)
{
    return HcommReadOnThread(plan->primary, peer->channel, plan->buffer + range.offset,
                             peer->buffer + range.offset, range.size);
}

/* The smallest subtree is ready first. */
static HcclResult go_up(const plan_t *plan, bool reduces)
{
    peer_t peer;

    for (uint32_t distance = 1; distance < subtree_size(plan, plan->rank); distance *= 2) {
        TRY(get_peer(plan, plan->rank + distance, &peer));
        TRY(wait_for(plan, &peer, UP));
        TRY(reduces ? read_reduce(plan, plan->primary, &peer, all_slices(plan))
                    : read_from(plan, &peer, subtree_slices(plan, peer.rank)));
    }
    if (plan->rank == 0)
        return HCCL_SUCCESS;
    TRY(get_peer(plan, parent_of(plan->rank), &peer));
    return tell(plan, &peer, UP);
}

static HcclResult for_each_child(const plan_t *plan, uint32_t notify,
                                 HcclResult (*step)(const plan_t *, const peer_t *, uint32_t))
{
    peer_t child;

    for (uint32_t distance = 1; distance < subtree_size(plan, plan->rank); distance *= 2) {
        TRY(get_peer(plan, plan->rank + distance, &child));
        TRY(step(plan, &child, notify));
    }
    return HCCL_SUCCESS;
}

static HcclResult go_down(const plan_t *plan, range_t result)
{
    peer_t parent;

    if (plan->rank > 0) {
        TRY(get_peer(plan, parent_of(plan->rank), &parent));
        TRY(wait_for(plan, &parent, DOWN));
        TRY(read_from(plan, &parent, result));
        TRY(tell(plan, &parent, FREE));
    }
    return for_each_child(plan, DOWN, tell);
}

static HcclResult give_all_to_everyone(const plan_t *plan)
{
    TRY(go_down(plan, all_slices(plan)));
    TRY(copy_all_slices(plan, false));
    return for_each_child(plan, FREE, wait_for);
}

static HcclResult allreduce(const plan_t *plan)
{
    TRY(copy_all_slices(plan, true));
    TRY(go_up(plan, true));
    return give_all_to_everyone(plan);
}

static HcclResult allgather(const plan_t *plan)
{
    TRY(copy_in(plan, own_place(plan), own_slice(plan)));
    TRY(go_up(plan, false));
    return give_all_to_everyone(plan);
}

static HcclResult reduce_scatter(const plan_t *plan)
{
    TRY(copy_all_slices(plan, true));
    TRY(go_up(plan, true));
    TRY(go_down(plan, subtree_slices(plan, plan->rank)));
    TRY(copy_out(plan, own_place(plan), own_slice(plan)));
    return for_each_child(plan, FREE, wait_for);
}

const tt_hccl_algorithm_t tt_hccl_tree = {"tree", 0, allreduce, allgather, reduce_scatter};
