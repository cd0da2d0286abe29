/* How a hierarchy groups the ranks. Each level groups the members that the one below left: one for
 * each of its groups. */
#ifndef TT_ALGO_LEVELS_H
#define TT_ALGO_LEVELS_H

#include "algo/schedule.h"

#define TT_MAX_LEVELS 21

typedef struct {
    int arity; /* groups are runs of this many members; 0 if they are hosts or domains */
    int groups, smallest, largest;
    bool is_top;
    const int *domain_of; /* by rank; NULL unless the groups are domains */
} tt_level_t;

typedef struct {
    tt_level_t list[TT_MAX_LEVELS];
    bool aligned; /* every group is a subtree of the documented order */
} tt_levels_t;

/* Adds a partition that is wider than those before, if it makes a level: its parts must be equal,
 * because the smallest group sets the number of lanes. `sizes` is room for a number for each part.
 */
void tt_topology_add_level(tt_topology_t *topology, const int *part_of, int count, int *sizes);

/* Ordered reductions and scans need groups of consecutive ranks, and an alltoall would pass each
 * block on at each level. */
static inline bool tt_shape_takes_domains(const tt_shape_t *shape)
{
    return !shape->ordered && shape->collective != TUTTI_SCAN &&
           shape->collective != TUTTI_EXSCAN && shape->collective != TUTTI_ALLTOALL;
}

/* `host_sizes` is room for a zeroed number for each host. */
void tt_levels_find(const tt_topology_t *topology, bool with_domains, int *host_sizes,
                    tt_levels_t *levels);

#endif
