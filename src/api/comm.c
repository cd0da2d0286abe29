/* Making and destroying communicators. */
#include <stdio.h>
#include <stdlib.h>

#include "api/check.h"
#include "api/elastic.h"
#include "util/process.h"

#define FIRST_PARAMS_SIZE TT_SIZE_THROUGH(tutti_comm_params_t, settings)

static void free_comm(tutti_comm_t *comm)
{
    tt_comm_discard(&comm->survivors);
    tt_comm_discard(&comm->pool);
    tt_engine_free(&comm->engine);
    tt_comm_free_windows(comm);
    tt_comm_free_subset_counts(comm);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}

tutti_status_t tt_comm_new(tt_job_t *job, tutti_comm_t *parent, const char *name,
                           tutti_comm_t **result, tt_monitor_options_t *options)
{
    tutti_comm_t *comm = *result = tt_calloc_sparse(sizeof *comm);

    if (!comm)
        return tt_no_memory("a communicator");
    pthread_mutex_init(&comm->lock, NULL);
    comm->engine.on_am = tt_comm_deliver_am;
    if (parent) {
        const tt_engine_t *theirs = &parent->engine;

        tt_engine_enter(&parent->engine);
        comm->engine.planner.user_op_count = theirs->planner.user_op_count;
        memcpy(comm->engine.planner.user_ops, theirs->planner.user_ops,
               (size_t)theirs->planner.user_op_count * sizeof(tt_user_op_t));
        comm->engine.idle = theirs->idle;
        comm->engine.idle_context = theirs->idle_context;
        tt_engine_leave(&parent->engine);
    }
    return tt_engine_init(&comm->engine, tt_job_hold(job), name, options);
}

void tt_comm_discard(tutti_comm_t **comm)
{
    if (!*comm)
        return;

    tt_text_t reason = {0};
    tt_append(&reason, "%s", tutti_last_error());
    if ((*comm)->engine.monitor)
        tt_monitor_leave((*comm)->engine.monitor, true);
    free_comm(*comm);
    *comm = NULL;
    tt_set_error("%s", reason.text);
}

tutti_status_t tt_comm_deliver(tutti_comm_t *comm, tutti_status_t status, tutti_comm_t **result)
{
    if (status == TUTTI_OK) {
        *result = comm;
        return status;
    }
    /* Other ranks may have succeeded, and must not wait for this one. */
    if (comm && comm->engine.monitor && !tt_engine_has_fault(&comm->engine))
        tt_engine_raise(&comm->engine, status);
    tt_comm_discard(&comm);
    return status;
}

static tutti_status_t check_name(const char *name)
{
    if (strlen(name) >= TT_NAME_BYTES)
        return tt_fail(TUTTI_ERR_INVALID, "the name has %zu bytes; at most %d are allowed",
                       strlen(name), TT_NAME_BYTES - 1);
    return TUTTI_OK;
}

static tutti_status_t load_settings(const tutti_comm_params_t *params, tt_settings_t *settings)
{
    TT_TRY(tt_settings_load(params->settings, settings));
    if (!(params->timeout >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "timeout %g is not valid; allowed: 0 or more seconds",
                       params->timeout);
    if (params->timeout > 0)
        settings->timeout = params->timeout;
    TT_TRY(check_name(params->name));
    return tt_selector_check(settings);
}

/* Tells the other ranks why this one cannot come, if it can find them. Returns `status`. */
static tutti_status_t decline(const tutti_comm_params_t *params, tt_settings_t *settings,
                              tutti_status_t status)
{
    tt_bootstrap_t bootstrap;
    tt_text_t reason = {0};

    tt_append(&reason, "%s", tutti_last_error());
    if (!(settings->timeout > 0))
        settings->timeout = TT_DECLINE_SECONDS;

    bool found = tt_bootstrap_begin(&bootstrap, params, settings, "") == TUTTI_OK;
    tt_set_error("%s", reason.text);
    if (found)
        tt_control_decline(&bootstrap);
    return status;
}

tutti_status_t tt_comm_join(tt_bootstrap_t *bootstrap, tutti_comm_t *parent, tutti_comm_t **world)
{
    tt_monitor_options_t options;
    tutti_comm_t *made = NULL;
    tt_job_t *job = NULL;

    tutti_status_t status = tt_job_new(bootstrap->settings, bootstrap->log.name, &job);
    if (status == TUTTI_OK)
        status = tt_comm_new(job, parent, job->name, &made, &options);
    tt_job_release(job, false);
    if (status == TUTTI_OK)
        status = tt_job_start(made->engine.job, bootstrap, &options, &made->engine.monitor);
    else
        tt_control_decline(bootstrap);
    if (status == TUTTI_OK)
        status = tt_engine_connect_out_of_band(&made->engine, NULL);
    return tt_comm_deliver(made, status, world);
}

tutti_status_t tutti_comm_create(const tutti_comm_params_t *params, tutti_comm_t **comm)
{
    tutti_comm_params_t full = {.struct_size = sizeof full};
    tt_settings_t settings = {0};
    tt_bootstrap_t bootstrap;

    TT_TRY(tt_check_given("comm", comm));
    *comm = NULL;
    tt_reserve_standard_streams();
    if (params)
        TT_TRY(
            tt_read_struct("tutti_comm_params_t", params, FIRST_PARAMS_SIZE, &full, sizeof full));
    if (!full.name)
        full.name = "";

    tutti_status_t status = load_settings(&full, &settings);
    if (status != TUTTI_OK)
        return decline(&full, &settings, status);
    TT_TRY(tt_bootstrap_begin(&bootstrap, &full, &settings, full.name));
    if (full.spares > 0)
        return tt_comm_create_with_spares(&bootstrap, full.spares, comm);
    return tt_comm_join_or_replace(&bootstrap, comm);
}

tutti_status_t tutti_comm_destroy(tutti_comm_t *comm)
{
    /* A forked child, say in an exit handler, must not take down what its parent uses. */
    if (!comm || tt_is_inherited(comm->engine.fork_mark))
        return TUTTI_OK;
    tt_comm_destroy_extensions(comm);

    tutti_status_t status = tt_engine_close(&comm->engine);
    free_comm(comm);
    return status;
}

tutti_status_t tutti_comm_set_name(tutti_comm_t *comm, const char *name)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("name", name));
    TT_TRY(check_name(name));
    tt_engine_enter(&comm->engine);
    tt_engine_set_name(&comm->engine, name);
    tt_engine_leave(&comm->engine);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_set_idle(tutti_comm_t *comm, tutti_idle_fn idle, void *context)
{
    TT_TRY(tt_check_comm("comm", comm));
    tt_engine_enter(&comm->engine);
    tt_engine_set_idle(&comm->engine, idle, context);
    tt_engine_leave(&comm->engine);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_set_eager(tutti_comm_t *comm, bool eager)
{
    TT_TRY(tt_check_comm("comm", comm));
    tt_engine_enter(&comm->engine);
    comm->engine.client.is_eager = eager;
    tt_engine_hand_over(&comm->engine);
    tt_engine_leave(&comm->engine);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_refuse(tutti_comm_t *comm, const char *reason)
{
    TT_TRY(tt_check_comm("comm", comm));
    return tt_comm_refuse(comm,
                          tt_fail(TUTTI_ERR_INVALID, "%s", reason ? reason : "no reason given"));
}

static tutti_status_t abort_comm(tutti_comm_t *comm, const char *separator, const char *reason)
{
    tt_text_t text = {0};

    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("reason", reason));
    tt_append(&text, "%s%s%.*s", tt_engine_who(&comm->engine, comm->engine.rank).text, separator,
              TUTTI_MAX_REASON_BYTES, reason);
    atomic_store(&comm->engine.fault_reported, true);
    tt_monitor_raise(comm->engine.monitor, TUTTI_ERR_ABORTED, text.text);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_abort(tutti_comm_t *comm)
{
    return abort_comm(comm, " ", "called tutti_comm_abort");
}

tutti_status_t tutti_comm_abort_with(tutti_comm_t *comm, const char *reason)
{
    return abort_comm(comm, ": ", reason);
}
