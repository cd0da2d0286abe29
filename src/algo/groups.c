#include "algo/groups.h"

/* In a larger group, n - 1 messages cost more than log2 n hops. */
#define MOST_DIRECT 16

static int *numbers(const tt_team_t *team, int count)
{
    return tt_allocate(team->builder, count, sizeof(int));
}

static int rank_of(const tt_team_t *team, int member)
{
    return team->members ? team->members[member] : member;
}

static int count_lanes(const tt_algorithm_t *algorithm, const tt_level_t *level)
{
    return algorithm->lanes ? level->smallest : 1;
}

static void list_places(tt_groups_t *groups)
{
    const tt_team_t *team = groups->team;
    const int *group_of = team->level->domain_of ? team->level->domain_of : team->topology->host_of;

    for (int member = 0; member < team->size; member++)
        groups->first[group_of[rank_of(team, member)]]++;
    for (int group = 1; group <= groups->count; group++)
        groups->first[group] += groups->first[group - 1];
    for (int member = team->size - 1; member >= 0; member--)
        groups->members[--groups->first[group_of[rank_of(team, member)]]] = member;
}

static void list_runs(tt_groups_t *groups)
{
    const tt_team_t *team = groups->team;
    const int *host_of = team->topology->host_of;
    int arity = team->level->arity;

    groups->count = 0;
    for (int member = 0; member < team->size; member++) {
        if (arity ? member % arity == 0 : member == 0 || host_of[member] != host_of[member - 1])
            groups->first[groups->count++] = member;
        groups->members[member] = member;
    }
    groups->first[groups->count] = team->size;
}

/* Gives the member's group, and its index there. */
static int find_member(const tt_groups_t *groups, int member, int *index)
{
    int position = 0, group = 0;

    while (groups->members[position] != member)
        position++;
    while (groups->first[group + 1] <= position)
        group++;
    *index = position - groups->first[group];
    return group;
}

void tt_groups_appoint(tt_groups_t *groups, int group, int index)
{
    groups->delegates[group] = rank_of(groups->team, tt_group_member(groups, group, index));
    if (group == groups->group) {
        groups->local.root = index;
        groups->across.idle = groups->team->idle || index != groups->local.rank;
    }
}

static void make_local_team(tt_groups_t *groups)
{
    const tt_team_t *team = groups->team;
    tt_team_t *local = &groups->local;

    *local = *team;
    groups->group = find_member(groups, team->rank, &local->rank);
    local->size = tt_group_size(groups, groups->group);
    int *members = numbers(team, local->size);

    for (int i = 0; i < local->size; i++)
        members[i] = rank_of(team, tt_group_member(groups, groups->group, i));
    local->members = members;
    local->starts = NULL;
}

static void make_team_across(tt_groups_t *groups)
{
    const tt_team_t *team = groups->team;
    tt_team_t *across = &groups->across;
    int root_index;

    *across = *team;
    across->size = groups->count;
    across->rank = groups->group;
    across->root = find_member(groups, team->root, &root_index);
    across->members = groups->delegates = numbers(team, groups->count);
    across->starts = NULL;
    for (int group = 0; group < groups->count; group++)
        tt_groups_appoint(groups, group, groups->local.rank % groups->lanes);
    if (!team->algorithm->lanes)
        tt_groups_appoint(groups, across->root, root_index);
}

static tt_groups_t make_groups(const tt_team_t *team, bool runs)
{
    tt_groups_t groups = {
        .team = team,
        .count = team->level->groups,
        .first = numbers(team, (runs ? team->size : team->level->groups) + 1),
        .members = numbers(team, team->size),
        .lanes = count_lanes(team->algorithm, team->level),
    };

    if (runs)
        list_runs(&groups);
    else
        list_places(&groups);
    make_local_team(&groups);
    make_team_across(&groups);
    return groups;
}

tt_groups_t tt_groups(const tt_team_t *team)
{
    return make_groups(team, team->level->arity > 0);
}

tt_groups_t tt_groups_in_order(const tt_team_t *team)
{
    return make_groups(team, true);
}

void tt_groups_cut(tt_groups_t *groups)
{
    tt_team_t *local = &groups->local;
    int *starts = numbers(local, local->size + 1);

    for (int i = 0; i <= local->size; i++)
        starts[i] = tt_least(i, groups->lanes) * (local->data.count / groups->lanes);
    local->starts = starts;
    groups->across.data = tt_share(local, local->rank % groups->lanes);
}

/* Lists the shares of one lane, with where each group's start, and gives their number. */
static int list_lane(const tt_groups_t *groups, int lane, int *variables, int *starts)
{
    int count = 0;

    for (int group = 0; group < groups->count; group++) {
        for (int i = lane; i < tt_group_size(groups, group); i += groups->lanes) {
            tt_data_t share = tt_share(groups->team, tt_group_member(groups, group, i));

            for (int j = 0; j < share.count; j++)
                variables[count++] = share.variables[j];
        }
        if (starts)
            starts[group + 1] = count;
    }
    return count;
}

void tt_groups_deal(tt_groups_t *groups)
{
    tt_team_t *local = &groups->local;
    int own_lane = local->rank % groups->lanes;
    int *variables = numbers(local, local->data.count);
    int *lane_starts = numbers(local, local->size + 1);
    int *group_starts = numbers(local, groups->count + 1);

    for (int i = 0; i < local->size; i++) {
        lane_starts[i + 1] = lane_starts[i];
        if (i < groups->lanes)
            lane_starts[i + 1] += list_lane(groups, i, variables + lane_starts[i],
                                            i == own_lane ? group_starts : NULL);
    }
    local->data.variables = variables;
    local->starts = lane_starts;
    groups->across.data = tt_share(local, own_lane);
    groups->across.starts = group_starts;
}

void tt_run_across(const tt_groups_t *groups)
{
    tt_team_t across = groups->across;
    const tt_algorithm_t *next = across.level->is_top ? across.algorithm->across : across.algorithm;

    across.level++;
    next->run(&across);
}

int tt_algorithm_blocks(const tt_algorithm_t *algorithm, const tt_level_t *level, int size)
{
    int lanes = 1;

    if (algorithm->blocks != TT_BLOCKS_FOR_LANES)
        return algorithm->blocks == TT_BLOCK_PER_RANK ? size : algorithm->blocks;
    for (; !level->is_top; level++)
        lanes *= count_lanes(algorithm, level);
    lanes *= count_lanes(algorithm, level);
    int each = algorithm->across->blocks;

    return lanes * (each == TT_BLOCK_PER_RANK ? level->groups : each);
}

int tt_model_lanes(const tt_model_t *model)
{
    return count_lanes(model->algorithm, model->level);
}

tt_model_t tt_model_local(const tt_model_t *model)
{
    tt_model_t local = *model;

    local.size = model->level->largest;
    local.per_host = local.run =
        model->level->arity ? tt_least(model->run, local.size) : local.size;
    if (model->level->domain_of && model->size == model->ranks)
        local.near = model->cached;
    local.teams *= tt_most(1, model->per_host / local.per_host);
    return local;
}

tt_cost_t tt_cost_across(const tt_model_t *model, double bytes)
{
    const tt_level_t *level = model->level;
    tt_model_t across = *model;

    across.size = level->groups;
    across.per_host = across.run = 1;
    int each = level->domain_of ? level->largest : level->arity;
    if (each) {
        across.run = (model->run + each - 1) / each;
        across.per_host = tt_most(across.run, model->per_host / each);
    }
    across.teams *= tt_least(tt_model_lanes(model), model->per_host);
    across.level++;
    return (level->is_top ? model->algorithm->across : model->algorithm)->cost(&across, bytes);
}

const tt_algorithm_t *tt_local_reduce_scatter(int size, bool ordered)
{
    return size <= MOST_DIRECT || ordered ? &tt_direct_reduce_scatter
                                          : &tt_circulant_reduce_scatter;
}

const tt_algorithm_t *tt_local_allgather(int size)
{
    return size <= MOST_DIRECT ? &tt_direct_allgather : &tt_circulant_allgather;
}
