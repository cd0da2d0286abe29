/* What a communicator owns: its journal, plans, executor, requests and fault state, and its ends of
 * the job's control plane and transport. Unless a function says otherwise, it is called between
 * tt_engine_enter and tt_engine_leave. */
#ifndef TT_ENGINE_ENGINE_H
#define TT_ENGINE_ENGINE_H

#include "engine/request.h"
#include "job/job.h"
#include "util/fork.h"

typedef TAILQ_HEAD(tt_request_list, tutti_request) tt_request_list_t;

#define TT_MESSAGE_LANES 16
/* A caller who has tested a request this recently is taken to be waiting for it. */
#define TT_ATTENDED_SECONDS 0.25

/* A stretch of time in which this rank waits for one peer. */
typedef struct {
    bool is_open;
    unsigned turn;
    int job_rank;
    double since, longest;
} tt_sample_t;

typedef struct {
    uint64_t comm;
    bool is_world;
    double call_began; /* of the collective that is being called */
    double collectives_end;
    double unfinished_at;
    double lane_ends[TT_MESSAGE_LANES];
} tt_recorder_t;

struct tt_engine {
    int rank;
    int size;
    unsigned fork_mark;
    tt_job_t *job;
    const tt_settings_t *settings; /* the job's */
    _Atomic double timeout;        /* at first, that of the settings */
    tt_transport_t *transport;
    tt_monitor_t *monitor;
    bool is_recorded; /* for TUTTI_TRACE or TUTTI_SUMMARY */
    tt_client_t client;

    tt_request_list_t collectives; /* they run one at a time, in order */
    tt_request_list_t polled;
    tt_request_list_t parked;
    tt_request_list_t ended; /* but not yet given back to the caller */
    uint64_t ended_count;    /* ever */
    tt_executor_t executor;
    uint64_t verified; /* the last collective that heard from every rank */
    uint64_t fast_calls;

    bool link_failed;
    bool abandoned; /* every request has been failed, and so will new ones be */
    bool is_flushed;
    _Atomic bool fault_reported;
    double fault_seen;
    double next_check;

    bool networked;
    unsigned spins; /* polls before a wait first gives the core away */
    unsigned polls;
    double yields_resume;
    tt_sample_t sample;
    tutti_idle_fn idle;
    void *idle_context;
    void (*on_am)(tt_engine_t *engine, int peer, int layer, const void *data, size_t bytes);

    char name[TT_NAME_BYTES];
    tt_who_t log_name;
    tt_log_t log;
    tt_recorder_t recorder;
    tt_planner_t planner;
    tt_watch_t watch;
};

/* ---- life.c: all outside tt_engine_enter, in this order ---- */

/* On a zeroed engine, which takes the hold on the job over. tt_engine_free is due even if it fails.
 */
tutti_status_t tt_engine_init(tt_engine_t *engine, tt_job_t *job, const char *name,
                              tt_monitor_options_t *options);
/* Local, once engine->monitor is set. Gives what the other ranks must know of this one. */
tutti_status_t tt_engine_open(tt_engine_t *engine, tt_transport_address_t *address);
/* Local. Takes that from every rank. */
tutti_status_t tt_engine_connect(tt_engine_t *engine, const tt_transport_address_t *all);
/* Both steps, with an exchange over the control plane between them. `parent` is as in
 * tt_monitor_allgather. */
tutti_status_t tt_engine_connect_out_of_band(tt_engine_t *engine, tt_monitor_t *parent);
/* Says goodbye. Returns a fault that no call has reported. */
tutti_status_t tt_engine_close(tt_engine_t *engine);
void tt_engine_free(tt_engine_t *engine);

/* Both inside tt_engine_enter. */
void tt_engine_set_idle(tt_engine_t *engine, tutti_idle_fn hook, void *context);
void tt_engine_set_name(tt_engine_t *engine, const char *name);

/* ---- wait.c ---- */

/* Outside tt_engine_enter, before the engine gets work that must go on without its caller. */
TT_INLINE void tt_engine_share(tt_engine_t *engine)
{
    if (TT_UNLIKELY(!atomic_load_explicit(&engine->client.is_shared, memory_order_relaxed)))
        tt_progress_share(&engine->job->progress, &engine->client);
}

void tt_engine_lock(tt_engine_t *engine);

TT_INLINE bool tt_engine_is_shared(const tt_engine_t *engine)
{
    return atomic_load_explicit(&engine->client.is_shared, memory_order_relaxed);
}

TT_INLINE void tt_engine_enter(tt_engine_t *engine)
{
    if (tt_engine_is_shared(engine))
        tt_engine_lock(engine);
}

TT_INLINE void tt_engine_leave(tt_engine_t *engine)
{
    if (tt_engine_is_shared(engine))
        pthread_mutex_unlock(&engine->client.lock);
}

/* Waits until one of the requests has ended, or until the tt_now() time `until`. They are all this
 * engine's, or NULL. */
void tt_engine_wait(tt_engine_t *engine, tutti_request_t *const *requests, size_t count,
                    double until);

/* Does what can be done without waiting for anyone. `request` may be NULL. */
void tt_engine_catch_up(tt_engine_t *engine, tutti_request_t *request);

/* A caller is about to leave, and the progress thread must see to whatever work remains. */
void tt_engine_hand_over(tt_engine_t *engine);

/* Wakes the callers that sleep in the engine. */
TT_INLINE void tt_engine_wake(tt_engine_t *engine)
{
    if (TT_UNLIKELY(atomic_load_explicit(&engine->client.sleepers, memory_order_relaxed)))
        tt_sleep_wake_all(&engine->job->progress.sleep);
}

/* ---- progress.c ---- */

/* Advances everything once, for a caller. Returns whether anything moved. It polls the job's
 * transport if the engine's own work needs that, or if `serve` is set. */
bool tt_engine_poll(tt_engine_t *engine, bool serve);

/* The two entries of tt_client_t. */
bool tt_engine_poll_for_thread(tt_client_t *client, bool before_sleep);
bool tt_engine_has_work(tt_client_t *client);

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

/* These three are safe from any thread, inside or outside. The first gives the fault, with its text
 * as the last error. The second ends the communicator because of tutti_last_error(). */
tutti_status_t tt_engine_report_fault(tt_engine_t *engine) TT_COLD;
void tt_engine_raise(tt_engine_t *engine, tutti_status_t status) TT_COLD;
tt_who_t tt_engine_who(const tt_engine_t *engine, int rank) TT_COLD;

/* Whether the fault has come to concern this rank's operations. */
bool tt_engine_fault_applies(const tt_engine_t *engine) TT_COLD;

/* Whether a fault rules out a request that would start now. */
bool tt_engine_rules_out(const tt_engine_t *engine, const tutti_request_t *request) TT_COLD;

/* Whether a collective is in flight that other ranks can still hope to complete. */
bool tt_engine_is_awaited(const tt_engine_t *engine) TT_COLD;

/* Passes the transport's error on to the control plane. `request` may be NULL. */
void tt_engine_halt(tt_engine_t *engine, tutti_request_t *request) TT_COLD;

/* Ends every request with `status`, and gives their buffers back. */
void tt_engine_abandon(tt_engine_t *engine, tutti_status_t status) TT_COLD;

/* ---- watchdog.c ---- */

/* Acts on faults, timeouts, dead links, and peers that will not come. */
void tt_engine_check(tt_engine_t *engine, double now);

tt_wait_t tt_request_describe(tutti_request_t *request) TT_COLD;

/* Whom a request that is no collective waits for now, or TT_NOBODY for any rank. */
int tt_request_peer(tutti_request_t *request);

/* ---- activity.c ---- */

/* The request cannot go on. The time from the tt_now() `now` until the next sample, or until the
 * end of this one, counts against the peer that it waits for; but no more than `longest`. */
void tt_engine_sample(tt_engine_t *engine, tutti_request_t *request, double now, double longest);
void tt_engine_end_sample(tt_engine_t *engine);

/* Longer than any sleep of a wait, so that a sample is cut short only if this rank was stopped. */
#define TT_LONGEST_SAMPLE 0.1

/* `now` is a tt_run_time(). */
void tt_engine_note_waits(tt_engine_t *engine, double now);
void tt_engine_forget_wait(tt_engine_t *engine, const tutti_request_t *request) TT_COLD;

/* ---- recorder.c ---- */

void tt_recorder_init(tt_engine_t *engine);

/* These two only if engine->is_recorded. The first takes its start from recorder.call_began. */
void tt_record_fast_call(tt_engine_t *engine, uint64_t number,
                         const tt_operation_t *operation) TT_COLD;
void tt_record_request(tt_engine_t *engine, tutti_request_t *request) TT_COLD;

/* Shows a wait in the trace, in case the process is killed in it. */
void tt_record_unfinished(tt_engine_t *engine, tutti_request_t *request);

/* From any thread. */
static inline tt_track_t tt_engine_track(const tt_engine_t *engine, const char *name)
{
    return (tt_track_t){name, engine->recorder.is_world ? 0 : engine->recorder.comm};
}

#endif
