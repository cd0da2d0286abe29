/* What a job's ranks are doing at one moment. It travels as a stream of items, each of which is a
 * fixed part and two strings, and is decoded into tables. Ranks are job ranks, unless a field says
 * that it counts within a communicator. */
#ifndef TT_CONTROL_SNAPSHOT_H
#define TT_CONTROL_SNAPSHOT_H

#include "control/activity.h"
#include "control/journal.h"
#include "util/text.h"

/* A rank that has made no progress for this long is stalled, or has stopped calling Tutti. */
#define TT_STALLED_SECONDS 0.5

typedef enum {
    TT_ITEM_PROCESS, /* strings: the host, and why it is dead; the last item of a rank's answer */
    TT_ITEM_MEMBER,  /* strings: the communicator's name, and what it waits in or its fault */
    TT_ITEM_DELAY,
    TT_ITEM_TALLY,
    TT_ITEM_KINDS
} tt_item_kind_t;

typedef enum {
    TT_PROCESS_SILENT,
    TT_PROCESS_ANSWERED,
    TT_PROCESS_LEFT,
    TT_PROCESS_DEAD,
} tt_process_state_t;

typedef struct {
    int64_t pid;
    double waited; /* ever, for any peer */
    uint32_t state;
    uint32_t omitted; /* communicators that its answer had no room for */
} tt_process_item_t;

typedef enum {
    TT_MEMBER_IDLE, /* it waits for nothing here, though a collective may be in flight */
    TT_MEMBER_FAILED,
    TT_MEMBER_LEFT,
    /* The rest are waits. */
    TT_MEMBER_IN_CALL,
    TT_MEMBER_IN_REQUEST,
    TT_MEMBER_IN_SETUP,
    TT_MEMBER_IN_SHRINK,
} tt_member_state_t;

/* A rank in one communicator. It has an item for each of its waits there, or a single one. */
typedef struct {
    uint64_t comm;
    uint64_t started, completed; /* collectives */
    uint64_t allgathers;         /* begun on the control plane, to set the communicator up */
    tt_call_t last;              /* the last completed one */
    tt_call_t running;           /* the one after it */
    double seconds;              /* since the wait last made progress, or since the last call */
    int32_t comm_rank, comm_size;
    int32_t next; /* the member after it, so that one that does not answer can be named */
    int32_t peer; /* that a request waits for, or that a fault blames; or TT_NOBODY */
    uint32_t state;
    uint32_t has_other_tag;
} tt_member_item_t;

/* The kind of a call that the journal does not hold. */
#define TT_CALL_UNKNOWN (TT_CALL_REFUSED + 1)

typedef struct {
    double seconds;
    int64_t peer;
} tt_delay_item_t;

/* Below these come the tt_call_kind_t values. */
enum { TT_TALLY_SEND = TT_CALL_REFUSED, TT_TALLY_RECV, TT_TALLY_BATCH, TT_TALLY_OPERATIONS };

/* "allreduce", "comm_split" or "send". */
const char *tt_operation_name(unsigned operation);

/* Range 0 ends at 64 bytes, each further one at 16 times as many, and the last has no end. */
#define TT_TALLY_RANGES 8

typedef struct {
    uint64_t calls, bytes;
    double seconds;
    uint32_t operation, range;
} tt_tally_item_t;

typedef struct {
    tt_item_kind_t kind;
    int rank;
    union {
        tt_process_item_t process;
        tt_member_item_t member;
        tt_delay_item_t delay;
        tt_tally_item_t tally;
    };
    const char *name, *text; /* they point into the stream, and may hold any byte */
} tt_item_t;

/* It starts zeroed. */
typedef struct {
    uint8_t *bytes;
    size_t length, capacity;
    bool is_cut; /* memory has run out, or the stream has reached its limit */
} tt_stream_t;

#define TT_STREAM_LIMIT (256 * TT_MIB)

void tt_stream_append(tt_stream_t *stream, const void *bytes, size_t count);
/* A string that is NULL counts as empty. */
void tt_stream_add(tt_stream_t *stream, const tt_item_t *item);
void tt_stream_free(tt_stream_t *stream);

/* Takes the item at *offset and moves past it. False at the end, or if the item is unsound. */
bool tt_item_read(const uint8_t *bytes, size_t length, size_t *offset, tt_item_t *item);
bool tt_items_are_sound(const uint8_t *bytes, size_t length);
/* The length of the whole items at the front that fit one control message. */
size_t tt_items_for_message(const uint8_t *bytes, size_t length);

/* The items of one communicator, in the order of its ranks. */
typedef struct {
    const tt_item_t *members;
    size_t count;
} tt_comm_view_t;

/* It points into the stream that it was decoded from. */
typedef struct {
    int size;
    tt_item_t *processes; /* by rank; a rank without an item is silent */
    tt_item_t *items[TT_ITEM_KINDS];
    size_t counts[TT_ITEM_KINDS];
    const tt_item_t **by_rank; /* the member items; those of rank r begin at first_of[r] */
    size_t *first_of;
} tt_snapshot_t;

/* tt_snapshot_free is due even if this fails. */
tutti_status_t tt_snapshot_decode(const tt_stream_t *stream, tt_snapshot_t *snapshot);
void tt_snapshot_free(tt_snapshot_t *snapshot);

tt_comm_view_t tt_snapshot_comm(const tt_snapshot_t *snapshot, uint64_t comm);

/* The communicator that the rank has used last, or NULL. One in which it has left a collective
 * unattended comes first. */
const tt_item_t *tt_latest_member(const tt_snapshot_t *snapshot, int rank);

static inline bool tt_member_waits(const tt_item_t *item)
{
    return item->member.state >= TT_MEMBER_IN_CALL;
}

/* "job rank 3 (pid 4711 on host b)". */
tt_who_t tt_snapshot_who(const tt_snapshot_t *snapshot, int rank);

/* The name of a member's communicator, safe to print. */
tt_who_t tt_comm_label(const tt_item_t *member);

/* "call 5, barrier()", or "a receive from rank 0 with tag 5". */
void tt_append_member_wait(tt_text_t *text, const tt_item_t *member);

#endif
