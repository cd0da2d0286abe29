/* Real RDMA is told from UCX's imitation, in reports of adapters that no test has. */
#include "ucx_transport/ucp/lanes.h"
#include "support/harness.h"

#define LANE(number, name, roles)                                                                  \
    "#   lane[" #number "]:  " #number ":" name " md[4]  -> md[4]/ib/sysdev[255] " roles "\n"
#define OLD_PROTOCOLS "#   tag_send: 0..<egr/short>..227..<egr/bcopy>..8247..<rndv>..(inf)\n"
#define GETS(number) "#   get[" #number "]: 0..<bcopy>..16384..<zcopy>..(inf)\n"

static bool has_rdma(const char *report)
{
    return tt_lanes_parse(report).has_rdma;
}

static void the_new_protocols_need_a_rendezvous_lane(void)
{
    CU_ASSERT(has_rdma(LANE(0, "dc_mlx5/mlx5_0:1.0", "rma_bw#0 am am_bw#0")));
    CU_ASSERT(
        has_rdma(LANE(0, "rc_mlx5/mlx5_0:1.0", "am") LANE(1, "rc_mlx5/mlx5_0:1.1", "rma_bw#0")));
    CU_ASSERT_FALSE(has_rdma(LANE(0, "dc_mlx5/mlx5_0:1.0", "am am_bw#0")));
    CU_ASSERT_FALSE(
        has_rdma(LANE(0, "dc_mlx5/mlx5_0:1.0", "am") LANE(1, "tcp/eth0.0", "rma_bw#0")));
}

static void the_old_protocols_need_a_lane_for_gets(void)
{
    CU_ASSERT(has_rdma(LANE(0, "rc_verbs/rxe0:1.0", "am am_bw#0") OLD_PROTOCOLS GETS(0)));
    CU_ASSERT_FALSE(has_rdma(LANE(0, "rc_verbs/rxe0:1.0", "rma_bw#0 am") OLD_PROTOCOLS));
    CU_ASSERT_FALSE(has_rdma(LANE(0, "rc_verbs/rxe0:1.0", "am") LANE(1, "sysv/memory.0", "")
                                 OLD_PROTOCOLS GETS(1)));
}

static void messages_must_arrive_without_the_peers_help(void)
{
    tt_lanes_t lanes = tt_lanes_parse(LANE(0, "rc_verbs/rxe0:1.0", "rma_bw#0 am_bw#1")
                                          LANE(1, "ud_verbs/rxe0:1.0", "am am_bw#0"));

    CU_ASSERT_FALSE(lanes.has_rdma);
    CU_ASSERT_STRING_EQUAL(lanes.messages, "ud_verbs");
    CU_ASSERT_STRING_EQUAL(lanes.names, "rc_verbs/rxe0:1.0 ud_verbs/rxe0:1.0");
}

TEST_MAIN(TEST(the_new_protocols_need_a_rendezvous_lane),
          TEST(the_old_protocols_need_a_lane_for_gets),
          TEST(messages_must_arrive_without_the_peers_help))
