/* What the files about the user's messages share. */
#ifndef TT_TRANSPORT_MATCHING_H
#define TT_TRANSPORT_MATCHING_H

#include "ucx_transport/message.h"
#include "ucx_transport/state.h"

/* All that waits under one peer and tag, either of which may be TT_ANY. */
typedef struct tt_bin {
    tt_range_t key;
    TAILQ_HEAD(, tt_message) posted;
    TAILQ_HEAD(, tt_packet) unexpected;
    TAILQ_HEAD(, tt_message) blocked; /* sends without credit */
    size_t wants;                     /* receives at the peer that wait for such a send */
    LIST_ENTRY(tt_bin) wanted_link;
} tt_bin_t;

/* ---- matching.c ---- */

void tt_matching_init(tt_matching_t *matching);
/* Forgets the sends and receives. Unexpected messages stay, for the text of a timeout. */
void tt_matching_abandon(tt_transport_t *transport);
void tt_matching_free(tt_matching_t *matching);

tt_bin_t *tt_bin_find(const tt_matching_t *matching, int peer, int tag);
/* Makes it if it is missing. NULL, with the transport's error set, if memory has run out. */
tt_bin_t *tt_bin_open(tt_transport_t *transport, int peer, int tag);
/* After taking something out of it. */
void tt_bin_close(tt_matching_t *matching, tt_bin_t *bin);

bool tt_post_receive(tt_transport_t *transport, tt_message_t *message);
void tt_unpost_receive(tt_matching_t *matching, tt_message_t *message);
/* The oldest receive that takes such a message, or NULL. */
tt_message_t *tt_find_receive(const tt_matching_t *matching, int peer, int tag);

/* Takes the packet over, whatever happens. */
void tt_keep_unexpected(tt_transport_t *transport, tt_packet_t *packet);
/* The oldest message that such a receive takes, or NULL. */
tt_packet_t *tt_find_unexpected(const tt_matching_t *matching, int peer, int tag);
void tt_take_unexpected(tt_matching_t *matching, tt_packet_t *packet);

/* ---- message.c ---- */

void tt_message_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                     size_t bytes);

/* Frees what the receives that are pulling from that peer hold. */
void tt_message_drop_accesses(tt_peer_t *peer);

/* ---- message_flow.c ---- */

/* Sends a message's active message now, or once the receiver has room for it or asks for it. */
void tt_flow_send(tt_peer_t *peer, tt_message_t *message);
/* A receive has taken an active message with a payload of that size. */
void tt_flow_note_taken(tt_peer_t *peer, size_t bytes);
/* A receive or a probe has found nothing. */
void tt_flow_note_waiting(tt_transport_t *transport, int rank, int tag, bool is_probe);
void tt_flow_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload, size_t bytes);

#endif
