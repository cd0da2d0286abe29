/* Which algorithms each collective has. */
#include <string.h>

#include "algo/algorithm.h"
#include "util/names.h"

#define LIST(...) ((const tt_algorithm_t *const[]){__VA_ARGS__, NULL})

static const tt_algorithm_t *const allgathers[] = {&tt_direct_allgather,
                                                   &tt_circulant_allgather,
                                                   &tt_ring_allgather,
                                                   &tt_hier_direct_allgather,
                                                   &tt_hier_tree_allgather,
                                                   &tt_hier_ring_allgather,
                                                   NULL};

static const tt_algorithm_t *const reduce_scatters[] = {&tt_direct_reduce_scatter,
                                                        &tt_circulant_reduce_scatter,
                                                        &tt_ring_reduce_scatter,
                                                        &tt_hier_direct_reduce_scatter,
                                                        &tt_hier_tree_reduce_scatter,
                                                        &tt_hier_ring_reduce_scatter,
                                                        NULL};

static const tt_algorithm_t *const *const catalog[TT_COLLECTIVE_COUNT] = {
    [TUTTI_ALLREDUCE] =
        LIST(&tt_doubling_allreduce, &tt_oneshot_allreduce, &tt_direct_allreduce,
             &tt_circulant_allreduce, &tt_ring_allreduce, &tt_double_tree_allreduce,
             &tt_hier_doubling_allreduce, &tt_hier_direct_allreduce, &tt_hier_circulant_allreduce,
             &tt_hier_ring_allreduce, &tt_hier_tree_allreduce),
    [TUTTI_ALLGATHER] = allgathers,
    [TUTTI_ALLGATHERV] = allgathers,
    [TUTTI_REDUCE_SCATTER] = reduce_scatters,
    [TUTTI_REDUCE_SCATTERV] = reduce_scatters,
    [TUTTI_BROADCAST] = LIST(&tt_star_broadcast, &tt_binomial_broadcast, &tt_chain_broadcast,
                             &tt_double_tree_broadcast, &tt_scatter_broadcast,
                             &tt_hier_tree_broadcast, &tt_hier_ring_broadcast),
    [TUTTI_REDUCE] =
        LIST(&tt_star_reduce, &tt_binomial_reduce, &tt_chain_reduce, &tt_double_tree_reduce,
             &tt_scatter_reduce, &tt_hier_tree_reduce, &tt_hier_ring_reduce),
    [TUTTI_GATHER] = LIST(&tt_star_gather, &tt_binomial_gather, &tt_hier_tree_gather),
    [TUTTI_SCATTER] = LIST(&tt_star_scatter, &tt_binomial_scatter, &tt_hier_tree_scatter),
    [TUTTI_GATHERV] = LIST(&tt_star_gather),
    [TUTTI_SCATTERV] = LIST(&tt_star_scatter),
    [TUTTI_ALLTOALL] = LIST(&tt_direct_alltoall, &tt_bruck_alltoall, &tt_hier_direct_alltoall),
    [TUTTI_ALLTOALLV] = LIST(&tt_direct_alltoall),
    [TUTTI_SCAN] = LIST(&tt_doubling_scan, &tt_chain_scan, &tt_hier_doubling_scan),
    [TUTTI_EXSCAN] = LIST(&tt_doubling_exscan, &tt_chain_exscan, &tt_hier_doubling_exscan),
    [TUTTI_PERMUTE] = LIST(&tt_direct_permute),
    [TUTTI_BARRIER] = LIST(&tt_direct_barrier, &tt_dissemination_barrier, &tt_binomial_barrier,
                           &tt_hier_dissemination_barrier),
};

const tt_algorithm_t *const *tt_algorithms(tutti_collective_t collective)
{
    return catalog[collective];
}

const tt_algorithm_t *tt_algorithm_find(tutti_collective_t collective, const char *name)
{
    const tt_algorithm_t *const *algorithm = catalog[collective];

    while (*algorithm && strcmp((*algorithm)->name, name) != 0)
        algorithm++;
    return *algorithm;
}

const char *tt_algorithm_name(const tt_algorithm_t *algorithm)
{
    return algorithm->name;
}

const char *tutti_algorithm_name(tutti_collective_t collective, int index)
{
    if ((unsigned)collective >= TT_COLLECTIVE_COUNT)
        return NULL;
    for (int i = 0; catalog[collective][i]; i++)
        if (i == index)
            return catalog[collective][i]->name;
    return NULL;
}
