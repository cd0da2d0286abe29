/* Double binary tree: each half of the vector is reduced up one binary tree and spread down it. A
 * rank with children in one tree is a leaf in the other, so all ranks move the same amount. Each
 * level is a stage, so that all levels work at once, on different slices.
 *
 * Cost: log2 n hops each way for the first slice, and then each rank moves the vector once each
 * way. Source: Sanders, Speck and Träff, "Two-tree algorithms for full bandwidth broadcast,
 * reduction and scan", 2009. */
#include "algo/algorithm.h"

#define TREES 2

/* Nodes are numbered from 1 in order, so a node's lowest bit is its height, and odd ones are
 * leaves. The second tree is the first, moved on by one rank. */
typedef struct {
    int nodes;
    int node;   /* this rank's; 0 for the root of a rooted collective, which stands above the top */
    int offset; /* which tree this is */
    bool rooted;
    tt_data_t data;
} tree_t;

static tree_t make_tree(const tt_team_t *team, int offset, bool rooted)
{
    tree_t tree = {team->size - rooted, 0, offset, rooted, tt_part(team->data, offset, TREES)};
    int index = rooted ? tt_wrap(team, team->rank - team->root - 1) : team->rank;

    if (index < tree.nodes)
        tree.node = (index + offset) % tree.nodes + 1;
    return tree;
}

static int member_at(const tt_team_t *team, const tree_t *tree, int node)
{
    if (node == 0)
        return team->root;
    int index = (node - 1 - tree->offset + tree->nodes) % tree->nodes;

    return tree->rooted ? tt_wrap(team, team->root + 1 + index) : index;
}

static int parent_of(const tree_t *tree, int node)
{
    if (node == tt_power_below(tree->nodes))
        return 0;
    do {
        int bit = node & -node;

        node = (node - bit) | (2 * bit);
    } while (node > tree->nodes);
    return node;
}

/* The node of that height on that side, if it is this rank's or a child of it; or else 0. */
static int lower_end(const tree_t *tree, int bit, bool right)
{
    const int candidates[] = {tree->node, right ? tree->node + bit : tree->node - bit,
                              tree->node + bit};

    for (size_t i = 0; i < TT_COUNT(candidates); i++) {
        int node = candidates[i];

        if (node < 1 || node > tree->nodes || (node & -node) != bit)
            continue;
        int parent = parent_of(tree, node);

        if ((parent != 0 && parent < node) == right && (node == tree->node || parent == tree->node))
            return node;
    }
    return 0;
}

static void move(const tt_team_t *team, const tree_t *tree, int bit, bool right, bool upward)
{
    int child = lower_end(tree, bit, right);

    if (child == 0)
        return;
    int peer = member_at(team, tree, child == tree->node ? parent_of(tree, child) : child);

    if ((child == tree->node) == upward)
        tt_send(team, peer, tree->data);
    else if (upward)
        tt_recv_reduce(team, peer, tree->data);
    else
        tt_recv(team, peer, tree->data);
}

/* The height, as a bit, of the highest node that has a parent. */
static int highest(const tree_t *tree)
{
    if (tree->nodes == 0)
        return 0;
    return tree->rooted ? tt_power_below(tree->nodes) : tt_power_below(tree->nodes) / 2;
}

/* Left and right children have a stage each, as the second reduction must wait for the first. */
static void up(const tt_team_t *team, const tree_t trees[TREES])
{
    for (int bit = 1; bit <= highest(trees); bit *= 2) {
        for (int right = 0; right < 2; right++) {
            for (int i = 0; i < TREES; i++)
                move(team, &trees[i], bit, right, true);
            tt_next_stage(team);
        }
    }
}

static void down(const tt_team_t *team, const tree_t trees[TREES])
{
    for (int bit = highest(trees); bit > 0; bit /= 2) {
        for (int i = 0; i < TREES; i++)
            for (int right = 0; right < 2; right++)
                move(team, &trees[i], bit, right, false);
        tt_next_stage(team);
    }
}

static void allreduce(const tt_team_t *team)
{
    const tree_t trees[TREES] = {make_tree(team, 0, false), make_tree(team, 1, false)};

    up(team, trees);
    for (int i = 0; i < TREES; i++)
        tt_reduced(team, parent_of(trees, trees[i].node) == 0 ? trees[i].data : (tt_data_t){0});
    down(team, trees);
}

static void reduce(const tt_team_t *team)
{
    up(team, (const tree_t[]){make_tree(team, 0, true), make_tree(team, 1, true)});
}

static void broadcast(const tt_team_t *team)
{
    down(team, (const tree_t[]){make_tree(team, 0, true), make_tree(team, 1, true)});
}

/* On a host of consecutive ranks, about three edges of the two trees lead off it. The trees are
 * not aligned with the hosts, so they leave them one level early. */
static tt_cost_t one_way(const tt_model_t *model, double bytes, int levels, bool upward)
{
    int off_host = tt_least(tt_shift_senders(model, 3), model->per_host);
    double work = upward ? tt_reducing(model, bytes) : 0;
    int children = model->size > 2 ? 2 : 1;
    tt_cost_t cost = {.slots = upward ? 2 * TREES : 0, .stages = upward ? 2 * levels : levels};

    for (int level = 0; level < levels; level++) {
        int senders = tt_least(1, tt_exchange_senders(model, 2 << level));

        cost.pass += tt_rendezvous(model, bytes / TREES, senders) + tt_latency(model, senders) +
                     children * (tt_busy(model, bytes / TREES, senders) + work / TREES);
    }
    cost.per_slice = tt_rendezvous(model, bytes / TREES, off_host) +
                     children * (tt_busy(model, bytes / TREES, off_host) + work / TREES);
    cost.per_slice += tt_incast(model, bytes, off_host); /* a rank is in both trees */
    if (model->run > 1)
        cost.per_slice =
            fmax(cost.per_slice, children * (tt_busy(model, bytes / TREES, 0) + work / TREES));
    return cost;
}

static tt_cost_t allreduce_cost(const tt_model_t *model, double bytes)
{
    int levels = tt_log2_up(model->size + 1) - 1;
    tt_cost_t cost =
        tt_cost_then(one_way(model, bytes, levels, true), one_way(model, bytes, levels, false));

    if (!model->widened)
        cost.slots = 0;
    return cost;
}

static tt_cost_t rooted_cost(const tt_model_t *model, double bytes, bool upward)
{
    tt_cost_t cost = one_way(model, bytes, tt_log2_up(model->size), upward);

    if (model->size == 2) { /* both halves go over the one edge */
        cost.pass += cost.per_slice;
        cost.per_slice *= 2;
    }
    return cost;
}

static tt_cost_t reduce_cost(const tt_model_t *model, double bytes)
{
    return rooted_cost(model, bytes, true);
}

static tt_cost_t broadcast_cost(const tt_model_t *model, double bytes)
{
    return rooted_cost(model, bytes, false);
}

const tt_algorithm_t tt_double_tree_allreduce = {"tree", allreduce, allreduce_cost,
                                                 .blocks = TREES};
const tt_algorithm_t tt_double_tree_reduce = {"twotree", reduce, reduce_cost, .blocks = TREES};
const tt_algorithm_t tt_double_tree_broadcast = {"twotree", broadcast, broadcast_cost,
                                                 .blocks = TREES};
