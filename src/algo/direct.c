/* Direct exchange: every rank sends straight to every other. Each starts at a different peer, so
 * that no rank is everyone's first. `oneshot` sends the whole vector, and every rank reduces it
 * all.
 *
 * Cost: one round of n - 1 messages, each of one block; allreduce takes two, and oneshot one of the
 * whole vector.
 * Source: the direct algorithms of Bruck, Ho, Kipnis, Upfal and Weathersby, "Efficient algorithms
 * for all-to-all communications in multiport message-passing systems", 1997. */
#include "algo/algorithm.h"

/* `data` holds member `start`'s; adds the rest of the aligned run of `span` members around it. The
 * recursion is log2 n deep. */
static void recv_run(const tt_team_t *team, tt_data_t data, int start, int span)
{
    for (int half = 1; half < span; half *= 2) {
        int first = (start ^ half) & -half;
        int peer = tt_least(start ^ half, team->size - 1);

        if (first >= team->size)
            continue;
        if (half == 1 || first == team->size - 1) {
            tt_recv_reduce_for(team, peer, data, start);
            continue;
        }
        tt_data_t other = tt_keep(team, data);

        tt_recv(team, peer, other);
        recv_run(team, other, peer, half);
        tt_reduce(team, data, peer < start ? other : data, peer < start ? data : other);
    }
}

void tt_recv_in_order(const tt_team_t *team, tt_data_t data)
{
    recv_run(team, data, team->rank, team->size);
}

/* The peer that comes at that step of tt_recv_in_order, at least when n is a power of two. */
static void send_in_order(const tt_team_t *team, bool by_shares)
{
    for (int step = 1; step < 1 << tt_log2_up(team->size); step++) {
        int peer = team->rank ^ step;

        if (peer < team->size)
            tt_send(team, peer, by_shares ? tt_share(team, peer) : team->data);
    }
}

static void reduce_scatter(const tt_team_t *team)
{
    int rank = team->rank;

    if (team->shape->ordered) {
        send_in_order(team, true);
        tt_recv_in_order(team, tt_share(team, rank));
    } else {
        for (int step = 1; step < team->size; step++) {
            tt_send(team, rank + step, tt_share(team, rank + step));
            tt_recv_reduce(team, rank - step, tt_share(team, rank));
        }
    }
    tt_next_round(team);
}

static void allgather(const tt_team_t *team)
{
    for (int step = 1; step < team->size; step++) {
        tt_send(team, team->rank + step, tt_share(team, team->rank));
        tt_recv(team, team->rank - step, tt_share(team, team->rank - step));
    }
    tt_next_round(team);
}

static void allreduce(const tt_team_t *team)
{
    reduce_scatter(team);
    tt_reduced(team, tt_share(team, team->rank));
    allgather(team);
}

/* Always in the documented order, so that all ranks get the same bits. */
static void oneshot(const tt_team_t *team)
{
    send_in_order(team, false);
    tt_recv_in_order(team, team->data);
    tt_next_round(team);
}

static void alltoall(const tt_team_t *team)
{
    for (int step = 1; step < team->size; step++)
        tt_send(team, team->rank + step, tt_share(team, team->rank + step));
    for (int step = 1; step < team->size; step++)
        tt_recv(team, team->rank - step, tt_share(team, team->rank - step));
    tt_next_round(team);
}

static void permute(const tt_team_t *team)
{
    if (team->shape->destination == team->rank)
        return;
    tt_send(team, team->shape->destination, team->data);
    tt_recv(team, team->shape->source, team->data);
}

static double exchange_time(const tt_model_t *model, double each)
{
    int senders = tt_shift_senders(model, model->size);

    if (model->size == 1)
        return 0;
    return tt_rendezvous(model, each, senders) + tt_latency(model, senders) +
           tt_fan(model, each, senders) +
           tt_incast(model, each * (model->size - model->per_host), senders);
}

static tt_cost_t allgather_cost(const tt_model_t *model, double bytes)
{
    return tt_lockstep(exchange_time(model, bytes / model->size), 0);
}

/* The loss to several senders grows with the data that queues at a host. No round of an alltoall
 * waits for another, so it can afford the short slices that avoid most of it. */
static tt_cost_t alltoall_cost(const tt_model_t *model, double bytes)
{
    double queued = bytes / model->size * (model->size - model->per_host) * model->per_host;
    tt_model_t scaled = *model;

    scaled.incast = tt_incast_at(model, queued * model->teams);
    return allgather_cost(&scaled, bytes);
}

static double reduction_time(const tt_model_t *model, double each, bool in_order)
{
    return exchange_time(model, each) + tt_fan_reducing(model, each, in_order);
}

static tt_cost_t reduce_scatter_cost(const tt_model_t *model, double bytes)
{
    int partials = model->ordered ? tt_log2_up(model->size) : 0;

    return tt_lockstep(reduction_time(model, bytes / model->size, model->ordered),
                       partials + (model->widened ? model->size : 0));
}

static tt_cost_t allreduce_cost(const tt_model_t *model, double bytes)
{
    return tt_cost_then(reduce_scatter_cost(model, bytes), allgather_cost(model, bytes));
}

static tt_cost_t oneshot_cost(const tt_model_t *model, double bytes)
{
    return tt_lockstep(reduction_time(model, bytes, true), tt_log2_up(model->size) + 1);
}

static tt_cost_t permute_cost(const tt_model_t *model, double bytes)
{
    return tt_lockstep(tt_hop(model, bytes, tt_shift_senders(model, model->size)), 0);
}

const tt_algorithm_t tt_direct_reduce_scatter = {"direct", reduce_scatter, reduce_scatter_cost,
                                                 .blocks = TT_BLOCK_PER_RANK, .keeps_order = true};
const tt_algorithm_t tt_direct_allgather = {"direct", allgather, allgather_cost,
                                            .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_direct_allreduce = {"direct", allreduce, allreduce_cost,
                                            .blocks = TT_BLOCK_PER_RANK, .keeps_order = true};
const tt_algorithm_t tt_oneshot_allreduce = {"oneshot", oneshot, oneshot_cost, .blocks = 1,
                                             .keeps_order = true};
const tt_algorithm_t tt_direct_alltoall = {"direct", alltoall, alltoall_cost,
                                           .blocks = TT_BLOCK_PER_RANK};
const tt_algorithm_t tt_direct_permute = {"direct", permute, permute_cost, .blocks = 1};
const tt_algorithm_t tt_direct_barrier = {"direct", allgather, allgather_cost, .blocks = 1};
