/* Whom each rank attaches to as it joins. The ranks of a network namespace form a tree under the
 * first of them to come, and those first ranks form one under rank 0. So the table of processes
 * enters each host once, and rank 0's host needs no TCP before the job is known to span hosts. */
#ifndef TT_CONTROL_JOIN_PARENTS_H
#define TT_CONTROL_JOIN_PARENTS_H

#include "util/error.h"
#include "util/map.h"

/* It fills in the order of arrival, level by level. */
typedef struct {
    int parent;   /* of the next rank to come */
    int children; /* that it has so far */
    int last;
} tt_growing_tree_t;

/* It starts zeroed. */
typedef struct {
    tt_map_t by_netns;
    tt_growing_tree_t of_firsts;
    int *next_in_netns, *next_first; /* by rank */
} tt_join_parents_t;

tutti_status_t tt_join_parents_init(tt_join_parents_t *parents, int size, uint64_t root_netns);
tutti_status_t tt_join_parents_choose(tt_join_parents_t *parents, int rank, uint64_t netns,
                                      int *parent);
void tt_join_parents_free(tt_join_parents_t *parents);

#endif
