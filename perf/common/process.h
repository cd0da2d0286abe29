/* Where each rank runs. */
#ifndef PERF_PROCESS_H
#define PERF_PROCESS_H

#include "perf/common/basics.h"

typedef struct {
    /* Any byte but a letter, a digit, '.', '-' or '_' is written as %XX, so that the name is plain
     * text in a terminal, CSV, JSON and SVG. */
    char host[3 * MAXHOSTNAMELEN + 1];
    int host_number; /* as tutti_comm_peer_info counts */
    int rank;        /* in the job */
    int pid;
    int cpu;
    int group;
} perf_process_t;

perf_process_t perf_this_process(tutti_comm_t *world);

/* Collective. Rank 0 gets every rank's `count` items of `bytes` bytes, to be freed; others, NULL.
 */
void *perf_gather(tutti_comm_t *comm, const void *mine, size_t count, size_t bytes);

tutti_peer_info_t perf_peer_info(tutti_comm_t *comm, int peer);
int perf_count_hosts(tutti_comm_t *comm);

/* Names the links of a set that has bit 1 << link for each, as "mapped+tag", or "-" for none. */
#define PERF_LINK_NAMES_BYTES 24
void perf_name_links(unsigned links, char names[PERF_LINK_NAMES_BYTES]);

#endif
