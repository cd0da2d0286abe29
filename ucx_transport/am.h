/* Active messages carry all that is not a collective's data. Between two ranks of a communicator
 * they keep their order, and they are numbered, so that a lost one is an error. */
#ifndef TT_TRANSPORT_AM_H
#define TT_TRANSPORT_AM_H

#include "ucx_transport/transport.h"

/* Each says how it uses the header's fields. */
typedef enum {
    /* The user's messages. */
    TT_AM_EAGER,   /* tag; value: the type; payload: the data */
    TT_AM_RTS,     /* the same, but the payload is a descriptor */
    TT_AM_CREDIT,  /* value: the cost of all messages received so far */
    TT_AM_STALLED, /* the sender has run out of credit */
    TT_AM_WANT,    /* tag: of a waiting receive; value: 1 if it is only a probe */
    /* Accesses. `tag` is the access's slot at the origin. */
    TT_AM_ATS,       /* id: an exposure that has been read to its end */
    TT_AM_GET,       /* id: an exposure; value: an offset in it; bytes */
    TT_AM_GET_REPLY, /* payload: the data */
    TT_AM_PUT,       /* id and value as for a get; payload: the data */
    TT_AM_PUT_ACK,   /* bytes */
    TT_AM_NOTIFY,    /* id: a window; value: its counter */
    TT_AM_NOTIFY_ACK,
    TT_AM_LAYER, /* tag: the layer */
    /* The links' own. */
    TT_AM_READY,      /* value: a transfer's signature; payload: a descriptor */
    TT_AM_TAG_CREDIT, /* value: the weight of all fragments received so far */
    TT_AM_ABANDONED,  /* value: the number of fragments that were sent whole */
    TT_AM_ACCESSING,  /* value: 0 asks to access windows by RDMA, and 1 allows it */
    /* Between processes, outside any communicator. tag: the sender's job rank. */
    TT_AM_PING, /* id: which endpoint to answer on; value: its number, which comes back */
    TT_AM_PONG,
} tt_am_kind_t;

typedef struct {
    uint32_t address; /* the receiver's communicator and the sender's rank in it */
    uint32_t sequence;
    uint32_t kind : 8, bytes : 24;
    int32_t tag;
    uint64_t id;
    uint64_t value;
} tt_am_header_t;

/* One on its way out. */
typedef struct tt_am {
    STAILQ_ENTRY(tt_am) link;
    tt_am_header_t header;
    const void *payload;
    size_t bytes;
    void (*on_sent)(tt_peer_t *peer, struct tt_am *am);
} tt_am_t;

typedef struct {
    STAILQ_HEAD(, tt_am) out;
    uint32_t sent, received;
} tt_am_queue_t;

/* One that has arrived, and is kept for later. */
typedef struct tt_packet {
    TAILQ_ENTRY(tt_packet) link, bin_link;
    int rank;
    size_t bytes;
    tt_am_header_t header;
    _Alignas(16) char payload[];
} tt_packet_t;

/* A handler only queues what it has to send. On failure it calls one of the tt_failed functions. */
typedef void (*tt_am_handler_fn)(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                                 size_t bytes);

/* Queues it. The message and its payload must last until `on_sent`, or until the transport is
 * abandoned. tt_transport_push then sends it. */
void tt_am_send(tt_peer_t *peer, tt_am_t *am);

/* Each queues one that needs no further care. The first copies the payload, and the second refers
 * to it. False, with the transport's error set, if memory has run out. */
bool tt_am_send_copy(tt_peer_t *peer, tt_am_header_t header, const void *payload, size_t bytes);
bool tt_am_send_from(tt_peer_t *peer, tt_am_header_t header, const void *payload, size_t bytes);

/* Returns whether anything left. */
bool tt_am_push(tt_peer_t *peer);
void tt_am_drop_queue(tt_peer_t *peer);

/* For links, which hold the job's lock. The payload need not outlast the call. */
void tt_am_arrive(tt_job_transport_t *job, const tt_am_header_t *header, const void *payload,
                  size_t bytes);

/* The same for one whose payload the link had no memory for. */
void tt_am_lose(tt_job_transport_t *job, const tt_am_header_t *header);

/* Runs the handlers of those that have arrived meanwhile. Returns whether there were any. */
bool tt_am_deliver(tt_transport_t *transport);

/* For a handler that needs what it heard later, and then frees it. One that waited in the inbox is
 * not copied again, which could double a backlog. NULL if memory has run out. */
tt_packet_t *tt_am_keep(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                        size_t bytes);

/* NULL if memory has run out. */
tt_packet_t *tt_packet_new(int rank, const tt_am_header_t *header, const void *payload,
                           size_t bytes);

#endif
