/* Owns a communicator's control plane, transport and requests, and makes them progress.
 *
 * An engine starts out private to its caller and takes no lock. Once it has work that must go on
 * without the caller, it is shared with a progress thread for good. Unless a function says
 * otherwise, it is called between tt_engine_enter and tt_engine_leave. */
#ifndef TT_ENGINE_ENGINE_H
#define TT_ENGINE_ENGINE_H

#include "control/control.h"
#include "engine/request.h"
#include "engine/trace.h"
#include "util/system.h"

typedef TAILQ_HEAD(tt_request_list, tutti_request) tt_request_list_t;

typedef struct {
    pthread_t id;
    pthread_mutex_t lock; /* for `kicked` alone, so that standing by disturbs no caller */
    pthread_cond_t kick;
    bool kicked;
    _Atomic bool stopping;
    bool driving;
    bool relieved; /* a caller has waited or tested since it began to drive */
} tt_progress_thread_t;

struct tt_engine {
    int rank;
    int size;
    tt_transport_t *transport;
    tt_control_t *control;
    tt_trace_t *trace; /* NULL unless TUTTI_TRACE is set */

    tt_request_list_t collectives; /* they run one at a time, in order */
    tt_request_list_t others;
    tt_request_list_t ended; /* but not yet given back to the caller */
    tt_executor_t executor;
    double collective_began;
    uint64_t verified; /* the last collective that heard from every rank */

    bool link_failed; /* a link has broken */
    bool abandoned;   /* every request has been failed, and so will new ones be */
    _Atomic bool fault_reported;
    double fault_seen;
    double next_check;

    bool networked;
    unsigned spins; /* polls before a wait first gives the core away */
    double yields_resume;
    _Atomic unsigned polls;
    void (*on_am)(tt_engine_t *engine, int peer, int box, const void *data, size_t bytes);

    bool shared;
    pthread_mutex_t lock;
    _Atomic int contenders; /* threads blocked on the lock */
    _Atomic int waiters;    /* callers inside tt_engine_wait */
    bool sleeper;           /* one thread sleeps on the descriptors ... */
    int followers;          /* ... and any others on `woken` */
    pthread_cond_t woken;
    tt_doorbell_t doorbell;
    tt_progress_thread_t thread;

    tt_log_t log;
    tt_settings_t settings;
    tt_planner_t planner;
    tt_watch_t watch;
};

/* ---- life.c: all outside tt_engine_enter ---- */

/* On a zeroed engine whose settings are loaded. Fills what a control plane needs, even if it fails;
 * tt_engine_free is then still due. */
tutti_status_t tt_engine_init(tt_engine_t *engine, const char *name, tt_control_options_t *options);
/* Collective, once engine->control is set. */
tutti_status_t tt_engine_connect(tt_engine_t *engine);
/* Says goodbye. Returns a fault that no call has reported. */
tutti_status_t tt_engine_close(tt_engine_t *engine);
void tt_engine_free(tt_engine_t *engine);

/* ---- thread.c ---- */

/* Both outside tt_engine_enter. */
tutti_status_t tt_engine_start_thread(tt_engine_t *engine) TT_COLD;
void tt_engine_stop_thread(tt_engine_t *engine);
/* The caller is leaving work unattended. */
void tt_engine_hand_over(tt_engine_t *engine);

TT_INLINE tutti_status_t tt_engine_share(tt_engine_t *engine)
{
    return TT_LIKELY(engine->shared) ? TUTTI_OK : tt_engine_start_thread(engine);
}

/* ---- wait.c ---- */

/* How long a thread has been without progress. It starts zeroed. */
typedef struct {
    unsigned polls;
    double since;
    double backoff;
} tt_idleness_t;

void tt_engine_lock(tt_engine_t *engine);

TT_INLINE void tt_engine_enter(tt_engine_t *engine)
{
    if (engine->shared)
        tt_engine_lock(engine);
}

TT_INLINE void tt_engine_leave(tt_engine_t *engine)
{
    if (engine->shared)
        pthread_mutex_unlock(&engine->lock);
}

/* One round for the progress thread: polls, and if nothing moved spins, yields or sleeps. */
void tt_engine_turn(tt_engine_t *engine, tt_idleness_t *idleness);
void tt_engine_wait(tt_engine_t *engine, tutti_request_t *request, double until);
/* A caller who has polled a shared engine leaves it to the other threads again. */
void tt_engine_stop_polling(tt_engine_t *engine);
/* Does what can be done without waiting for anyone. `request` may be NULL. */
void tt_engine_catch_up(tt_engine_t *engine, tutti_request_t *request);
/* Wakes every thread that sleeps in the engine. */
void tt_engine_wake(tt_engine_t *engine);

/* ---- progress.c ---- */

/* Advances everything once. Returns whether anything moved. */
bool tt_engine_poll(tt_engine_t *engine, bool serve);

/* With handle == NULL, waits for the request and returns its status. Otherwise the engine must be
 * shared and the request come from malloc: it is handed over, or freed if it cannot start. */
tutti_status_t tt_engine_submit(tt_engine_t *engine, tutti_request_t *request,
                                tutti_request_t **handle);

void tt_request_end(tutti_request_t *request, tutti_status_t status);
/* Returns the status of a request that has ended, with its reason as the last error. */
tutti_status_t tt_request_collect(tutti_request_t *request);
/* Calls back, and frees a request that has ended. */
void tt_request_call_back(tutti_request_t *request);

TT_INLINE void tt_engine_note_completed(tt_engine_t *engine)
{
    tt_journal_t *journal = &engine->watch.journal;
    const tutti_request_t *running = TAILQ_FIRST(&engine->collectives);
    uint64_t started = atomic_load_explicit(&journal->started, memory_order_relaxed);

    atomic_store_explicit(&journal->completed, running ? running->call - 1 : started,
                          memory_order_relaxed);
}

/* ---- faults.c ---- */

TT_INLINE bool tt_engine_has_fault(const tt_engine_t *engine)
{
    return atomic_load_explicit(&engine->watch.failed_from, memory_order_relaxed) != 0;
}

/* From any thread, inside or outside: the fault, with its text as the last error. */
tutti_status_t tt_engine_report_fault(tt_engine_t *engine) TT_COLD;
/* From any thread, inside or outside: ends the communicator for tutti_last_error(). */
void tt_engine_raise(tt_engine_t *engine, tutti_status_t status) TT_COLD;
/* Whether a fault rules out a request that would start now. */
bool tt_engine_rules_out(const tt_engine_t *engine, const tutti_request_t *request) TT_COLD;
/* Whether a collective is in flight that other ranks can still hope to complete. */
bool tt_engine_is_awaited(const tt_engine_t *engine) TT_COLD;
/* Passes the transport's trouble on to the control plane. `request` may be NULL. */
void tt_engine_halt(tt_engine_t *engine, tutti_request_t *request) TT_COLD;
/* Ends every request with `status`, and gives their buffers back. */
void tt_engine_abandon(tt_engine_t *engine, tutti_status_t status) TT_COLD;
/* Acts on faults, timeouts and peers that have left. */
void tt_engine_check(tt_engine_t *engine, double now);

#endif
