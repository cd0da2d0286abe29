/* A slow receiver loses nothing, keeps a bounded backlog, and does work in proportion to it. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "faults/fixture.h"
#include "support/usage.h"

#define WORDS 1024
/* Four times the backlog that docs/collectives.md allows. */
#define FLOOD 16000
/* A little less than that backlog. */
#define ALLOWED 3800
#define LAST_TAG 1

static void check_backlog(long resident_before)
{
    long backlog = process_status("VmRSS") - resident_before;

    CHECK_THAT(IS_SANITIZED || backlog < 48L * 1024, "the backlog is %ld KiB", backlog);
}

static void send_flood(tutti_comm_t *comm, fixture_t *fixture)
{
    static tutti_request_t *requests[FLOOD];
    uint64_t *words = malloc((FLOOD + WORDS) * sizeof *words);

    CHECK(words);
    for (size_t i = 0; i < FLOOD + WORDS; i++)
        words[i] = i;
    gate_await(&fixture->gate, 1);
    for (size_t i = 0; i < FLOOD; i++)
        CHECK_OK(tutti_send(comm, words + i, WORDS, TUTTI_UINT64, 1, 0, &requests[i]));
    CHECK_OK(tutti_send(comm, words, 1, TUTTI_UINT64, 1, LAST_TAG, NULL));
    CHECK_OK(tutti_wait_all(requests, FLOOD));
    free(words);
}

/* The receiver first wants the message that was sent last. */
static void flood(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    uint64_t words[WORDS];

    if (params->rank == 0) {
        send_flood(comm, fixture);
    } else {
        long before = process_status("VmRSS");

        gate_step(&fixture->gate);
        CHECK_OK(tutti_recv(comm, words, 1, TUTTI_UINT64, 0, LAST_TAG, NULL));
        check_backlog(before);
        for (uint64_t i = 0; i < FLOOD; i++) {
            CHECK_OK(tutti_recv(comm, words, WORDS, TUTTI_UINT64, 0, 0, NULL));
            CHECK(words[0] == i && words[WORDS - 1] == i + WORDS - 1);
        }
    }
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_flood_is_held_back_and_arrives_whole(void)
{
    say_if_memory_is_unchecked();
    run_faulty_job(MODE_MAPPED, (job_t){.size = 2}, flood);
    run_faulty_job(MODE_TAG, (job_t){.size = 2}, flood);
    run_faulty_job(MODE_TAG_TCP, (job_t){.size = 2}, flood);
}

static void *await_last(void *comm)
{
    uint64_t word;

    CHECK_OK(tutti_recv(comm, &word, 1, TUTTI_UINT64, 0, LAST_TAG, NULL));
    return NULL;
}

/* A thread that waits on a sibling takes the messages off the link. A second copy by the receiving
 * thread would double the backlog, since malloc keeps each thread's freed pages apart. */
static void flood_past_a_thread(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params), *sibling;
    uint64_t words[WORDS] = {0};

    CHECK_OK(tutti_comm_dup(comm, &sibling));
    if (params->rank == 0) {
        gate_await(&fixture->gate, 1);
        for (words[0] = 0; words[0] < ALLOWED; words[0]++)
            CHECK_OK(tutti_send(comm, words, WORDS, TUTTI_UINT64, 1, 0, NULL));
        CHECK_OK(tutti_send(comm, words, 1, TUTTI_UINT64, 1, LAST_TAG, NULL));
        CHECK_OK(tutti_send(sibling, words, 1, TUTTI_UINT64, 1, LAST_TAG, NULL));
    } else {
        long before = process_status("VmRSS");
        pthread_t thread;

        gate_step(&fixture->gate);
        CHECK(pthread_create(&thread, NULL, await_last, sibling) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
        await_last(comm);
        check_backlog(before);
        for (uint64_t i = 0; i < ALLOWED; i++) {
            CHECK_OK(tutti_recv(comm, words, WORDS, TUTTI_UINT64, 0, 0, NULL));
            CHECK(words[0] == i);
        }
    }
    CHECK_OK(tutti_comm_destroy(sibling));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_backlog_is_held_once(void)
{
    say_if_memory_is_unchecked();
    run_faulty_job(MODE_TAG_TCP, (job_t){.size = 2}, flood_past_a_thread);
}

static void send_before_receiving(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);

    (void)fixture;
    for (int i = 0; i < 5000; i++)
        CHECK_OK(tutti_send(comm, &i, 1, TUTTI_INT32, 1 - params->rank, i % 7, NULL));
    for (int i = 0, got; i < 5000; i++) {
        CHECK_OK(tutti_recv(comm, &got, 1, TUTTI_INT32, 1 - params->rank, i % 7, NULL));
        CHECK(got == i);
    }
    CHECK_OK(tutti_comm_destroy(comm));
}

static void both_ranks_may_send_thousands_first(void)
{
    run_in_every_mode((job_t){.size = 2}, send_before_receiving);
}

/* The sender calls nothing more, or is gone, before the receiver takes the first notify. */
static void notify_and_stop(const tutti_comm_params_t *params, fixture_t *fixture)
{
    enum { BURST = 2000 };
    bool destroys = *(bool *)fixture->argument;
    tutti_comm_t *comm = join(params);
    tutti_window_t *window;

    CHECK_OK(tutti_window_create(comm, NULL, 0, 1, &window));
    for (int i = 0; params->rank == 0 && i < BURST; i++)
        CHECK_OK(tutti_window_notify(window, 1, 0, NULL));
    if (params->rank == 0 && destroys) {
        CHECK_OK(tutti_comm_destroy(comm));
        comm = NULL;
    }
    gate_meet(&fixture->gate, 2);
    for (int i = 0; params->rank == 1 && i < BURST; i++)
        CHECK_OK(tutti_window_wait(window, 0, 0, NULL));
    gate_meet(&fixture->gate, 2);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_notify_that_has_returned_arrives(void)
{
    run_in_every_mode((job_t){.size = 2, .argument = &(bool){false}}, notify_and_stop);
    run_in_every_mode((job_t){.size = 2, .argument = &(bool){true}}, notify_and_stop);
}

#define MANY 100000

/* Every message has a tag of its own, and the receives are posted in the opposite order. With a
 * cost that grows as the square, none of these would end within the job's time. */
static void do_many(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static tutti_message_t messages[MANY];
    static tutti_request_t *requests[MANY];
    static int values[MANY];
    tutti_comm_t *comm = join(params);
    bool sends = params->rank == 0;

    for (int i = 0; i < MANY; i++) {
        int tag = sends ? i : MANY - 1 - i;

        values[tag] = sends ? tag : -1;
        messages[i] =
            (tutti_message_t){sizeof *messages, sends, &values[tag], 1, TUTTI_INT32, sends, tag};
        CHECK_OK(tutti_mem_register(comm, &values[tag], sizeof *values));
    }
    for (int i = 0; i < MANY; i++)
        CHECK_OK(tutti_mem_deregister(comm, &values[i]));
    CHECK_OK(tutti_batch(comm, messages, MANY, NULL));
    for (int i = 0; i < MANY; i++)
        CHECK(values[i] == i);
    for (int i = 0; !sends && i < MANY; i++)
        CHECK_OK(tutti_recv(comm, &values[i], 1, TUTTI_INT32, 0, i, &requests[i]));
    gate_meet(&fixture->gate, 2);
    if (sends) {
        fixture->struck_at = tt_now();
        raise(SIGKILL);
    }
    CHECK_ERROR(tutti_wait_all(requests, MANY), TUTTI_ERR_PEER_FAILED, "rank 0");
    check_within(fixture, 1);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_hundred_thousand_requests_delay_no_error(void)
{
    run_faulty_job(MODE_MAPPED, (job_t){.size = 2, .doomed = 1}, do_many);
    run_faulty_job(MODE_TAG, (job_t){.size = 2, .doomed = 1}, do_many);
}

TEST_MAIN(TEST(a_flood_is_held_back_and_arrives_whole), TEST(a_backlog_is_held_once),
          TEST(both_ranks_may_send_thousands_first), TEST(a_notify_that_has_returned_arrives),
          TEST(a_hundred_thousand_requests_delay_no_error))
