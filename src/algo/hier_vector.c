/* Hierarchies for a vector: reduce in each group, work across the groups, spread in each group.
 * With lanes, each member takes one part of the vector across; without, the leader takes it all.
 *
 * Cost: the flat algorithms', one after the other. Between hosts, a host moves what one rank would.
 * Source: Träff and Hunold, "Decomposing MPI collectives for exploiting multi-lane communication",
 * 2020. */
#include "algo/overlap.h"

/* How many stages part the levels. A tree across already ends with a stage of its own. */
static int level_stages(const tt_algorithm_t *algorithm, const tt_level_t *level)
{
    return tt_overlaps_hosts(algorithm, level) ? 2 : algorithm->across == &tt_double_tree_allreduce;
}

static void allreduce_in_lanes(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);
    int stages = level_stages(team->algorithm, team->level);

    tt_groups_cut(&groups);
    tt_local_reduce_scatter(groups.local.size, team->shape->ordered)->run(&groups.local);
    if (stages > 0)
        tt_next_stage(team);
    tt_run_across(&groups);
    if (stages > 1)
        tt_next_stage(team);
    tt_local_allgather(groups.local.size)->run(&groups.local);
}

static void allreduce_by_leaders(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);

    tt_binomial_reduce.run(&groups.local);
    tt_run_across(&groups);
    tt_reduced(&groups.across, team->data);
    tt_binomial_broadcast.run(&groups.local);
}

static void reduce(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);

    team->algorithm->across->run(&groups.local);
    tt_run_across(&groups);
}

static void broadcast(const tt_team_t *team)
{
    tt_groups_t groups = tt_groups(team);

    tt_run_across(&groups);
    team->algorithm->across->run(&groups.local);
}

/* The last member of a group has its total, and learns that of all the groups before. */
static void any_scan(const tt_team_t *team, bool inclusive)
{
    tt_groups_t groups = tt_groups_in_order(team);
    tt_data_t total = tt_keep(team, team->data);

    for (int group = 0; group < groups.count; group++)
        tt_groups_appoint(&groups, group, tt_group_size(&groups, group) - 1);
    groups.across.data = total;
    groups.across.algorithm = &tt_hier_doubling_exscan;
    (inclusive ? &tt_doubling_scan : &tt_doubling_exscan)->run(&groups.local);
    if (inclusive)
        tt_assign(&groups.across, total, team->data);
    else if (groups.group + 1 < groups.count)
        tt_reduce(&groups.across, total, team->data, total);
    tt_next_round(team);
    tt_run_across(&groups);
    if (groups.group == 0)
        return;
    groups.local.data = total;
    tt_binomial_broadcast.run(&groups.local);
    tt_reduce(team, team->data, total, team->data);
    tt_next_round(team);
}

static void scan(const tt_team_t *team)
{
    any_scan(team, true);
}

static void exscan(const tt_team_t *team)
{
    any_scan(team, false);
}

static tt_cost_t lanes_cost(const tt_model_t *model, double bytes)
{
    int lanes = tt_model_lanes(model);
    int blocks = tt_algorithm_blocks(model->algorithm, model->level, model->size);
    tt_model_t local = tt_model_local(model);
    double local_bytes = bytes * local.size / lanes; /* a lane's leader hears from all members */
    const tt_algorithm_t *spread = tt_local_allgather(local.size);
    /* Where a leader stages the result once, that takes as long as a member needs to read it. */
    double spread_bytes = model->mapped && spread == &tt_direct_allgather
                              ? fmin(local_bytes, bytes * local.size / tt_most(1, local.size - 1))
                              : local_bytes;
    tt_cost_t inside =
        tt_cost_then(tt_local_reduce_scatter(local.size, model->ordered)->cost(&local, local_bytes),
                     spread->cost(&local, spread_bytes));
    tt_cost_t across = tt_cost_across(model, bytes / lanes);
    int stages = level_stages(model->algorithm, model->level);
    tt_cost_t cost = tt_cost_then(inside, across);

    if (tt_overlaps_hosts(model->algorithm, model->level)) {
        cost = tt_cost_overlapped(model, inside, bytes / lanes, stages);
    } else if (stages) {
        cost.per_slice = fmax(inside.per_slice, across.per_slice);
        cost.stages += stages;
    }
    cost.slots = across.slots + (model->widened ? blocks : 0) +
                 (model->ordered ? tt_log2_up(local.size) * (blocks / lanes) : 0);
    return cost;
}

static tt_cost_t leaders_cost(const tt_model_t *model, double bytes)
{
    tt_model_t local = tt_model_local(model);
    tt_cost_t inside = tt_cost_then(tt_binomial_reduce.cost(&local, bytes),
                                    tt_binomial_broadcast.cost(&local, bytes));

    return tt_lockstep(inside.pass + tt_cost_across(model, bytes).pass, 2);
}

static tt_cost_t rooted_cost(const tt_model_t *model, double bytes)
{
    tt_model_t local = tt_model_local(model);

    return tt_cost_then(model->algorithm->across->cost(&local, bytes),
                        tt_cost_across(model, bytes));
}

static tt_cost_t scan_cost(const tt_model_t *model, double bytes)
{
    tt_level_t runs = {model->run, (model->size + model->run - 1) / model->run, model->run,
                       model->run, .is_top = true};
    tt_model_t whole = *model;

    if (model->level->arity == 0)
        whole.level = &runs;
    tt_model_t local = tt_model_local(&whole);
    tt_cost_t across = tt_cost_across(&whole, bytes);
    double inside = tt_doubling_scan.cost(&local, bytes).pass +
                    tt_binomial_broadcast.cost(&local, bytes).pass + tt_reducing(model, bytes);

    return tt_lockstep(inside + across.pass, across.slots + 2);
}

const tt_algorithm_t tt_hier_ring_allreduce = {"hier-ring",
                                               allreduce_in_lanes,
                                               lanes_cost,
                                               .blocks = TT_BLOCKS_FOR_LANES,
                                               .across = &tt_ring_allreduce,
                                               .lanes = true};
const tt_algorithm_t tt_hier_tree_allreduce = {"hier-tree",
                                               allreduce_in_lanes,
                                               lanes_cost,
                                               .blocks = TT_BLOCKS_FOR_LANES,
                                               .across = &tt_double_tree_allreduce,
                                               .lanes = true};
const tt_algorithm_t tt_hier_circulant_allreduce = {"hier-circulant",
                                                    allreduce_in_lanes,
                                                    lanes_cost,
                                                    .blocks = TT_BLOCKS_FOR_LANES,
                                                    .across = &tt_circulant_allreduce,
                                                    .lanes = true};
const tt_algorithm_t tt_hier_direct_allreduce = {
    "hier-direct",       allreduce_in_lanes,
    lanes_cost,          .blocks = TT_BLOCKS_FOR_LANES,
    .keeps_order = true, .across = &tt_direct_allreduce,
    .lanes = true};
const tt_algorithm_t tt_hier_doubling_allreduce = {
    "hier-doubling", allreduce_by_leaders, leaders_cost,
    .blocks = 1,     .keeps_order = true,  .across = &tt_doubling_allreduce};
const tt_algorithm_t tt_hier_dissemination_barrier = {"hier-dissemination", allreduce_by_leaders,
                                                      leaders_cost, .blocks = 1,
                                                      .across = &tt_dissemination_barrier};
const tt_algorithm_t tt_hier_tree_broadcast = {"hier-tree", broadcast, rooted_cost, .blocks = 1,
                                               .across = &tt_binomial_broadcast};
const tt_algorithm_t tt_hier_ring_broadcast = {"hier-ring", broadcast, rooted_cost, .blocks = 1,
                                               .across = &tt_chain_broadcast};
const tt_algorithm_t tt_hier_tree_reduce = {"hier-tree",         reduce,
                                            rooted_cost,         .blocks = 1,
                                            .keeps_order = true, .across = &tt_binomial_reduce};
const tt_algorithm_t tt_hier_ring_reduce = {"hier-ring", reduce, rooted_cost, .blocks = 1,
                                            .across = &tt_chain_reduce};
const tt_algorithm_t tt_hier_doubling_scan = {"hier-doubling", scan, scan_cost, .blocks = 1,
                                              .across = &tt_doubling_exscan};
const tt_algorithm_t tt_hier_doubling_exscan = {"hier-doubling", exscan, scan_cost, .blocks = 1,
                                                .across = &tt_doubling_exscan};
