/* A data link that is dead while the control plane lives is a fault. A slow one is not. */
#include <stdlib.h>

#include "faults/fixture.h"
#include "faults/loopback.h"

#define SILENCE 2
#define LARGE (4 * TT_MIB)

typedef enum { SMALL_CALL, LARGE_CALL, SMALL_MESSAGE, LARGE_MESSAGE, TRAFFIC_KINDS } traffic_t;

typedef struct {
    faulty_body_t body;
    traffic_t traffic;
    link_mode_t mode;
} run_t;

static tutti_status_t exchange(tutti_comm_t *comm, traffic_t traffic)
{
    static char out[LARGE], in[LARGE];
    size_t bytes = traffic == LARGE_CALL || traffic == LARGE_MESSAGE ? LARGE : 8;
    int peer = 1 - tutti_comm_rank(comm);
    tutti_message_t messages[] = {{sizeof *messages, true, out, bytes, TUTTI_UINT8, peer, 0},
                                  {sizeof *messages, false, in, bytes, TUTTI_UINT8, peer, 0}};

    return traffic >= SMALL_MESSAGE
               ? tutti_batch(comm, messages, TT_COUNT(messages), NULL)
               : tutti_allreduce(comm, out, in, bytes, TUTTI_UINT8, TUTTI_SUM, NULL);
}

static bool run_in_own_network(int index, void *runs)
{
    run_t *run = (run_t *)runs + index;

    enter_own_network();
    return run_faulty_job(run->mode, (job_t){.size = 2, .env = "TUTTI_SILENCE=2", .argument = run},
                          run->body);
}

static void run_all_traffic(faulty_body_t body)
{
    run_t runs[TRAFFIC_KINDS + 1] = {{body, LARGE_CALL, MODE_READ_TCP}};

    for (traffic_t traffic = 0; traffic < TRAFFIC_KINDS; traffic++)
        runs[traffic + 1] = (run_t){body, traffic, MODE_TAG_TCP};
    if (can_own_a_network())
        CU_ASSERT_EQUAL(run_side_by_side(TT_COUNT(runs), TT_COUNT(runs), run_in_own_network, runs),
                        0);
}

static void lose_the_link(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const run_t *run = fixture->argument;
    tutti_comm_t *comm = join(params);

    CHECK_OK(exchange(comm, run->traffic));
    gate_meet(&fixture->gate, 2);
    if (params->rank == 0) {
        cut_loopback();
        fixture->struck_at = tt_now();
    }
    gate_meet(&fixture->gate, 2);
    CHECK_ERROR(exchange(comm, run->traffic), TUTTI_ERR_PEER_FAILED, "tcp/lo");
    check_within(fixture, SILENCE);
    check_error_has("rank 0");
    check_error_has("rank 1");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_dead_link_is_named_with_its_ends_and_device(void)
{
    run_all_traffic(lose_the_link);
}

static void compute_for_long(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const run_t *run = fixture->argument;
    tutti_comm_t *comm = join(params);

    if (params->rank == 1)
        sleep_seconds(1.5 * SILENCE);
    CHECK_OK(exchange(comm, run->traffic));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_rank_that_computes_is_no_fault(void)
{
    run_all_traffic(compute_for_long);
}

static void crawl(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const run_t *run = fixture->argument;
    tutti_comm_t *comm = join(params);
    double began = tt_now();

    CHECK_OK(exchange(comm, run->traffic));
    CHECK_THAT(tt_now() - began > SILENCE, "the link was not slow");
    CHECK_OK(tutti_comm_destroy(comm));
}

static bool run_on_a_slow_link(int index, void *unused)
{
    run_t run = {crawl, index ? LARGE_CALL : LARGE_MESSAGE, MODE_TAG_TCP};

    (void)unused;
    enter_own_network();
    // NOLINTNEXTLINE(cert-env33-c)
    CHECK(system("ip link set lo mtu 1500 && "
                 "tc qdisc add dev lo root tbf rate 20mbit burst 64k latency 50ms") == 0);
    return run_faulty_job(run.mode, (job_t){.size = 2, .env = "TUTTI_SILENCE=2", .argument = &run},
                          crawl);
}

static void a_slow_link_is_no_fault(void)
{
    // NOLINTNEXTLINE(cert-env33-c)
    if (system("unshare -n tc qdisc add dev lo root tbf rate 1mbit burst 64k latency 1s") != 0)
        skip_test("tc cannot slow a link down here");
    else
        CU_ASSERT_EQUAL(run_side_by_side(2, 2, run_on_a_slow_link, NULL), 0);
}

TEST_MAIN(TEST(a_dead_link_is_named_with_its_ends_and_device),
          TEST(a_rank_that_computes_is_no_fault), TEST(a_slow_link_is_no_fault))
