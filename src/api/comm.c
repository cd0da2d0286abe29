/* Making and destroying communicators. */
#include <stdio.h>
#include <stdlib.h>

#include "api/check.h"

#define FIRST_PARAMS_SIZE TT_SIZE_THROUGH(tutti_comm_params_t, settings)
#define PARENT_LEARNS_SECONDS 0.5

static void free_comm(tutti_comm_t *comm)
{
    tt_engine_free(&comm->engine);
    tt_comm_free_windows(comm);
    free(comm);
}

/* *comm may be set, and must then be freed, even if this fails. */
static tutti_status_t new_comm(const tt_settings_t *settings, const char *name, tutti_comm_t **comm,
                               tt_control_options_t *options)
{
    *comm = calloc(1, sizeof **comm);
    if (!*comm)
        return tt_no_memory("a communicator");
    snprintf((*comm)->name, sizeof(*comm)->name, "%s", name);
    (*comm)->engine.settings = *settings;
    (*comm)->engine.on_am = tt_comm_deliver_am;
    return tt_engine_init(&(*comm)->engine, (*comm)->name, options);
}

static tutti_status_t inherit(tutti_comm_t *parent, tutti_comm_t **child,
                              tt_control_options_t *options)
{
    const tt_planner_t *theirs = &parent->engine.planner;

    TT_TRY(new_comm(&parent->engine.settings, parent->name, child, options));
    (*child)->engine.planner.user_op_count = theirs->user_op_count;
    memcpy((*child)->engine.planner.user_ops, theirs->user_ops, sizeof theirs->user_ops);
    return TUTTI_OK;
}

/* Gives the caller the communicator, or frees what there is of it. */
static tutti_status_t deliver(tutti_comm_t *comm, tutti_status_t status, tutti_comm_t **result)
{
    char reason[TT_ERROR_BYTES];

    if (status == TUTTI_OK) {
        *result = comm;
    } else if (comm) {
        snprintf(reason, sizeof reason, "%s", tutti_last_error());
        if (comm->engine.control)
            tt_control_leave(comm->engine.control, true);
        free_comm(comm);
        tt_set_error("%s", reason);
    }
    return status;
}

static tutti_status_t load_settings(const tutti_comm_params_t *params, tt_settings_t *settings)
{
    TT_TRY(tt_settings_load(params->settings, settings));
    if (!(params->timeout >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "timeout %g is not valid; allowed: 0 or more seconds",
                       params->timeout);
    if (params->timeout > 0)
        settings->timeout = params->timeout;
    if (strlen(params->name) >= TT_NAME_BYTES)
        return tt_fail(TUTTI_ERR_INVALID, "the name has %zu bytes; at most %d are allowed",
                       strlen(params->name), TT_NAME_BYTES - 1);
    return tt_selector_check(settings);
}

tutti_status_t tutti_comm_create(const tutti_comm_params_t *params, tutti_comm_t **comm)
{
    tutti_comm_params_t full = {.struct_size = sizeof full};
    tt_settings_t settings = {0};
    tt_control_options_t options;
    tutti_comm_t *made = NULL;

    TT_TRY(tt_check_given("comm", comm));
    *comm = NULL;
    if (params)
        TT_TRY(
            tt_read_struct("tutti_comm_params_t", params, FIRST_PARAMS_SIZE, &full, sizeof full));
    if (!full.name)
        full.name = "";

    tutti_status_t status = load_settings(&full, &settings);
    if (status == TUTTI_OK)
        status = new_comm(&settings, full.name, &made, &options);
    if (status == TUTTI_OK)
        status = tt_control_create(&full, &options, &made->engine.control);
    else
        tt_control_decline(&full, &(tt_control_options_t){.settings = &settings, .name = full.name},
                           status);
    if (status == TUTTI_OK)
        status = tt_engine_connect(&made->engine);
    return deliver(made, status, comm);
}

static tutti_status_t prepare_split(tutti_comm_t *comm, int color, tutti_comm_t **result,
                                    tutti_comm_t **part, tt_control_options_t *options)
{
    TT_TRY(tt_check_given("part", result));
    *result = NULL;
    if (color < TUTTI_NO_COLOR)
        return tt_fail(TUTTI_ERR_INVALID,
                       "color %d is not valid; allowed: 0 or more, or TUTTI_NO_COLOR", color);
    return inherit(comm, part, options);
}

/* The caller never sees the part, so the parent's words for a death are the ones that make sense.
 */
static tutti_status_t explain_failed_part(tutti_comm_t *parent, tutti_status_t status)
{
    double patience = status == TUTTI_ERR_PEER_FAILED ? PARENT_LEARNS_SECONDS : 0;

    if (tt_control_await_fault(parent->engine.control, patience) != TUTTI_OK)
        return tt_engine_report_fault(&parent->engine);
    return tt_fail(status, "tutti_comm_split, with ranks numbered as in the new part: %s",
                   tutti_last_error());
}

tutti_status_t tutti_comm_split(tutti_comm_t *comm, int color, int key, tutti_comm_t **part)
{
    tt_control_options_t options;
    tutti_comm_t *made = NULL;
    tt_setup_t setup;

    TT_TRY(tt_check_given("comm", comm));
    tutti_status_t status = prepare_split(comm, color, part, &made, &options);
    if (status != TUTTI_OK)
        return deliver(made, tt_comm_refuse(comm, tt_failed_in("comm_split", status)), part);

    /* The control plane does the work. The barrier makes it a numbered call like any other. */
    tt_engine_enter(&comm->engine);
    tt_setup_begin(&setup, &comm->engine, TT_CALL_SPLIT, 0);
    status = tt_setup_end(&setup, tt_setup_barrier(&setup));
    tt_engine_leave(&comm->engine);
    if (status != TUTTI_OK)
        return deliver(made, status, part);
    status = tt_control_split(comm->engine.control, color, key, &options, &made->engine.control);
    if (status == TUTTI_OK && color == TUTTI_NO_COLOR) {
        free_comm(made);
        return TUTTI_OK;
    }
    if (status == TUTTI_OK)
        status = tt_engine_connect(&made->engine);
    return deliver(made, status == TUTTI_OK ? status : explain_failed_part(comm, status), part);
}

tutti_status_t tutti_comm_shrink(tutti_comm_t *failed, tutti_comm_t **survivors)
{
    tt_control_options_t options;
    tutti_comm_t *made = NULL;

    TT_TRY(tt_check_given("failed", failed));
    TT_TRY(tt_check_given("survivors", survivors));
    *survivors = NULL;
    atomic_store(&failed->engine.fault_reported, true);

    /* A rank that dies while the survivors connect is left out by another round. One that is quick
     * to shrink again is joined there. */
    for (tutti_comm_t *from = failed;; from = made) {
        tutti_status_t status = inherit(from, &made, &options);

        if (status == TUTTI_OK)
            status = tt_control_shrink(from->engine.control, &options, &made->engine.control);
        if (from != failed)
            deliver(from, TUTTI_ERR_PEER_FAILED, NULL);
        if (status != TUTTI_OK)
            return deliver(made, status, survivors);
        status = tt_engine_connect(&made->engine);
        bool overtaken =
            status == TUTTI_ERR_ABORTED && tt_control_is_shrinking(made->engine.control);
        if (status != TUTTI_ERR_PEER_FAILED && !overtaken)
            return deliver(made, status, survivors);
    }
}

tutti_status_t tutti_comm_destroy(tutti_comm_t *comm)
{
    /* A forked child, say in an exit handler, must not take down what its parent uses. */
    if (!comm || tt_control_is_inherited(comm->engine.control))
        return TUTTI_OK;
    tt_comm_destroy_extensions(comm);
    tutti_status_t status = tt_engine_close(&comm->engine);
    free_comm(comm);
    return status;
}

tutti_status_t tutti_comm_refuse(tutti_comm_t *comm, const char *reason)
{
    TT_TRY(tt_check_given("comm", comm));
    return tt_comm_refuse(comm,
                          tt_fail(TUTTI_ERR_INVALID, "%s", reason ? reason : "no reason given"));
}

tutti_status_t tutti_comm_abort(tutti_comm_t *comm)
{
    char text[64];

    TT_TRY(tt_check_given("comm", comm));
    snprintf(text, sizeof text, "rank %d called tutti_comm_abort", comm->engine.rank);
    atomic_store(&comm->engine.fault_reported, true);
    tt_control_raise(comm->engine.control, TUTTI_ERR_ABORTED, text);
    return TUTTI_OK;
}
