/* What TUTTI_HCCL_CHECK reports, and what it must let pass. */
#include <malloc.h>
#include <string.h>

#include "support.h"

#define BUFFER 4096
#define INT32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM
#define A_WHILE 0.02 /* steers a run's timing, on which no verdict may depend */

static int variant; /* of a scenario; ranks inherit it */

static const char *checked(int ranks, int which, device_body_t body)
{
    variant = which;
    return outcome_of(job_with_counter(ranks, CHECKED), BUFFER, body);
}

static char *written(const device_t *d)
{
    char *memory = allocate(d, BUFFER);
    static const char zeros[BUFFER];

    SUCCEEDS(HcclMemcpy(d->comm, memory, zeros, BUFFER, HCCL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

static void copy(ThreadHandle thread, void *dst, const void *src, size_t size)
{
    SUCCEEDS(HcommLocalCopyOnThread(thread, dst, src, size));
}

static void record(ThreadHandle thread, ThreadHandle target, uint32_t index)
{
    SUCCEEDS(HcommThreadNotifyRecordOnThread(thread, target, index));
}

static void wait_for(ThreadHandle thread, uint32_t index)
{
    SUCCEEDS(HcommThreadNotifyWaitOnThread(thread, index, PATIENCE));
}

static void join(const device_t *d, uint32_t thread)
{
    record(thread_of(d, thread), d->primary, thread);
    wait_for(d->primary, thread);
}

static void read_peer(const device_t *d, ThreadHandle thread, size_t offset, size_t size)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    SUCCEEDS(
        HcommReadOnThread(thread, channel, allocate(d, size), buffer_of(channel) + offset, size));
}

/* Rank `variant` is over before the other starts. */
static void write_and_read_in_turn(device_t *d)
{
    char *input = written(d);

    memset(d->buffer, 1, BUFFER);
    barrier(d);
    if (d->rank != (uint32_t)variant)
        meet(d);
    if (d->rank == 0)
        copy(d->primary, d->buffer + 100, input, 200);
    else
        read_peer(d, thread_of(d, 3), 250, 1000);
    HcclThreadSynchronize(d->rank == 0 ? d->primary : thread_of(d, 3));
    if (d->rank == (uint32_t)variant)
        meet(d);
}

static void a_race_is_named_in_either_order_and_on_each_link(void)
{
    for (int run = 0; run < 4; run++) {
        job_t job = job_with_counter(2, run < 2 ? CHECKED : CHECKED " " OVER_TCP);

        variant = run % 2;
        job.threads = run == 1;

        const char *outcome = outcome_of(job, BUFFER, write_and_read_in_turn);
        SAYS(outcome, "race on bytes 250 to 299 of the HCCL buffer of rank 0\n");
        SAYS(outcome, "written by rank 0, stream 0, task 3 (copy): HcommLocalCopyOnThread at "
                      "test_races+0x");
        SAYS(outcome,
             "read by rank 1, thread 3, task 1 (read): HcommReadOnThread at test_races+0x");
    }
}

enum { BY_NOTIFY, BY_ALLREDUCE, BY_BROADCAST, BY_MESSAGE, FIRST_ILLUSION };
enum { BY_BEGIN = FIRST_ILLUSION, BY_EMPTY_ALLREDUCE, BY_OWN_BROADCAST, BY_OWN_MESSAGE, ORDERINGS };

static HcclResult order_ranks(const device_t *d, char *scratch)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    switch (variant) {
    case BY_NOTIFY:
        return d->rank == 0 ? HcommChannelNotifyRecordOnThread(d->primary, channel, 0)
                            : HcommChannelNotifyWaitOnThread(d->primary, channel, 0, PATIENCE);
    case BY_ALLREDUCE:
    case BY_EMPTY_ALLREDUCE:
        return HcclAllReduce(scratch, scratch, variant == BY_ALLREDUCE, INT32, SUM, d->comm,
                             d->stream);
    case BY_BROADCAST:
    case BY_OWN_BROADCAST:
        return HcclBroadcast(scratch, 1, INT32, variant != BY_BROADCAST, d->comm, d->stream);
    case BY_MESSAGE:
    case BY_OWN_MESSAGE:
        return (d->rank == (variant != BY_MESSAGE) ? HcclSend : HcclRecv)(
            scratch, 1, INT32, 1 - d->rank, d->comm, d->stream);
    default:
        SUCCEEDS(HcommOperatorBeginOnThread(d->primary, "no\nbarrier"));
        return HcommOperatorEndOnThread(d->primary);
    }
}

static void write_to_peer_then_read_there(device_t *d)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);
    char *memory = written(d);

    if (d->rank == 0)
        SUCCEEDS(HcommWriteOnThread(d->primary, channel, buffer_of(channel), memory, 8));
    SUCCEEDS(order_ranks(d, memory));
    SUCCEEDS(HcommOperatorBeginOnThread(d->primary, "an \033 escape"));
    if (d->rank == 1)
        copy(d->primary, memory, d->buffer, 8);
    SUCCEEDS(HcommOperatorEndOnThread(d->primary));
}

static void only_notifies_and_the_flow_of_data_order_ranks(void)
{
    for (int way = 0; way < FIRST_ILLUSION; way++)
        IS_CLEAN(checked(2, way, write_to_peer_then_read_there));
    for (int way = FIRST_ILLUSION; way < ORDERINGS; way++) {
        const char *outcome = checked(2, way, write_to_peer_then_read_there);

        SAYS(outcome, "race on bytes 0 to 7 of the HCCL buffer of rank 1");
        SAYS(outcome, ", an ? escape");
    }
}

enum { READS, WRITES, REDUCES, MODES };

static void touch(const device_t *d, uint32_t thread, int mode, char *shared, size_t size)
{
    if (mode == READS)
        copy(thread_of(d, thread), allocate(d, size), shared, size);
    else if (mode == WRITES)
        copy(thread_of(d, thread), shared, written(d), size);
    else
        SUCCEEDS(HcommLocalReduceOnThread(thread_of(d, thread), shared, written(d), size / 4, INT32,
                                          SUM));
}

static void touch_from_two_threads(device_t *d)
{
    char *shared = written(d);

    touch(d, 0, variant / MODES, shared, 64);
    touch(d, 1, WRITES, shared + 64, 4); /* adjoins, but is no race */
    join(d, 1);
    record(d->primary, thread_of(d, 2), 0);
    wait_for(thread_of(d, 2), 0);
    touch(d, 2, variant % MODES, shared + 60, 8);
    join(d, 0);
    join(d, 2);
}

static void reads_go_with_reads_and_reductions_with_reductions(void)
{
    for (int pair = 0; pair < MODES * MODES; pair++) {
        bool allowed = pair / MODES == pair % MODES && pair % MODES != WRITES;

        SAYS(checked(1, pair, touch_from_two_threads),
             allowed ? NULL : "race on bytes 60 to 63 of the allocation at 0x");
    }
}

/* A newer read of the middle must not make the check forget either end of the older one. */
static void overwrite_an_end_of_a_split_read(device_t *d)
{
    char *shared = written(d);

    touch(d, 0, READS, shared, 300);
    touch(d, 0, READS, shared + 100, 100);
    sleep_seconds(A_WHILE);
    touch(d, 1, WRITES, shared + variant, 1);
    join(d, 0);
    join(d, 1);
}

static void ranges_are_exact_to_the_byte(void)
{
    SAYS(checked(1, 99, overwrite_an_end_of_a_split_read), "race on bytes 99 to 99");
    SAYS(checked(1, 299, overwrite_an_end_of_a_split_read), "race on bytes 299 to 299");
    IS_CLEAN(checked(1, 300, overwrite_an_end_of_a_split_read));
}

enum { SLEEPS, SYNCHRONIZES, QUERIES };

static void download_on_the_host(device_t *d)
{
    char *memory = allocate(d, 8);
    bool done = variant != QUERIES;
    char host[8];

    copy(d->primary, memory, written(d), 8);
    if (variant == SYNCHRONIZES)
        synchronize(d);
    for (sleep_seconds(A_WHILE); !done; sleep_seconds(0.001))
        SUCCEEDS(HcclStreamQuery(d->stream, &done));
    HcclMemcpy(d->comm, host, memory, 8, HCCL_MEMCPY_DEVICE_TO_HOST);
}

static void download_on_two_streams(device_t *d)
{
    static char host[8];
    aclrtStream other;

    SUCCEEDS(HcclStreamCreate(d->comm, &other));
    SUCCEEDS(HcclMemcpyAsync(host, written(d), 8, HCCL_MEMCPY_DEVICE_TO_HOST, other));
    SUCCEEDS(HcclStreamDestroy(other));
    sleep_seconds(A_WHILE);
    SUCCEEDS(HcclStreamCreate(d->comm, &other));
    SUCCEEDS(HcclMemcpyAsync(host, written(d), 8, HCCL_MEMCPY_DEVICE_TO_HOST, other));
    HcclStreamSynchronize(other);
}

static void the_host_must_synchronize(void)
{
    SAYS(checked(1, SLEEPS, download_on_the_host), "read by rank 0, the host: HcclMemcpy at");
    IS_CLEAN(checked(1, SYNCHRONIZES, download_on_the_host));
    IS_CLEAN(checked(1, QUERIES, download_on_the_host));
    SAYS(checked(1, 0, download_on_two_streams), "race on 8 bytes of host memory");
}

enum { SECOND_IS_LATE = 1, JOINS_BOTH = 2, READ_BY_PEER = 4, SHARINGS = 8 };

/* Two threads of rank 0 record one notify. Between its two waits, the stream knows of neither's
 * write. It reads the first thread's bytes, or tells rank 1 to. */
static void share_a_notify(device_t *d)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    memset(d->buffer, 1, BUFFER);
    if (d->rank == 1) {
        SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, channel, 0, PATIENCE));
        record(d->primary, thread_of(d, 0), 0);
        wait_for(thread_of(d, 0), 0);
        if (variant & READ_BY_PEER)
            read_peer(d, thread_of(d, 0), 0, 4);
        join(d, 0);
        return;
    }
    wait_for(d->primary, 0);
    if (variant & JOINS_BOTH)
        wait_for(d->primary, 0);
    if (!(variant & READ_BY_PEER))
        copy(d->primary, allocate(d, 4), d->buffer, 4);
    SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, channel, 0));
    if (!(variant & JOINS_BOTH))
        wait_for(d->primary, 0);
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t thread = variant & SECOND_IS_LATE ? i : 1 - i;

        touch(d, thread, WRITES, d->buffer + 4 * thread, 4);
        record(thread_of(d, thread), d->primary, 0);
        sleep_seconds(A_WHILE);
    }
}

/* Two threads wait for one notify, and either may get the record that comes before the write. */
static void share_a_wait(device_t *d)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    for (uint32_t i = 0; i < 2 && d->rank == 0; i++) {
        if (i == (uint32_t)variant)
            copy(d->primary, d->buffer, written(d), 4);
        SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, channel, 0));
    }
    for (uint32_t i = 0; i < 2 && d->rank == 1; i++) {
        sleep_seconds(A_WHILE);
        SUCCEEDS(HcommChannelNotifyWaitOnThread(thread_of(d, i), channel, 0, PATIENCE));
        if (i == 1)
            read_peer(d, thread_of(d, i), 0, 4);
        join(d, i);
    }
}

static void a_lucky_pairing_of_records_and_waits_is_a_race(void)
{
    for (int way = 0; way < SHARINGS; way++)
        SAYS(checked(2, way, share_a_notify), way & JOINS_BOTH ? NULL : "race on bytes 0 to 3");
    SAYS(checked(2, 1, share_a_wait), "race on bytes 0 to 3");
    IS_CLEAN(checked(2, 0, share_a_wait));
}

static void read_past_what_was_written(device_t *d)
{
    ChannelHandle channel = channel_to(d, 1 - d->rank, 0);

    if (d->rank == 0) {
        copy(d->primary, d->buffer, written(d), 70);
        SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, channel, 0));
    } else {
        SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, channel, 0, PATIENCE));
        read_peer(d, d->primary, 3, 200);
    }
}

static void reduce_into_new_memory(device_t *d)
{
    char *total = allocate(d, 8);

    if (variant)
        memset(total, 0, 8);
    SUCCEEDS(HcommLocalReduceOnThread(d->primary, total, written(d), 2, INT32, SUM));
}

static void unwritten_memory_is_not_to_be_read(void)
{
    SAYS(checked(2, 0, read_past_what_was_written),
         "nothing has written bytes 70 to 202 of the HCCL buffer of rank 0\n    read by rank 1");
    SAYS(checked(1, false, reduce_into_new_memory), "nothing has written bytes 0 to 7");
    IS_CLEAN(checked(1, true, reduce_into_new_memory));
}

/* Rank 1 is in HcclCommDestroy before the records are made. */
static void record_in_vain(device_t *d)
{
    meet(d);
    if (d->rank == 1)
        return;
    sleep_seconds(A_WHILE);
    for (int i = 0; i < 2; i++)
        SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, channel_to(d, 1, 2), 5));
    record(d->primary, thread_of(d, 7), 9);
}

static void forget_to_end(device_t *d)
{
    SUCCEEDS(HcommOperatorBeginOnThread(d->primary, "endless"));
}

static void destroy_finds_what_is_left_over(void)
{
    const char *outcome = checked(2, 0, record_in_vain);

    SAYS(outcome, "HcclCommDestroy: rank 1: records that nobody waited for");
    SAYS(outcome, "2 of notify index 5 on channel 2, the first by rank 0, stream 0, task 1");
    SAYS(outcome, "1 of notify index 9 of thread 7");
    SAYS(outcome, "warning: records that nobody waited for");
    SAYS(checked(2, 0, forget_to_end), "operator 1, endless; HcommOperatorEndOnThread is missing");
    IS_CLEAN(outcome_of(job_with_counter(2, NULL), BUFFER, forget_to_end));
}

/* Each copy has ranges of its own, and each record stays unwaited. */
static size_t heap_after_more_tasks(const device_t *d, char *memory, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        copy(d->primary, memory + 2 * i, memory + 2 * i + 1, 1);
        record(d->primary, d->primary, 0);
        if (i % 256 == 0)
            synchronize(d);
    }
    synchronize(d);
    return mallinfo2().uordblks;
}

static void run_long(device_t *d)
{
    size_t count = HCCL_MAX_CHECKED_RANGES / 2;
    char *memory = allocate(d, 4 * count);

    memset(memory, 1, 4 * count);
    size_t full = heap_after_more_tasks(d, memory, count);
    CHECK(heap_after_more_tasks(d, memory + 2 * count, count) <= full + full / 20);
}

static void memory_is_bounded(void)
{
    if (mallinfo2().uordblks == 0)
        skip_test("a sanitizer's malloc does not say how much is in use");
    else
        SAYS(checked(1, 0, run_long), "32768 of notify index 0 of stream 0");
}

TEST_MAIN(TEST(a_race_is_named_in_either_order_and_on_each_link),
          TEST(only_notifies_and_the_flow_of_data_order_ranks),
          TEST(reads_go_with_reads_and_reductions_with_reductions),
          TEST(ranges_are_exact_to_the_byte), TEST(the_host_must_synchronize),
          TEST(a_lucky_pairing_of_records_and_waits_is_a_race),
          TEST(unwritten_memory_is_not_to_be_read), TEST(destroy_finds_what_is_left_over),
          TEST(memory_is_bounded))
