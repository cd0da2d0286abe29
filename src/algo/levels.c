#include "algo/levels.h"

#include <string.h>

#include "algo/model.h"

static bool is_power_of_two(int n)
{
    return (n & (n - 1)) == 0;
}

static void by_arity(int size, int arity, bool one_level, tt_levels_t *levels)
{
    tt_level_t *level = levels->list;

    levels->aligned = is_power_of_two(arity) || size <= arity;
    do {
        int groups = (size + arity - 1) / arity;

        *level =
            (tt_level_t){arity, groups, .smallest = size - (groups - 1) * arity,
                         .largest = tt_least(arity, size), .is_top = one_level || groups <= arity};
        size = groups;
    } while (!level++->is_top);
}

static void by_host(const tt_topology_t *topology, int *host_sizes, tt_levels_t *levels)
{
    tt_level_t level = {
        .groups = topology->hosts, .smallest = topology->size, .largest = 1, .is_top = true};

    for (int rank = 0; rank < topology->size; rank++)
        host_sizes[topology->host_of[rank]]++;
    for (int host = 0; host < topology->hosts; host++) {
        level.smallest = tt_least(level.smallest, host_sizes[host]);
        level.largest = tt_most(level.largest, host_sizes[host]);
    }
    levels->list[0] = level;
    levels->aligned = is_power_of_two(level.largest) || topology->hosts == 1;
    for (int rank = 0; rank < topology->size && levels->aligned; rank++)
        levels->aligned = topology->host_of[rank] == rank / level.largest;
}

void tt_topology_add_level(tt_topology_t *topology, const int *part_of, int count, int *sizes)
{
    int narrower = topology->depth ? topology->domains[topology->depth - 1].count : topology->size;

    if (count == narrower || count == topology->hosts)
        return;
    memset(sizes, 0, (size_t)count * sizeof *sizes);
    for (int rank = 0; rank < topology->size; rank++)
        if (++sizes[part_of[rank]] > topology->size / count)
            return;
    topology->domains[topology->depth++] = (tt_partition_t){count, part_of};
}

static void by_domain(const tt_topology_t *topology, int *host_sizes, tt_levels_t *levels)
{
    tt_level_t *level = levels->list;
    int members = topology->size;

    by_host(topology, host_sizes, levels);

    tt_level_t hosts = *level;
    for (int i = 0; i < topology->depth; i++, level++) {
        const tt_partition_t *domains = &topology->domains[i];
        int each = members / domains->count;

        *level = (tt_level_t){0, domains->count, each, each, false, domains->part_of};
        members = domains->count;
    }
    hosts.smallest /= topology->size / members;
    hosts.largest /= topology->size / members;
    if (topology->hosts > 1)
        *level = hosts;
    else
        level[-1].is_top = true;
    levels->aligned = false;
}

void tt_levels_find(const tt_topology_t *topology, bool with_domains, int *host_sizes,
                    tt_levels_t *levels)
{
    int size = topology->size;
    bool hosts_are_groups = topology->hosts > 1 && topology->hosts < size;

    if (topology->hierarchy > TT_HIERARCHY_HOST)
        by_arity(size, topology->hierarchy, false, levels);
    else if (topology->hierarchy == TT_HIERARCHY_AUTO && with_domains && topology->depth > 0)
        by_domain(topology, host_sizes, levels);
    else if (topology->hierarchy == TT_HIERARCHY_HOST || hosts_are_groups)
        by_host(topology, host_sizes, levels);
    else /* about the square root */
        by_arity(size, 1 << (tt_log2_up(size) + 1) / 2, true, levels);
}
