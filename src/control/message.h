/* What ranks say to each other. A message is a fixed head without padding and a tail of items, in
 * the byte order that the handshake has shown both sides to share. */
#ifndef TT_CONTROL_MESSAGE_H
#define TT_CONTROL_MESSAGE_H

#include "control/monitor.h"
#include "control/ranks.h"
#include "net/connection.h"

#define TT_REASON_BYTES 320

/* A process of the job, and how to reach it. */
typedef struct {
    uint64_t host;
    uint64_t netns;
    uint64_t local_name;
    int64_t pid;
    tt_ip_t ip;
    uint16_t port;
    char host_name[TT_HOST_NAME_BYTES];
} tt_proc_t;

/* Of a rank in the job, or in a communicator. It only ever moves down this list. */
typedef enum {
    TT_PRESENT,
    TT_SHRINKING, /* in a communicator only */
    TT_VANISHED,  /* it is gone, and nobody has said how */
    TT_LEFT,
    TT_DEAD,
} tt_rank_state_t;

typedef struct {
    int32_t rank;
    uint32_t state;
    uint64_t calls; /* the collectives that it called before it left; while shrinking, its motion */
} tt_update_t;

typedef struct {
    int32_t rank;
    char host_name[TT_HOST_NAME_BYTES]; /* which others may not know yet during the bootstrap */
    char why[TT_REASON_BYTES + 2];
} tt_death_t;

typedef struct {
    uint64_t from; /* as in tt_watch_t; 0 for no fault */
    int32_t status;
    int32_t culprit; /* a rank that has died or left too early, or TT_NOBODY */
    int32_t culprit_is_dead;
    int32_t waiter; /* the rank whose wait timed out, or TT_NOBODY */
    uint64_t call;  /* the collective in which it did, or 0 */
    tt_text_t why;
} tt_fault_t;

typedef struct {
    tt_call_t call;
    uint64_t signature;
} tt_record_t;

/* One rank's reply in a vote. Ranks with the same key form a group. */
typedef struct {
    uint64_t key; /* the call's signature */
    uint64_t previous_signature;
    tt_call_t call;
    char reason[TT_REASON_BYTES];
} tt_reply_t;

typedef enum {
    /* Between a joining rank and rank 0. */
    TT_JOIN_REQUEST, /* tail: its configuration, or why it declines, as strings */
    TT_JOIN_REPLY,   /* says which rank to attach to */
    TT_JOINED,       /* it has done so */
    TT_JOIN_FAILURE,
    TT_ORIGIN, /* comes before those, if the bootstrap has one; neighbours pass it on too */
    /* Between neighbours, about the job. */
    TT_HELLO,
    TT_PROCS,   /* tail: tt_proc_t */
    TT_OVERDUE, /* a rank's time for the bootstrap has run out */
    TT_PING,
    TT_PONG,
    TT_DEATH,
    TT_DEPARTURES, /* tail: tt_update_t */
    TT_SURVEY_QUESTION,
    TT_SURVEY_ANSWER, /* tail: items, as in control/snapshot.h */
    TT_SURVEY_RESULT, /* tail: the same */
    TT_SURVEY_END,
    TT_SUMMARY, /* tail: the same */
    /* About one communicator, whose id comes before the head. */
    TT_FAULT,
    TT_MEMBERS, /* tail: tt_update_t */
    TT_CHUNK,   /* tail: bytes of an allgather */
    TT_LAST_CALL,
    TT_HISTORY,    /* tail: tt_record_t */
    TT_COMPARISON, /* tail: the set of ranks in the group */
    TT_PROPOSAL,   /* tail: the set of survivors, then the set that has accepted it */
    TT_MESSAGE_TYPES
} tt_control_message_type_t;

typedef struct {
    uint64_t last_bootstrap;
    int32_t rank;
    int32_t size;
    uint32_t declines;
    uint16_t is_respawned, is_later; /* as in tt_bootstrap_t */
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
    uint64_t epoch;
    uint64_t comm;  /* in which the collector is stalled */
    uint64_t bytes; /* at the end, of the whole snapshot; 0 if there is none */
    int32_t collector;
    uint32_t wants; /* a tt_survey_want_t: the collector's, the answering rank's, or what was met */
} tt_survey_head_t;

typedef struct {
    int32_t proposer;
    uint32_t decided;
    uint32_t motion; /* the highest of those that the survivors came with */
} tt_proposal_t;

typedef struct {
    tt_control_message_type_t type;
    uint64_t comm; /* from TT_FAULT on */
    union {
        tt_join_request_t request;
        tt_join_reply_t reply;
        tt_join_failure_t failure;
        char host_name[TT_HOST_NAME_BYTES];
        uint64_t origin;
        uint64_t first; /* the rank of the first process, or the number of the first record */
        tt_death_t death;
        tt_fault_t fault;
        tt_chunk_header_t chunk;
        tt_last_call_t last_call;
        tt_ballot_t ballot;
        tt_survey_head_t survey;
        tt_proposal_t proposal;
    } head;
    const uint8_t *tail; /* unaligned */
    size_t tail_bytes;
    size_t items;
} tt_control_message_t;

static inline bool tt_is_about_a_comm(tt_control_message_type_t type)
{
    return type >= TT_FAULT;
}

/* The first is for messages about the job, and the second for those about a communicator. */
void tt_control_message_send(tt_connection_t *connection, tt_control_message_type_t type,
                             const void *head, const void *tail, size_t tail_bytes);
void tt_comm_message_send(tt_connection_t *connection, uint64_t comm,
                          tt_control_message_type_t type, const void *head, const void *tail,
                          size_t tail_bytes);

/* Whether a message's lengths, ranks and strings are sound among `size` ranks. */
bool tt_control_message_is_sound(const tt_control_message_t *message, int size);

/* Accepts only a sound message for a job of `size` ranks. One about a communicator is checked
 * later, once the size of that is known. */
bool tt_control_message_decode(const tt_frame_t *frame, int size, tt_control_message_t *message);

/* Takes the next message, if one has come. An unsound one ends the connection. */
bool tt_control_message_receive(tt_connection_t *connection, int size,
                                tt_control_message_t *message);

#endif
