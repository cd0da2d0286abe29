/* What HcclReduceScatterV describes: uneven, empty and gapped ranges under its four reductions. */
#include "layers/setups.h"

#define RANKS 4
#define LENGTH 12
#define UNTOUCHED (-7)

static const size_t counts[RANKS] = {3, 0, 1, 4}, displs[RANKS] = {8, 5, 6, 1};

/* Rank r holds (r + 1) * (i + 1) at i. */
static float expected(tutti_op_t op, size_t at)
{
    float unit = (float)at + 1;

    if (op == TUTTI_PROD)
        return 24 * unit * unit * unit * unit;
    return unit * (op == TUTTI_SUM ? 10.0F : op == TUTTI_MAX ? 4.0F : 1.0F);
}

static void reduce_ranges(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);
    float send[LENGTH], recv[LENGTH];

    (void)argument;
    for (tutti_op_t op = TUTTI_SUM; op <= TUTTI_MAX; op++) {
        for (int i = 0; i < LENGTH; i++) {
            send[i] = (float)((rank + 1) * (i + 1));
            recv[i] = UNTOUCHED;
        }
        CHECK_OK(tutti_reduce_scatterv(comm, send, counts, displs, recv, TUTTI_FLOAT32, op, NULL));
        for (size_t i = 0; i < LENGTH; i++)
            CHECK(recv[i] == (i < counts[rank] ? expected(op, displs[rank] + i) : UNTOUCHED));
    }
    CHECK_ERROR(tutti_reduce_scatterv(comm, send, (size_t[]){2, 2, 2, 2}, (size_t[]){0, 2, 4, 6},
                                      send + 1, TUTTI_FLOAT32, TUTTI_SUM, NULL),
                TUTTI_ERR_INVALID, "overlap");
}

static void each_rank_gets_its_own_range(void)
{
    run_everywhere(RANKS, reduce_ranges);
}

static void disagree(const tutti_comm_params_t *params, void *argument)
{
    static const size_t other_counts[RANKS] = {3, 1, 0, 4};
    int16_t send[LENGTH] = {0}, recv[LENGTH];
    tutti_comm_t *comm;

    (void)argument;
    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_ERROR(tutti_reduce_scatterv(comm, send, params->rank == 3 ? other_counts : counts, displs,
                                      recv, TUTTI_INT16, TUTTI_SUM, NULL),
                TUTTI_ERR_MISMATCH, "rank 3");
    (void)tutti_comm_destroy(comm);
}

static void ranks_must_agree_on_the_counts(void)
{
    run_ranks(setup(0, RANKS), disagree);
}

TEST_MAIN(TEST(each_rank_gets_its_own_range), TEST(ranks_must_agree_on_the_counts))
