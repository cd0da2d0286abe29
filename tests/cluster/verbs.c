/* Collectives, failures and the choice of device, on verbs. */
#include <limits.h>
#include <signal.h>

#include "cluster/device.h"
#include "collectives/support/link_modes.h"
#include "support/usage.h"
#include "util/names.h"

/* Ranks on different hosts, to which UCX's shared memory would otherwise still reach. */
#define NO_SHARED_MEMORY "UCX_TLS=^sm"

static size_t bytes_sent_by_all(tutti_comm_t *comm)
{
    uint64_t sent = 0;

    for (int peer = 0; peer < tutti_comm_size(comm); peer++)
        sent += peer_info(comm, peer).bytes_sent;
    CHECK_OK(tutti_allreduce(comm, &sent, &sent, 1, TUTTI_UINT64, TUTTI_SUM, NULL));
    return sent;
}

/* Runs each collective that has an algorithm of that index, and confirms that it is the one. */
static void run_algorithms(tutti_comm_t *comm, void *index)
{
    static const size_t counts[] = {2, 100, 100, 20011}; /* the repeat takes the fast path */
    size_t before = packets_sent(comm);

    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        const char *name = tutti_algorithm_name(collective, *(int *)index);

        for (size_t i = 0; name && i < TT_COUNT(counts); i++) {
            case_t c = {.collective = collective,
                        .count = counts[i],
                        .type = TUTTI_UINT32,
                        .root = 1,
                        .seed = i};

            CHECK(strcmp(algorithm_of(comm, &c), name) == 0);
            run_case(comm, c);
        }
    }
    check_device_carried(comm, before, bytes_sent_by_all(comm));
}

static void run_every_algorithm(link_mode_t mode)
{
    for (int index = 0;; index++) {
        char env[1024] = OVER_VERBS " TUTTI_ALGO";
        char separator = '=';

        for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
            if (!tutti_algorithm_name(collective, index))
                continue;
            snprintf(env + strlen(env), sizeof env - strlen(env), "%c%s=%s", separator,
                     tutti_collective_name(collective), tutti_algorithm_name(collective, index));
            separator = ',';
        }
        if (separator == '=')
            return;
        run_in_mode(mode, (job_t){.size = 3, .env = env, .argument = &index}, run_algorithms);
    }
}

static void every_algorithm_on_the_tag_link(void)
{
    run_every_algorithm(MODE_TAG);
}

static void every_algorithm_on_the_read_link(void)
{
    run_every_algorithm(MODE_READ);
}

static void run_hierarchy(tutti_comm_t *comm, void *argument)
{
    size_t before = packets_sent(comm);

    (void)argument;
    run_random_cases(comm, 1, 32 * TT_KIB, 5);
    check_device_carried(comm, before, bytes_sent_by_all(comm));
}

static void hierarchical_algorithms(void)
{
    job_t job = {.size = 4, .env = OVER_VERBS " TUTTI_HIERARCHY=2"};

    run_in_mode(MODE_TAG, job, run_hierarchy);
    run_in_mode(MODE_READ, job, run_hierarchy);
}

/* The victim dies while the others have transfers to and from it in flight. */
static void outlive_a_rank(tutti_comm_t *comm, void *argument)
{
    static char data[TT_MIB];
    tutti_request_t *request;
    tutti_comm_t *survivors;

    (void)argument;
    run_case(comm, (case_t){.collective = TUTTI_ALLTOALL, .count = 1});
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_allreduce(comm, data, data, sizeof data, TUTTI_UINT8, TUTTI_SUM, &request));
    if (tutti_comm_rank(comm) == 1)
        raise(SIGKILL);
    CHECK_ERROR(tutti_wait(request), TUTTI_ERR_PEER_FAILED, "rank 1");
    CHECK_OK(tutti_comm_shrink(comm, &survivors));

    size_t before = packets_sent(survivors);
    run_case(survivors, (case_t){.collective = TUTTI_ALLREDUCE, .count = 256 * TT_KIB});
    check_device_carried(survivors, before, 256 * TT_KIB);
    CHECK_OK(tutti_comm_destroy(survivors));
}

/* UCX's receive queues belong to the worker. */
static void make_many_parts(tutti_comm_t *comm, void *argument)
{
    case_t c = {.collective = TUTTI_ALLREDUCE, .count = 2, .type = TUTTI_UINT32};
    tutti_comm_t *parts[20];

    (void)argument;
    for (int i = 0; i < 4; i++)
        run_case(comm, c);

    long pinned = process_status("VmPin");
    CHECK(pinned > 0);
    for (size_t i = 0; i < TT_COUNT(parts); i++) {
        CHECK_OK(tutti_comm_dup(comm, &parts[i]));
        run_case(parts[i], c);
    }
    CHECK_THAT(process_status("VmPin") - pinned <= 64, "%ld KiB were pinned, and now %ld", pinned,
               process_status("VmPin"));
    for (size_t i = 0; i < TT_COUNT(parts); i++)
        CHECK_OK(tutti_comm_destroy(parts[i]));
}

static void parts_pin_no_more_memory(void)
{
    run_in_mode(MODE_TAG, (job_t){.size = 2, .env = OVER_VERBS}, make_many_parts);
}

static void abort_a_copy(tutti_comm_t *comm, void *argument)
{
    static char data[TT_MIB];
    tutti_request_t *request = NULL;
    tutti_comm_t *copy;

    (void)argument;
    CHECK_OK(tutti_comm_dup(comm, &copy));
    CHECK_OK(tutti_barrier(copy, NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
    if (tutti_comm_rank(comm) == 0) {
        CHECK_OK(tutti_allreduce(copy, data, data, sizeof data, TUTTI_UINT8, TUTTI_SUM, &request));
        CHECK_OK(tutti_comm_abort(copy));
        CHECK_ERROR(tutti_wait(request), TUTTI_ERR_ABORTED, "rank 0");
    }
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_ERROR(tutti_barrier(copy, NULL), TUTTI_ERR_ABORTED, "rank 0");
    CHECK_OK(tutti_comm_destroy(copy));
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = 256 * TT_KIB});
}

static void an_abort_spares_the_parent(void)
{
    run_in_mode(MODE_TAG, (job_t){.size = 2, .env = OVER_VERBS}, abort_a_copy);
    run_in_mode(MODE_READ, (job_t){.size = 2, .env = OVER_VERBS}, abort_a_copy);
}

static void outlive_a_stranger(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    if (tutti_comm_rank(comm) == 1)
        raise(SIGSTOP);
    sleep_seconds(0.3);
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_PEER_FAILED, "rank 1");
}

/* UCX is then still waiting for the answer to its request for a connection. */
static void a_rank_lost_before_it_connects(void)
{
    run_job((job_t){.size = 2, .env = OVER_VERBS " TUTTI_SILENCE=3", .doomed = 1 << 1},
            outlive_a_stranger);
}

static void a_killed_rank(void)
{
    job_t job = {.size = 3, .env = OVER_VERBS, .doomed = 1 << 1};

    run_in_mode(MODE_TAG, job, outlive_a_rank);
    run_in_mode(MODE_READ, job, outlive_a_rank);
}

static void run_with_default_devices(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    unsetenv("UCX_NET_DEVICES");
    CHECK_OK(tutti_comm_create(params, &comm));

    size_t before = packets_sent(comm);
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = TT_MIB});
    check_device_carried(comm, before, bytes_sent_by_all(comm));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void hosts_take_the_port_unasked(void)
{
    run_ranks((job_t){.size = 2, .ranks_per_host = 1, .env = NO_SHARED_MEMORY},
              run_with_default_devices);
}

static void meet_every_peer(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    run_case(comm, (case_t){.collective = TUTTI_ALLTOALLV, .count = 100});
}

static void falling_back_to_tcp_warns_each_rank_once(void)
{
    char path[PATH_MAX];
    char line[512];
    int warnings = 0;

    snprintf(path, sizeof path, "%s/warnings", scratch_directory());
    run_job((job_t){.size = 3,
                    .ranks_per_host = 1,
                    .env = NO_SHARED_MEMORY " UCX_NET_DEVICES=lo",
                    .output = path},
            meet_every_peer);

    FILE *output = fopen(path, "r");
    CHECK(output);
    while (fgets(line, sizeof line, output))
        warnings += strstr(line, "by TCP although rxe0:1 is active") != NULL;
    fclose(output);
    CU_ASSERT_EQUAL(warnings, 3);
}

static void expect_no_transport(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_PEER_FAILED, "UCX_TLS");
}

static void rc_without_ud_is_an_error(void)
{
    run_job((job_t){.size = 2, .env = "UCX_TLS=rc_verbs UCX_NET_DEVICES=rxe0:1"},
            expect_no_transport);
}

TEST_MAIN(TEST(every_algorithm_on_the_tag_link), TEST(every_algorithm_on_the_read_link),
          TEST(hierarchical_algorithms), TEST(a_killed_rank), TEST(parts_pin_no_more_memory),
          TEST(an_abort_spares_the_parent), TEST(a_rank_lost_before_it_connects),
          TEST(hosts_take_the_port_unasked), TEST(falling_back_to_tcp_warns_each_rank_once),
          TEST(rc_without_ud_is_an_error))
