/* Whatever one task can wait for and another can give. Besides the program's notifies, these are
 * the two halves of a message and the two stages of an operator's begin. */
#ifndef TT_HCCL_NOTIFY_H
#define TT_HCCL_NOTIFY_H

#include "hccl/result.h"

#define TT_HCCL_NOTIFIES_PER_PEER (HCCL_CHANNELS_PER_PEER * HCCL_CHANNEL_NOTIFIES)

/* A rank numbers its streams, then its secondary threads. */
#define TT_HCCL_THREAD_IDS (HCCL_MAX_STREAMS + HCCL_MAX_THREADS)

/* The ids below TT_HCCL_SENT are the notifies of a peer's channels. */
enum {
    TT_HCCL_SENT = TT_HCCL_NOTIFIES_PER_PEER, /* a send has started */
    TT_HCCL_RECEIVING,                        /* a receive has started */
    TT_HCCL_IDS_PER_PEER,
    TT_HCCL_TURN = TT_HCCL_IDS_PER_PEER, /* an operator has ended on this rank */
    TT_HCCL_ARRIVAL,                     /* this rank has come to an operator's comparison */
    TT_HCCL_CONTRIBUTION,                /* a native operator has started */
    TT_HCCL_FIRST_THREAD_NOTIFY          /* then HCCL_THREAD_NOTIFIES for each thread id */
};

/* Both counts rise under the lock, as a task leaves its queue. With a peer, `records` went there
 * and `waits` were for the peer's records. */
typedef struct {
    uint32_t peer; /* this rank, for a local one */
    uint32_t id;
    uint64_t records;
    uint64_t waits;
} tt_hccl_notify_t;

#endif
