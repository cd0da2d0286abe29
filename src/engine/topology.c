/* Where a communicator's ranks are: on which hosts, and in which of their domains. */
#include "engine/topology.h"

#include <stdlib.h>

/* Numbers the parts by their lowest rank. `part_of` comes with each rank's part, as any number
 * below `limit`. */
static tutti_status_t renumber(int *part_of, int size, int limit, int *count)
{
    int *numbers = calloc((size_t)limit, sizeof *numbers); /* each plus 1 */

    if (!numbers)
        return tt_no_memory("the table of hosts");
    *count = 0;
    for (int rank = 0; rank < size; rank++) {
        int *number = &numbers[part_of[rank]];

        if (*number == 0)
            *number = ++*count;
        part_of[rank] = *number - 1;
    }
    free(numbers);
    return TUTTI_OK;
}

tutti_status_t tt_topology_find(const tt_job_t *job, const int *job_ranks, int size,
                                tt_topology_t *topology)
{
    const tt_domains_t *domains = tt_job_transport_domains(job->transport);
    int kinds = domains ? TT_DOMAIN_KINDS : 0;
    int job_hosts;
    const int *job_host_of = tt_control_hosts(job->control, &job_hosts);
    /* The hosts, a row for each kind of domain, and one to work in. */
    int *table = calloc((size_t)size * (size_t)(kinds ? kinds + 2 : 1), sizeof *table);

    *topology =
        (tt_topology_t){.size = size, .host_of = table, .hierarchy = job->settings.hierarchy};
    if (!table)
        return tt_no_memory("the table of hosts");
    for (int rank = 0; rank < size; rank++)
        table[rank] = job_host_of[job_ranks[rank]];
    TT_TRY(renumber(table, size, job_hosts, &topology->hosts));
    for (int kind = kinds - 1; kind >= 0; kind--) {
        int *domain_of = table + (size_t)(kind + 1) * (size_t)size;
        int limit = 1, count;

        for (int rank = 0; rank < size; rank++) {
            domain_of[rank] = domains[job_ranks[rank]].of_kind[kind];
            limit = domain_of[rank] < limit ? limit : domain_of[rank] + 1;
        }
        TT_TRY(renumber(domain_of, size, limit, &count));
        tt_topology_add_level(topology, domain_of, count,
                              table + (size_t)(kinds + 1) * (size_t)size);
    }
    return TUTTI_OK;
}
