/* Ranks grouped by host, or as a tree. Hosts are processes with host names of their own. */
#include "collectives/support/link_modes.h"

static bool has_hosts(void)
{
    bool possible = can_fake_hosts();

    if (!possible)
        skip_test("no permission to name hosts");
    return possible;
}

static void run_some_cases(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    add_user_ops(comm);
    run_random_cases(comm, 5, 64 * TT_KIB, 11);
}

static void run_on_hosts(tutti_comm_t *comm, void *argument)
{
    int per_host = *(const int *)argument;
    int rank = tutti_comm_rank(comm);

    for (int peer = 0; peer < tutti_comm_size(comm); peer++) {
        tutti_peer_info_t info = peer_info(comm, peer);
        bool is_near = peer / per_host == rank / per_host;

        CHECK(info.host == peer / per_host);
        CHECK(peer == rank || info.link == (is_near ? TUTTI_LINK_MAPPED : TUTTI_LINK_TAG));
    }
    run_some_cases(comm, NULL);
}

static void by_host(void)
{
    static const job_t jobs[] = {
        {.size = 4, .ranks_per_host = 2},
        {.size = 7, .ranks_per_host = 3},
        {.size = 3, .ranks_per_host = 1, .env = "TUTTI_HIERARCHY=host"},
        {.size = 5, .ranks_per_host = 4, .env = "TUTTI_HIERARCHY=host"},
        {.size = 6, .ranks_per_host = 3, .env = "TUTTI_HIERARCHY=host TUTTI_SLICE=2k"},
        {.size = 8, .ranks_per_host = 3, .env = "TUTTI_HIERARCHY=host"},
        {.size = 5, .ranks_per_host = 2, .env = "TUTTI_HIERARCHY=off"},
    };

    if (!has_hosts())
        return;
    for (size_t i = 0; i < TT_COUNT(jobs); i++) {
        job_t job = jobs[i];

        job.argument = &job.ranks_per_host;
        run_job(job, run_on_hosts);
    }
}

/* A split deals the ranks out, so that neighbours in rank are on different hosts. */
static void run_interleaved(tutti_comm_t *comm, void *argument)
{
    tutti_comm_t *dealt;

    CHECK_OK(tutti_comm_split(comm, 0, tutti_comm_rank(comm) % 3, &dealt));
    CHECK(peer_info(dealt, 0).host == 0 && peer_info(dealt, 1).host == 1);
    CHECK(peer_info(dealt, 2).host == 0);
    run_some_cases(dealt, argument);
    CHECK_OK(tutti_comm_destroy(dealt));
}

static void by_host_with_ranks_dealt_round(void)
{
    if (has_hosts())
        run_job((job_t){.size = 5, .ranks_per_host = 3, .env = "TUTTI_HIERARCHY=host"},
                run_interleaved);
}

/* Among 3 hosts, an allreduce must move 2 * (3 - 1) times the data. */
static void check_traffic_between_hosts(tutti_comm_t *comm, void *argument)
{
    const size_t bytes = 6 * TT_MIB;
    int host = peer_info(comm, tutti_comm_rank(comm)).host;
    uint64_t crossed = 0;

    (void)argument;
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = bytes});
    for (int peer = 0; peer < tutti_comm_size(comm); peer++)
        if (peer_info(comm, peer).host != host)
            crossed += peer_info(comm, peer).bytes_sent;
    CHECK_OK(tutti_allreduce(comm, &crossed, &crossed, 1, TUTTI_UINT64, TUTTI_SUM, NULL));
    CHECK_THAT(crossed == 4 * bytes, "%zu B crossed between hosts", (size_t)crossed);
}

static void each_byte_crosses_between_hosts_as_seldom_as_it_can(void)
{
    if (has_hosts())
        run_job((job_t){.size = 6, .ranks_per_host = 2, .env = "TUTTI_HIERARCHY=host"},
                check_traffic_between_hosts);
}

static void by_arity(void)
{
    static const job_t jobs[] = {
        {.size = 1, .env = "TUTTI_HIERARCHY=2"},
        {.size = 4, .env = "TUTTI_HIERARCHY=2"},
        {.size = 9, .env = "TUTTI_HIERARCHY=2"},
        {.size = 7, .env = "TUTTI_HIERARCHY=3 TUTTI_SLICE=2k"},
        {.size = 5, .env = "TUTTI_HIERARCHY=2 TUTTI_LINK=read"},
        {.size = 6, .env = "TUTTI_HIERARCHY=4 " OVER_TCP},
        {.size = 3, .env = "TUTTI_HIERARCHY=1024"},
    };

    for (size_t i = 0; i < TT_COUNT(jobs); i++)
        run_job(jobs[i], run_some_cases);
}

static void expect_no_mapping(const tutti_comm_params_t *params, void *reason)
{
    tutti_comm_t *comm;
    tutti_status_t status = create_with(params, "TUTTI_LINK=mapped", &comm);

    CHECK_ERROR(status, TUTTI_ERR_UNSUPPORTED, "mapped");
    CHECK_ERROR(status, TUTTI_ERR_UNSUPPORTED, reason);
}

static void mapped_is_refused_between_hosts(void)
{
    if (has_hosts())
        run_ranks((job_t){.size = 3, .ranks_per_host = 2, .argument = "host"}, expect_no_mapping);
}

static void mapped_is_refused_without_shared_memory(void)
{
    run_ranks((job_t){.size = 2, .env = OVER_TCP, .argument = "UCX_TLS"}, expect_no_mapping);
}

TEST_MAIN(TEST(by_host), TEST(by_host_with_ranks_dealt_round),
          TEST(each_byte_crosses_between_hosts_as_seldom_as_it_can), TEST(by_arity),
          TEST(mapped_is_refused_between_hosts), TEST(mapped_is_refused_without_shared_memory))
