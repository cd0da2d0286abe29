/* What describes an algorithm, and the list of them all. */
#ifndef TT_ALGO_ALGORITHM_H
#define TT_ALGO_ALGORITHM_H

#include "algo/builder.h"
#include "algo/model.h"

#define TT_BLOCK_PER_RANK 0
#define TT_BLOCKS_FOR_LANES (-1) /* for each lane, as many as the algorithm across has */

/* A hierarchical algorithm is named after the flat one that it stands in for. */
#define TT_HIERARCHICAL_PREFIX "hier-"

struct tt_algorithm {
    const char *name;
    void (*run)(const tt_team_t *team);
    /* `bytes` is one slice of all the blocks together. */
    tt_cost_t (*cost)(const tt_model_t *model, double bytes);
    int blocks;       /* how many, or one of the above */
    bool keeps_order; /* it reduces in the documented tree when the shape is `ordered` */

    /* Of a hierarchical algorithm: what runs between the groups, and on how many of their ranks. */
    const tt_algorithm_t *across;
    bool lanes;
};

int tt_algorithm_blocks(const tt_algorithm_t *algorithm, const tt_level_t *level, int size);

/* Ends in NULL. Of two that cost the same, auto takes the first. */
const tt_algorithm_t *const *tt_algorithms(tutti_collective_t collective);

/* NULL if the collective has none of that name. */
const tt_algorithm_t *tt_algorithm_find(tutti_collective_t collective, const char *name);

extern const tt_algorithm_t tt_ring_allreduce, tt_ring_allgather, tt_ring_reduce_scatter;
extern const tt_algorithm_t tt_chain_broadcast, tt_chain_reduce, tt_chain_scan, tt_chain_exscan;
extern const tt_algorithm_t tt_circulant_allreduce, tt_circulant_allgather,
    tt_circulant_reduce_scatter;
extern const tt_algorithm_t tt_double_tree_allreduce, tt_double_tree_broadcast,
    tt_double_tree_reduce;
extern const tt_algorithm_t tt_binomial_broadcast, tt_binomial_reduce, tt_binomial_gather,
    tt_binomial_scatter, tt_binomial_barrier;
extern const tt_algorithm_t tt_doubling_allreduce, tt_doubling_scan, tt_doubling_exscan;
extern const tt_algorithm_t tt_direct_allreduce, tt_oneshot_allreduce, tt_direct_allgather,
    tt_direct_reduce_scatter, tt_direct_alltoall, tt_direct_permute, tt_direct_barrier;
extern const tt_algorithm_t tt_star_broadcast, tt_star_reduce, tt_star_gather, tt_star_scatter,
    tt_scatter_broadcast, tt_scatter_reduce;
extern const tt_algorithm_t tt_bruck_alltoall, tt_dissemination_barrier;
extern const tt_algorithm_t tt_hier_ring_allreduce, tt_hier_tree_allreduce,
    tt_hier_circulant_allreduce, tt_hier_direct_allreduce, tt_hier_doubling_allreduce,
    tt_hier_dissemination_barrier, tt_hier_tree_broadcast, tt_hier_ring_broadcast,
    tt_hier_tree_reduce, tt_hier_ring_reduce, tt_hier_doubling_scan, tt_hier_doubling_exscan;
extern const tt_algorithm_t tt_hier_ring_allgather, tt_hier_tree_allgather,
    tt_hier_direct_allgather, tt_hier_ring_reduce_scatter, tt_hier_tree_reduce_scatter,
    tt_hier_direct_reduce_scatter, tt_hier_tree_gather, tt_hier_tree_scatter,
    tt_hier_direct_alltoall;

/* Reduces every member's `data`, which each has sent here, in the documented tree. */
void tt_recv_in_order(const tt_team_t *team, tt_data_t data);

#endif
