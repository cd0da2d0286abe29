/* Hierarchies for collectives in which each rank has a share. Allgather runs in each lane and then
 * in each group, and reduce-scatter is the same backwards. Members beyond the last lane hand their
 * share to a lane's leader. Gather and scatter go through the groups' leaders.
 *
 * Cost: the flat algorithms', one after the other. A share enters or leaves each host once.
 * Source: Träff and Hunold, "Decomposing MPI collectives for exploiting multi-lane communication",
 * 2020. */
#include "algo/overlap.h"

/* Moves the shares of the members beyond the last lane to their leaders, or from them. */
static void move_extra_shares(const tt_groups_t *groups, bool to_leaders)
{
    const tt_team_t *local = &groups->local;

    for (int i = groups->lanes; i < local->size; i++) {
        tt_data_t share = tt_share(groups->team, tt_group_member(groups, groups->group, i));
        int from = to_leaders ? i : i % groups->lanes;
        int to = to_leaders ? i % groups->lanes : i;

        if (local->rank == from)
            tt_send(local, to, share);
        else if (local->rank == to)
            tt_recv(local, from, share);
    }
    tt_next_round(local);
}

static void allgather(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);

    tt_groups_deal(&groups);
    move_extra_shares(&groups, true);
    tt_run_across(&groups);
    if (tt_overlaps_hosts(team->algorithm, team->level))
        tt_next_stage(team);
    tt_local_allgather(groups.local.size)->run(&groups.local);
}

static void reduce_scatter(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);

    tt_groups_deal(&groups);
    tt_local_reduce_scatter(groups.local.size, team->shape->ordered)->run(&groups.local);
    if (tt_overlaps_hosts(team->algorithm, team->level))
        tt_next_stage(team);
    tt_run_across(&groups);
    move_extra_shares(&groups, false);
}

/* In the group, each member has its own share and no more. */
static tt_groups_t groups_of_own_shares(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);
    int *starts = tt_allocate(team->builder, groups.local.size + 1, sizeof *starts);

    tt_groups_deal(&groups);
    for (int i = 0; i < groups.local.size; i++)
        starts[i + 1] = starts[i] + tt_share(team, tt_group_member(&groups, groups.group, i)).count;
    groups.local.data = tt_share(&groups.across, groups.group);
    groups.local.starts = starts;
    return groups;
}

static void gather(const tt_team_t *team)
{
    tt_groups_t groups = groups_of_own_shares(team);

    tt_binomial_gather.run(&groups.local);
    tt_run_across(&groups);
}

static void scatter(const tt_team_t *team)
{
    tt_groups_t groups = groups_of_own_shares(team);

    tt_run_across(&groups);
    tt_binomial_scatter.run(&groups.local);
}

/* The most shares of one group in a lane. */
static int lane_width(const tt_model_t *model)
{
    return (model->level->largest + tt_model_lanes(model) - 1) / tt_model_lanes(model);
}

static tt_cost_t lanes_cost(const tt_model_t *model, double bytes, const tt_algorithm_t *inside)
{
    tt_model_t local = tt_model_local(model);
    double share = bytes / model->size;
    double widest = share * lane_width(model) * model->level->groups;
    double lane = fmin(bytes, widest);
    double time = inside->cost(&local, lane * local.size).pass;

    if (lane_width(model) > 1)
        time += tt_latency(&local, 0) + (lane_width(model) - 1) * tt_busy(&local, share, 0);
    /* Hosts cannot lend each other their adapters, so the largest sets the pace of every round. */
    if (model->per_host < model->size)
        lane = widest;
    if (tt_overlaps_hosts(model->algorithm, model->level))
        return tt_cost_overlapped(model, tt_lockstep(time, 0), lane, 1);
    return tt_cost_then(tt_lockstep(time, 0), tt_cost_across(model, lane));
}

static tt_cost_t allgather_cost(const tt_model_t *model, double bytes)
{
    return lanes_cost(model, bytes, tt_local_allgather(model->level->largest));
}

/* A lane is held while it is reduced, and so is each block that is under way. */
static tt_cost_t reduce_scatter_cost(const tt_model_t *model, double bytes)
{
    const tt_level_t *level = model->level;
    const tt_algorithm_t *inside = tt_local_reduce_scatter(level->largest, model->ordered);
    tt_cost_t cost = lanes_cost(model, bytes, inside);
    int lane = tt_least(model->size, lane_width(model) * level->groups);
    bool holds_all = model->widened || inside != &tt_direct_reduce_scatter;
    int partials = model->ordered ? tt_log2_up(model->size) + 1 : 0;

    cost.slots = (holds_all ? model->size : lane) + partials * lane;
    return cost;
}

static tt_cost_t rooted_cost(const tt_model_t *model, double bytes)
{
    tt_model_t local = tt_model_local(model);
    tt_cost_t cost = tt_cost_then(tt_binomial_gather.cost(&local, bytes * local.size / model->size),
                                  tt_cost_across(model, bytes));

    cost.slots = model->size;
    return cost;
}

const tt_algorithm_t tt_hier_ring_allgather = {"hier-ring",
                                               allgather,
                                               allgather_cost,
                                               .blocks = TT_BLOCK_PER_RANK,
                                               .across = &tt_ring_allgather,
                                               .lanes = true};
const tt_algorithm_t tt_hier_tree_allgather = {"hier-tree",
                                               allgather,
                                               allgather_cost,
                                               .blocks = TT_BLOCK_PER_RANK,
                                               .across = &tt_circulant_allgather,
                                               .lanes = true};
const tt_algorithm_t tt_hier_direct_allgather = {"hier-direct",
                                                 allgather,
                                                 allgather_cost,
                                                 .blocks = TT_BLOCK_PER_RANK,
                                                 .across = &tt_direct_allgather,
                                                 .lanes = true};
const tt_algorithm_t tt_hier_ring_reduce_scatter = {"hier-ring",
                                                    reduce_scatter,
                                                    reduce_scatter_cost,
                                                    .blocks = TT_BLOCK_PER_RANK,
                                                    .across = &tt_ring_reduce_scatter,
                                                    .lanes = true};
const tt_algorithm_t tt_hier_tree_reduce_scatter = {"hier-tree",
                                                    reduce_scatter,
                                                    reduce_scatter_cost,
                                                    .blocks = TT_BLOCK_PER_RANK,
                                                    .across = &tt_circulant_reduce_scatter,
                                                    .lanes = true};
const tt_algorithm_t tt_hier_direct_reduce_scatter = {
    "hier-direct",       reduce_scatter,
    reduce_scatter_cost, .blocks = TT_BLOCK_PER_RANK,
    .keeps_order = true, .across = &tt_direct_reduce_scatter,
    .lanes = true};
const tt_algorithm_t tt_hier_tree_gather = {
    "hier-tree", gather, rooted_cost, .blocks = TT_BLOCK_PER_RANK, .across = &tt_binomial_gather};
const tt_algorithm_t tt_hier_tree_scatter = {
    "hier-tree", scatter, rooted_cost, .blocks = TT_BLOCK_PER_RANK, .across = &tt_binomial_scatter};
