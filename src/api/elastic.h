/* Taking new processes in: restoring a communicator, growing one, and keeping spares.
 *
 * All three go in attempts. The members first become a hidden communicator, the crew. They try to
 * make the new communicator, and then shrink the crew to agree on whether all of them have. So all
 * keep it, or all try again, or all give up with the same status, whoever dies meanwhile. */
#ifndef TT_API_ELASTIC_H
#define TT_API_ELASTIC_H

#include "api/comm.h"
#include "bootstrap/bootstrap.h"

typedef struct {
    tutti_comm_t **crew;   /* each agreement replaces it */
    tt_monitor_t *growing; /* NULL in a restore; else a fault of it ends the attempts */
    double seconds;
    double deadline;    /* a tt_run_time(), after which this rank wants no further attempt */
    tutti_comm_t *made; /* by the present attempt, or NULL */
    bool is_committed;
} tt_attempts_t;

/* Collective over the crew, after an attempt that gave this rank `status`. Frees `made` unless it
 * sets `is_committed`. TUTTI_OK without that calls for another attempt. */
tutti_status_t tt_attempts_conclude(tt_attempts_t *attempts, tutti_status_t status);

/* A barrier on the control plane, which counts as no call. If it fails, so does the communicator.
 */
tutti_status_t tt_comm_confirm(tutti_comm_t *comm);

/* The two ways of tutti_comm_create. */
tutti_status_t tt_comm_join_or_replace(tt_bootstrap_t *bootstrap, tutti_comm_t **comm);
tutti_status_t tt_comm_create_with_spares(tt_bootstrap_t *bootstrap, size_t spares,
                                          tutti_comm_t **comm);

/* The attempts of a restore whose crew is the pool of `failed`. */
tutti_status_t tt_restore_from_spares(tutti_comm_t *failed, tt_attempts_t *attempts);

#endif
