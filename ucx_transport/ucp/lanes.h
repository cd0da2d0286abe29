/* What UCX has chosen for an endpoint. UCX 1.13 has no query for that, and only prints it. */
#ifndef TT_TRANSPORT_UCP_LANES_H
#define TT_TRANSPORT_UCP_LANES_H

#include "util/base.h"

typedef struct {
    char names[128];   /* such as "rc_verbs/mlx5_0:1.0 tcp/eth0.0" */
    char messages[32]; /* the transport that carries messages, such as "rc_verbs" */
    /* An adapter delivers messages, gets and puts without the peer's help. Otherwise UCX has the
     * target's worker serve gets and puts, and aborts that process if the origin has died. */
    bool has_rdma;
} tt_lanes_t;

/* `report` is the text of ucp_ep_print_info. */
tt_lanes_t tt_lanes_parse(const char *report);

#endif
