/* What the files of the transport share. */
#ifndef TT_TRANSPORT_STATE_H
#define TT_TRANSPORT_STATE_H

#include <sys/queue.h>

#include "ucx_transport/shm/host.h"
#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/worker.h"

typedef struct tt_ucp_peer tt_ucp_peer_t;
typedef struct tt_slot tt_slot_t;

/* Transfers with one peer take turns, in each direction. */
typedef struct {
    uint32_t issued;
    uint32_t serving;
} tt_turns_t;

struct tt_peer {
    int rank;
    tutti_link_t link;
    tt_turns_t sends, receives;
    uint64_t bytes_sent;
    tt_shm_peer_t *neighbour; /* on the mapped link */
    tt_ucp_peer_t *stream;    /* on the others, from the first use */
};

typedef struct tt_packet tt_packet_t;

struct tt_transport {
    tt_transport_params_t params;
    tt_transport_facts_t facts;
    tt_peer_t *peers;
    tt_host_t host;
    tt_net_t net;

    LIST_HEAD(, tt_memory) memories;
    uint64_t memories_made;
    LIST_HEAD(, tt_window) windows;
    uint64_t windows_made;
    uint64_t messages_offered;
    uint64_t emulated_rmas_posted;

    size_t slot_bytes;
    size_t slot_count;
    bool slot_refused;   /* so whoever can do without one does not ask again */
    size_t access_slots; /* held by reads of windows */
    SLIST_HEAD(, tt_slot) slots, free_slots;

    STAILQ_HEAD(, tt_packet) inbox;
    LIST_HEAD(, tt_packet) outbox;
    bool am_lost;
    const tt_peer_t *unreachable; /* for a packet, until that has been reported */

    tt_error_t error;
};

/* Each records the trouble, and returns TT_FAILED. */
tt_progress_t tt_failed(tt_transport_t *transport, tutti_status_t status, int peer,
                        const char *format, ...) TT_PRINTF(4, 5) TT_COLD;
tt_progress_t tt_failed_here(tt_transport_t *transport, tutti_status_t status) TT_COLD;
tt_progress_t tt_failed_signature(tt_transport_t *transport, int peer) TT_COLD;
tt_progress_t tt_failed_op(tt_transport_t *transport, int peer, const tt_op_t *op) TT_COLD;

/* Gathers records of different lengths: *all holds one every *stride bytes. The caller frees it. */
tutti_status_t tt_exchange_uneven(tt_exchange_t *exchange, int size, const void *mine, size_t bytes,
                                  char **all, size_t *stride);

/* Gives every rank the error of the lowest rank whose `status` is one, with that rank's name. */
tutti_status_t tt_exchange_verdict(tt_exchange_t *exchange, int size, tutti_status_t status);

/* The three links. */
tt_progress_t tt_mapped_send(tt_transport_t *transport, tt_transfer_t *transfer);
tt_progress_t tt_mapped_recv(tt_transport_t *transport, tt_transfer_t *transfer);
tt_progress_t tt_tag_send(tt_transport_t *transport, tt_transfer_t *transfer);
tt_progress_t tt_tag_recv(tt_transport_t *transport, tt_transfer_t *transfer);
tt_progress_t tt_read_send(tt_transport_t *transport, tt_transfer_t *transfer);
tt_progress_t tt_read_recv(tt_transport_t *transport, tt_transfer_t *transfer);

#endif
