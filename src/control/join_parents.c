#include "control/join_parents.h"

#include <stdlib.h>

#define CHILDREN 4

typedef struct {
    tt_range_t key;
    tt_growing_tree_t tree;
} netns_t;

static int attach(tt_growing_tree_t *tree, int *next, int rank)
{
    if (tree->children == CHILDREN) {
        tree->parent = next[tree->parent];
        tree->children = 0;
    }
    tree->children++;
    tree->last = next[tree->last] = rank;
    return tree->parent;
}

static tutti_status_t add_netns(tt_join_parents_t *parents, uint64_t netns, int first)
{
    netns_t *added = malloc(sizeof *added);

    if (added)
        *added = (netns_t){{netns, 1}, {.parent = first, .last = first}};
    if (added && tt_map_add(&parents->by_netns, &added->key))
        return TUTTI_OK;
    free(added);
    return tt_no_memory("the bootstrap");
}

tutti_status_t tt_join_parents_init(tt_join_parents_t *parents, int size, uint64_t root_netns)
{
    parents->next_in_netns = calloc(2 * (size_t)size, sizeof(int));
    if (!parents->next_in_netns)
        return tt_no_memory("the bootstrap");
    parents->next_first = parents->next_in_netns + size;
    return add_netns(parents, root_netns, 0);
}

tutti_status_t tt_join_parents_choose(tt_join_parents_t *parents, int rank, uint64_t netns,
                                      int *parent)
{
    tt_range_t *key = tt_map_find(&parents->by_netns, netns, 1);

    if (key) {
        *parent = attach(&TT_CONTAINER(key, netns_t, key)->tree, parents->next_in_netns, rank);
        return TUTTI_OK;
    }
    *parent = attach(&parents->of_firsts, parents->next_first, rank);
    return add_netns(parents, netns, rank);
}

void tt_join_parents_free(tt_join_parents_t *parents)
{
    for (tt_range_t *key; (key = tt_map_any(&parents->by_netns));) {
        tt_map_remove(&parents->by_netns, key);
        free(TT_CONTAINER(key, netns_t, key));
    }
    free(parents->next_in_netns);
}
