/* One-sided accesses. Without RDMA, UCX has the target's worker serve them, and aborts that process
 * if the reply cannot be sent because the origin has died. So there the origin mails an errand, and
 * the target runs it with tagged messages, whose failure is only an error. */
#ifndef TT_TRANSPORT_UCP_EMULATED_RMA_H
#define TT_TRANSPORT_UCP_EMULATED_RMA_H

#include "ucx_transport/ucp/am.h"
#include "ucx_transport/ucp/worker.h"

/* A range of a peer's registered memory. */
typedef struct {
    int peer;
    const tt_rkey_t *key;
    uint64_t address;
    size_t bytes;
} tt_rma_range_t;

/* As the operations of net.h. A write is in the peer's memory once `arrival` has ended too. */
void tt_remote_read(tt_transport_t *transport, tt_op_t *op, void *data, tt_rma_range_t remote,
                    const tt_memh_t *memh);
void tt_remote_write(tt_transport_t *transport, tt_op_t *op, tt_op_t *arrival, const void *data,
                     tt_rma_range_t remote, const tt_memh_t *memh);

/* Starts the next operation of a packet from TT_BOX_EMULATED_RMA, in packet->op. False if none is
 * left.
 */
bool tt_emulated_rma_continue(tt_transport_t *transport, tt_packet_t *packet);

#endif
