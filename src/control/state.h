/* The inside of the control plane. One lock guards all of it, and every function here expects the
 * lock to be held unless it says otherwise. */
#ifndef TT_CONTROL_STATE_H
#define TT_CONTROL_STATE_H

#include <math.h>
#include <sys/types.h>

#include "control/control.h"
#include "control/message.h"
#include "net/acceptor.h"
#include "util/system.h"

#define TT_NEVER INFINITY
#define TT_VOTE_GROUPS 16
#define TT_KEPT_REFUSALS 8

typedef struct tt_neighbour {
    struct tt_neighbour *next;
    tt_connection_t connection;
    int rank;
    bool dialled;  /* by this side */
    bool required; /* its rank must be there: a refusal means death */
    bool greeted;  /* the connection has opened */
    bool answered; /* the peer has spoken, so it knows that too */
    bool dropped;
    bool has_history; /* it has been sent ours */
    double heard_at;
    double pinged_at;
    double redial_at;
    tt_last_call_t progress; /* yet to be compared, unless call is 0 */
} tt_neighbour_t;

typedef struct {
    tt_update_t update;
    bool unsent;
    bool blamed;
} tt_member_t;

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

typedef struct tt_chunk tt_chunk_t;
typedef struct tt_history tt_history_t;

struct tt_control {
    tt_control_options_t options;
    int rank;
    int size;
    pid_t process;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool must_signal;
    bool must_wake;

    /* Seconds for which this process has been running: time spent stopped does not count. */
    double clock;
    double clock_read_at;
    double stopped_for; /* the rest */
    double next_duty;

    pthread_t thread;
    bool has_thread;
    bool running;
    double quit_by;
    int doorbell;

    tt_proc_t self;
    tt_proc_t *procs;
    int proc_count; /* cards[r] is final once this reaches size */
    int *hosts;
    int host_count;
    int parent; /* in the bootstrap's tree */
    tt_ip_t root_ip;
    bool overdue;

    tt_acceptor_t acceptor;
    int reserved_port; /* a TCP socket that listens only once the job spans hosts */
    bool wide;
    tt_neighbour_t *neighbours;
    double repair_at;
    int unreachable_count; /* of the ranks that this one has dialled */
    bool ever_answered;

    tt_fault_t fault;
    tt_member_t *members;
    int *unsent;
    int unsent_count;
    double update_at;
    int first_leaver; /* the one that made the fewest calls */

    uint64_t allgathers;
    tt_chunk_t *chunks;

    uint64_t announced_call;
    double announce_at;
    tt_vote_t comparison; /* its topic is a call's number */
    uint64_t replied_call;
    double verdict_at;
    tt_history_t *histories;
    tt_fault_t suspicion;
    double suspicion_at;
    struct {
        uint64_t call;
        char reason[TT_REASON_BYTES];
    } refusals[TT_KEPT_REFUSALS];
    unsigned refusal_count;

    tt_vote_t roll_call; /* its topics count up */
    struct {
        double report_at;
        uint64_t call;
        uint64_t allgather;
        int peer;
        double seconds;
        bool timed_out;
    } stall;

    struct {
        tt_proposal_t proposal;
        uint8_t *sets; /* as in TT_PROPOSAL */
        double send_at;
    } shrink;

    uint8_t *scratch_set;
};

static inline bool tt_is_gone(const tt_control_t *control, int rank)
{
    return control->members[rank].update.state >= TT_VANISHED;
}

static inline bool tt_has_failed(const tt_control_t *control)
{
    return control->fault.from != 0;
}

static inline uint64_t tt_calls_started(const tt_control_t *control)
{
    return atomic_load(&control->options.watch->journal.started);
}

/* control.c. These take no lock. The size may later be lowered, until the thread starts. */
tutti_status_t tt_control_new(const tt_control_options_t *options, int rank, int size,
                              tt_control_t **control);
/* One that listens as `parent` does, with room for as many ranks. */
tutti_status_t tt_control_new_child(const tt_control_t *parent, const tt_control_options_t *options,
                                    tt_control_t **control);
/* Tells the others why this rank gives up, and frees it. Returns `status` and keeps its text. */
tutti_status_t tt_control_abandon(tt_control_t *control, tutti_status_t status);
/* Links to the neighbours once every card is there, and waits until all ranks have done so. Ranks
 * at `root_netns` may not be listening to other hosts yet. */
tutti_status_t tt_control_connect(tt_control_t *control, uint64_t root_netns);

/* thread.c */
void tt_control_lock(tt_control_t *control);
void tt_control_unlock(
    tt_control_t *control); /* also sends what was queued, and wakes who must know */
void tt_control_wait(tt_control_t *control); /* until something changes, or a moment has passed */
void tt_control_wake_thread(tt_control_t *control); /* makes the thread look at its duties */
bool tt_timer_is_due(tt_control_t *control,
                     double when); /* if not, the thread will be awake then */
void tt_timer_arm(tt_control_t *control, double *when, double delay);
tutti_status_t tt_control_start_thread(tt_control_t *control);
void tt_dispatch(tt_control_t *control, tt_neighbour_t *sender,
                 const tt_control_message_t *message);

/* mesh.c */
tutti_status_t tt_mesh_listen(tt_control_t *control, bool may_span_hosts);
tutti_status_t tt_mesh_widen(tt_control_t *control);
void tt_mesh_dial(tt_control_t *control, int rank, bool required);
void tt_mesh_connect(tt_control_t *control, uint64_t root_netns);
tt_neighbour_t *tt_mesh_find(tt_control_t *control, int rank);
void tt_mesh_send(tt_control_t *control, const tt_neighbour_t *except,
                  tt_control_message_type_t type, const void *head, const void *tail,
                  size_t tail_bytes);
void tt_mesh_serve(tt_control_t *control, const tt_poll_t *set);
void tt_mesh_poll(tt_control_t *control);
void tt_mesh_close(tt_control_t *control);

/* news.c */
tt_fault_t tt_make_fault(tutti_status_t status, uint64_t from, const char *format, ...)
    TT_PRINTF(3, 4);
void tt_take_fault(tt_control_t *control, const tt_fault_t *fault);
tutti_status_t tt_report_fault(const tt_control_t *control);
void tt_declare_dead(tt_control_t *control, int rank, const char *what_happened);
void tt_break_down(tt_control_t *control, tutti_status_t status); /* for tutti_last_error() */
void tt_take_update(tt_control_t *control, const tt_update_t *update);
void tt_hear_update(tt_control_t *control, tt_neighbour_t *sender,
                    const tt_control_message_t *message);
void tt_sync_neighbour(tt_control_t *control, tt_neighbour_t *newcomer);
void tt_check_for_early_leaver(tt_control_t *control);
void tt_poll_update(tt_control_t *control);
void tt_control_quit(tt_control_t *control);

/* allgather.c */
void tt_hear_data(tt_control_t *control, int sender, const tt_control_message_t *message);
void tt_free_chunks(tt_control_t *control);

/* vote.c */
void tt_vote_open(tt_control_t *control, tt_vote_t *vote, uint64_t topic);
void tt_vote_add(tt_control_t *control, tt_vote_t *vote, const tt_reply_t *reply, int rank);
void tt_vote_hear(tt_control_t *control, tt_vote_t *vote, const tt_control_message_t *message);
/* What is new, to everyone; or for a newcomer, all of it. */
void tt_vote_send(tt_control_t *control, tt_vote_t *vote, tt_neighbour_t *newcomer);
int tt_vote_group_of(const tt_vote_t *vote, int rank); /* -1 if it has not replied */
bool tt_vote_is_complete(const tt_control_t *control, const tt_vote_t *vote);
void tt_vote_free(tt_vote_t *vote);

/* compare.c */
bool tt_read_journal(const tt_control_t *control, uint64_t call, tt_record_t *record);
void tt_compare_call(tt_control_t *control, uint64_t call);
void tt_suspect(tt_control_t *control, tutti_status_t status, uint64_t call, const char *text);
void tt_send_history(tt_control_t *control, tt_neighbour_t *neighbour);
void tt_hear_history(tt_control_t *control, int sender, const tt_control_message_t *message);
void tt_announce_progress(tt_control_t *control, tt_neighbour_t *newcomer);
bool tt_is_disputing(const tt_control_t *control);
void tt_poll_comparison(tt_control_t *control);
void tt_free_histories(tt_control_t *control);

/* verdict.c */
tt_fault_t tt_judge(const tt_control_t *control);

/* stall.c */
void tt_begin_stall(tt_control_t *control, uint64_t call, uint64_t allgather, int peer,
                    double seconds, bool timed_out);
void tt_hear_roll_call(tt_control_t *control, const tt_control_message_t *message);
void tt_poll_stall(tt_control_t *control);

/* shrink.c */
void tt_hear_proposal(tt_control_t *control, const tt_control_message_t *message);
void tt_send_proposal(tt_control_t *control, tt_neighbour_t *newcomer);
void tt_poll_shrink(tt_control_t *control);

/* meet/guest.c */
void tt_hear_procs(tt_control_t *control, const tt_neighbour_t *sender,
                   const tt_control_message_t *message);

#endif
