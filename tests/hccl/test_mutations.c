/* Drops each notify wait of the orchestrated operators in turn. TUTTI_HCCL_CHECK must report a race
 * exactly when the oracle finds one, and otherwise the record that is left over.
 *
 * The linker sends the operators' primitives through the wrappers here, which list them. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "oracle.h"
#include "support.h"

#define SLOT 256 /* wide enough to give each secondary thread a stripe */
#define COUNT (SLOT / sizeof(int32_t))
#define INT32 HCCL_DATA_TYPE_INT32
#define NO_STEP UINT32_MAX

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, OPERATORS } operator_t;

typedef struct {
    atomic_uint arrived; /* first, where meet() looks for it */
    operator_t callee;
    uint32_t dropped_rank;
    uint32_t dropped_step;
    uint32_t first_call[MAX_RANKS]; /* how many steps it has */
    program_t program;
} trial_t;

static const device_t *device; /* ranks are processes */

/* False if this is the step to drop. */
static bool list(ThreadHandle thread, step_t step)
{
    trial_t *trial = device->argument;
    uint32_t number = trial->program.counts[device->rank]++;

    CHECK(number < MAX_STEPS);
    step.thread = (uintptr_t)thread;
    trial->program.steps[device->rank][number] = step;
    return device->rank != trial->dropped_rank || number != trial->dropped_step;
}

static uint32_t peer_of(ChannelHandle channel)
{
    uint32_t peer = 0;

    while (peer == device->rank || channel_to(device, peer, HCCL_CHANNELS_PER_PEER - 1) != channel)
        peer++;
    return peer;
}

/* An HCCL buffer is known by its offsets, which no address of an allocation is as small as. */
static span_t local(const void *address, size_t size)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)device->buffer;
    uintptr_t begin = offset < device->buffer_size ? offset : (uintptr_t)address;

    return (span_t){device->rank, begin, begin + size};
}

static span_t remote(ChannelHandle channel, const void *address, size_t size)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)buffer_of(channel);

    return (span_t){peer_of(channel), offset, offset + size};
}

static step_t notify(bool waits, uint32_t other_rank, ThreadHandle target, uint32_t index)
{
    return (step_t){.kind = waits ? WAIT : RECORD,
                    .recorder = waits ? other_rank : device->rank,
                    .waiter = waits ? device->rank : other_rank,
                    .target = (uintptr_t)target,
                    .index = index};
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
#define WRAP(name, ...)                                                                            \
    HcclResult __real_##name(ThreadHandle thread, __VA_ARGS__);                                    \
    HcclResult __wrap_##name(ThreadHandle thread, __VA_ARGS__)

WRAP(HcommLocalCopyOnThread, void *dst, const void *src, uint64_t size)
{
    list(thread, (step_t){.kind = MOVE, .from = local(src, size), .to = local(dst, size)});
    return __real_HcommLocalCopyOnThread(thread, dst, src, size);
}

WRAP(HcommReadOnThread, ChannelHandle channel, void *dst, const void *src, uint64_t size)
{
    list(thread,
         (step_t){.kind = MOVE, .from = remote(channel, src, size), .to = local(dst, size)});
    return __real_HcommReadOnThread(thread, channel, dst, src, size);
}

WRAP(HcommReadReduceOnThread, ChannelHandle channel, void *dst, const void *src, uint64_t count,
     HcclDataType type, HcclReduceOp op)
{
    size_t size = count * HcclDataTypeSize(type);

    list(thread,
         (step_t){.kind = REDUCE, .from = remote(channel, src, size), .to = local(dst, size)});
    return __real_HcommReadReduceOnThread(thread, channel, dst, src, count, type, op);
}

WRAP(HcommThreadNotifyRecordOnThread, ThreadHandle target, uint32_t index)
{
    list(thread, notify(false, device->rank, target, index));
    return __real_HcommThreadNotifyRecordOnThread(thread, target, index);
}

WRAP(HcommThreadNotifyWaitOnThread, uint32_t index, uint32_t timeout)
{
    if (!list(thread, notify(true, device->rank, thread, index)))
        return HCCL_SUCCESS;
    return __real_HcommThreadNotifyWaitOnThread(thread, index, timeout);
}

WRAP(HcommChannelNotifyRecordOnThread, ChannelHandle channel, uint32_t index)
{
    list(thread, notify(false, peer_of(channel), NULL, index));
    return __real_HcommChannelNotifyRecordOnThread(thread, channel, index);
}

WRAP(HcommChannelNotifyWaitOnThread, ChannelHandle channel, uint32_t index, uint32_t timeout)
{
    if (!list(thread, notify(true, peer_of(channel), NULL, index)))
        return HCCL_SUCCESS;
    return __real_HcommChannelNotifyWaitOnThread(thread, channel, index, timeout);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static HcclResult call(operator_t callee, char *send, char *recv, const device_t *d)
{
    if (callee == ALLGATHER)
        return HcclOrchestratedAllGather(send, recv, COUNT, INT32, d->comm, d->stream);
    if (callee == REDUCE_SCATTER)
        return HcclOrchestratedReduceScatter(send, recv, COUNT, INT32, HCCL_REDUCE_SUM, d->comm,
                                             d->stream);
    return HcclOrchestratedAllReduce(send, recv, COUNT * d->size, INT32, HCCL_REDUCE_SUM, d->comm,
                                     d->stream);
}

/* The last waits of a call protect the next one. The memory is written first, so that a read which
 * comes too early is always reported as a race, and never as one of unwritten memory. */
static void call_twice(device_t *d)
{
    trial_t *trial = d->argument;
    char *send = allocate(d, d->buffer_size);
    char *recv = allocate(d, d->buffer_size);

    device = d;
    memset(d->buffer, 1, d->buffer_size);
    memset(send, 1, d->buffer_size);
    meet(d);
    SUCCEEDS(call(trial->callee, send, recv, d));
    trial->first_call[d->rank] = trial->program.counts[d->rank];
    SUCCEEDS(call(trial->callee, send, recv, d));
    for (uint32_t i = 1; i <= HCCL_ORCHESTRATION_THREADS && i < d->size; i++)
        HcclThreadSynchronize(thread_of(d, HCCL_MAX_THREADS - HCCL_ORCHESTRATION_THREADS + i - 1));
}

static const char *run_trial(job_t job, uint32_t dropped_rank, uint32_t dropped_step)
{
    trial_t *trial = job.argument;

    trial->arrived = 0;
    trial->dropped_rank = dropped_rank;
    trial->dropped_step = dropped_step;
    trial->program = (program_t){.ranks = (uint32_t)job.size};
    return outcome_of(job, (uint64_t)job.size * SLOT, call_twice);
}

static void mutate(job_t job)
{
    static trial_t whole;
    int needed = 0;
    int waits = 0;

    IS_CLEAN(run_trial(job, 0, NO_STEP));
    whole = *(trial_t *)job.argument;
    CU_ASSERT(!has_race(&whole.program, 0, NO_STEP));
    for (uint32_t rank = 0; rank < whole.program.ranks; rank++) {
        for (uint32_t step = 0; step < whole.first_call[rank]; step++) {
            if (whole.program.steps[rank][step].kind != WAIT)
                continue;

            bool is_needed = has_race(&whole.program, rank, step);
            SAYS(run_trial(job, rank, step), is_needed ? "race on bytes" : "nobody waited for");
            needed += is_needed;
            waits++;
        }
    }
    printf("\n    %d ranks, %s, operator %d: %d waits, %d needed", job.size, job.env,
           (int)whole.callee, waits, needed);
    fflush(stdout);
    CU_ASSERT(needed > 0);
}

static void mutate_algorithm(const char *algorithm)
{
    static const job_t jobs[] = {{.size = 2, .env = ""},
                                 {.size = 3, .env = ""},
                                 {.size = 3, .env = " " OVER_TCP},
                                 {.size = 8, .env = ""}};
    trial_t *trial = shared_memory(sizeof *trial);
    bool all = getenv("ALL_MUTATIONS"); /* `make check-mutations`; else the allreduce on 2 ranks */
    char env[128];

    for (size_t i = 0; i < (all ? TT_COUNT(jobs) : 1); i++) {
        snprintf(env, sizeof env, CHECKED " TUTTI_HCCL_ALGO=%s%s", algorithm, jobs[i].env);
        for (trial->callee = 0; trial->callee < (all ? OPERATORS : ALLREDUCE + 1); trial->callee++)
            mutate((job_t){.size = jobs[i].size, .env = env, .argument = trial});
    }
}

static void each_wait_of_the_mesh(void)
{
    mutate_algorithm("mesh");
}

static void each_wait_of_the_ring(void)
{
    mutate_algorithm("ring");
}

static void each_wait_of_the_tree(void)
{
    mutate_algorithm("tree");
}

TEST_MAIN(TEST(each_wait_of_the_mesh), TEST(each_wait_of_the_ring), TEST(each_wait_of_the_tree))
