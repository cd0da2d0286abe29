/* What the control plane does for one communicator: it spreads faults, compares the ranks' calls,
 * explains long waits, and lets survivors agree on who they are. Ranks here are the communicator's.
 * Everything is safe from any thread. */
#ifndef TT_CONTROL_MONITOR_H
#define TT_CONTROL_MONITOR_H

#include "control/activity.h"
#include "control/journal.h"
#include "util/log.h"
#include "util/text.h"

typedef struct tt_control tt_control_t;
typedef struct tt_monitor tt_monitor_t;

/* The memory that a communicator's engine and the control thread share. It starts zeroed. */
typedef struct {
    /* 0 while all is well. After a fault, the first call that cannot succeed: a mismatch spares the
     * calls before it, and any other fault gives 1. It can fall again, but never rises. */
    _Atomic uint64_t failed_from;
    _Atomic bool any_left; /* some rank has destroyed the communicator */
    tt_journal_t journal;
    tt_activity_t activity;
} tt_watch_t;

/* The monitor copies the name. It uses the rest until tt_monitor_release. */
typedef struct {
    const char *name;
    tt_watch_t *watch;
    void (*wake)(void *context); /* after a fault, or when a rank leaves; must not call back */
    void (*idle)(void *context); /* may be NULL; called often while a function here waits */
    void *context;
} tt_monitor_options_t;

/* Local. The monitor of a new communicator, whose rank i is ranks[i] of `parent`. All its ranks
 * pass the same `label`, which no other communicator of theirs from that parent has had. */
tutti_status_t tt_monitor_open(tt_monitor_t *parent, uint64_t label, const int *ranks, int size,
                               const tt_monitor_options_t *options, tt_monitor_t **monitor);

/* What a rank wants from a shrink. The highest motion among the survivors is carried. The first
 * three end an attempt to restore or grow a communicator, and the last two follow a fault. */
typedef enum {
    TT_MOTION_COMMIT,
    TT_MOTION_RETRY,
    TT_MOTION_GIVE_UP, /* plus the tutti_status_t to return */
    TT_MOTION_RESTORE = TT_MOTION_GIVE_UP + TUTTI_ERR_ABORTED + 1,
    TT_MOTION_SHRINK
} tt_motion_t;

/* Collective over the survivors, who all get the same members and the same *motion. Raises a fault
 * on `failed` if it has none. If a member has died meanwhile, *survivors has failed too, and can be
 * shrunk in turn. */
tutti_status_t tt_monitor_shrink(tt_monitor_t *failed, tt_motion_t *motion,
                                 const tt_monitor_options_t *options, tt_monitor_t **survivors);

/* Sleeps without a time limit. Returns true once this rank should call tt_monitor_shrink, and false
 * once all of `job_ranks` are gone from the communicator. */
bool tt_monitor_await_shrink(tt_monitor_t *monitor, const int *job_ranks, int count);

/* Collective, for communicators that have no data path yet. `bytes` is the same on every rank. A
 * fault ends it, and so does one of `parent`, which may be NULL. */
tutti_status_t tt_monitor_allgather(tt_monitor_t *monitor, tt_monitor_t *parent, const void *mine,
                                    size_t bytes, void *all);
tutti_status_t tt_monitor_barrier(tt_monitor_t *monitor);

/* Tells the others that this rank is done, which is no fault unless they call more collectives than
 * it did. Unless `verified` says that its last call heard from everyone, it first waits a bounded
 * time for the others to reach that call and compare it. Returns the fault, if there is one. */
tutti_status_t tt_monitor_leave(tt_monitor_t *monitor, bool verified);

/* The caller is done with it. It goes on passing messages until all its ranks have left. */
void tt_monitor_release(tt_monitor_t *monitor);

/* ---- Who is who ---- */

int tt_monitor_rank(const tt_monitor_t *monitor);
int tt_monitor_size(const tt_monitor_t *monitor);
bool tt_monitor_is_world(const tt_monitor_t *monitor);
const int *tt_monitor_job_ranks(const tt_monitor_t *monitor);
int tt_rank_of(const tt_monitor_t *monitor, int job_rank); /* TT_NOBODY if it is no member */
/* Not 0, the same on all its ranks, and different for each communicator of each job. */
uint64_t tt_monitor_number(const tt_monitor_t *monitor);
void tt_monitor_set_name(tt_monitor_t *monitor, const char *name);

/* `idle` is as in the options. */
void tt_monitor_set_idle(tt_monitor_t *monitor, void (*idle)(void *context));

/* "rank 1", or in a part "rank 1 of NAME (job rank 3, pid P on host H)". */
tt_who_t tt_monitor_who(tt_monitor_t *monitor, int rank);

/* ---- Faults ---- */

/* TUTTI_OK, or the first fault's status with its text as this thread's last error. */
tutti_status_t tt_monitor_fault(tt_monitor_t *monitor);

/* The same for an operation that the fault has ended. If the fault is the timeout of another
 * operation, the text says what this one was. */
tutti_status_t tt_monitor_fault_in(tt_monitor_t *monitor, const tt_wait_t *wait);

/* Returns how many there are; stores up to `capacity`, in rising order. */
int tt_monitor_failed_ranks(tt_monitor_t *monitor, int *ranks, int capacity);
bool tt_monitor_has_left(tt_monitor_t *monitor, int rank);

/* Whether any rank is known to have begun to shrink the communicator. */
bool tt_monitor_is_shrinking(tt_monitor_t *monitor);

/* Whether `rank` is shrinking another communicator, and waits there for this rank. If so, *why says
 * that. */
bool tt_monitor_is_awaited_by(tt_monitor_t *monitor, int rank, tt_text_t *why);

/* Raises a fault here before it returns, and then on every rank. */
void tt_monitor_raise(tt_monitor_t *monitor, tutti_status_t status, const char *text);

/* The data path saw something wrong: TUTTI_ERR_MISMATCH for a wrong signature in `call` (0 outside
 * collectives), or TUTTI_ERR_PEER_FAILED for a broken link. Returns at once. Within a second there
 * is a fault: the true cause if the control plane finds one, and `text` if not. */
void tt_monitor_suspect(tt_monitor_t *monitor, tutti_status_t status, uint64_t call,
                        const char *text);

/* This rank has waited `seconds`. Returns at once. The monitor finds out who is missing, what
 * they last completed, and why. It logs that as a warning or, if `timed_out`, raises
 * TUTTI_ERR_TIMEOUT with it. That takes milliseconds, or up to a second if a rank is stopped. */
void tt_monitor_stalled(tt_monitor_t *monitor, const tt_wait_t *wait, double seconds,
                        bool timed_out);

/* Keeps why the call about to be journalled as TT_CALL_REFUSED was refused, to tell the ranks whose
 * calls were not. */
void tt_monitor_note_refusal(tt_monitor_t *monitor, uint64_t call, const char *text);

#endif
