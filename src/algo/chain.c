/* Chain: the vector passes from each rank to the next, and its slices follow each other down the
 * line. It goes round the ring from the root or from rank 0, and so is called `ring`.
 *
 * Cost: n - 1 hops for the first slice, and then each rank moves the vector once.
 * Source: the linear pipeline, as in Chan, Heimlich, Purkayastha and van de Geijn, "Collective
 * communication: theory, practice, and experience", 2007. */
#include "algo/algorithm.h"

static void broadcast(const tt_team_t *team)
{
    if (team->rank != team->root)
        tt_recv(team, team->rank - 1, team->data);
    tt_next_round(team);
    if (tt_wrap(team, team->rank + 1) != team->root)
        tt_send(team, team->rank + 1, team->data);
    tt_next_round(team);
}

static void reduce(const tt_team_t *team)
{
    if (tt_wrap(team, team->rank + 1) != team->root)
        tt_recv_reduce(team, team->rank + 1, team->data);
    tt_next_round(team);
    if (team->rank != team->root)
        tt_send(team, team->rank - 1, team->data);
    tt_next_round(team);
}

static void scan(const tt_team_t *team)
{
    if (team->rank > 0)
        tt_recv_reduce(team, team->rank - 1, team->data);
    tt_next_round(team);
    if (team->rank + 1 < team->size)
        tt_send(team, team->rank + 1, team->data);
    tt_next_round(team);
}

static void exscan(const tt_team_t *team)
{
    tt_data_t onward = tt_keep(team, team->data);

    tt_unset(team, team->data);
    if (team->rank > 0)
        tt_recv(team, team->rank - 1, team->data);
    if (team->rank + 1 < team->size) {
        tt_reduce(team, onward, team->data, onward);
        tt_next_round(team);
        tt_send(team, team->rank + 1, onward);
    }
    tt_next_round(team);
}

static tt_cost_t chain_cost(const tt_model_t *model, double bytes, double work, int slots)
{
    int senders = tt_shift_senders(model, 1);
    int far_hops = senders > 0 ? (model->size - 1) / model->run : 0;
    int near_hops = model->size - 1 - far_hops;
    double slowest = fmax(near_hops > 0 ? tt_busy(model, bytes, 0) : 0,
                          far_hops > 0 ? tt_busy(model, bytes, senders) : 0);

    return (tt_cost_t){
        .pass = near_hops * (tt_hop(model, bytes, 0) + work) +
                far_hops * (tt_hop(model, bytes, 1) + work),
        .per_slice = tt_rendezvous(model, bytes, senders) + slowest + work,
        .slots = slots,
    };
}

static tt_cost_t broadcast_cost(const tt_model_t *model, double bytes)
{
    return chain_cost(model, bytes, 0, 0);
}

static tt_cost_t reduce_cost(const tt_model_t *model, double bytes)
{
    return chain_cost(model, bytes, tt_reducing(model, bytes), 2);
}

const tt_algorithm_t tt_chain_broadcast = {"ring", broadcast, broadcast_cost, .blocks = 1};
const tt_algorithm_t tt_chain_reduce = {"ring", reduce, reduce_cost, .blocks = 1};
const tt_algorithm_t tt_chain_scan = {"ring", scan, reduce_cost, .blocks = 1};
const tt_algorithm_t tt_chain_exscan = {"ring", exscan, reduce_cost, .blocks = 1};
