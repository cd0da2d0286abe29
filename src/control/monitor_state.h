/* A communicator's part of the control plane, with one struct for each protocol. The lock of
 * control/state.h guards it. Ranks are the communicator's unless they are called job ranks. */
#ifndef TT_CONTROL_MONITOR_STATE_H
#define TT_CONTROL_MONITOR_STATE_H

#include "control/state.h"

#define TT_VOTE_GROUPS 16
#define TT_KEPT_REFUSALS 8

/* A rank with which this one exchanges the communicator's messages directly. */
typedef struct tt_partner {
    struct tt_partner *next;
    int rank;
    bool has_history;         /* it has been sent this rank's journal */
    tt_last_call_t last_call; /* yet to be compared, unless its call is 0 */
} tt_partner_t;

/* The graph along which the communicator's messages are flooded. */
typedef struct {
    tt_partner_t *partners;
    double repair_at;
} tt_overlay_t;

typedef struct {
    tt_roster_t roster;
    int first_leaver; /* of the ranks that have left, the one that made the fewest calls */
    double deaths_at; /* when the job's latest deaths count as this communicator's */
} tt_members_t;

/* The ranks' replies to one question, spread by gossip. */
typedef struct {
    tt_control_message_type_t type;
    uint64_t topic; /* 0 before the first question */
    double opened_at;
    double send_at;
    int group_count;
    struct {
        tt_reply_t reply;
        uint8_t *ranks;
        bool unsent;
    } groups[TT_VOTE_GROUPS];
} tt_vote_t;

typedef struct {
    uint64_t count;
    bool is_running;
    STAILQ_HEAD(, tt_chunk) chunks;
} tt_allgathers_t;

typedef struct {
    uint64_t announced_call;
    double announce_at;
    tt_vote_t vote; /* its topic is a call's number */
    uint64_t replied_call;
    double verdict_at;
    struct tt_history *histories;
    tt_fault_t suspicion;
    double suspicion_at;
    struct {
        uint64_t call;
        char reason[TT_REASON_BYTES];
    } refusals[TT_KEPT_REFUSALS];
    unsigned refusal_count;
} tt_comparison_t;

typedef struct {
    double report_at; /* with or without a snapshot; TT_NEVER unless a wait is to be explained */
    double look_at;   /* for a snapshot */
    double fresh_from;
    double asked_at;
    tt_wait_t wait;
    uint64_t allgather; /* the number of the one that waits, or 0 */
    double seconds;
    bool timed_out;

    /* For this rank's answers to surveys. */
    uint64_t seen_events;
    double active_at; /* when a call was last seen to begin or end */
    bool is_described;
} tt_stall_t;

typedef struct {
    bool any_rank_began;
    bool this_rank_began;
    tt_proposal_t proposal;
    uint8_t *sets; /* as in TT_PROPOSAL */
    double send_at;
} tt_shrink_t;

struct tt_monitor {
    tt_range_t id;
    LIST_ENTRY(tt_monitor) link, busy_link;
    bool is_busy;
    tt_control_t *control;
    tt_monitor_options_t options; /* zeroed once it is released */
    char name[TT_NAME_BYTES];
    int rank;
    int size;
    int *job_ranks;
    int *by_job_rank; /* the ranks, in the order of their job ranks */
    uint8_t *scratch_set;

    tt_fault_t fault;
    tt_overlay_t overlay;
    tt_members_t members;
    tt_allgathers_t allgathers;
    tt_comparison_t comparison;
    tt_stall_t stall;
    tt_shrink_t shrink;
};

static inline tt_rank_state_t tt_state_of(const tt_monitor_t *monitor, int rank)
{
    return (tt_rank_state_t)monitor->members.roster.ranks[rank].state;
}

static inline bool tt_member_is_gone(const tt_monitor_t *monitor, int rank)
{
    return tt_is_gone(&monitor->members.roster, rank);
}

static inline bool tt_has_failed(const tt_monitor_t *monitor)
{
    return monitor->fault.from != 0;
}

static inline bool tt_is_world(const tt_monitor_t *monitor)
{
    return monitor == monitor->control->monitors.world;
}

static inline uint64_t tt_calls_started(const tt_monitor_t *monitor)
{
    const tt_watch_t *watch = monitor->options.watch;

    return watch ? atomic_load(&watch->journal.started) : 0;
}

/* ---- monitor.c ---- */

/* Takes `job_ranks` over, whatever it returns. They come from malloc. */
tutti_status_t tt_monitor_new(tt_control_t *control, uint64_t id, int *job_ranks, int size,
                              const tt_monitor_options_t *options, tt_monitor_t **monitor);
tutti_status_t tt_monitor_derive(tt_monitor_t *parent, uint64_t label, const int *ranks, int size,
                                 const tt_monitor_options_t *options, tt_monitor_t **monitor);
void tt_monitor_free(tt_monitor_t *monitor);
void tt_monitor_wait(tt_monitor_t *monitor); /* as tt_control_wait */
void tt_monitor_wake_caller(const tt_monitor_t *monitor);

/* ---- monitors.c: the job's list of them ---- */

bool tt_monitors_add(tt_monitor_t *monitor);
void tt_monitor_mark_busy(tt_monitor_t *monitor);
void tt_monitor_arm(tt_monitor_t *monitor, double *timer, double delay); /* as tt_timer_arm */
/* False if the message is unsound. */
bool tt_monitors_hear(tt_control_t *control, int job_rank, const tt_control_message_t *message);
void tt_monitor_hear_early_messages(tt_monitor_t *monitor);
void tt_monitors_poll(tt_control_t *control, bool all);
void tt_monitors_free(tt_control_t *control);

/* ---- overlay.c ---- */

void tt_overlay_connect(tt_monitor_t *monitor);
/* Makes the rank a partner if it is not one yet. NULL if memory has run out. */
tt_partner_t *tt_overlay_add(tt_monitor_t *monitor, int rank);
/* To one rank or, with TT_NOBODY, to every partner. */
void tt_overlay_send(tt_monitor_t *monitor, int rank, tt_control_message_type_t type,
                     const void *head, const void *tail, size_t tail_bytes);
void tt_overlay_greet(tt_monitor_t *monitor, int job_rank); /* a connection has opened */
bool tt_overlay_dial_all(tt_monitor_t *monitor);            /* whether all are connected */
void tt_poll_overlay(tt_monitor_t *monitor);
void tt_overlay_free(tt_overlay_t *overlay);

/* ---- members.c ---- */

void tt_take_member_update(tt_monitor_t *monitor, const tt_update_t *update);
void tt_hear_members(tt_monitor_t *monitor, const tt_control_message_t *message);
void tt_send_members(tt_monitor_t *monitor);
void tt_sync_members(tt_monitor_t *monitor, int partner);
void tt_note_job_departure(tt_monitor_t *monitor, int rank);
void tt_announce_leaving(tt_monitor_t *monitor);
void tt_check_for_early_leaver(tt_monitor_t *monitor);
void tt_poll_members(tt_monitor_t *monitor);

/* ---- faults.c ---- */

tt_fault_t tt_make_fault(tutti_status_t status, uint64_t from, const char *format, ...)
    TT_PRINTF(3, 4);
void tt_take_fault(tt_monitor_t *monitor, const tt_fault_t *fault);
tutti_status_t tt_report_fault(const tt_monitor_t *monitor);

/* ---- naming.c ---- */

tt_who_t tt_who(const tt_monitor_t *monitor, int rank);
tt_who_t tt_who_and_where(const tt_monitor_t *monitor, int rank); /* always with the host */
void tt_append_members(tt_text_t *text, const tt_monitor_t *monitor, const uint8_t *set);

/* ---- allgather.c ---- */

void tt_hear_chunk(tt_monitor_t *monitor, int sender, const tt_control_message_t *message);
void tt_free_chunks(tt_monitor_t *monitor);

/* ---- vote.c ---- */

void tt_vote_open(tt_monitor_t *monitor, tt_vote_t *vote, uint64_t topic);
void tt_vote_add(tt_monitor_t *monitor, tt_vote_t *vote, const tt_reply_t *reply, int rank);
void tt_vote_hear(tt_monitor_t *monitor, tt_vote_t *vote, const tt_control_message_t *message);
/* All of it to one partner or, with TT_NOBODY, what is new to every partner. */
void tt_vote_send(tt_monitor_t *monitor, tt_vote_t *vote, int partner);
int tt_vote_group_of(const tt_vote_t *vote, int rank); /* -1 if it has not replied */
bool tt_vote_is_complete(const tt_monitor_t *monitor, const tt_vote_t *vote);
void tt_vote_free(tt_vote_t *vote);

/* ---- compare.c, verdict.c ---- */

bool tt_read_journal(const tt_monitor_t *monitor, uint64_t call, tt_record_t *record);
void tt_compare_call(tt_monitor_t *monitor, uint64_t call);
void tt_compare_last_call(tt_monitor_t *monitor); /* before leaving; it waits */
void tt_suspect(tt_monitor_t *monitor, tutti_status_t status, uint64_t call, const char *text);
void tt_hear_history(tt_monitor_t *monitor, int sender, const tt_control_message_t *message);
void tt_announce_last_call(tt_monitor_t *monitor, int partner); /* as tt_vote_send */
bool tt_is_disputing(const tt_monitor_t *monitor);
void tt_poll_comparison(tt_monitor_t *monitor);
void tt_comparison_free(tt_comparison_t *comparison);
tt_fault_t tt_judge(const tt_monitor_t *monitor);

/* ---- answer.c ---- */

void tt_sample_activity(tt_monitor_t *monitor);
/* The item points to the wait's text. */
tt_item_t tt_describe_wait(const tt_monitor_t *monitor, const tt_wait_t *wait, bool is_setup,
                           double seconds);
void tt_add_delays_of(const tt_monitor_t *monitor, tt_delays_t *delays);

/* ---- stall.c ---- */

/* In a warning or a timeout, the cause follows these words. */
#define TT_CAUSE_WORDS "; cause: "
#define TT_TIMEOUT_HINT "; TUTTI_TIMEOUT sets the limit"

void tt_begin_stall(tt_monitor_t *monitor, const tt_wait_t *wait, uint64_t allgather,
                    double seconds, bool timed_out);
void tt_append_wait(tt_text_t *text, const tt_monitor_t *monitor, const tt_wait_t *wait);
void tt_poll_stall(tt_monitor_t *monitor);

/* ---- shrink.c ---- */

void tt_hear_proposal(tt_monitor_t *monitor, const tt_control_message_t *message);
void tt_send_proposal(tt_monitor_t *monitor, int partner); /* as tt_vote_send */
void tt_poll_shrink(tt_monitor_t *monitor);

#endif
