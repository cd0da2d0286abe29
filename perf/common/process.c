#include "perf/common/process.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

perf_process_t perf_this_process(tutti_comm_t *world)
{
    perf_process_t process = {
        .rank = tutti_comm_rank(world), .pid = getpid(), .cpu = sched_getcpu()};
    char name[MAXHOSTNAMELEN + 1] = "";
    char *end = process.host;

    process.host_number = perf_peer_info(world, process.rank).host;
    gethostname(name, sizeof name);
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++)
        end += sprintf(end, isalnum(*byte) || strchr(".-_", *byte) ? "%c" : "%%%02X", *byte);
    return process;
}

void *perf_gather(tutti_comm_t *comm, const void *mine, size_t count, size_t bytes)
{
    void *all =
        tutti_comm_rank(comm) == 0 ? perf_allocate(tutti_comm_size(comm) * count, bytes) : NULL;

    perf_must(tutti_gather(comm, mine, all, count * bytes, TUTTI_UINT8, 0, NULL));
    return all;
}

tutti_peer_info_t perf_peer_info(tutti_comm_t *comm, int peer)
{
    tutti_peer_info_t info = {.struct_size = sizeof info};

    perf_must(tutti_comm_peer_info(comm, peer, &info));
    return info;
}

int perf_count_hosts(tutti_comm_t *comm)
{
    int hosts = 1;

    for (int peer = 1; peer < tutti_comm_size(comm); peer++)
        hosts += perf_peer_info(comm, peer).host == hosts;
    return hosts;
}

void perf_name_links(unsigned links, char names[PERF_LINK_NAMES_BYTES])
{
    int length = 0;

    snprintf(names, PERF_LINK_NAMES_BYTES, "-");
    for (int link = TUTTI_LINK_MAPPED; link >= 0; link--)
        if (links & 1U << link)
            length += snprintf(names + length, PERF_LINK_NAMES_BYTES - length, "%s%s",
                               length ? "+" : "", tutti_link_name(link));
}
