/* The job's progress thread. It ends the operations that callers have left alone, and serves peers'
 * accesses and active messages. While a caller polls, the thread stands by, and only looks now and
 * then whether they still do. */
#ifndef TT_JOB_PROGRESS_H
#define TT_JOB_PROGRESS_H

#include "job/sleep.h"

/* A communicator, as the thread sees it. It starts out private to its caller, who then takes no
 * lock. Once it has work that must go on without the caller, it is shared for good. */
typedef struct tt_client {
    /* Both are called with the client's lock. The first returns whether anything moved. */
    bool (*poll)(struct tt_client *client, bool before_sleep);
    bool (*has_work)(struct tt_client *client);

    _Atomic bool is_shared;
    _Atomic bool is_eager; /* the thread adopts its work as soon as a caller leaves it */
    pthread_mutex_t lock;
    _Atomic int contenders; /* threads blocked on the lock */
    _Atomic int waiters;    /* callers inside a wait ... */
    _Atomic int sleepers;   /* ... and those of them that sleep, or are about to */
    _Atomic unsigned polls; /* by callers */

    /* The thread's own. */
    TAILQ_ENTRY(tt_client) link;
    _Atomic bool is_listed;
    _Atomic bool is_adopted;
    bool is_removed;
    unsigned seen_polls;
} tt_client_t;

typedef struct {
    tt_sleep_t sleep;
    _Atomic unsigned transport_polls; /* by callers */
    _Atomic int sleeping_callers;

    pthread_t id;
    bool exists;
    pthread_mutex_t lock; /* for what follows; no other lock is taken under it */
    pthread_cond_t kick, visited;
    TAILQ_HEAD(, tt_client) clients; /* those that may have work */
    size_t client_count;
    const tt_client_t *visiting;
    bool is_needed; /* some client is shared */
    bool is_stopping;
    bool is_serving; /* no caller polls the job's transport, so the thread does */
    bool was_kicked;
    enum { TT_THREAD_AWAKE, TT_THREAD_STANDS_BY, TT_THREAD_SLEEPS } state;
    bool will_look; /* it wakes by itself before long */
} tt_progress_thread_t;

/* tt_progress_free is due even if this fails. */
tutti_status_t tt_progress_init(tt_progress_thread_t *thread);
tutti_status_t tt_progress_start(tt_progress_thread_t *thread, tt_job_transport_t *transport);
void tt_progress_stop(tt_progress_thread_t *thread);
void tt_progress_free(tt_progress_thread_t *thread);

/* Both by the client's caller, without its lock. After the second, the thread never touches it. */
void tt_progress_share(tt_progress_thread_t *thread, tt_client_t *client);
void tt_progress_remove(tt_progress_thread_t *thread, tt_client_t *client);

/* The caller is leaving work unattended. */
void tt_progress_hand_over(tt_progress_thread_t *thread, tt_client_t *client);

/* From any thread: something has happened that the client must look at. */
void tt_progress_notify(tt_progress_thread_t *thread, tt_client_t *client);

/* For counters with one writer at a time, or that need not be exact. */
TT_INLINE void tt_count_poll(_Atomic unsigned *polls)
{
    atomic_store_explicit(polls, atomic_load_explicit(polls, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

#endif
