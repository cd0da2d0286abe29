/* A non-blocking stream of bounded frames between two processes that hold the same key. */
#ifndef TT_NET_CONNECTION_H
#define TT_NET_CONNECTION_H

#include "net/address.h"
#include "net/auth.h"
#include "net/descriptor.h"

#define TT_PROTOCOL_VERSION 1
#define TT_MAX_FRAME_BYTES (320 * TT_KIB)

typedef enum {
    TT_CONNECTION_IDLE, /* zeroed, or closed by this side */
    TT_CONNECTION_AWAITS_GREETING,
    TT_CONNECTION_AWAITS_ANSWER,
    TT_CONNECTION_AWAITS_PROOF,
    TT_CONNECTION_OPEN,
    /* The rest say how it ended. */
    TT_CONNECTION_REFUSED, /* nobody listens there */
    TT_CONNECTION_LOST,    /* closed, reset or unreachable */
    TT_CONNECTION_FOREIGN, /* the peer is no part of Tutti, or broke the protocol */
    TT_CONNECTION_OTHER_VERSION,
    TT_CONNECTION_OTHER_JOB,
    TT_CONNECTION_OTHER_SECRET,
    TT_CONNECTION_STARVED, /* this process lacks memory or descriptors */
} tt_connection_state_t;

typedef struct {
    uint8_t *bytes;
    size_t start;
    size_t end;
    size_t capacity;
} tt_byte_queue_t;

/* What both sides sign. */
typedef struct {
    uint8_t nonces[2][16]; /* the listener's, then the dialler's */
    uint64_t job;
    int32_t claim; /* who the dialler says it is */
    uint32_t signer;
} tt_transcript_t;

typedef struct {
    tt_connection_state_t state;
    int error; /* the errno that ended it, or 0 */
    int fd;
    int slot;
    tt_auth_t auth;
    tt_transcript_t transcript;
    tt_byte_queue_t in;
    tt_byte_queue_t out;
} tt_connection_t;

typedef struct {
    uint16_t version;
    uint16_t type;
    uint32_t bytes; /* after this header */
} tt_frame_header_t;

typedef struct {
    unsigned type;
    const uint8_t *body; /* unaligned; valid until the connection is next served or closed */
    size_t bytes;
} tt_frame_t;

/* Failures, here and below, show in the connection's state. */
void tt_connection_dial(tt_connection_t *connection, const tt_address_t *address,
                        const tt_auth_t *auth, int claim);
void tt_connection_adopt(tt_connection_t *connection, int accepted_fd, const tt_auth_t *auth);
void tt_connection_close(tt_connection_t *connection);

static inline bool tt_connection_has_ended(const tt_connection_t *connection)
{
    return connection->state > TT_CONNECTION_OPEN;
}

/* TUTTI_ERR_NO_MEMORY or TUTTI_ERR_SYSTEM, for a starved connection. */
tutti_status_t tt_connection_starvation(const tt_connection_t *connection);

/* Call these before and after tt_poll_wait, and then take every frame that has come: the end of the
 * stream shows only in a later round. */
void tt_connection_watch(tt_connection_t *connection, tt_poll_t *set);
void tt_connection_serve(tt_connection_t *connection, const tt_poll_t *set);
bool tt_connection_receive(tt_connection_t *connection, tt_frame_t *frame);

/* Reads without having waited. Returns whether anything came. */
bool tt_connection_read(tt_connection_t *connection);

/* Queues one frame made of two parts. Does nothing unless the connection is open. */
void tt_connection_send(tt_connection_t *connection, unsigned type, const void *head,
                        size_t head_bytes, const void *tail, size_t tail_bytes);

/* Writes what the socket takes. Returns whether the queue is empty. */
bool tt_connection_flush(tt_connection_t *connection);

/* Whether closing now would lose nothing that was sent. */
bool tt_connection_is_delivered(const tt_connection_t *connection);

/* For handshake.c. */
void tt_connection_queue(tt_connection_t *connection, const void *bytes, size_t count);
void tt_handshake_greet(tt_connection_t *connection);
void tt_handshake_advance(tt_connection_t *connection);

#endif
