/* A control plane's life, and the questions about the job that it answers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/monitor_state.h"

static tutti_status_t make_tables(tt_control_t *control, const tt_monitor_options_t *options)
{
    size_t size = (size_t)control->size;

    control->procs.all = calloc(size, sizeof *control->procs.all);
    control->procs.hosts = calloc(size, sizeof *control->procs.hosts);
    if (!tt_roster_init(&control->roster, control->size) || !control->procs.all ||
        !control->procs.hosts)
        return tt_no_memory("the control plane");

    int *job_ranks = malloc(size * sizeof *job_ranks);
    for (int rank = 0; job_ranks && rank < control->size; rank++)
        job_ranks[rank] = rank;
    return tt_monitor_new(control, 0, job_ranks, control->size, options, &control->monitors.world);
}

tutti_status_t tt_control_new(const tt_settings_t *settings, const tt_monitor_options_t *options,
                              int rank, int size, tt_control_t **control)
{
    tt_control_t *made = calloc(1, sizeof *made);
    tt_identity_t identity;

    if (!made)
        return tt_no_memory("the control plane");
    made->settings = *settings;
    made->rank = rank;
    made->size = size;
    pthread_mutex_init(&made->lock, NULL);
    tt_cond_init(&made->changed);
    made->thread = (tt_control_thread_t){.doorbell = -1, .quit_by = TT_NEVER};
    made->tree.parent = TT_NOBODY;
    made->mesh.reserved_port = -1;
    made->mesh.repair_at = TT_NEVER;
    STAILQ_INIT(&made->monitors.early);
    tt_identify(&identity);
    made->procs.self = (tt_proc_t){.host = identity.host, .netns = identity.netns, .pid = getpid()};
    memcpy(made->procs.self.host_name, identity.name, sizeof identity.name);

    tutti_status_t status = make_tables(made, options);
    if (status == TUTTI_OK)
        *control = made;
    else
        tt_control_destroy(made);
    return status;
}

static int compare_hosts(const void *left, const void *right, void *argument)
{
    const tt_proc_t *procs = argument;
    int a = *(const int *)left;
    int b = *(const int *)right;

    return procs[a].host != procs[b].host ? (procs[a].host > procs[b].host ? 1 : -1) : a - b;
}

/* Sorting by host finds the lowest rank of each, whose number the others on that host then take. */
static void number_hosts(tt_procs_t *procs, int size, int *order)
{
    int *hosts = procs->hosts;
    int lowest = 0;

    for (int rank = 0; rank < size; rank++)
        order[rank] = rank;
    qsort_r(order, (size_t)size, sizeof *order, compare_hosts, procs->all);
    for (int i = 0; i < size; i++) {
        if (i == 0 || procs->all[order[i]].host != procs->all[lowest].host)
            lowest = order[i];
        hosts[order[i]] = lowest;
    }
    for (int rank = 0; rank < size; rank++)
        hosts[rank] = hosts[rank] == rank ? procs->host_count++ : hosts[hosts[rank]];
}

static tutti_status_t connect_mesh(tt_control_t *control, uint64_t root_netns)
{
    if (control->size == 1)
        return TUTTI_OK;
    for (int rank = 0; rank < control->size; rank++)
        if (control->procs.all[rank].netns != control->procs.self.netns)
            TT_TRY(tt_mesh_listen_on_tcp(control));
    tt_close(&control->mesh.reserved_port);
    tt_mesh_connect(control, root_netns);
    return TUTTI_OK;
}

tutti_status_t tt_control_connect(tt_control_t *control, uint64_t root_netns)
{
    int *scratch = malloc((size_t)control->size * sizeof *scratch);

    if (!scratch)
        return tt_no_memory("the control plane");
    tt_control_lock(control);
    number_hosts(&control->procs, control->size, scratch);

    tutti_status_t status = connect_mesh(control, root_netns);
    tt_control_unlock(control);
    free(scratch);
    TT_TRY(status);
    return tt_monitor_barrier(control->monitors.world);
}

static void join_thread(tt_control_t *control)
{
    if (control->thread.exists)
        pthread_join(control->thread.id, NULL);
    control->thread.exists = false;
}

void tt_control_leave(tt_control_t *control)
{
    tt_control_lock(control);
    tt_control_quit(control);
    tt_control_unlock(control);
    join_thread(control);
}

tutti_status_t tt_control_abandon(tt_control_t *control, tutti_status_t status)
{
    if (control && control->thread.exists) {
        tt_fault_t fault =
            tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s could not join: %s",
                          control->rank, control->procs.self.host_name, tutti_last_error());

        tt_control_lock(control);
        tt_take_fault(control->monitors.world, &fault);
        tt_control_unlock(control);
        tt_control_leave(control);
    }
    tt_control_destroy(control);
    return status;
}

void tt_control_destroy(tt_control_t *control)
{
    if (!control)
        return;
    tt_control_lock(control);
    tt_timer_arm(control, &control->thread.quit_by, 0);
    tt_control_unlock(control);
    join_thread(control);
    tt_mesh_close(control);
    tt_close(&control->thread.doorbell);
    tt_monitors_free(control);
    tt_free_deaths(control);
    tt_survey_free(&control->survey);
    tt_stream_free(&control->summary.items);
    tt_roster_free(&control->roster);
    pthread_cond_destroy(&control->changed);
    pthread_mutex_destroy(&control->lock);
    free(control->procs.all);
    free(control->procs.hosts);
    free(control);
}

void tt_control_set_tick(tt_control_t *control, void (*tick)(void *context), void *context)
{
    tt_control_lock(control);
    control->thread.on_tick = tick;
    control->thread.tick_context = context;
    tt_control_unlock(control);
}

const int *tt_control_hosts(const tt_control_t *control, int *host_count)
{
    *host_count = control->procs.host_count;
    return control->procs.hosts;
}

const char *tt_control_host_name(const tt_control_t *control, int rank)
{
    return control->procs.all[rank].host_name;
}

uint64_t tt_control_ping(tt_control_t *control, int rank)
{
    tt_control_lock(control);
    if (!tt_is_gone(&control->roster, rank))
        tt_mesh_dial(control, rank, false);

    tt_neighbour_t *neighbour = tt_mesh_find(control, rank);
    uint64_t pongs = neighbour ? neighbour->pongs : 0;
    if (neighbour)
        tt_control_message_send(&neighbour->connection, TT_PING, NULL, NULL, 0);
    tt_control_unlock(control);
    return pongs;
}

bool tt_control_is_gone(tt_control_t *control, int rank)
{
    tt_control_lock(control);

    bool gone = !control->thread.running || tt_is_gone(&control->roster, rank);
    tt_control_unlock(control);
    return gone;
}
