/* Circulant: a rank holds the blocks from its own onwards, and in each round hands the farther half
 * to the rank where that half starts. Each block so travels down a tree to its owner. Allgather is
 * the same backwards.
 *
 * Cost: ceil(log2 n) rounds and n - 1 blocks for each half, both the least possible, for any n.
 * Source: Träff, "Optimal, non-pipelined reduce-scatter and allreduce algorithms", 2024. */
#include "algo/algorithm.h"

/* The blocks that a rank still holds after that many halvings. */
static int held(int size, int halvings)
{
    return ((size - 1) >> halvings) + 1;
}

static void reduce_scatter(const tt_team_t *team)
{
    int rank = team->rank;

    for (int round = 0; round < tt_log2_up(team->size); round++) {
        int skip = held(team->size, round + 1);

        for (int i = 0; i < held(team->size, round) - skip; i++) {
            tt_send(team, rank + skip, tt_share(team, rank + skip + i));
            tt_recv_reduce(team, rank - skip, tt_share(team, rank + i));
        }
        tt_next_round(team);
    }
}

static void allgather(const tt_team_t *team)
{
    int rank = team->rank;

    for (int round = tt_log2_up(team->size) - 1; round >= 0; round--) {
        int skip = held(team->size, round + 1);

        for (int i = 0; i < held(team->size, round) - skip; i++) {
            tt_send(team, rank - skip, tt_share(team, rank + i));
            tt_recv(team, rank + skip, tt_share(team, rank + skip + i));
        }
        tt_next_round(team);
    }
}

static void allreduce(const tt_team_t *team)
{
    reduce_scatter(team);
    tt_reduced(team, tt_share(team, team->rank));
    allgather(team);
}

static tt_cost_t allgather_cost(const tt_model_t *model, double bytes)
{
    double time = 0;

    for (int round = 0; round < tt_log2_up(model->size); round++) {
        int skip = held(model->size, round + 1);
        double each = bytes * (held(model->size, round) - skip) / model->size;

        /* Each round has another sender, and a rank that is ahead runs into the last one's data. */
        time += tt_shift(model, each, skip) + tt_incast(model, each, tt_shift_senders(model, skip));
    }
    return tt_lockstep(time, 0);
}

static tt_cost_t reduce_scatter_cost(const tt_model_t *model, double bytes)
{
    double reducing = tt_reducing(model, bytes - bytes / model->size);

    return tt_lockstep(allgather_cost(model, bytes).pass + reducing,
                       model->widened ? model->size : held(model->size, 1));
}

static tt_cost_t allreduce_cost(const tt_model_t *model, double bytes)
{
    return tt_lockstep(reduce_scatter_cost(model, bytes).pass + allgather_cost(model, bytes).pass,
                       model->widened ? model->size : 0);
}

const tt_algorithm_t tt_circulant_reduce_scatter = {"tree", reduce_scatter, reduce_scatter_cost,
                                                    .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_circulant_allgather = {"tree", allgather, allgather_cost,
                                               .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_circulant_allreduce = {"circulant", allreduce, allreduce_cost,
                                               .blocks = TT_BLOCK_PER_RANK};
