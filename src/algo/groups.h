/* The teams of one level of a hierarchy. The members of a group form a team. So does each lane: the
 * i-th members of all groups, which do their groups' work on the next level. */
#ifndef TT_ALGO_GROUPS_H
#define TT_ALGO_GROUPS_H

#include "algo/algorithm.h"

typedef struct {
    const tt_team_t *team;
    int count;
    int *first;   /* where each group starts in `members`, and the end */
    int *members; /* of the team, by group */
    int group;    /* this rank's, in which it is local.rank */
    int lanes;
    int *delegates;   /* the members of `across` */
    tt_team_t local;  /* its root is the group's leader */
    tt_team_t across; /* idle on a rank that leads no lane */
} tt_groups_t;

/* There are as many lanes as the smallest group has members if the algorithm has `lanes`, and else
 * one, of leaders: the root, and the first member of each other group. Both teams start with the
 * whole data. */
tt_groups_t tt_groups(const tt_team_t *team);

/* The same, but a host whose ranks are not consecutive is one group for each run of them. */
tt_groups_t tt_groups_in_order(const tt_team_t *team);

static inline int tt_group_size(const tt_groups_t *groups, int group)
{
    return groups->first[group + 1] - groups->first[group];
}

static inline int tt_group_member(const tt_groups_t *groups, int group, int index)
{
    return groups->members[groups->first[group] + index];
}

/* Puts member `index` of that group in the team across. */
void tt_groups_appoint(tt_groups_t *groups, int group, int index);

/* For a vector: gives each lane an equal part, which is its leader's share in the group. */
void tt_groups_cut(tt_groups_t *groups);

/* For shares: member i of each group belongs to lane i % lanes. In the group, a lane's leader has
 * all the shares of that lane. Across, it has those of its group. */
void tt_groups_deal(tt_groups_t *groups);

/* Runs the next level, or at the top the flat algorithm. */
void tt_run_across(const tt_groups_t *groups);

/* What a group of that size runs to fill its lanes, and to empty them. */
const tt_algorithm_t *tt_local_reduce_scatter(int size, bool ordered);
const tt_algorithm_t *tt_local_allgather(int size);

/* The two teams as their costs see them. */
int tt_model_lanes(const tt_model_t *model);
tt_model_t tt_model_local(const tt_model_t *model);
tt_cost_t tt_cost_across(const tt_model_t *model, double bytes);

#endif
