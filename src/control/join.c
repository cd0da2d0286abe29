#include "control/join.h"

#define SECOND_ROOT_SECONDS 0.25

/* Keeps the last error, which is the reason that it gives. */
static void decline(tt_join_t *join)
{
    tt_settings_t settings = *join->bootstrap.settings;
    tt_ip_t ip;
    bool taken;

    /* Members tell each other in the job that they already have. */
    if (join->bootstrap.is_member)
        return;
    tt_append(&join->reason, "%s", tutti_last_error());
    if (tt_interface_ip(settings.interface, &ip) != TUTTI_OK)
        *settings.interface = '\0';
    tt_control_destroy(join->control);
    join->control = NULL;
    join->bootstrap.settings = &settings;
    join->bootstrap.log.level = TT_LOG_ERROR;
    join->bootstrap.deadline = tt_run_time() + TT_DECLINE_SECONDS;
    if (join->bootstrap.root.size > 1 && join->bootstrap.root.rank == 0)
        tt_join_as_server(join, &taken);
    else if (join->bootstrap.root.size > 1)
        tt_join_as_client(join);
    join->bootstrap.settings = NULL;
    tt_set_error("%s", join->reason.text);
}

/* If another rank 0 of this job listens at the root address, joining it tells every rank so. */
static tutti_status_t report_second_root(tt_join_t *join, tutti_status_t status)
{
    tt_text_t in_use = {0};

    tt_append(&in_use, "%s", tutti_last_error());
    /* Whoever holds a port is most likely some other program, and not worth a long wait. */
    join->bootstrap.deadline =
        tt_run_time() +
        (join->bootstrap.root.is_file ? 2 * TT_DECLINE_SECONDS : SECOND_ROOT_SECONDS);
    if (tt_join_as_client(join) == TUTTI_ERR_MISMATCH && join->answered)
        return tt_fail(TUTTI_ERR_MISMATCH, "%s (%s)", tutti_last_error(), in_use.text);
    return tt_fail(status, "%s", in_use.text);
}

static tutti_status_t run(tt_join_t *join)
{
    bool taken = false;

    tt_config_describe(&join->bootstrap, &join->config);

    tutti_status_t status =
        join->bootstrap.root.rank == 0 ? tt_join_as_server(join, &taken) : tt_join_as_client(join);
    if (status == TUTTI_ERR_NO_MEMORY && join->bootstrap.root.rank > 0 && !join->answered)
        decline(join);
    return taken ? report_second_root(join, status) : status;
}

static tutti_status_t open_control(tt_join_t *join, const tt_monitor_options_t *options)
{
    const tt_root_t *root = &join->bootstrap.root;

    TT_TRY(
        tt_control_new(join->bootstrap.settings, options, root->rank, root->size, &join->control));
    if (root->size > 1)
        return tt_mesh_listen(join->control, root->port_count > 0 || root->is_file);
    join->control->procs.all[0] = join->control->procs.self;
    join->control->procs.known = 1;
    return TUTTI_OK;
}

void tt_hear_origin(tt_control_t *control, const tt_neighbour_t *sender, uint64_t origin)
{
    if (control->tree.origin)
        return;
    control->tree.origin = origin;
    tt_mesh_send(control, sender, TT_ORIGIN, &origin, NULL, 0);
}

void tt_send_procs(tt_control_t *control, uint64_t first, const void *procs, size_t count)
{
    for (tt_neighbour_t *child = control->mesh.neighbours; child; child = child->next)
        if (child->is_child && child->greeted && !child->dropped)
            tt_control_message_send(&child->connection, TT_PROCS, &first, procs,
                                    count * sizeof(tt_proc_t));
}

/* A rank that was admitted before any member came hears of the origin through the tree. */
static uint64_t known_origin(const tt_join_t *join)
{
    uint64_t origin = join->bootstrap.origin;

    if (!origin && join->control) {
        tt_control_lock(join->control);
        origin = join->control->tree.origin;
        tt_control_unlock(join->control);
    }
    return origin;
}

tutti_status_t tt_control_create(tt_bootstrap_t *bootstrap, const tt_monitor_options_t *options,
                                 tt_control_t **control, tt_monitor_t **world)
{
    if (!bootstrap->is_member)
        bootstrap->origin = 0;
    *control = NULL;

    tt_join_t join = {.bootstrap = *bootstrap};
    tutti_status_t status = open_control(&join, options);
    if (status != TUTTI_OK) {
        decline(&join);
        tt_control_destroy(join.control);
        return status;
    }
    if (join.bootstrap.root.size > 1)
        status = run(&join);
    bootstrap->origin = known_origin(&join);
    bootstrap->is_called_off = join.bootstrap.is_called_off;
    if (status == TUTTI_OK)
        status = tt_control_connect(join.control, join.root_netns);
    if (status != TUTTI_OK)
        return tt_control_abandon(join.control, status);
    *control = join.control;
    *world = join.control->monitors.world;
    return TUTTI_OK;
}

void tt_control_decline(const tt_bootstrap_t *bootstrap)
{
    tt_join_t join = {.bootstrap = *bootstrap};

    decline(&join);
}
