/* A communicator: a thread-safe libtutti communicator, and a window over the HCCL buffers. */
#ifndef TT_HCCL_COMM_H
#define TT_HCCL_COMM_H

#include <pthread.h>

#include "hccl/notify.h"
#include "hccl/orchestrate/orchestrate.h"

typedef struct tt_hccl_peer tt_hccl_peer_t;
typedef struct tt_hccl_region tt_hccl_region_t;
typedef struct tt_hccl_checker tt_hccl_checker_t;

struct tutti_hccl_comm {
    tutti_comm_t *core;
    tutti_window_t *window;
    /* For questions about deadlocks; NULL with one rank. A question to a rank that has just left
     * ends its communicator, and that must not be the program's. */
    tutti_comm_t *probes;
    pid_t process; /* a forked child has none of the threads */
    uint32_t rank;
    uint32_t size;
    void *buffer;
    size_t buffer_size;
    tt_hccl_region_t *buffer_region;

    /* From the settings. */
    const tt_hccl_algorithm_t *algorithm;
    tt_hccl_checker_t *checker; /* NULL without TUTTI_HCCL_CHECK */
    double warn_after;
    bool warns;
    bool tracing;

    /* Guards what follows, and every thread's queue. Never held while data moves. */
    pthread_mutex_t lock;
    void *regions;          /* a search tree of tt_hccl_region_t */
    tt_hccl_peer_t **peers; /* by rank; NULL until a channel or a message leads there */
    ThreadHandle threads;   /* streams too; the list only grows */
    bool leaving;           /* HcclCommDestroy is waiting for the other ranks */
    bool stopping;          /* the rest is being freed, and peers get no more answers */

    uint64_t operators_begun;   /* as enqueued */
    ThreadHandle open_operator; /* has a begin enqueued, but no end yet */
    tt_hccl_notify_t arrivals;  /* each begin records it */
    tt_hccl_notify_t turns;     /* each end records it */

    struct {
        pthread_t id;
        pthread_cond_t wake;
        bool started;
        bool stopping;
        bool asking; /* may be waiting for another rank's answer */
    } monitor;

    HcclResult failure; /* the first */
    bool failure_reported;
    char failure_reason[TUTTI_MAX_REASON_BYTES + 1]; /* for the peers */
    char failure_text[TT_HCCL_ERROR_BYTES];
};

#endif
