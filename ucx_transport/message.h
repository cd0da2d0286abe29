/* The user's tagged messages, over UCX tag matching. */
#ifndef TT_TRANSPORT_MESSAGE_H
#define TT_TRANSPORT_MESSAGE_H

#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/op.h"

typedef struct {
    /* The caller fills these. */
    void *buffer;
    size_t bytes;
    tutti_type_t type;
    int peer;
    int tag;
    bool is_send;

    bool by_reference;
    enum { TT_MESSAGE_MATCHING, TT_MESSAGE_REPLYING, TT_MESSAGE_DONE } phase;
    tt_op_t op, reply;
    uint64_t offer[4]; /* a reference, and the cookie that the reply carries */
} tt_message_t;

void tt_message_start(tt_transport_t *transport, tt_message_t *message);
tt_progress_t tt_message_advance(tt_transport_t *transport, tt_message_t *message);

#endif
