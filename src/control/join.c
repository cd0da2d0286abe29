#include "control/join.h"

#define DECLINE_SECONDS 2.0
#define RIVAL_SECONDS 0.25

static tutti_status_t begin(tt_join_t *join, const tutti_comm_params_t *params,
                            const tt_control_options_t *options)
{
    join->bootstrap.settings = options->settings;
    tt_identify(&join->bootstrap.identity);
    TT_TRY(tt_find_root(params, options->settings, &join->bootstrap.root));
    join->bootstrap.log = (tt_log_t){(tt_log_level_t)options->settings->log,
                                     join->bootstrap.root.rank, options->name};
    join->bootstrap.began_at = tt_run_time();
    join->bootstrap.deadline = join->bootstrap.began_at + options->settings->timeout;
    return TUTTI_OK;
}

/* Keeps the last error, which is the excuse. */
static void decline(tt_join_t *join)
{
    tt_settings_t settings = *join->bootstrap.settings;
    tt_ip_t ip;
    bool taken;

    tt_append(&join->reason, "%s", tutti_last_error());
    if (tt_interface_ip(settings.interface, &ip) != TUTTI_OK)
        *settings.interface = '\0';
    tt_control_destroy(join->control);
    join->control = NULL;
    join->bootstrap.settings = &settings;
    join->bootstrap.log.level = TT_LOG_ERROR;
    join->bootstrap.deadline = tt_run_time() + DECLINE_SECONDS;
    if (join->bootstrap.root.size > 1 && join->bootstrap.root.rank == 0)
        tt_join_as_server(join, &taken);
    else if (join->bootstrap.root.size > 1)
        tt_join_as_client(join);
    join->bootstrap.settings = NULL;
    tt_set_error("%s", join->reason.text);
}

/* If the listener is held by another rank 0 of this job, knocking there tells every rank so. */
static tutti_status_t confront_rival(tt_join_t *join, tutti_status_t status)
{
    tt_text_t in_use = {0};

    tt_append(&in_use, "%s", tutti_last_error());
    /* Whoever holds a port is most likely some other program, and not worth a long wait. */
    join->bootstrap.deadline =
        tt_run_time() + (join->bootstrap.root.is_file ? 2 * DECLINE_SECONDS : RIVAL_SECONDS);
    if (tt_join_as_client(join) == TUTTI_ERR_MISMATCH && join->answered)
        return tt_fail(TUTTI_ERR_MISMATCH, "%s (%s)", tutti_last_error(), in_use.text);
    return tt_fail(status, "%s", in_use.text);
}

static tutti_status_t meet(tt_join_t *join)
{
    bool taken = false;

    tt_config_describe(&join->control->options, join->bootstrap.root.size, &join->config);

    tutti_status_t status =
        join->bootstrap.root.rank == 0 ? tt_join_as_server(join, &taken) : tt_join_as_client(join);
    if (status == TUTTI_ERR_NO_MEMORY && join->bootstrap.root.rank > 0 && !join->answered)
        decline(join);
    return taken ? confront_rival(join, status) : status;
}

static tutti_status_t equip(tt_join_t *join, const tt_control_options_t *options)
{
    const tt_root_t *root = &join->bootstrap.root;

    TT_TRY(tt_control_new(options, root->rank, root->size, &join->control));
    if (root->size > 1)
        return tt_mesh_listen(join->control, root->port_count > 0 || root->is_file);
    join->control->procs[0] = join->control->self;
    join->control->proc_count = 1;
    return TUTTI_OK;
}

tutti_status_t tt_control_create(const tutti_comm_params_t *params,
                                 const tt_control_options_t *options, tt_control_t **control)
{
    tt_join_t join = {0};

    *control = NULL;
    TT_TRY(begin(&join, params, options));

    tutti_status_t status = equip(&join, options);
    if (status != TUTTI_OK) {
        decline(&join);
        return status;
    }
    if (join.bootstrap.root.size > 1)
        status = meet(&join);
    if (status == TUTTI_OK)
        status = tt_control_connect(join.control, join.root_netns);
    if (status != TUTTI_OK)
        return tt_control_abandon(join.control, status);
    *control = join.control;
    return TUTTI_OK;
}

void tt_control_decline(const tutti_comm_params_t *params, const tt_control_options_t *options,
                        tutti_status_t status)
{
    tt_control_options_t lenient = *options;
    tt_settings_t settings = *options->settings;
    tt_join_t join = {0};
    tt_text_t reason = {0};

    (void)status; /* to the others, it is a peer that failed */
    tt_append(&reason, "%s", tutti_last_error());
    if (!(settings.timeout > 0))
        settings.timeout = DECLINE_SECONDS;
    lenient.settings = &settings;

    bool found = begin(&join, params, &lenient) == TUTTI_OK;
    tt_set_error("%s", reason.text);
    if (found)
        decline(&join);
}
