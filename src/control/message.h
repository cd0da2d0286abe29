/* What ranks say to each other. A message is a fixed head without padding and a tail of items, in
 * the byte order that the handshake has shown both sides to share. */
#ifndef TT_CONTROL_MESSAGE_H
#define TT_CONTROL_MESSAGE_H

#include "control/ranks.h"
#include "net/connection.h"

#define TT_REASON_BYTES 320
#define TT_NOBODY (-1)

/* How to reach a rank. */
typedef struct {
    uint64_t host;
    uint64_t netns;
    uint64_t local_name;
    tt_ip_t ip;
    uint16_t port;
    char host_name[TT_HOST_NAME_BYTES];
} tt_proc_t;

/* A rank's standing only ever moves down this list. */
typedef enum {
    TT_PRESENT,
    TT_SHRINKING,
    TT_VANISHED, /* it no longer listens, and no neighbour was left to say why */
    TT_LEFT,
    TT_DEAD,
} tt_rank_state_t;

typedef struct {
    int32_t rank;
    uint16_t state;
    uint16_t next_port; /* where it listens for the shrunk communicator */
    uint64_t next_local_name;
    uint64_t calls; /* how many it made before it left */
} tt_update_t;

typedef struct {
    uint64_t from; /* as in tt_watch_t; 0 for no fault */
    int32_t status;
    int32_t culprit; /* a rank that has died or left too early, or TT_NOBODY */
    uint64_t culprit_is_dead;
    tt_text_t why;
} tt_fault_t;

typedef struct {
    tt_call_t call;
    uint64_t signature;
} tt_record_t;

/* One rank's reply to a vote. Ranks with the same key form a group. */
typedef struct {
    uint64_t key; /* in a comparison, the call's signature */
    uint64_t previous_signature;
    uint64_t started;
    uint64_t completed;
    uint64_t allgathers;
    tt_call_t call;
    char reason[TT_REASON_BYTES];
} tt_reply_t;

typedef enum {
    /* Between a joining rank and rank 0. */
    TT_JOIN_REQUEST, /* tail: the terms, or why it declines, as strings */
    TT_JOIN_REPLY,   /* says which rank to attach to */
    TT_JOINED,       /* it has done so */
    TT_JOIN_FAILURE, /* the bootstrap has failed */
    /* Between neighbours. */
    TT_HELLO,
    TT_PROCS,   /* tail: tt_proc_t */
    TT_OVERDUE, /* a rank is tired of waiting for the bootstrap */
    TT_PING,
    TT_PONG,
    TT_FAULT,
    TT_UPDATE, /* tail: tt_update_t */
    TT_CHUNK,  /* tail: bytes of an allgather */
    TT_LAST_CALL,
    TT_HISTORY,    /* tail: tt_record_t */
    TT_COMPARISON, /* tail: the set of ranks in the group */
    TT_ROLL_CALL,  /* tail: the same */
    TT_PROPOSAL,   /* tail: the set of survivors, then the set that has accepted it */
    TT_MESSAGE_TYPES
} tt_control_message_type_t;

typedef struct {
    uint64_t last_bootstrap;
    int32_t rank;
    int32_t size;
    uint64_t declines;
    tt_proc_t proc;
} tt_join_request_t;

typedef struct {
    uint64_t bootstrap;
    uint64_t root_netns;
    int64_t parent;
    tt_proc_t proc; /* the parent's */
} tt_join_reply_t;

typedef struct {
    uint64_t bootstrap;
    tt_fault_t fault;
} tt_join_failure_t;

typedef struct {
    uint64_t sequence;
    uint64_t bytes_per_rank;
} tt_chunk_header_t;

typedef struct {
    uint64_t call;
    uint64_t signature;
} tt_last_call_t;

typedef struct {
    uint64_t topic;
    tt_reply_t reply;
} tt_ballot_t;

typedef struct {
    int32_t proposer;
    uint32_t decided;
} tt_proposal_t;

typedef struct {
    tt_control_message_type_t type;
    union {
        tt_join_request_t request;
        tt_join_reply_t welcome;
        tt_join_failure_t verdict;
        char host_name[TT_HOST_NAME_BYTES];
        uint64_t first; /* the rank of the first card, or the number of the first record */
        tt_fault_t fault;
        tt_chunk_header_t data;
        tt_last_call_t progress;
        tt_ballot_t ballot;
        tt_proposal_t proposal;
    } head;
    const uint8_t *tail; /* unaligned */
    size_t items;
} tt_control_message_t;

void tt_control_message_send(tt_connection_t *connection, tt_control_message_type_t type,
                             const void *head, const void *tail, size_t tail_bytes);

/* Accepts only a message whose lengths, ranks and strings are sound for a job of `size` ranks. */
bool tt_control_message_decode(const tt_frame_t *frame, int size, tt_control_message_t *message);

/* Takes the next message, if one has come. An unsound one ends the connection. */
bool tt_control_message_receive(tt_connection_t *connection, int size,
                                tt_control_message_t *message);

#endif
