/* The examples of openYuanRong's collective groups. */
#include "layers/registries.h"

#define MEMBERS 4

static void reduce_and_gather(tutti_comm_t *comm, int rank)
{
    int ones[100], sums[100] = {0};
    float mine[10], all[10 * MEMBERS];

    for (int i = 0; i < 100; i++)
        ones[i] = 1;
    CHECK_OK(tutti_reduce(comm, ones, sums, 100, TUTTI_INT32, TUTTI_SUM, 0, NULL));
    for (int i = 0; i < 100 && rank == 0; i++)
        CHECK(sums[i] == MEMBERS);
    for (int i = 0; i < 10; i++)
        mine[i] = (float)rank;
    CHECK_OK(tutti_allgather(comm, mine, all, 10, TUTTI_FLOAT32, NULL));
    for (int i = 0; i < 10 * MEMBERS; i++)
        CHECK((int)all[i] == i / 10);
}

static void broadcast_and_scatter(tutti_comm_t *comm, int rank)
{
    int data[100] = {0}, got[10];
    const void *buffers[MEMBERS];

    for (int i = 0; i < 100 && rank == 0; i++)
        data[i] = i;
    CHECK_OK(tutti_broadcast(comm, data, data, 100, TUTTI_INT32, 0, NULL));
    for (int i = 0; i < 100; i++)
        CHECK(data[i] == i);

    int separate[MEMBERS][13];
    for (int r = 0; r < MEMBERS; r++) {
        buffers[r] = separate[MEMBERS - 1 - r];
        for (int j = 0; j < 10; j++)
            separate[MEMBERS - 1 - r][j] = r * 10 + j;
    }
    CHECK_OK(
        tutti_scatter_buffers(comm, rank == 0 ? buffers : NULL, got, 10, TUTTI_INT32, 0, NULL));
    for (int j = 0; j < 10; j++)
        CHECK(got[j] == rank * 10 + j);
}

/* Step 1 is rank 1's last act before its receive, and step 2 its last before the barrier. */
static void send_and_barrier(tutti_comm_t *comm, int rank, site_t *site)
{
    float data[100];

    for (int i = 0; i < 100; i++)
        data[i] = rank == 0 ? 1.0F : 0.0F;
    if (rank == 0) {
        CHECK_OK(tutti_send(comm, data, 100, TUTTI_FLOAT32, 1, 0, NULL));
        CHECK(site->step >= 1);
    } else if (rank == 1) {
        sleep_seconds(0.03);
        site->step = 1;
        CHECK_OK(tutti_recv(comm, data, 100, TUTTI_FLOAT32, 0, 0, NULL));
        for (int i = 0; i < 100; i++)
            CHECK(data[i] == 1.0F);
        site->step = 2;
    }
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK(site->step == 2);
}

static void join_and_communicate(const tutti_comm_params_t *params, void *site)
{
    tutti_registry_t *registry = open_registry(site, params->rank == 2, NULL);
    tutti_comm_t *comm;
    int rank, size;

    CHECK_OK(tutti_group_join(registry, GROUP(.name = "my_group", .size = MEMBERS, .timeout = 60),
                              params->rank, NULL));
    CHECK_OK(tutti_group_rank(registry, "my_group", &rank));
    CHECK_OK(tutti_group_size(registry, "my_group", &size));
    CHECK_OK(tutti_group_lookup(registry, "my_group", &comm));
    CHECK(rank == params->rank && size == MEMBERS && tutti_comm_generation(comm) == 0);
    reduce_and_gather(comm, rank);
    broadcast_and_scatter(comm, rank);
    send_and_barrier(comm, rank, site);
    CHECK_OK(tutti_registry_close(registry));
}

static void members_join_and_use_every_operation(void)
{
    for (int i = 0; i < SETUP_COUNT; i++) {
        job_t job = setup(i, MEMBERS);

        job.argument = new_site((site_kind_t)(i % SITE_KINDS));
        run_ranks(job, join_and_communicate);
    }
}

static void compute(tutti_registry_t *registry, int expected_rank)
{
    int input[] = {1, 2, 3, 4}, output[4];
    tutti_comm_t *comm;

    CHECK_OK(tutti_group_accept(registry, GROUP(.name = "test-group"), &comm));
    CHECK(tutti_comm_rank(comm) == expected_rank && tutti_comm_size(comm) == MEMBERS);
    CHECK_OK(tutti_allreduce(comm, input, output, 4, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_group_destroy(registry, "test-group"));
    CHECK(output[0] + output[1] + output[2] + output[3] == 40);
}

/* The second time, members are waiting while the first group's plan is still there. */
static void drive_or_compute(const tutti_comm_params_t *params, void *argument)
{
    static const char *const ids[] = {"actor a", "actor b", "actor c", "actor d", NULL};
    static const int ranks[2][MEMBERS] = {{0, 1, 2, 3}, {2, 0, 3, 1}};
    site_t *site = argument;
    tutti_registry_t *registry = open_registry(site, params->rank == MEMBERS, ids[params->rank]);
    int number;

    for (int round = 0; round < 2; round++) {
        if (params->rank < MEMBERS) {
            compute(registry, ranks[round][params->rank]);
            site->step++;
            continue;
        }
        CHECK_OK(tutti_group_create(registry, GROUP(.name = "test-group", .size = MEMBERS), ids,
                                    MEMBERS, ranks[round], MEMBERS));
        CHECK_OK(tutti_group_size(registry, "test-group", &number));
        CHECK(number == MEMBERS);
        CHECK_ERROR(tutti_group_rank(registry, "test-group", &number), TUTTI_ERR_INVALID, "driver");
        await_counter(&site->step, (round + 1) * MEMBERS);
        sleep_seconds(0.02);
        CHECK_OK(tutti_group_destroy(registry, "test-group"));
    }
    CHECK_OK(tutti_registry_close(registry));
}

static void a_driver_creates_the_group_twice(void)
{
    run_with_both_registries(setup(0, MEMBERS + 1), drive_or_compute);
    run_with_both_registries(setup(5, MEMBERS + 1), drive_or_compute);
}

TEST_MAIN(TEST(members_join_and_use_every_operation), TEST(a_driver_creates_the_group_twice))
