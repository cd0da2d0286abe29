/* A job's control plane. The ranks join through it, and one sleeping thread in each rank then
 * watches the others. It never touches the data path. What it keeps for each communicator is in
 * control/monitor.h. */
#ifndef TT_CONTROL_CONTROL_H
#define TT_CONTROL_CONTROL_H

#include "bootstrap/root.h"
#include "control/monitor.h"
#include "control/snapshot.h"

/* Joins the other ranks, and checks that they agree on size, name, version and the settings that
 * must agree. *world is the monitor of the communicator that has all the ranks. Whatever it
 * returns, it sets the bootstrap's `origin` and `is_called_off`, and leaves the rest for another
 * attempt. */
tutti_status_t tt_control_create(tt_bootstrap_t *bootstrap, const tt_monitor_options_t *options,
                                 tt_control_t **control, tt_monitor_t **world);

/* For a rank that cannot join because of tutti_last_error(). It briefly tries to tell the others,
 * so that they fail with its name. The settings may be only partly loaded. Keeps the last error. */
#define TT_DECLINE_SECONDS 2.0
void tt_control_decline(const tt_bootstrap_t *bootstrap);

/* For TUTTI_SUMMARY, right before the next. It waits up to 3 s for other ranks' figures. */
void tt_control_summarize(tt_control_t *control, const tt_tally_item_t *tallies, size_t count);

/* Tells the others that this process is leaving the job, and ends the thread. */
void tt_control_leave(tt_control_t *control);

/* Frees the monitors too. Without tt_control_leave first, the others see a death. NULL is allowed.
 */
void tt_control_destroy(tt_control_t *control);

/* The rest is safe from any thread. Ranks are those of the job. */

/* From now on the thread calls `tick` at least five times a second, holding no lock. */
void tt_control_set_tick(tt_control_t *control, void (*tick)(void *context), void *context);

/* Gives each rank's host. Hosts are numbered from 0, in the order of their lowest ranks. */
const int *tt_control_hosts(const tt_control_t *control, int *host_count);
const char *tt_control_host_name(const tt_control_t *control, int rank);

bool tt_control_is_gone(tt_control_t *control, int rank);

/* Asks a rank for a sign of life, and returns how many it has given so far. */
uint64_t tt_control_ping(tt_control_t *control, int rank);

#endif
