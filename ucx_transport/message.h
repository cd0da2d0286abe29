/* The user's tagged messages. A short one travels as an active message, and a long one by
 * rendezvous. Tutti matches them itself, so that it can bound a slow receiver's backlog, and can
 * take a buffer back at any moment. */
#ifndef TT_TRANSPORT_MESSAGE_H
#define TT_TRANSPORT_MESSAGE_H

#include "ucx_transport/access.h"

/* As the peer or the tag of a receive. */
#define TT_ANY (-1)

/* Who sent what. */
typedef struct {
    int peer;
    int tag;
    tutti_type_t type;
    size_t bytes;
} tt_envelope_t;

typedef struct tt_message {
    /* The caller fills these. A receive's envelope is then overwritten with what it got. */
    tt_envelope_t envelope;
    void *buffer;
    bool is_send;
    bool may_be_shorter;
    tt_completion_t *completion;

    bool has_ended;
    struct tt_bin *bin; /* while it waits for a match, or for credit */
    TAILQ_ENTRY(tt_message) link, bin_link;
    union {
        struct {
            tt_am_t am;
            tt_exposure_t exposure;
            int steps_left; /* of leaving, and of being read; either may be seen first */
        } send;
        struct {
            uint64_t order;
            tt_packet_t *rts;
            tt_iov_t iov;
            tt_transfer_t transfer;
            tt_access_t access;
        } recv;
    };
} tt_message_t;

/* tt_transport_push then advances it, and reports any failure. */
void tt_message_start(tt_transport_t *transport, tt_message_t *message);

/* Takes back a receive, unless it has been matched. */
bool tt_message_cancel(tt_transport_t *transport, tt_message_t *message);

/* Finds the message that a receive from that peer with that tag would get now. */
bool tt_message_probe(tt_transport_t *transport, int peer, int tag, tt_envelope_t *envelope);

/* The same, without asking a sender that is held back for it. */
bool tt_message_peek(const tt_transport_t *transport, int peer, int tag, tt_envelope_t *envelope);

#endif
