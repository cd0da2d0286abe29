/* The job's part of the control plane, with one struct for each protocol. One lock guards it and
 * all the monitors. Every function here expects that lock to be held, unless it says otherwise. */
#ifndef TT_CONTROL_STATE_H
#define TT_CONTROL_STATE_H

#include <math.h>
#include <sys/queue.h>

#include "control/control.h"
#include "control/message.h"
#include "control/survey.h"
#include "net/acceptor.h"
#include "util/map.h"
#include "util/system.h"

/* A timer is the tt_run_time() at which it is due, or this. */
#define TT_NEVER INFINITY

/* A connection to another process. */
typedef struct tt_neighbour {
    struct tt_neighbour *next;
    tt_connection_t connection;
    int rank;
    bool dialled;  /* by this side */
    bool required; /* the job is still connecting, so a refusal means that the rank has died */
    bool greeted;  /* the connection has opened */
    bool answered; /* the peer has spoken, so it knows that too */
    bool is_child; /* it attached to this rank as it joined */
    bool dropped;
    double heard_at;
    uint64_t heard_in_tick;
    uint64_t pongs;
    double pinged_at;
    double redial_at;
} tt_neighbour_t;

typedef struct {
    pthread_t id;
    bool exists;
    bool running;
    int doorbell;
    double next_duty; /* the earliest timer */
    double wakes_at;  /* the end of its present sleep */
    double next_tick;
    uint64_t ticks;
    double quit_by; /* set once this process is leaving the job */
    void (*on_tick)(void *context);
    void *tick_context;
} tt_control_thread_t;

/* The table of the job's processes. */
typedef struct {
    tt_proc_t self;
    tt_proc_t *all;
    int known; /* the table is final once this reaches the job's size */
    int *hosts;
    int host_count;
} tt_procs_t;

/* This rank's place in the tree that grows as ranks join. */
typedef struct {
    int parent;
    tt_ip_t root_ip;
    bool overdue;
    uint64_t origin; /* as in tt_bootstrap_t */
} tt_join_tree_t;

typedef struct {
    tt_acceptor_t acceptor;
    int reserved_port; /* a TCP socket that listens only once the job spans hosts */
    bool listens_on_tcp;
    tt_neighbour_t *neighbours;
    double repair_at;
    int unreachable_count; /* of the ranks that this one has dialled */
} tt_mesh_t;

/* Who is still there, in the job or in a communicator, and which of that the neighbours lack. */
typedef struct {
    struct {
        uint64_t calls;
        uint8_t state;
        bool unsent;
        bool blamed; /* for a communicator's fault */
    } * ranks;
    int *unsent;
    int unsent_count;
    int gone_count;
    double send_at;
} tt_roster_t;

#define TT_REMEMBERED_IDS 1024

typedef struct tt_early_message tt_early_message_t;

typedef struct {
    tt_monitor_t *world;
    tt_map_t by_id;
    LIST_HEAD(, tt_monitor) all;
    LIST_HEAD(, tt_monitor) busy; /* those with a timer or a new message */
    STAILQ_HEAD(, tt_early_message) early;
    uint64_t freed_ids[TT_REMEMBERED_IDS];
    unsigned freed_count;
    int shrinking_count; /* monitors in which some rank is shrinking */
} tt_monitors_t;

struct tt_control {
    tt_settings_t settings;
    int rank;
    int size;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool must_signal;
    double now; /* tt_run_time() when the lock was taken */

    tt_control_thread_t thread;
    tt_procs_t procs;
    tt_join_tree_t tree;
    tt_mesh_t mesh;
    tt_roster_t roster;
    LIST_HEAD(, tt_known_death) deaths;
    tutti_status_t breakdown; /* why this process could not go on, or TUTTI_OK */
    tt_monitors_t monitors;
    tt_survey_t survey;
    tt_queries_t queries;
    tt_summary_t summary;
};

static inline bool tt_is_gone(const tt_roster_t *roster, int rank)
{
    return roster->ranks[rank].state >= TT_VANISHED;
}

static inline bool tt_is_quitting(const tt_control_t *control)
{
    return control->thread.quit_by != TT_NEVER;
}

/* ---- control.c: called without the lock ---- */

tutti_status_t tt_control_new(const tt_settings_t *settings, const tt_monitor_options_t *options,
                              int rank, int size, tt_control_t **control);

/* Connects to the neighbours once the table of processes is complete, and waits until all ranks
 * have done so. Ranks in `root_netns` may not be listening to other hosts yet. */
tutti_status_t tt_control_connect(tt_control_t *control, uint64_t root_netns);

/* Tells the others why this rank gives up, and frees it. Returns `status` and keeps its text. */
tutti_status_t tt_control_abandon(tt_control_t *control, tutti_status_t status);

/* ---- thread.c ---- */

void tt_control_lock(tt_control_t *control);
void tt_control_unlock(tt_control_t *control);               /* also sends what was queued */
void tt_control_wait(tt_control_t *control, double seconds); /* or until something changes */
tutti_status_t tt_control_start_thread(tt_control_t *control);
void tt_control_wake_thread(tt_control_t *control);
void tt_dispatch(tt_control_t *control, tt_neighbour_t *sender,
                 const tt_control_message_t *message);

/* The longest that a caller waits before it looks at its own deadlines. */
#define TT_WAIT_SECONDS 0.05

/* If the timer is not due yet, the thread will be awake when it is. */
bool tt_timer_is_due(tt_control_t *control, double timer);
/* Makes the timer due in `delay` seconds, unless it is due sooner. */
void tt_timer_arm(tt_control_t *control, double *timer, double delay);

/* ---- mesh.c ---- */

tutti_status_t tt_mesh_listen(tt_control_t *control, bool may_span_hosts);
tutti_status_t tt_mesh_listen_on_tcp(tt_control_t *control);
void tt_mesh_dial(tt_control_t *control, int rank, bool required);
void tt_mesh_connect(tt_control_t *control, uint64_t root_netns);
tt_neighbour_t *tt_mesh_find(tt_control_t *control, int rank);
/* The connection to a rank, or NULL unless it is open. */
tt_connection_t *tt_mesh_connection(tt_control_t *control, int rank);
void tt_mesh_send(tt_control_t *control, const tt_neighbour_t *except,
                  tt_control_message_type_t type, const void *head, const void *tail,
                  size_t tail_bytes);
void tt_mesh_serve(tt_control_t *control, const tt_poll_t *set);
void tt_mesh_poll(tt_control_t *control);
void tt_mesh_close(tt_control_t *control);

/* ---- roster.c ---- */

#define TT_UPDATES_PER_MESSAGE 256

bool tt_roster_init(tt_roster_t *roster, int size);
void tt_roster_free(tt_roster_t *roster);
/* Returns whether the update was new. If it was and `spread` is set, it counts as unsent. */
bool tt_roster_update(tt_roster_t *roster, const tt_update_t *update, bool spread);
tt_update_t tt_roster_entry(const tt_roster_t *roster, int rank);
/* Fills one message, and returns the number of updates in it. */
size_t tt_roster_take_unsent(tt_roster_t *roster, tt_update_t updates[TT_UPDATES_PER_MESSAGE]);
tt_update_t tt_update_at(const tt_control_message_t *message, size_t index);

/* ---- membership.c ---- */

/* `why` completes "rank N on host H ...". */
void tt_declare_dead(tt_control_t *control, int rank, const char *why);
const char *tt_cause_of_death(const tt_control_t *control, int rank);
/* This process cannot go on, because of tutti_last_error(). */
void tt_break_down(tt_control_t *control, tutti_status_t status);
void tt_take_departure(tt_control_t *control, int rank, tt_rank_state_t state);
void tt_hear_death(tt_control_t *control, const tt_death_t *death);
void tt_hear_departures(tt_control_t *control, tt_neighbour_t *sender,
                        const tt_control_message_t *message);
/* Tells a new neighbour all that went round before its connection opened. */
void tt_sync_neighbour(tt_control_t *control, tt_neighbour_t *neighbour);
void tt_poll_membership(tt_control_t *control);
void tt_control_quit(tt_control_t *control);
void tt_free_deaths(tt_control_t *control);

/* ---- join.c, join_client.c ---- */

void tt_hear_origin(tt_control_t *control, const tt_neighbour_t *sender, uint64_t origin);
/* To this rank's children. Its other neighbours had the table before they dialled. */
void tt_send_procs(tt_control_t *control, uint64_t first, const void *procs, size_t count);
void tt_hear_procs(tt_control_t *control, const tt_neighbour_t *sender,
                   const tt_control_message_t *message);

#endif
