/* tutti-perf calibrate and tutti-perf selfcheck: what a new cluster is given first. */
#ifndef PERF_FABRIC_H
#define PERF_FABRIC_H

#include "perf/sweep/options.h"

bool perf_is_fabric_command(const char *word);

/* argv[0] is that word. Returns the exit status. */
int perf_fabric_main(int argc, char **argv);

/* Collective, on two hosts or more. Rank 0 prints the figures, and the setting last. */
void perf_calibrate(tutti_comm_t *world, size_t bytes);

/* Collective. Rank 0 prints the report. Returns the exit status. */
int perf_selfcheck(const perf_options_t *options, tutti_comm_t *world);

/* Collective. Rank 0 prints each host's RDMA ports, and how UCX reaches the next host. */
void perf_describe_hosts(tutti_comm_t *world);

/* Prints on rank 0 alone. */
void perf_say(tutti_comm_t *world, const char *format, ...) PERF_PRINTF(2, 3);

#endif
