/* Deadlocks, late ranks, and the warning that every long wait gives. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define BUFFER 4096
#define INT32 HCCL_DATA_TYPE_INT32
#define LONGER_THAN_A_REPORT_TAKES 1.6

static ChannelHandle after(const device_t *d, uint32_t distance)
{
    return channel_to(d, (d->rank + distance) % d->size, 0);
}

static void record(const device_t *d, uint32_t distance)
{
    SUCCEEDS(HcommChannelNotifyRecordOnThread(d->primary, after(d, distance), 0));
}

static void wait_for(const device_t *d, uint32_t distance)
{
    SUCCEEDS(HcommChannelNotifyWaitOnThread(d->primary, after(d, distance), 0, HCCL_COMM_TIMEOUT));
}

static void empty_operator(ThreadHandle thread)
{
    SUCCEEDS(HcommOperatorBeginOnThread(thread, "empty"));
    SUCCEEDS(HcommOperatorEndOnThread(thread));
}

static const char *checked(int ranks, device_body_t body)
{
    return outcome_of(job_with_counter(ranks, CHECKED), BUFFER, body);
}

static int occurrences(const char *text, const char *words)
{
    int count = 0;

    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

/* Until a rank has printed the words: outcome_of makes standard error a file that they share. */
static void await_warning(const char *words)
{
    char text[4096] = "";

    for (; !strstr(text, words); sleep_seconds(0.01)) {
        FILE *file = fopen("/proc/self/fd/2", "r");

        CHECK(file);
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
}

/* The host only polls, so the cycle lies in the queues alone. */
static void wait_before_recording(device_t *d)
{
    wait_for(d, 1);
    record(d, d->size - 1);
    for (bool done = false; !done; sleep_seconds(0.01))
        HcclStreamQuery(d->stream, &done);
}

static void a_cycle_across_ranks_is_an_error_under_the_check(void)
{
    const char *outcome =
        outcome_of((job_t){.size = 3, .env = CHECKED " " OVER_TCP}, BUFFER, wait_before_recording);

    SAYS(outcome, "deadlock");
    SAYS(outcome, "rank 2, stream 0: wait for notify index 0 on channel 0 to rank 0; rank 0 has it "
                  "queued behind the wait of stream 0");
}

/* The second operator waits for its turn, and the first for a record that follows the second. */
static void cross_two_operators(device_t *d)
{
    SUCCEEDS(HcommThreadNotifyWaitOnThread(thread_of(d, 0), 4, PATIENCE));
    empty_operator(thread_of(d, 0));
    empty_operator(d->primary);
    SUCCEEDS(HcommThreadNotifyRecordOnThread(d->primary, thread_of(d, 0), 4));
}

static void a_cycle_inside_a_rank(void)
{
    SAYS(checked(1, cross_two_operators),
         "rank 0, stream 0: begin operator 2, empty; rank 0 has it "
         "queued behind the wait of thread 0");
}

/* Rank 0 is kept from an operator by a wait for rank 1, which is receiving from rank 2, which is in
 * the operator. */
static void cross_a_message_and_an_operator(device_t *d)
{
    char *memory = allocate(d, 4);

    memset(memory, 0, 4);
    if (d->rank == 0)
        wait_for(d, 1);
    if (d->rank == 1) {
        SUCCEEDS(HcclRecv(memory, 1, INT32, 2, d->comm, d->stream));
        record(d, 2);
    }
    empty_operator(d->primary);
    if (d->rank == 2)
        SUCCEEDS(HcclSend(memory, 1, INT32, 1, d->comm, d->stream));
}

static void a_cycle_through_a_message_and_an_operator(void)
{
    const char *outcome = checked(3, cross_a_message_and_an_operator);

    SAYS(outcome, "deadlock");
    SAYS(outcome, "rank 1, stream 0: HcclRecv 1 int32 with rank 2; rank 2 has it queued");
}

static void wait_for_the_next(device_t *d)
{
    wait_for(d, 1);
}

static void wait_for_a_rank_that_is_done(device_t *d)
{
    if (d->rank == 0)
        wait_for(d, 1);
}

static void a_record_that_no_host_is_free_to_enqueue(void)
{
    SAYS(checked(2, wait_for_the_next), "has not enqueued it, and is synchronizing with stream 0");
    SAYS(checked(2, wait_for_a_rank_that_is_done),
         "rank 1 has not enqueued it, and is in HcclComm");
}

static void deadlock_then_break_it(device_t *d)
{
    wait_for(d, 1);
    record(d, d->size - 1);
    await_warning("deadlock");
    sleep_seconds(0.6); /* in which a second warning could come */
    if (d->rank == 1)
        SUCCEEDS(HcommChannelNotifyRecordOnThread(thread_of(d, 0), after(d, d->size - 1), 0));
    synchronize(d);
    barrier(d);
}

static void without_the_check_it_is_one_warning(void)
{
    const char *outcome = outcome_of((job_t){.size = 3}, BUFFER, deadlock_then_break_it);

    SAYS(outcome, "warning: deadlock");
    CU_ASSERT(occurrences(outcome, "deadlock") == 1);
}

/* Rank 2 waits for rank 1, which waits for rank 0, and rank 3 for all of them. */
static void come_late(device_t *d)
{
    if (d->rank == 0)
        sleep_seconds(LONGER_THAN_A_REPORT_TAKES);
    if (d->rank == 1 || d->rank == 2)
        wait_for(d, d->size - 1);
    if (d->rank < 2)
        record(d, 1);
    empty_operator(d->primary);
}

static void a_late_rank_is_no_deadlock(void)
{
    IS_CLEAN(checked(4, come_late));
}

enum { THREAD_NOTIFY, CHANNEL_NOTIFY, TURN, COMPARISON, RECEIVE, WAITS };

/* Rank 0 enqueues one kind of wait, which nothing will end. */
static void enqueue_wait(const device_t *d, int kind)
{
    if (kind == THREAD_NOTIFY)
        SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 0, PATIENCE));
    if (kind == CHANNEL_NOTIFY)
        wait_for(d, 1);
    if (kind == TURN)
        empty_operator(thread_of(d, 0));
    if (kind == TURN || kind == COMPARISON)
        empty_operator(d->primary);
    if (kind == RECEIVE)
        SUCCEEDS(HcclRecv(d->buffer, 1, INT32, 1, d->comm, d->stream));
}

static int kind_of_wait; /* ranks inherit it */

static void die_after_the_warning(device_t *d)
{
    /* The last two are libtutti's own. */
    static const char *const warnings[] = {
        [THREAD_NOTIFY] =
            "warning: stream 0: wait for notify index 0 of this thread: still waiting",
        [CHANNEL_NOTIFY] = "on channel 0 to rank 1: still waiting",
        [TURN] = "warning: stream 0: begin operator 3, empty: still waiting",
        [COMPARISON] = "warning: ",
        [RECEIVE] = "warning: "};

    barrier(d);
    if (d->rank == 0) {
        /* On a busy machine, the start of the job has had warnings of its own. */
        CHECK(ftruncate(STDERR_FILENO, 0) == 0);
        enqueue_wait(d, kind_of_wait);
        await_warning(warnings[kind_of_wait]);
    }
    meet(d);
    if (d->rank == 1)
        raise(SIGKILL);
    FAILS(HcclStreamSynchronize(d->stream), HCCL_E_PEER_FAILED, "rank 1");
}

static void every_wait_warns_and_sees_a_death(void)
{
    for (kind_of_wait = 0; kind_of_wait < WAITS; kind_of_wait++) {
        job_t job = job_with_counter(2, "TUTTI_WARN_AFTER=200ms");

        job.doomed = 1 << 1;
        outcome_of(job, BUFFER, die_after_the_warning);
    }
}

static void wait_in_a_child(device_t *d)
{
    bool done;
    int status;

    SUCCEEDS(HcommThreadNotifyWaitOnThread(d->primary, 0, PATIENCE));
    pid_t child = fork();
    if (child == 0) {
        REFUSED(HcclStreamSynchronize(d->stream), "forked child");
        REFUSED(HcclStreamQuery(d->stream, &done), "forked child");
        SUCCEEDS(HcclCommDestroy(d->comm));
        _exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    SUCCEEDS(HcommThreadNotifyRecordOnThread(thread_of(d, 0), d->primary, 0));
    barrier(d);
}

static void a_forked_child_does_not_wait_for_threads_that_it_lacks(void)
{
    run_devices((job_t){.size = 2}, BUFFER, wait_in_a_child);
}

TEST_MAIN(TEST(a_forked_child_does_not_wait_for_threads_that_it_lacks),
          TEST(a_cycle_across_ranks_is_an_error_under_the_check), TEST(a_cycle_inside_a_rank),
          TEST(a_cycle_through_a_message_and_an_operator),
          TEST(a_record_that_no_host_is_free_to_enqueue), TEST(without_the_check_it_is_one_warning),
          TEST(a_late_rank_is_no_deadlock), TEST(every_wait_warns_and_sees_a_death))
