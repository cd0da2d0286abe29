/* Recursive doubling: ranks at distances 1, 2, 4, ... exchange their totals, so that each aligned
 * run of ranks knows its own. Both partners put the lower run on the left, and get the same bits.
 *
 * Cost: log2 n rounds of the whole vector. When n is no power of two, allreduce takes two more, or
 * up to log2 n more to keep the documented order.
 * Source: Thakur, Rabenseifner and Gropp, "Optimization of collective communication operations in
 * MPICH", 2005. */
#include "algo/algorithm.h"

static void exchange(const tt_team_t *team, int peer)
{
    tt_send(team, peer, team->data);
    tt_recv_reduce(team, peer, team->data);
    tt_next_round(team);
}

/* The first ranks pair up, so that a power of two remains. */
static void allreduce_by_pairing(const tt_team_t *team)
{
    int rank = team->rank, power = tt_power_below(team->size), pairs = team->size - power;
    bool paired = rank < 2 * pairs;
    int index = paired ? rank / 2 : rank - pairs;

    if (paired && rank % 2 == 1) {
        tt_send(team, rank - 1, team->data);
        tt_next_round(team);
        tt_recv(team, rank - 1, team->data);
        tt_next_round(team);
        return;
    }
    if (paired)
        tt_recv_reduce(team, rank + 1, team->data);
    tt_next_round(team);
    for (int span = 1; span < power; span *= 2) {
        int other = index ^ span;

        exchange(team, other < pairs ? 2 * other : other + pairs);
    }
    if (paired)
        tt_send(team, rank + 1, team->data);
    tt_next_round(team);
}

/* Where the upper run is short, the lower ranks that had a partner tell those that had none. */
static void allreduce_in_order(const tt_team_t *team)
{
    for (int span = 1; span < team->size; span *= 2) {
        int index = team->rank % (2 * span);
        int partners = team->size - (team->rank - index + span);

        if ((team->rank ^ span) < team->size)
            exchange(team, team->rank ^ span);
        for (int told = partners; told > 0 && told < span && index < span; told *= 2) {
            if (index < told && index + told < span)
                tt_send(team, team->rank + told, team->data);
            else if (index >= told && index < 2 * told)
                tt_recv(team, team->rank - told, team->data);
            tt_next_round(team);
        }
    }
}

static void allreduce(const tt_team_t *team)
{
    if (team->shape->ordered)
        allreduce_in_order(team);
    else
        allreduce_by_pairing(team);
}

/* Whether the total of a rank's run of `span` ranks goes into a later rank's prefix by way of this
 * one. An upper run's total gets there through the lower run. */
static bool total_is_needed(const tt_team_t *team, int rank, int span)
{
    for (; rank & span; span *= 2)
        rank -= span;
    return rank + span < team->size;
}

/* The prefix is in team->data. As long as this rank is the last of its run, an inclusive prefix is
 * also the total. */
static void scan_round(const tt_team_t *team, tt_data_t total, int span, bool prefix_is_total)
{
    int peer = team->rank ^ span;
    bool needs_total = total_is_needed(team, team->rank, 2 * span);

    if (peer > team->rank || total_is_needed(team, peer, 2 * span))
        tt_send(team, peer, total);
    if (peer > team->rank) {
        if (needs_total)
            tt_recv_reduce(team, peer, total);
    } else if (prefix_is_total || !needs_total) {
        tt_recv_reduce(team, peer, team->data);
        tt_assign(team, total, team->data);
    } else {
        tt_data_t lower = tt_keep(team, total);

        tt_recv(team, peer, lower);
        tt_reduce(team, total, lower, total);
        tt_reduce(team, team->data, lower, team->data);
    }
    tt_next_round(team);
}

static void any_scan(const tt_team_t *team, bool inclusive)
{
    tt_data_t total = tt_keep(team, team->data);

    if (!inclusive)
        tt_unset(team, team->data);
    for (int span = 1; span < team->size; span *= 2)
        if ((team->rank ^ span) < team->size)
            scan_round(team, total, span, inclusive && (team->rank + 1) % span == 0);
}

static void scan(const tt_team_t *team)
{
    any_scan(team, true);
}

static void exscan(const tt_team_t *team)
{
    any_scan(team, false);
}

static double rounds_time(const tt_model_t *model, double bytes, int ranks)
{
    double time = 0;

    for (int span = 1; span < ranks; span *= 2)
        time += tt_hop(model, bytes, tt_exchange_senders(model, span)) + tt_reducing(model, bytes);
    return time;
}

static tt_cost_t allreduce_cost(const tt_model_t *model, double bytes)
{
    int power = tt_power_below(model->size), rest = model->size - power;
    double time = rounds_time(model, bytes, model->ordered ? model->size : power);

    if (rest > 0 && model->ordered)
        for (int told = rest; told < power; told *= 2)
            time += tt_hop(model, bytes, tt_shift_senders(model, told));
    else if (rest > 0)
        time += 2 * tt_hop(model, bytes, tt_exchange_senders(model, 1)) + tt_reducing(model, bytes);
    return tt_lockstep(time, 2);
}

static tt_cost_t scan_cost(const tt_model_t *model, double bytes)
{
    double second_reductions = tt_most(0, tt_log2_up(model->size) - 2) * tt_reducing(model, bytes);
    tt_cost_t cost = tt_lockstep(rounds_time(model, bytes, model->size) + second_reductions, 4);

    if (model->size == 2) /* nothing comes back */
        cost.per_slice -= tt_latency(model, tt_shift_senders(model, 1));
    return cost;
}

const tt_algorithm_t tt_doubling_allreduce = {"doubling", allreduce, allreduce_cost, .blocks = 1,
                                              .keeps_order = true};
const tt_algorithm_t tt_doubling_scan = {"doubling", scan, scan_cost, .blocks = 1,
                                         .keeps_order = true};
const tt_algorithm_t tt_doubling_exscan = {"doubling", exscan, scan_cost, .blocks = 1,
                                           .keeps_order = true};
