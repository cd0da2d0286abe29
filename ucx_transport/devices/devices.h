/* Which RDMA ports a rank takes. Fabric and rate come before distance: ranks that each took their
 * nearest port could end up on networks that do not reach each other. */
#ifndef TT_TRANSPORT_DEVICES_DEVICES_H
#define TT_TRANSPORT_DEVICES_DEVICES_H

#include "ucx_transport/devices/ports.h"
#include "util/error.h"

#define TT_MAX_ACTIVE_PORTS 64
#define TT_PORT_NAME_BYTES 80 /* as UCX names it: "mlx5_0:1" */

enum { TT_INFINIBAND, TT_ETHERNET, TT_LINK_LAYERS };

/* The first active ports of the host, as one rank sees them. */
typedef struct {
    tt_port_t list[TT_MAX_ACTIVE_PORTS];
    size_t count;
} tt_active_ports_t;

/* What a rank tells the others: for each link layer, the ports that it would take. */
typedef struct {
    struct tt_port_set {
        uint64_t ports; /* bit i stands for active port i */
        float rate;     /* bytes a second of each */
        bool may_be_shared_out;
    } of[TT_LINK_LAYERS];
} tt_rdma_offer_t;

typedef struct {
    int active_ports;
    char first_active[TT_PORT_NAME_BYTES];
    int chosen_ports;
    char chosen[TT_MAX_ACTIVE_PORTS * TT_PORT_NAME_BYTES]; /* their names, with commas */
    double host_rate; /* bytes a second of the distinct ports on which the host's ranks send */
} tt_rdma_summary_t;

/* Never fails: a host without RDMA has none, and finds that quickly. */
void tt_active_ports_find(tt_active_ports_t *active);

/* `devices` is the user's list for UCX, or "" if the choice is Tutti's. */
tt_rdma_offer_t tt_rdma_offer(const tt_active_ports_t *active, const char *devices);

/* `offers` and `host_of` have an entry for each rank of the job. */
void tt_rdma_choose(const tt_active_ports_t *active, const tt_rdma_offer_t *offers,
                    const int *host_of, int size, int rank, tt_rdma_summary_t *summary);

#endif
