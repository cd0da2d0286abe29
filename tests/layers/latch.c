#include <signal.h>

#include "layers/setups.h"

#define RANKS 3

static void count_and_wait(tutti_comm_t *comm, void *argument)
{
    _Atomic int *steps = argument;
    int rank = tutti_comm_rank(comm);
    tutti_latch_t *latch, *other;
    bool open;

    CHECK_OK(tutti_latch_create(comm, 5, &latch));
    CHECK_OK(tutti_latch_create(comm, 1, &other));
    if (rank == 0) {
        await_counter(steps, 3); /* it keeps the counter, and is not calling Tutti */
    } else if (rank == 1) {
        CHECK_OK(tutti_latch_count_down(latch, 3));
        ++*steps;
        CHECK_OK(tutti_latch_wait(latch));
        CHECK(*steps == 2);
        ++*steps;
    } else {
        await_counter(steps, 1);
        CHECK_ERROR(tutti_latch_count_down(latch, 3), TUTTI_ERR_INVALID, "only 2 remains");
        CHECK_OK(tutti_latch_count_down(latch, 1));
        CHECK_OK(tutti_latch_test(latch, &open));
        CHECK(!open);
        ++*steps;
        CHECK_OK(tutti_latch_count_down(latch, 1));
    }
    CHECK_OK(tutti_latch_wait(latch));
    CHECK_OK(tutti_latch_test(latch, &open));
    CHECK(open);
    CHECK_OK(tutti_latch_test(other, &open));
    CHECK(!open);
    CHECK_OK(tutti_latch_destroy(latch)); /* the communicator frees the other */
}

static void a_latch_opens_at_zero_and_not_before(void)
{
    for (int i = 0; i < SETUP_COUNT; i++) {
        job_t job = setup(i, RANKS);

        job.argument = shared_memory(sizeof(int));
        run_job(job, count_and_wait);
    }
}

static void refusals(tutti_comm_t *comm, void *argument)
{
    tutti_latch_t *latch;

    (void)argument;
    CHECK_ERROR(tutti_latch_create(comm, -1, &latch), TUTTI_ERR_INVALID, "-1");
    CHECK_ERROR(tutti_latch_create(comm, 1, NULL), TUTTI_ERR_INVALID, "NULL");
    CHECK_ERROR(tutti_latch_create(comm, tutti_comm_rank(comm) / 2, &latch), TUTTI_ERR_MISMATCH,
                "rank 2 has 1");
    CHECK(!latch);
    CHECK_OK(tutti_latch_create(comm, 0, &latch));
    CHECK_ERROR(tutti_latch_count_down(latch, -4), TUTTI_ERR_INVALID, "-4");
    CHECK_ERROR(tutti_latch_wait(NULL), TUTTI_ERR_INVALID, "NULL");
    CHECK_OK(tutti_latch_wait(latch));
    CHECK_OK(tutti_latch_destroy(latch));
    CHECK_OK(tutti_latch_destroy(NULL));
}

static void bad_counts_are_refused(void)
{
    run_job(setup(0, RANKS), refusals);
}

static void wait_for_the_dead(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;
    tutti_latch_t *latch;

    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_OK(tutti_latch_create(comm, 1, &latch));
    ++*(_Atomic int *)argument;
    if (params->rank == 2) {
        await_counter(argument, RANKS);
        raise(SIGKILL);
    }
    CHECK_ERROR(tutti_latch_wait(latch), TUTTI_ERR_PEER_FAILED, "rank 2");
    CHECK_ERROR(tutti_latch_destroy(latch), TUTTI_ERR_PEER_FAILED, "rank 2");
    (void)tutti_comm_destroy(comm);
}

static void a_death_ends_the_wait(void)
{
    run_ranks((job_t){.size = RANKS, .doomed = 1 << 2, .argument = shared_memory(sizeof(int))},
              wait_for_the_dead);
}

static void wait_in_vain(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_params_t hurried = *params;
    tutti_comm_t *comm;
    tutti_latch_t *latch;

    (void)argument;
    hurried.timeout = 0.3;
    CHECK_OK(tutti_comm_create(&hurried, &comm));
    CHECK_OK(tutti_latch_create(comm, 1, &latch));
    CHECK_ERROR(tutti_latch_wait(latch), TUTTI_ERR_TIMEOUT, "did not reach 0");
    (void)tutti_comm_destroy(comm);
}

static void the_timeout_ends_the_wait(void)
{
    run_ranks(setup(0, 1), wait_in_vain);
}

#define MANY 3000

static void keep_many(tutti_comm_t *comm, void *argument)
{
    static tutti_latch_t *latches[MANY];
    bool open;

    (void)argument;
    for (int i = 0; i < MANY; i++)
        CHECK_OK(tutti_latch_create(comm, i + 1, &latches[i]));
    for (int i = 0; i < MANY; i += 2)
        CHECK_OK(tutti_latch_destroy(latches[i]));
    for (int i = 1; i < MANY; i += 2) {
        CHECK_OK(tutti_latch_count_down(latches[i], i + 1));
        CHECK_OK(tutti_latch_test(latches[i], &open));
        CHECK(open);
    }
}

static void many_latches_keep_their_own_counts(void)
{
    run_job(setup(0, 1), keep_many);
}

TEST_MAIN(TEST(many_latches_keep_their_own_counts), TEST(a_latch_opens_at_zero_and_not_before),
          TEST(bad_counts_are_refused), TEST(a_death_ends_the_wait),
          TEST(the_timeout_ends_the_wait))
