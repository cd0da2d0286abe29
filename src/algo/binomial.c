/* Binomial tree: aligned runs of 1, 2, 4, ... ranks merge in pairs. The root speaks for any run
 * that it is in, and the lowest rank for the others, so the tree has the documented order for any
 * root.
 *
 * Cost: ceil(log2 n) rounds, each of the whole vector; in gather and scatter, n - 1 blocks in all.
 * Source: Thakur, Rabenseifner and Gropp, "Optimization of collective communication operations in
 * MPICH", 2005. */
#include "algo/algorithm.h"

typedef struct {
    int parent, child; /* both -1 if there is no such edge */
    tt_data_t data;
} edge_t;

static int speaker(const tt_team_t *team, int first, int span)
{
    return (team->root & -span) == first ? team->root : first;
}

/* The edge that joins this rank's run of `span` ranks to the one beside it. */
static edge_t edge_at(const tt_team_t *team, int span, bool by_shares)
{
    int low = team->rank & -(2 * span), high = low + span;
    int parent = speaker(team, low, 2 * span);
    int first = parent < high ? high : low;

    if (high >= team->size)
        return (edge_t){.parent = -1, .child = -1};
    return (edge_t){parent, speaker(team, first, span),
                    by_shares ? tt_shares(team, first, tt_least(first + span, team->size))
                              : team->data};
}

static void up(const tt_team_t *team, bool by_shares)
{
    for (int span = 1; span < team->size; span *= 2) {
        edge_t edge = edge_at(team, span, by_shares);

        if (team->rank == edge.child)
            tt_send(team, edge.parent, edge.data);
        else if (team->rank == edge.parent && by_shares)
            tt_recv(team, edge.child, edge.data);
        else if (team->rank == edge.parent)
            tt_recv_reduce(team, edge.child, edge.data);
        tt_next_round(team);
    }
}

static void down(const tt_team_t *team, bool by_shares)
{
    for (int span = (1 << tt_log2_up(team->size)) / 2; span > 0; span /= 2) {
        edge_t edge = edge_at(team, span, by_shares);

        if (team->rank == edge.child) {
            tt_recv(team, edge.parent, edge.data);
            tt_next_round(team);
        } else if (team->rank == edge.parent) {
            tt_send(team, edge.child, edge.data);
        }
    }
    tt_next_round(team);
}

static void reduce(const tt_team_t *team)
{
    up(team, false);
}

static void gather(const tt_team_t *team)
{
    up(team, true);
}

static void broadcast(const tt_team_t *team)
{
    down(team, false);
}

static void scatter(const tt_team_t *team)
{
    down(team, true);
}

static void barrier(const tt_team_t *team)
{
    reduce(team);
    broadcast(team);
}

/* The root is busy with every level, but no path is as deep as that unless n is a power of two. */
static tt_cost_t tree_cost(const tt_model_t *model, double bytes, bool by_shares, double work)
{
    tt_cost_t cost = {0};
    double rendezvous = 0;

    for (int span = 1; span < model->size; span *= 2) {
        int senders = tt_exchange_senders(model, span);
        double part = by_shares ? (double)tt_least(span, model->size - span) / model->size : 1;

        if (senders > 0)
            senders = tt_most(1, senders / (2 * span));
        cost.per_slice += tt_busy(model, bytes * part, senders) + work;
        rendezvous = fmax(rendezvous, tt_rendezvous(model, bytes * part, senders));
        if (2 * span <= model->size)
            cost.pass += tt_rendezvous(model, bytes * part, senders) + tt_latency(model, senders);
    }
    cost.pass += cost.per_slice;
    cost.per_slice += rendezvous;
    return cost;
}

static tt_cost_t broadcast_cost(const tt_model_t *model, double bytes)
{
    return tree_cost(model, bytes, false, 0);
}

static tt_cost_t reduce_cost(const tt_model_t *model, double bytes)
{
    tt_cost_t cost = tree_cost(model, bytes, false, tt_reducing(model, bytes));

    cost.slots = 1;
    return cost;
}

static tt_cost_t shares_cost(const tt_model_t *model, double bytes)
{
    tt_cost_t cost = tree_cost(model, bytes, true, 0);

    cost.slots = (1 << tt_log2_up(model->size)) / 2;
    return cost;
}

static tt_cost_t barrier_cost(const tt_model_t *model, double bytes)
{
    return tt_lockstep(2 * broadcast_cost(model, bytes).pass, 0);
}

const tt_algorithm_t tt_binomial_broadcast = {"tree", broadcast, broadcast_cost, .blocks = 1};
const tt_algorithm_t tt_binomial_reduce = {"tree", reduce, reduce_cost, .blocks = 1,
                                           .keeps_order = true};
const tt_algorithm_t tt_binomial_gather = {"tree", gather, shares_cost,
                                           .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_binomial_scatter = {"tree", scatter, shares_cost,
                                            .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_binomial_barrier = {"tree", barrier, barrier_cost, .blocks = 1};
