/* HPX's hierarchical collectives: every operation on one communicator, with stated generations. */
#include <stdio.h>
#include <string.h>

#include "layers/setups.h"

#define RANKS 5

/* States the generation, and checks that the call takes exactly that one. */
#define IN_NEXT_GENERATION(call)                                                                   \
    (CHECK_OK(tutti_comm_expect_generation(comm, ++*generation)), CHECK_OK(call),                  \
     CHECK(tutti_comm_generation(comm) == *generation))

static void one_and_two_phases(tutti_comm_t *comm, int64_t *generation)
{
    static const int numbers[RANKS] = {1, 2, 3, 4, 5};
    int rank = tutti_comm_rank(comm), mine = rank + 1, got = 0, row[RANKS], all[RANKS] = {0};

    IN_NEXT_GENERATION(tutti_allreduce(comm, &mine, &got, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK(got == 15);
    IN_NEXT_GENERATION(tutti_broadcast(comm, &mine, &got, 1, TUTTI_INT32, 3, NULL));
    CHECK(got == 4);
    IN_NEXT_GENERATION(tutti_allgather(comm, &mine, all, 1, TUTTI_INT32, NULL));
    CHECK(memcmp(all, numbers, sizeof all) == 0);
    IN_NEXT_GENERATION(tutti_reduce(comm, &mine, &got, 1, TUTTI_INT32, TUTTI_PROD, 1, NULL));
    CHECK(rank != 1 || got == 120);
    for (int r = 0; r < RANKS; r++)
        row[r] = 10 * rank + r;
    IN_NEXT_GENERATION(tutti_alltoall(comm, row, all, 1, TUTTI_INT32, NULL));
    for (int r = 0; r < RANKS; r++)
        CHECK(all[r] == 10 * r + rank);
    IN_NEXT_GENERATION(tutti_gather(comm, &mine, all, 1, TUTTI_INT32, 4, NULL));
    CHECK(rank != 4 || memcmp(all, numbers, sizeof all) == 0);
    IN_NEXT_GENERATION(tutti_scan(comm, &mine, &got, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK(got == mine * (mine + 1) / 2);
    IN_NEXT_GENERATION(tutti_scatter(comm, row, &got, 1, TUTTI_INT32, 2, NULL));
    CHECK(got == 20 + rank);
    IN_NEXT_GENERATION(tutti_exscan(comm, &mine, &got, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK(got == (rank == 0 ? 20 : rank * mine / 2));
    IN_NEXT_GENERATION(tutti_reduce_scatter(comm, row, &got, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK(got == 100 + 5 * rank);
    IN_NEXT_GENERATION(tutti_barrier(comm, NULL));
}

static void share_a_communicator(tutti_comm_t *comm, void *argument)
{
    int64_t generation = 0;

    (void)argument;
    CHECK(tutti_comm_generation(comm) == 0);
    one_and_two_phases(comm, &generation);
    CHECK_ERROR(tutti_comm_expect_generation(comm, 0), TUTTI_ERR_INVALID, "12");
    CHECK_ERROR(tutti_comm_expect_generation(comm, -1), TUTTI_ERR_INVALID, "-1");
    CHECK_ERROR(tutti_comm_expect_generation(comm, 11), TUTTI_ERR_INVALID, "11");
    CHECK_ERROR(tutti_comm_expect_generation(comm, 13), TUTTI_ERR_INVALID, "13");
    CHECK_OK(tutti_barrier(comm, NULL)); /* counted without being stated */
    generation++;
    one_and_two_phases(comm, &generation);
}

static void trees_count_consecutive_generations(void)
{
    for (int i = 0; i < SETUP_COUNT; i++) {
        job_t job = setup(i, RANKS);
        char env[256];

        snprintf(env, sizeof env, "%s TUTTI_HIERARCHY=%d", job.env, 2 + i % 2);
        job.env = env;
        run_job(job, share_a_communicator);
    }
}

static void uneven_hosts_count_consecutive_generations(void)
{
    if (!can_fake_hosts())
        return;
    run_job((job_t){.size = RANKS,
                    .ranks_per_host = 2,
                    .env = "TUTTI_INTERFACE=lo TUTTI_HIERARCHY=host"},
            share_a_communicator);
}

TEST_MAIN(TEST(trees_count_consecutive_generations),
          TEST(uneven_hosts_count_consecutive_generations))
