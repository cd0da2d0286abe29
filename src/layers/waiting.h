/* A wait that no communicator watches, such as for a registry or a thread. It keeps the same
 * promises: one warning after TUTTI_WARN_AFTER, and an end at the timeout. */
#ifndef TT_LAYERS_WAITING_H
#define TT_LAYERS_WAITING_H

#include "util/log.h"
#include "util/settings.h"

typedef struct {
    tt_log_t log;
    double since; /* a tt_run_time() */
    double timeout;
    double warn_after; /* INFINITY once it has warned */
} tt_waiting_t;

/* `rank` (or -1) and `name` (or NULL) begin the warning. */
tt_waiting_t tt_waiting_begin(const tt_settings_t *settings, int rank, const char *name,
                              double timeout);

/* The same with a communicator's settings, and no timeout. */
tt_waiting_t tt_waiting_begin_on(const tutti_comm_t *comm);

double tt_waiting_seconds(const tt_waiting_t *waiting);

/* Returns false once the time is up. The format completes the warning "has waited 60 s for ".
 * Call it at least every TT_LONGEST_SLEEP. */
bool tt_waiting_goes_on(tt_waiting_t *waiting, const char *format, ...) TT_PRINTF(2, 3);

/* Sleeps between two polls, for longer the longer it has waited. Returns true, to stand in a loop's
 * condition. */
bool tt_waiting_pause(const tt_waiting_t *waiting);

#endif
