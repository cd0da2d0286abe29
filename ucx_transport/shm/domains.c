/* Which ranks of a host share a socket, a NUMA node and an L3 cache. Reading a large machine's
 * topology is slow, and slower still if all its ranks do so at once, so the lowest does it for all.
 */
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>

#include "ucx_transport/shm/host.h"

/* Fewer ranks on a host gain nothing from levels inside it. */
#define FEWEST_RANKS 8

static const hwloc_obj_type_t kinds[TT_DOMAIN_KINDS] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE,
                                                        HWLOC_OBJ_L3CACHE};

/* The index of the object that holds all those cores; -1 for a rank that may move between several.
 */
static int holder_of(hwloc_topology_t topology, hwloc_obj_type_t kind, hwloc_const_cpuset_t cores)
{
    hwloc_obj_t object = hwloc_get_next_obj_covering_cpuset_by_type(topology, cores, kind, NULL);

    return object && hwloc_bitmap_isincluded(cores, object->cpuset) ? (int)object->logical_index
                                                                    : -1;
}

/* A launcher may have confined this rank to its own core, so the others' count too. */
static void find_holders(const tt_host_t *host, tt_domains_t *holders)
{
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    hwloc_topology_t topology;

    if (cores && hwloc_topology_init(&topology) == 0) {
        hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
        for (int kind = 0; kind < TT_DOMAIN_KINDS; kind++)
            hwloc_topology_set_type_filter(topology, kinds[kind], HWLOC_TYPE_FILTER_KEEP_ALL);
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);

        bool is_loaded = hwloc_topology_load(topology) == 0;
        for (int i = 0; i < host->count && is_loaded; i++) {
            hwloc_cpuset_from_glibc_sched_affinity(topology, cores, &host->seats[i].cores,
                                                   sizeof(cpu_set_t));
            for (int kind = 0; kind < TT_DOMAIN_KINDS; kind++)
                holders[i].of_kind[kind] = holder_of(topology, kinds[kind], cores);
        }
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(cores);
}

/* Two ranks share a domain only if they share the wider kinds too, so the domains nest. `holders`
 * starts zeroed, which leaves the host whole if hwloc fails. */
static void seat_all(const tt_host_t *host, tt_domains_t *holders)
{
    find_holders(host, holders);
    for (int i = 0; i < host->count; i++) {
        for (int kind = 0, first = 0; kind < TT_DOMAIN_KINDS; kind++) {
            while (memcmp(&holders[first], &holders[i], (size_t)(kind + 1) * sizeof(int)) != 0)
                first++;
            host->seats[i].domains.of_kind[kind] = host->locals[first].job_rank;
        }
    }
}

/* The same on every rank. */
static bool is_worth_finding(const tt_job_transport_t *job)
{
    const tt_job_transport_params_t *params = &job->params;
    bool has_room = false;

    for (int host = 0; host < params->hosts; host++)
        has_room |= !job->oversubscribed[host];
    return has_room && params->size / params->hosts >= FEWEST_RANKS;
}

tutti_status_t tt_host_find_domains(tt_host_t *host, tt_exchange_t *exchange)
{
    tt_job_transport_t *job = host->job;
    tt_domains_t *all;

    if (!is_worth_finding(job))
        return TUTTI_OK;
    all = job->domains = calloc((size_t)job->params.size, sizeof *all);
    if (!all)
        return tt_no_memory("the table of domains");
    if (host->index == 0)
        seat_all(host, all);
    /* The first exchange only waits for that. */
    TT_TRY(exchange->allgather(exchange->context, "", 1, all));
    return exchange->allgather(exchange->context, &host->seats[host->index].domains, sizeof *all,
                               all);
}
