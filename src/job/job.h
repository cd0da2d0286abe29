/* A job owns the costly things: the control plane, the transport and the progress thread. There is
 * one for each bootstrap. The communicators that derive from it share it, and it is freed with the
 * last of them. */
#ifndef TT_JOB_JOB_H
#define TT_JOB_JOB_H

#include "control/control.h"
#include "job/progress.h"
#include "job/tally.h"
#include "job/trace.h"

typedef struct {
    tt_settings_t settings;
    char name[TT_NAME_BYTES];
    tt_log_t log;
    tt_root_t root; /* where its ranks met, and where they meet again to restore it */
    tt_control_t *control;
    tt_job_transport_t *transport;
    tt_progress_thread_t progress;
    _Atomic int holders;
    _Atomic bool must_flush;
    tt_trace_t *trace; /* NULL unless TUTTI_TRACE is set */
    tt_tally_t tally;
} tt_job_t;

/* Local. The caller holds it. */
tutti_status_t tt_job_new(const tt_settings_t *settings, const char *name, tt_job_t **result);

/* Collective: joins the other ranks, and sets the links up. *world is set as soon as the ranks have
 * joined, even if this fails later. */
tutti_status_t tt_job_start(tt_job_t *job, tt_bootstrap_t *bootstrap,
                            const tt_monitor_options_t *options, tt_monitor_t **world);

tt_job_t *tt_job_hold(tt_job_t *job);

/* The last release leaves the job. If any release had `flush` set, it first waits a bounded time
 * until the peers have read all that was sent to them. */
void tt_job_release(tt_job_t *job, bool flush);

#endif
