/* How a hierarchy groups the ranks. Each level groups the members that the one below left: one for
 * each of its groups. */
#ifndef TT_ALGO_LEVELS_H
#define TT_ALGO_LEVELS_H

#include "algo/schedule.h"

#define TT_MAX_LEVELS 21

typedef struct {
    int arity; /* groups are runs of this many members; 0 if they are hosts */
    int groups, smallest, largest;
    bool is_top;
} tt_level_t;

typedef struct {
    tt_level_t list[TT_MAX_LEVELS];
    bool aligned; /* every group is a subtree of the documented order */
} tt_levels_t;

/* `host_sizes` is room for a zeroed number for each host. */
void tt_levels_find(const tt_topology_t *topology, int *host_sizes, tt_levels_t *levels);

#endif
