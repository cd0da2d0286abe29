/* Small one-way messages, as UCX active messages. Both ends copy them. */
#ifndef TT_TRANSPORT_UCP_AM_H
#define TT_TRANSPORT_UCP_AM_H

#include <sys/queue.h>

#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/op.h"

typedef struct tt_packet {
    STAILQ_ENTRY(tt_packet) inbox_link;
    LIST_ENTRY(tt_packet) outbox_link;
    tt_op_t op;
    size_t bytes;
    bool is_emulated_rma; /* it has arrived, and waits in the outbox while this rank runs it */

    /* This part travels. */
    int32_t source;
    int32_t box;
    char data[];
} tt_packet_t;

/* The transport's own boxes; those from 0 up are the caller's. */
#define TT_BOX_NOTIFY (-1)
#define TT_BOX_EMULATED_RMA (-2)

/* A packet to a dead peer is lost without a word: the control plane reports the death. */
tutti_status_t tt_am_post(tt_transport_t *transport, int peer, int box, const void *data,
                          size_t bytes);

/* Sets *packet to the next one, which the caller frees. Gives TT_IDLE if there is none. */
tt_progress_t tt_am_collect(tt_transport_t *transport, tt_packet_t **packet);

tutti_status_t tt_am_open(tt_transport_t *transport);
void tt_am_close(tt_transport_t *transport);

#endif
