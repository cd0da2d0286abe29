/* Creating and splitting communicators; generations, barriers and endpoints. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/support/link_modes.h"
#include "util/names.h"

static void check_members(tutti_comm_t *comm, int rank, int size)
{
    CHECK(tutti_comm_rank(comm) == rank && tutti_comm_size(comm) == size);
    run_case(comm, (case_t){.collective = TUTTI_ALLTOALL, .count = 3});
}

static void create_from_variables(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comms[3];

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(comms); i++)
        CHECK_OK(tutti_comm_create(NULL, &comms[i]));
    for (size_t i = 0; i < TT_COUNT(comms); i++) {
        check_members(comms[i], params->rank, params->size);
        CHECK_OK(tutti_comm_destroy(comms[i]));
    }
}

static void several_from_the_environment(void)
{
    run_ranks((job_t){.size = 3}, create_from_variables);
}

static void create_alone(const tutti_comm_params_t *params, void *argument)
{
    unsetenv("TUTTI_RANK");
    unsetenv("TUTTI_SIZE");
    unsetenv("TUTTI_ADDRESS");
    create_from_variables(params, argument);
}

static void with_no_launcher_a_job_has_one_rank(void)
{
    run_ranks((job_t){.size = 1}, create_alone);
}

static int gather_over(const void *mine, void *all, size_t bytes, void *comm)
{
    return (int)tutti_allgather(comm, mine, all, bytes, TUTTI_UINT8, NULL);
}

static void create_by_id_and_by_allgather(tutti_comm_t *comm, void *argument)
{
    tutti_id_t id;
    tutti_comm_params_t ways[] = {{.id = &id},
                                  {.allgather = gather_over, .allgather_context = comm}};

    (void)argument;
    if (tutti_comm_rank(comm) == 0)
        CHECK_OK(tutti_id_create(&id));
    CHECK_OK(tutti_broadcast(comm, &id, &id, sizeof id, TUTTI_UINT8, 0, NULL));
    for (size_t i = 0; i < TT_COUNT(ways); i++) {
        tutti_comm_t *made;

        ways[i].struct_size = sizeof ways[i];
        ways[i].rank = tutti_comm_rank(comm);
        ways[i].size = tutti_comm_size(comm);
        CHECK_OK(tutti_comm_create(&ways[i], &made));
        check_members(made, ways[i].rank, ways[i].size);
        CHECK_OK(tutti_comm_destroy(made));
    }
}

static void by_an_id_and_by_the_callers_allgather(void)
{
    run_job((job_t){.size = 3}, create_by_id_and_by_allgather);
    run_job((job_t){.size = 2, .threads = true}, create_by_id_and_by_allgather);
}

static void check_split(tutti_comm_t *comm, void *argument)
{
    static const int colors[] = {7, 0, 7, TUTTI_NO_COLOR, 7, 0, INT32_MAX};
    static const int keys[] = {5, 0, INT32_MIN, 0, 5, -1, 9};
    static const int members[][3] = {{2, 0, 4}, {5, 1}, {2, 0, 4}, {0}, {2, 0, 4}, {5, 1}, {6}};
    static const int sizes[] = {3, 2, 3, 0, 3, 2, 1};
    int rank = tutti_comm_rank(comm);
    tutti_comm_t *part = comm;
    int old_ranks[3] = {0};

    (void)argument;
    CHECK_OK(tutti_comm_split(comm, colors[rank], keys[rank], &part));
    CHECK((part == NULL) == (sizes[rank] == 0));
    if (part) {
        CHECK(tutti_comm_size(part) == sizes[rank]);
        CHECK(members[rank][tutti_comm_rank(part)] == rank);
        CHECK_OK(tutti_allgather(part, &rank, old_ranks, 1, TUTTI_INT32, NULL));
        CHECK(memcmp(old_ranks, members[rank], sizeof old_ranks) == 0);
        run_random_cases(part, 1, TT_KIB, (uint64_t)colors[rank]);
    }
    check_members(comm, rank, 7);
    CHECK_OK(tutti_comm_destroy(part));
}

static void split_orders_by_key_and_then_by_rank(void)
{
    run_in_mode(MODE_MAPPED, (job_t){.size = 7}, check_split);
    run_in_mode(MODE_TAG_TCP, (job_t){.size = 7, .threads = true}, check_split);
}

static void check_inheritance(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    CHECK_OK(create_with(params, "TUTTI_LINK=read", &comm));
    add_user_ops(comm);
    for (int depth = 0; depth < 2; depth++) {
        tutti_comm_t *part;

        CHECK_OK(tutti_comm_split(comm, 0, -tutti_comm_rank(comm), &part));
        CHECK(tutti_comm_rank(part) == params->size - 1 - tutti_comm_rank(comm));
        CHECK_OK(tutti_comm_destroy(comm));
        comm = part;
    }
    CHECK(peer_info(comm, (params->rank + 1) % params->size).link == TUTTI_LINK_READ);
    run_case(comm, (case_t){.collective = TUTTI_SCAN, .count = 99, .op = OP_COMPOSE});
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_part_inherits_and_outlives_its_parent(void)
{
    run_ranks((job_t){.size = 3, .env = "TUTTI_LINK=tag"}, check_inheritance);
}

static void check_generations(tutti_comm_t *comm, void *argument)
{
    int64_t last = 0;
    tutti_comm_t *part;
    void *memory;

    (void)argument;
    CHECK(tutti_comm_generation(comm) == 0);
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        CHECK_OK(tutti_comm_expect_generation(comm, last + 1));
        run_case(comm, (case_t){.collective = collective, .count = collective % 3});
        CHECK(tutti_comm_generation(comm) == ++last);
    }
    CHECK_ERROR(tutti_comm_expect_generation(comm, 0), TUTTI_ERR_INVALID, "0");
    CHECK_ERROR(tutti_comm_expect_generation(comm, -4), TUTTI_ERR_INVALID, "-4");
    CHECK_ERROR(tutti_comm_expect_generation(comm, last), TUTTI_ERR_INVALID, "17");
    CHECK_ERROR(tutti_comm_expect_generation(comm, last + 2), TUTTI_ERR_INVALID, "19");

    CHECK_OK(tutti_mem_alloc(comm, 1, &memory));
    CHECK_OK(tutti_comm_split(comm, 0, 0, &part));
    CHECK(tutti_comm_generation(comm) == last && tutti_comm_generation(part) == 0);
    CHECK_OK(tutti_comm_destroy(part));
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK(tutti_comm_generation(comm) == last + 1);
}

static void each_collective_is_one_generation(void)
{
    run_job((job_t){.size = 3}, check_generations);
    run_job((job_t){.size = 4, .env = "TUTTI_HIERARCHY=2"}, check_generations);
}

static void check_barriers(tutti_comm_t *comm, void *argument)
{
    atomic_int *arrived = argument;
    int size = tutti_comm_size(comm);

    for (int late = 0; late < size; late++) {
        if (tutti_comm_rank(comm) == late)
            sleep_seconds(0.005);
        atomic_fetch_add(arrived, 1);
        CHECK_OK(tutti_barrier(comm, NULL));
        CHECK(atomic_load(arrived) >= (late + 1) * size);
    }
}

static void nobody_leaves_a_barrier_before_all_have_come(void)
{
    const char *const ways[] = {"TUTTI_LINK=mapped", "TUTTI_LINK=read", OVER_TCP,
                                "TUTTI_HIERARCHY=2"};

    for (size_t i = 0; i < TT_COUNT(ways); i++)
        run_job((job_t){.size = 6, .env = ways[i], .argument = shared_memory(sizeof(atomic_int))},
                check_barriers);
}

static void check_endpoints(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    int endpoints = 0;

    (void)argument;
    for (int peer = 0; peer < size; peer++)
        CHECK_THAT(!peer_info(comm, peer).has_endpoint, "an endpoint to %d before any call", peer);
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = 100000});
    for (int peer = 0; peer < size; peer++) {
        bool is_neighbour = (peer + 1) % size == rank || (rank + 1) % size == peer;

        CHECK_THAT(is_neighbour || !peer_info(comm, peer).has_endpoint, "an endpoint to %d", peer);
        endpoints += peer_info(comm, peer).has_endpoint;
    }
    CHECK(endpoints > 0 || peer_info(comm, (rank + 1) % size).link == TUTTI_LINK_MAPPED);
}

static void endpoints_go_only_to_peers_in_use(void)
{
    run_on_every_link((job_t){.size = 6, .env = "TUTTI_ALGO=allreduce=ring"}, check_endpoints);
}

TEST_MAIN(TEST(several_from_the_environment), TEST(with_no_launcher_a_job_has_one_rank),
          TEST(by_an_id_and_by_the_callers_allgather), TEST(split_orders_by_key_and_then_by_rank),
          TEST(a_part_inherits_and_outlives_its_parent), TEST(each_collective_is_one_generation),
          TEST(nobody_leaves_a_barrier_before_all_have_come),
          TEST(endpoints_go_only_to_peers_in_use))
