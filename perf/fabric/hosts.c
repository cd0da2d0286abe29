/* The self-check's list of hosts, devices and transports. */
#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perf/common/process.h"
#include "perf/fabric/fabric.h"

typedef struct {
    perf_process_t process;
    int peer;
    char transports[sizeof((tutti_peer_info_t){0}.transports)];
    char ports[1024];
} record_t;

/* Device names are the administrator's, and must not steer the terminal. */
static void make_plain(char *text)
{
    for (; *text; text++)
        if (!isprint((unsigned char)*text))
            *text = '?';
}

static void append_fact(char *text, size_t capacity, const char *port, const char *fact)
{
    char *path = perf_format("%s/%s", port, fact);
    FILE *file = fopen(path, "re");
    size_t used = strlen(text);
    char line[64];

    if (file && fgets(line, sizeof line, file))
        snprintf(text + used, capacity - used, ", %.*s", (int)strcspn(line, "\n"), line);
    if (file)
        fclose(file);
    free(path);
}

static void list_ports(char *text, size_t capacity)
{
    static const char *const facts[] = {"link_layer", "rate", "state"};
    static const char directory[] = "/sys/class/infiniband/";
    glob_t found = {0};

    glob("/sys/class/infiniband/*/ports/*", 0, NULL, &found);
    snprintf(text, capacity, "%s", found.gl_pathc ? "" : "none");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *port = found.gl_pathv[i];
        const char *device = port + strlen(directory);
        size_t used = strlen(text);

        snprintf(text + used, capacity - used, "%s%.*s:%s", used ? "; " : "",
                 (int)strcspn(device, "/"), device, strrchr(port, '/') + 1);
        for (size_t j = 0; j < PERF_COUNT(facts); j++)
            append_fact(text, capacity, port, facts[j]);
    }
    globfree(&found);
}

/* The first rank on that host. */
static int leader_of(tutti_comm_t *world, int host)
{
    int rank = 0;

    while (perf_peer_info(world, rank).host != host)
        rank++;
    return rank;
}

/* An endpoint exists only once it has carried something. On one host, the peer is rank 1. */
static void meet_next_host(tutti_comm_t *leaders, tutti_comm_t *world, record_t *record)
{
    int hosts = tutti_comm_size(leaders);
    int next = (tutti_comm_rank(leaders) + 1) % hosts;
    int *destinations = perf_allocate(hosts, sizeof *destinations);
    char sent = 0, received;

    for (int host = 0; host < hosts; host++)
        destinations[host] = (host + 1) % hosts;
    perf_must(tutti_permute(leaders, &sent, &received, 1, TUTTI_UINT8, destinations, NULL));
    free(destinations);
    record->peer = hosts > 1 ? leader_of(world, next) : MIN(1, tutti_comm_size(world) - 1);

    tutti_peer_info_t peer = perf_peer_info(world, record->peer);
    snprintf(record->transports, sizeof record->transports, "%s",
             peer.has_endpoint ? peer.transports : tutti_link_name(peer.link));
}

void perf_describe_hosts(tutti_comm_t *world)
{
    record_t record = {.process = perf_this_process(world)};
    bool leads = leader_of(world, record.process.host_number) == record.process.rank;
    tutti_comm_t *leaders;

    perf_must(tutti_comm_split(world, leads ? 0 : TUTTI_NO_COLOR, 0, &leaders));
    if (!leads)
        return;
    meet_next_host(leaders, world, &record);
    list_ports(record.ports, sizeof record.ports);
    make_plain(record.ports);
    make_plain(record.transports);

    record_t *all = perf_gather(leaders, &record, 1, sizeof record);
    for (int host = 0; all && host < tutti_comm_size(leaders); host++)
        perf_say(world, "%s: rank %d reaches rank %d by %s\n  RDMA ports: %s\n",
                 all[host].process.host, all[host].process.rank, all[host].peer,
                 all[host].transports, all[host].ports);
    free(all);
    perf_must(tutti_comm_destroy(leaders));
}
