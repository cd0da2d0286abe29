/* Cuts an operator into rounds. */
#include "plan.h"

#include <string.h>

/* Small enough that a slice is still cached when it is read, large enough to hide the hand-offs. */
#define MAX_SLOT_SIZE ((uint64_t)1 << 20)

#define FIRST_THREAD (HCCL_MAX_THREADS - HCCL_ORCHESTRATION_THREADS)

const tt_hccl_algorithm_t *tt_hccl_find_algorithm(const char *name)
{
    if (strcmp(name, tt_hccl_ring.name) == 0)
        return &tt_hccl_ring;
    return strcmp(name, tt_hccl_tree.name) == 0 ? &tt_hccl_tree : &tt_hccl_mesh;
}

/* Step 1: get the HCCL buffer, and the threads. */
static HcclResult prepare(plan_t *plan, const tt_hccl_algorithm_t *algorithm,
                          const tt_hccl_arguments_t *call)
{
    void *buffer;
    uint64_t size;

    *plan = (plan_t){.call = call, .element_size = HcclDataTypeSize(call->type)};
    TRY(HcclGetRankId(call->comm, &plan->rank));
    TRY(HcclGetRankSize(call->comm, &plan->ranks));
    TRY(HcclGetBuffer(call->comm, &buffer, &size));
    plan->buffer = buffer;
    plan->slot_size = min(size / plan->ranks / CACHE_LINE * CACHE_LINE, MAX_SLOT_SIZE);

    TRY(HcclStreamGetThread(call->stream, &plan->primary));
    plan->secondaries = (uint32_t)min(plan->ranks - 1, algorithm->secondaries);
    for (uint32_t t = 0; t < plan->secondaries; t++)
        TRY(HcclGetThread(call->comm, FIRST_THREAD + t, &plan->secondary[t]));
    return HCCL_SUCCESS;
}

static HcclResult run_rounds(plan_t *plan, HcclResult (*round)(const plan_t *plan))
{
    for (; plan->moved < plan->block_size; plan->moved += plan->slot_size)
        TRY(round(plan));
    return HCCL_SUCCESS;
}

HcclResult tt_orchestrate_allreduce(const tt_hccl_algorithm_t *algorithm,
                                    const tt_hccl_arguments_t *call)
{
    plan_t plan;

    TRY(prepare(&plan, algorithm, call));
    plan.total_size = call->count * plan.element_size;
    plan.block_size = share(plan.total_size, plan.ranks);
    return run_rounds(&plan, algorithm->allreduce);
}

HcclResult tt_orchestrate_allgather(const tt_hccl_algorithm_t *algorithm,
                                    const tt_hccl_arguments_t *call)
{
    plan_t plan;

    TRY(prepare(&plan, algorithm, call));
    plan.block_size = call->count * plan.element_size;
    plan.total_size = plan.block_size * plan.ranks;
    return run_rounds(&plan, algorithm->allgather);
}

HcclResult tt_orchestrate_reduce_scatter(const tt_hccl_algorithm_t *algorithm,
                                         const tt_hccl_arguments_t *call)
{
    uint64_t largest = call->count;
    plan_t plan;

    TRY(prepare(&plan, algorithm, call));
    for (uint32_t rank = 0; call->counts && rank < plan.ranks; rank++)
        if (call->counts[rank] > largest)
            largest = call->counts[rank];
    plan.block_size = largest * plan.element_size;
    plan.total_size = plan.block_size * plan.ranks;
    return run_rounds(&plan, algorithm->reduce_scatter);
}
