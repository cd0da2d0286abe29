/* The mesh: every rank reads from every other, in the seven steps. For an allreduce on rank 1 of 3:
 *
 *     send      | block 0 | block 1 | block 2 |
 *                    v         v         v        copy in
 *     buffer    | slot 0  | slot 1  | slot 2  |   ranks 0 and 2 read slots 0 and 2
 *                              ^                  read-reduce slot 1 of ranks 2 and 0
 *                              v                  copy out
 *     recv      | block 0 | block 1 | block 2 |   read the others from the ranks that reduced them
 *
 * The primary thread copies and talks to the peers; the secondary threads read. Each rank starts
 * with its own neighbour, so that no buffer is read by all at once. */
#include "plan.h"

#define NOTIFY_MEET 0
#define NOTIFY_START (HCCL_THREAD_NOTIFIES - 1)
#define NOTIFY_DONE(thread) (HCCL_THREAD_NOTIFIES - 1 - (thread))

/* The stream may have any amount of work ahead of the operator, with timeouts of its own. */
#define THREAD_TIMEOUT UINT32_MAX

/* Tells every peer that this rank has come this far. */
static HcclResult tell_peers(const plan_t *plan)
{
    peer_t peer;

    for (uint32_t distance = 1; distance < plan->ranks; distance++) {
        TRY(get_peer(plan, rank_after(plan, distance), &peer));
        TRY(tell(plan, &peer, NOTIFY_MEET));
    }
    return HCCL_SUCCESS;
}

static HcclResult wait_for_peers(const plan_t *plan)
{
    peer_t peer;

    for (uint32_t distance = 1; distance < plan->ranks; distance++) {
        TRY(get_peer(plan, rank_after(plan, distance), &peer));
        TRY(wait_for(plan, &peer, NOTIFY_MEET));
    }
    return HCCL_SUCCESS;
}

/* Step 4: once the peers' slots are ready, the primary thread starts the secondary ones. */
static HcclResult pre_sync(const plan_t *plan)
{
    TRY(tell_peers(plan));
    TRY(wait_for_peers(plan));
    for (uint32_t t = 0; t < plan->secondaries; t++) {
        TRY(HcommThreadNotifyRecordOnThread(plan->primary, plan->secondary[t], NOTIFY_START));
        TRY(HcommThreadNotifyWaitOnThread(plan->secondary[t], NOTIFY_START, THREAD_TIMEOUT));
    }
    return HCCL_SUCCESS;
}

/* Step 5, reducing: each thread takes one stripe of this rank's slot through all the peers, so
 * timing never changes the order of a reduction. */
static HcclResult reduce_stripes(const plan_t *plan)
{
    range_t mine = {plan->rank * plan->slot_size, slice(plan, plan->rank).size};
    peer_t peer;

    for (uint32_t t = 0; t < plan->secondaries; t++) {
        uint64_t width = share(mine.size, plan->secondaries);
        range_t stripe = part(mine, t * width, width);

        for (uint32_t distance = 1; distance < plan->ranks; distance++) {
            TRY(get_peer(plan, rank_after(plan, distance), &peer));
            TRY(read_reduce(plan, plan->secondary[t], &peer, stripe));
        }
    }
    return HCCL_SUCCESS;
}

/* Step 5, gathering: the threads share out the peers. Reading to the output saves a copy. */
static HcclResult read_slices(const plan_t *plan)
{
    peer_t peer;

    for (uint32_t t = 0; t < plan->secondaries; t++) {
        for (uint32_t distance = t + 1; distance < plan->ranks; distance += plan->secondaries) {
            TRY(get_peer(plan, rank_after(plan, distance), &peer));

            range_t output = slice(plan, peer.rank);
            TRY(HcommReadOnThread(plan->secondary[t], peer.channel,
                                  plan->call->recv + output.offset,
                                  slot(plan, peer.buffer, peer.rank), output.size));
        }
    }
    return HCCL_SUCCESS;
}

/* Step 6: the primary thread waits for the secondary ones. */
static HcclResult post_sync(const plan_t *plan)
{
    for (uint32_t t = 0; t < plan->secondaries; t++) {
        TRY(HcommThreadNotifyRecordOnThread(plan->secondary[t], plan->primary, NOTIFY_DONE(t)));
        TRY(HcommThreadNotifyWaitOnThread(plan->primary, NOTIFY_DONE(t), THREAD_TIMEOUT));
    }
    return HCCL_SUCCESS;
}

/* Copies this rank's slot to the output. The buffer is free once the peers have read it. */
static HcclResult finish(const plan_t *plan, range_t output)
{
    TRY(tell_peers(plan));
    TRY(copy_out(plan, slot(plan, plan->buffer, plan->rank), output));
    return wait_for_peers(plan);
}

/* Leaves the reduction of this rank's slice in its slot. */
static HcclResult reduce_slices(const plan_t *plan)
{
    TRY(fill_slots(plan));
    TRY(pre_sync(plan));
    TRY(reduce_stripes(plan));
    return post_sync(plan);
}

/* Puts what each rank has in its own slot into the output. */
static HcclResult gather_slices(const plan_t *plan)
{
    TRY(pre_sync(plan));
    TRY(read_slices(plan));
    TRY(post_sync(plan));
    return finish(plan, slice(plan, plan->rank));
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
    return finish(plan, own_slice(plan));
}

const tt_hccl_algorithm_t tt_hccl_mesh = {"mesh", HCCL_ORCHESTRATION_THREADS, allreduce, allgather,
                                          reduce_scatter};
