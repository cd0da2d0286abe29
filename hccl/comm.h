/* A communicator: a thread-safe libtutti communicator, and a window over the HCCL buffers. */
#ifndef TT_HCCL_COMM_H
#define TT_HCCL_COMM_H

#include <pthread.h>

#include "hccl/result.h"

#define TT_HCCL_NOTIFIES_PER_PEER (HCCL_CHANNELS_PER_PEER * HCCL_CHANNEL_NOTIFIES)

typedef struct tt_hccl_peer tt_hccl_peer_t;

struct tutti_hccl_comm {
    tutti_comm_t *core;
    tutti_window_t *window;
    uint32_t rank;
    uint32_t size;
    void *buffer;
    size_t buffer_size;
    bool tracing;

    /* Guards what follows, and every thread's queue. Never held while data moves. */
    pthread_mutex_t lock;
    void *regions;          /* a search tree of tt_hccl_region_t */
    tt_hccl_peer_t **peers; /* by rank; NULL until a channel leads there */
    ThreadHandle threads;   /* streams too; the list only grows */
    bool stopping;

    uint64_t operators_begun;   /* as enqueued */
    uint64_t operators_ended;   /* as run */
    ThreadHandle open_operator; /* has a begin enqueued, but no end yet */

    HcclResult failure; /* the first */
    bool failure_reported;
    char failure_text[TT_HCCL_ERROR_BYTES];
};

#endif
