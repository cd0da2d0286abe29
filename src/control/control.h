/* The control plane: ranks meet through it, and one sleeping thread a rank then watches the others.
 * It never touches the data path. */
#ifndef TT_CONTROL_CONTROL_H
#define TT_CONTROL_CONTROL_H

#include "control/journal.h"
#include "util/log.h"
#include "util/settings.h"

typedef struct tt_control tt_control_t;

/* The memory that the engine and the control thread share. It starts zeroed. */
typedef struct {
    /* 0 while all is well. After a fault, the first call that cannot succeed: a mismatch spares the
     * calls before it, and any other fault gives 1. It can fall again, but never rises. */
    _Atomic uint64_t failed_from;
    tt_journal_t journal;
} tt_watch_t;

/* What the pointers lead to must outlive the control plane. */
typedef struct {
    const tt_settings_t *settings; /* with the timeout of the params in it */
    const char *name;              /* never NULL */
    tt_watch_t *watch;
    void (*wake)(void *context); /* after a fault, or when a rank leaves; must take no lock */
    void *wake_context;
} tt_control_options_t;

/* Meets the other ranks in the way that `params` (never NULL, full size) asks for, and checks that
 * they agree on size, name, version and the settings that must agree. */
tutti_status_t tt_control_create(const tutti_comm_params_t *params,
                                 const tt_control_options_t *options, tt_control_t **control);

/* For a rank that cannot join because of tutti_last_error(): briefly tries to tell the others, so
 * that they fail with its name. The settings may be only partly loaded. Keeps the last error. */
void tt_control_decline(const tutti_comm_params_t *params, const tt_control_options_t *options,
                        tutti_status_t status);

/* Collective. TUTTI_NO_COLOR gets NULL. */
tutti_status_t tt_control_split(tt_control_t *parent, int color, int key,
                                const tt_control_options_t *options, tt_control_t **part);

/* Collective over the survivors, who all get the same members. Raises a fault on `failed` if it has
 * none. If the new control plane fails while its data path is being set up, it is shrunk in turn.
 */
tutti_status_t tt_control_shrink(tt_control_t *failed, const tt_control_options_t *options,
                                 tt_control_t **survivors);

/* Tells the others that this rank is done, which is no fault unless they call more collectives than
 * it did. Unless `verified` says that its last call heard from everyone, first waits a bounded time
 * for the others to reach that call and compare it. Returns the fault, if there is one. */
tutti_status_t tt_control_leave(tt_control_t *control, bool verified);

/* Without tt_control_leave first, the others see a death. NULL is allowed. */
void tt_control_destroy(tt_control_t *control);

/* Collective, for setting up the data path: `bytes` is the same everywhere. Ends on a fault. */
tutti_status_t tt_control_allgather(tt_control_t *control, const void *mine, size_t bytes,
                                    void *all);

/* The rest is safe from any thread. */

/* True in a forked child, which has neither the thread nor the sockets, and may have the lock in
 * any state. */
bool tt_control_is_inherited(const tt_control_t *control);

int tt_control_rank(const tt_control_t *control);
int tt_control_size(const tt_control_t *control);

/* Hosts are numbered from 0, by their lowest rank. Ranks share one if host name and boot id match.
 */
const int *tt_control_hosts(const tt_control_t *control, int *host_count);
const char *tt_control_host_name(const tt_control_t *control, int rank);

/* TUTTI_OK, or the first fault's status with its text as this thread's last error. */
tutti_status_t tt_control_fault(tt_control_t *control);

/* The same, after waiting up to `seconds` for one. */
tutti_status_t tt_control_await_fault(tt_control_t *control, double seconds);

/* Returns how many there are; stores up to `capacity`, in rising order. */
int tt_control_failed_ranks(tt_control_t *control, int *ranks, int capacity);

bool tt_control_has_left(tt_control_t *control, int rank);

/* Whether any rank is known to have begun to shrink it. */
bool tt_control_is_shrinking(tt_control_t *control);

/* Raises a fault here before it returns, and then on every rank. `text` names "rank N". */
void tt_control_raise(tt_control_t *control, tutti_status_t status, const char *text);

/* The data path saw something wrong with `peer`: TUTTI_ERR_MISMATCH for a wrong signature in `call`
 * (0 outside collectives), TUTTI_ERR_PEER_FAILED for a broken link. Returns at once. Within a
 * second there is a fault: the true cause if the control plane finds one, and `text` if not. */
void tt_control_suspect(tt_control_t *control, tutti_status_t status, int peer, uint64_t call,
                        const char *text);

/* This rank has waited `seconds` in `call`, or for `peer` if call is 0. Returns at once. Finds out
 * who is missing and what they last completed; then logs that as a warning or, if `timed_out`,
 * raises TUTTI_ERR_TIMEOUT with it within a second. */
void tt_control_stalled(tt_control_t *control, uint64_t call, int peer, double seconds,
                        bool timed_out);

/* Keeps why the call about to be journalled as TT_CALL_REFUSED was refused, to tell the ranks that
 * were not. */
void tt_control_note_refusal(tt_control_t *control, uint64_t call, const char *text);

#endif
