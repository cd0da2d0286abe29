/* What this host offers: RDMA ports and their distance from the calling thread. */
#ifndef TT_TRANSPORT_DEVICES_DEVICES_H
#define TT_TRANSPORT_DEVICES_DEVICES_H

#include "ucx_transport/devices/ports.h"
#include "util/error.h"

typedef struct {
    int active_ports;
    double rate;       /* bytes a second of the nearest active ports together */
    char nearest[256]; /* those ports as UCX names them: "mlx5_0:1,mlx5_1:1" */
} tt_rdma_summary_t;

/* Never fails: a host without RDMA gives zeroes, and does so quickly. */
void tt_rdma_summarize(tt_rdma_summary_t *summary);

void tt_rdma_summarize_ports(const tt_port_t *ports, size_t count, tt_rdma_summary_t *summary);

#endif
