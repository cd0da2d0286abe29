/* Star: the root talks straight to every rank. With `scatter`, the vector is cut into a block for
 * each rank, and the ranks exchange those, so that the root moves it only once.
 *
 * Cost: one round of n - 1 messages at the root; `scatter` takes two rounds of blocks.
 * Source: for `scatter`, Barnett and others, "Interprocessor collective communication library
 * (InterCom)", 1994. */
#include "algo/algorithm.h"

static void spread(const tt_team_t *team, bool by_shares)
{
    if (team->rank != team->root)
        tt_recv(team, team->root, by_shares ? tt_share(team, team->rank) : team->data);
    for (int step = 1; step < team->size && team->rank == team->root; step++)
        tt_send(team, team->root + step,
                by_shares ? tt_share(team, team->root + step) : team->data);
    tt_next_round(team);
}

static void broadcast(const tt_team_t *team)
{
    spread(team, false);
}

static void scatter(const tt_team_t *team)
{
    spread(team, true);
}

static void gather(const tt_team_t *team)
{
    if (team->rank != team->root)
        tt_send(team, team->root, tt_share(team, team->rank));
    for (int step = 1; step < team->size && team->rank == team->root; step++)
        tt_recv(team, team->root + step, tt_share(team, team->root + step));
    tt_next_round(team);
}

static void reduce(const tt_team_t *team)
{
    if (team->rank != team->root)
        tt_send(team, team->root, team->data);
    else if (team->shape->ordered)
        tt_recv_in_order(team, team->data);
    else
        for (int step = 1; step < team->size; step++)
            tt_recv_reduce(team, team->root + step, team->data);
    tt_next_round(team);
}

static void scatter_broadcast(const tt_team_t *team)
{
    scatter(team);
    for (int step = 1; step < team->size; step++) {
        if (tt_wrap(team, team->rank + step) != team->root)
            tt_send(team, team->rank + step, tt_share(team, team->rank));
        if (team->rank != team->root)
            tt_recv(team, team->rank - step, tt_share(team, team->rank - step));
    }
    tt_next_round(team);
}

static void scatter_reduce(const tt_team_t *team)
{
    tt_direct_reduce_scatter.run(team);
    gather(team);
}

static tt_cost_t star_cost(const tt_model_t *model, double each, double work, int slots)
{
    int senders = tt_least(1, tt_shift_senders(model, 1));
    double busy = tt_rendezvous(model, each, senders) + tt_fan(model, each, senders) + work;

    return (tt_cost_t){
        .pass = tt_latency(model, senders) + busy, .per_slice = busy, .slots = slots};
}

static tt_cost_t broadcast_cost(const tt_model_t *model, double bytes)
{
    return star_cost(model, bytes, 0, 0);
}

static tt_cost_t shares_cost(const tt_model_t *model, double bytes)
{
    return star_cost(model, bytes / model->size, 0, 0);
}

static tt_cost_t reduce_cost(const tt_model_t *model, double bytes)
{
    return star_cost(model, bytes, tt_fan_reducing(model, bytes, model->ordered),
                     tt_log2_up(model->size) + 1);
}

static tt_cost_t scatter_broadcast_cost(const tt_model_t *model, double bytes)
{
    return tt_cost_then(shares_cost(model, bytes), tt_direct_allgather.cost(model, bytes));
}

static tt_cost_t scatter_reduce_cost(const tt_model_t *model, double bytes)
{
    tt_cost_t cost =
        tt_cost_then(tt_direct_reduce_scatter.cost(model, bytes), shares_cost(model, bytes));

    /* The root also sends, which is not free beside its receiving. */
    double sending = shares_cost(model, bytes).per_slice / 2;

    cost.pass += sending;
    cost.per_slice += sending;
    cost.slots++;
    return cost;
}

const tt_algorithm_t tt_star_broadcast = {"direct", broadcast, broadcast_cost, .blocks = 1};
const tt_algorithm_t tt_star_reduce = {"direct", reduce, reduce_cost, .blocks = 1,
                                       .keeps_order = true};
const tt_algorithm_t tt_star_gather = {"direct", gather, shares_cost, .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_star_scatter = {"direct", scatter, shares_cost,
                                        .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_scatter_broadcast = {"scatter", scatter_broadcast, scatter_broadcast_cost,
                                             .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_scatter_reduce = {"scatter", scatter_reduce, scatter_reduce_cost,
                                          .blocks = TT_BLOCK_PER_RANK, .keeps_order = true};
