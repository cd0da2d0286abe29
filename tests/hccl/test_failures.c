/* A failure ends every wait, on every rank, and says what happened. */
#include <signal.h>

#include "support.h"

#define BUFFER 4096
#define INT32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM

static void block_on_rank(const device_t *d, uint32_t peer)
{
    SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, channel_to(d, peer, 0), 0, PATIENCE));
    SUCCEEDS(HcommThreadNotifyWaitOnThread(thread_of(d, 0), 0, PATIENCE));
}

static void time_out_on_a_channel(device_t *d)
{
    if (d->rank != 0) {
        block_on_rank(d, 0);
        /* Not the channel or the index that rank 0 waits on. */
        SUCCEEDS(HcommChannelNotifyRecordOnThread(thread_of(d, 1), channel_to(d, 0, 1), 5));
        SUCCEEDS(HcommChannelNotifyRecordOnThread(thread_of(d, 1), channel_to(d, 0, 2),
                                                  d->rank == 1 ? 4 : 5));
        meet(d);
        FAILS(HcclStreamSynchronize(d->stream), HCCL_E_ABORTED,
              "thread 0: wait for notify index 0");
        ERROR_SAYS("thread 1: wait for notify index 5 on channel 2 to rank 1: timed out after 1 s");
        return;
    }
    char *memory = allocate(d, 8);

    upload(d, memory, sequence(INT32, 0, 0, 2), 8);
    SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 7, PATIENCE));
    SUCCEEDS(HcommLocalCopyOnThread(d->primary, memory, d->buffer, 8));
    thread_of(d, 2);
    meet(d);
    SUCCEEDS(HcommChannelNotifyWaitOnThread(thread_of(d, 1), channel_to(d, 1, 2), 5, 1));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_TIMEOUT,
          "rank 0: thread 1: wait for notify index 5 on channel 2 to rank 1: timed out after 1 s");
    ERROR_SAYS("\n  stream 0: wait for notify index 7 of this thread (task 1 of 2)");
    ERROR_SAYS("\n  thread 2: idle");

    SUCCEEDS(HcclOrchestratedAllReduce(memory, memory, 2, INT32, SUM, d->comm, d->stream));
    SUCCEEDS(HcclCommAbort(d->comm));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_TIMEOUT, "index 5 on channel 2");
    EXPECT_BYTES(d, memory, sequence(INT32, 0, 0, 2), 8);
}

static void a_timeout_is_reported_and_frees_everyone(void)
{
    run_everywhere(BUFFER, time_out_on_a_channel);
}

static void wait_twice_for_one_record(device_t *d)
{
    bool done = false;
    HcclResult result = HCCL_SUCCESS;

    SUCCEEDS(HcommThreadNotifyRecordOnThread(d->primary, d->primary, 3));
    SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 3, 1));
    SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 3, 1));
    for (; !done; sleep_seconds(0.01))
        result = HcclStreamQuery(d->stream, &done);
    FAILS(result, HCCL_E_TIMEOUT,
          "rank 0: stream 0: wait for notify index 3 of this thread: timed out");
    ERROR_SAYS("(task 3 of 3)");
}

static void a_record_lets_one_wait_pass(void)
{
    run_devices((job_t){.size = 1}, BUFFER, wait_twice_for_one_record);
}

static void destroy_while_blocked(device_t *d)
{
    block_on_rank(d, 1 - d->rank);
    SUCCEEDS(HcclRecv(d->buffer, 1, INT32, 1 - d->rank, d->comm, d->stream));
    meet(d);
    if (d->rank == 1) {
        FAILS(HcclStreamSynchronize(d->stream), HCCL_E_ABORTED, "rank 0");
        return;
    }
    FAILS(HcclCommDestroy(d->comm), HCCL_E_ABORTED, "unfinished tasks");
    ERROR_SAYS("stream 0: wait for notify index 0 on channel 0 to rank 1");
    d->comm = NULL;
}

static void destroy_returns_with_tasks_blocked(void)
{
    run_devices(job_with_counter(2, OVER_TCP), BUFFER, destroy_while_blocked);
}

static void abort_during_an_operator(device_t *d)
{
    char *memory = allocate(d, 8);

    if (d->rank != 1)
        SUCCEEDS(HcclOrchestratedAllReduce(memory, memory, 2, INT32, SUM, d->comm, d->stream));
    meet(d);
    if (d->rank == 1)
        SUCCEEDS(HcclCommAbort(d->comm));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_ABORTED, "rank 1");
    ERROR_SAYS("HcclCommAbort was called");
}

static void abort_reaches_every_rank(void)
{
    run_everywhere(BUFFER, abort_during_an_operator);
}

static void abort_a_local_wait(device_t *d)
{
    if (d->rank == 1)
        SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 0, PATIENCE));
    meet(d);
    if (d->rank == 0)
        SUCCEEDS(HcclCommAbort(d->comm));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_ABORTED, "rank 0");
}

static void abort_reaches_a_rank_that_waits_for_no_peer(void)
{
    run_devices(job_with_counter(2, NULL), BUFFER, abort_a_local_wait);
}

/* Rank 1 begins the operator, but the secondary thread that it needs is held up. */
static void stall_inside_an_operator(device_t *d)
{
    ThreadHandle secondary = thread_of(d, HCCL_MAX_THREADS - HCCL_ORCHESTRATION_THREADS);
    char *memory = allocate(d, 8);

    if (d->rank == 1)
        SUCCEEDS(HcommThreadNotifyWaitOnThread(secondary, 0, PATIENCE));
    SUCCEEDS(HcclOrchestratedAllReduce(memory, memory, 2, INT32, SUM, d->comm, d->stream));
    if (d->rank == 0)
        FAILS(HcclStreamSynchronize(d->stream), HCCL_E_TIMEOUT,
              "to rank 1: timed out after the communicator's timeout");
    else
        FAILS(HcclStreamSynchronize(d->stream), HCCL_E_ABORTED, "rank 0");
}

static void orchestration_keeps_the_communicators_timeout(void)
{
    run_devices((job_t){.size = 2, .env = "TUTTI_TIMEOUT=4"}, BUFFER, stall_inside_an_operator);
}

static void lose_rank_1(device_t *d)
{
    block_on_rank(d, (d->rank + 1) % d->size);
    meet(d);
    if (d->rank == 1)
        raise(SIGKILL);
    FAILS(HcclThreadSynchronize(thread_of(d, 0)), HCCL_E_PEER_FAILED, "rank 1");
}

static void a_dead_peer_is_named(void)
{
    const char *const envs[] = {NULL, OVER_TCP};

    for (size_t i = 0; i < TT_COUNT(envs); i++) {
        job_t job = job_with_counter(3, envs[i]);

        job.doomed = 1 << 1;
        run_devices(job, BUFFER, lose_rank_1);
    }
}

static void leave_after_one_record(device_t *d)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    if (d->rank == 1) {
        SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, channel, 0));
        synchronize(d);
        SUCCEEDS(HcclCommDestroy(d->comm));
        d->comm = NULL;
        meet(d);
        return;
    }
    meet(d);
    SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, channel, 0, PATIENCE));
    synchronize(d);
    SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, channel, 0, PATIENCE));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_PEER_FAILED, "rank 1 destroyed");
}

static void a_peer_that_has_left_is_not_waited_for(void)
{
    run_devices(job_with_counter(2, NULL), BUFFER, leave_after_one_record);
    run_devices(job_with_counter(2, OVER_TCP), BUFFER, leave_after_one_record);
}

typedef struct {
    uint64_t counts[3];
    uint64_t displs[3];
    HcclDataType type;
    HcclReduceOp op;
    const char *words;
} version_t;

static const version_t usual = {
    {1, 2, 3}, {0, 2, 4}, INT32, SUM, "sendCounts 1 2 3, sendDispls 0 2 4, int32, sum)"};

static void disagree(device_t *d)
{
    const version_t *odd = d->argument;
    const version_t *mine = d->rank == 1 ? odd : &usual;
    char *recv = allocate(d, 64);

    upload(d, recv, sequence(INT32, 0, 0, 16), 64);
    SUCCEEDS(HcclReduceScatterV(allocate(d, 64), mine->counts, mine->displs, recv,
                                mine->counts[d->rank], mine->type, mine->op, d->comm, d->stream));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_MISMATCH, ": rank 1 called");
    ERROR_SAYS(odd->words);
    ERROR_SAYS(usual.words);
    EXPECT_BYTES(d, recv, sequence(INT32, 0, 0, 16), 64);
}

static void ranks_that_disagree_are_named(void)
{
    version_t odd[] = {
        {{2, 2, 3}, {0, 2, 4}, INT32, SUM, "sendCounts 2 2 3"},
        {{1, 2, 3}, {0, 2, 5}, INT32, SUM, "sendDispls 0 2 5"},
        {{1, 2, 3}, {0, 2, 4}, HCCL_DATA_TYPE_FP32, SUM, "float32"},
        {{1, 2, 3}, {0, 2, 4}, INT32, HCCL_REDUCE_MAX, "max"},
    };

    for (size_t i = 0; i < TT_COUNT(odd); i++)
        run_devices((job_t){.size = 3, .argument = &odd[i]}, BUFFER, disagree);
}

/* The lists are too long to show in full, and differ only at their end. */
static void disagree_out_of_sight(device_t *d)
{
    uint64_t counts[8] = {0};
    uint64_t displs[8];

    for (size_t rank = 0; rank < TT_COUNT(displs); rank++)
        displs[rank] = 1000000000;
    displs[7] += d->rank == 5;
    SUCCEEDS(HcclOrchestratedReduceScatterV(NULL, counts, displs, NULL, 0, INT32, SUM, d->comm,
                                            d->stream));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_MISMATCH, ": rank 5 called");
}

static void long_lists_are_compared_in_full(void)
{
    run_devices((job_t){.size = 8}, BUFFER, disagree_out_of_sight);
}

/* Without its turn, the refused call's successor would pair with the others' first call. */
static void refuse_on_rank_0(device_t *d)
{
    char *memory = allocate(d, 8);

    if (d->rank == 0)
        REFUSED(HcclOrchestratedAllReduce(NULL, memory, 2, INT32, SUM, d->comm, d->stream),
                "sendBuf");
    SUCCEEDS(HcclOrchestratedAllReduce(memory, memory, 2, INT32, SUM, d->comm, d->stream));
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_MISMATCH,
          "rank 0 called HcclOrchestratedAllReduce with arguments that were refused");
}

static void a_refusal_on_one_rank_fails_the_others(void)
{
    run_everywhere(BUFFER, refuse_on_rank_0);
}

TEST_MAIN(TEST(a_timeout_is_reported_and_frees_everyone), TEST(a_record_lets_one_wait_pass),
          TEST(destroy_returns_with_tasks_blocked), TEST(abort_reaches_every_rank),
          TEST(abort_reaches_a_rank_that_waits_for_no_peer),
          TEST(orchestration_keeps_the_communicators_timeout), TEST(a_dead_peer_is_named),
          TEST(a_peer_that_has_left_is_not_waited_for), TEST(ranks_that_disagree_are_named),
          TEST(long_lists_are_compared_in_full), TEST(a_refusal_on_one_rank_fails_the_others))
