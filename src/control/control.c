/* A control plane's life, and the questions that it answers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/state.h"

#define FAREWELL_SECONDS 1.5
#define DISPUTE_SECONDS 1.0

static void set_timers(tt_control_t *control)
{
    control->clock_read_at = tt_now();
    control->quit_by = control->repair_at = control->update_at = TT_NEVER;
    control->verdict_at = control->suspicion_at = control->stall.report_at = TT_NEVER;
    control->comparison.send_at = control->roll_call.send_at = control->shrink.send_at = TT_NEVER;
}

tutti_status_t tt_control_new(const tt_control_options_t *options, int rank, int size,
                              tt_control_t **control)
{
    tt_control_t *made = calloc(1, sizeof *made);
    tt_identity_t identity;

    if (!made)
        return tt_no_memory("the control plane");
    made->options = *options;
    made->rank = rank;
    made->size = size;
    made->process = getpid();
    made->doorbell = made->reserved_port = -1;
    made->parent = made->first_leaver = made->shrink.proposal.proposer = TT_NOBODY;
    made->comparison.type = TT_COMPARISON;
    made->roll_call.type = TT_ROLL_CALL;
    set_timers(made);
    pthread_mutex_init(&made->lock, NULL);
    tt_cond_init(&made->changed);
    tt_identify(&identity);
    made->self.host = identity.host;
    made->self.netns = identity.netns;
    memcpy(made->self.host_name, identity.name, sizeof identity.name);

    made->procs = calloc((size_t)size, sizeof *made->procs);
    made->hosts = calloc((size_t)size, sizeof *made->hosts);
    made->members = calloc((size_t)size, sizeof *made->members);
    made->unsent = calloc((size_t)size, sizeof *made->unsent);
    made->shrink.sets = calloc(2, tt_set_bytes(size));
    made->scratch_set = calloc(1, tt_set_bytes(size));
    if (!made->procs || !made->hosts || !made->members || !made->unsent || !made->shrink.sets ||
        !made->scratch_set) {
        tt_control_destroy(made);
        return tt_no_memory("the control plane");
    }
    *control = made;
    return TUTTI_OK;
}

tutti_status_t tt_control_new_child(const tt_control_t *parent, const tt_control_options_t *options,
                                    tt_control_t **control)
{
    TT_TRY(tt_control_new(options, 0, parent->size, control));
    (*control)->self.local_name = 1;
    if (parent->size == 1)
        return TUTTI_OK;
    TT_TRY(tt_mesh_listen(*control, parent->wide));
    return tt_mesh_widen(*control);
}

static int compare_hosts(const void *left, const void *right, void *argument)
{
    const tt_proc_t *procs = argument;
    int a = *(const int *)left;
    int b = *(const int *)right;

    return procs[a].host != procs[b].host ? (procs[a].host > procs[b].host ? 1 : -1) : a - b;
}

/* Sorting finds each rank's lowest neighbour on its host, which is numbered before it. */
static void number_hosts(tt_control_t *control, int *order)
{
    int *hosts = control->hosts;
    int lowest = 0;

    for (int rank = 0; rank < control->size; rank++)
        order[rank] = rank;
    qsort_r(order, (size_t)control->size, sizeof *order, compare_hosts, control->procs);
    for (int i = 0; i < control->size; i++) {
        if (i == 0 || control->procs[order[i]].host != control->procs[lowest].host)
            lowest = order[i];
        hosts[order[i]] = lowest;
    }
    for (int rank = 0; rank < control->size; rank++)
        hosts[rank] = hosts[rank] == rank ? control->host_count++ : hosts[hosts[rank]];
}

static tutti_status_t link_up(tt_control_t *control, uint64_t root_netns)
{
    if (control->size == 1) {
        tt_mesh_close(control);
        return TUTTI_OK;
    }
    for (int rank = 0; rank < control->size; rank++)
        if (control->procs[rank].netns != control->self.netns)
            TT_TRY(tt_mesh_widen(control));
    tt_close(&control->reserved_port);
    if (!control->has_thread)
        TT_TRY(tt_control_start_thread(control));
    tt_mesh_connect(control, root_netns);
    return TUTTI_OK;
}

tutti_status_t tt_control_connect(tt_control_t *control, uint64_t root_netns)
{
    int *scratch = malloc((size_t)control->size * sizeof *scratch);
    char token = 0;

    if (!scratch)
        return tt_no_memory("the control plane");
    tt_control_lock(control);
    number_hosts(control, scratch);
    tutti_status_t status = link_up(control, root_netns);
    tt_control_unlock(control);
    if (status == TUTTI_OK)
        status = tt_control_allgather(control, &token, sizeof token, scratch);
    free(scratch);
    return status;
}

bool tt_control_is_inherited(const tt_control_t *control)
{
    return control->process != getpid();
}

static void join_thread(tt_control_t *control)
{
    if (control->has_thread)
        pthread_join(control->thread, NULL);
    control->has_thread = false;
}

tutti_status_t tt_control_abandon(tt_control_t *control, tutti_status_t status)
{
    if (control && control->has_thread) {
        tt_fault_t fault =
            tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s could not join: %s",
                          control->rank, control->self.host_name, tutti_last_error());

        tt_control_lock(control);
        tt_take_fault(control, &fault);
        tt_control_quit(control);
        tt_control_unlock(control);
        join_thread(control);
    }
    tt_control_destroy(control);
    return status;
}

/* A vote of an earlier call is that of a rank that leaves too soon. */
static bool is_confirmed(const tt_control_t *control)
{
    return control->comparison.topic == tt_calls_started(control) &&
           tt_vote_is_complete(control, &control->comparison) && !tt_is_disputing(control);
}

/* Ranks that are still behind afterwards get this rank's journal, to compare when they come. */
static void await_comparison(tt_control_t *control)
{
    double deadline = control->clock + FAREWELL_SECONDS;

    tt_compare_call(control, tt_calls_started(control));
    tt_timer_arm(control, &control->announce_at, 0);
    while (control->running && !tt_has_failed(control) && !is_confirmed(control) &&
           control->clock < deadline + (tt_is_disputing(control) ? DISPUTE_SECONDS : 0))
        tt_control_wait(control);
    tt_check_for_early_leaver(control);
    if (tt_has_failed(control) || is_confirmed(control))
        return;
    for (tt_neighbour_t *neighbour = control->neighbours; neighbour; neighbour = neighbour->next)
        tt_send_history(control, neighbour);
}

tutti_status_t tt_control_leave(tt_control_t *control, bool verified)
{
    if (tt_control_is_inherited(control))
        return TUTTI_OK;
    tt_control_lock(control);
    if (!verified && control->running && !tt_has_failed(control) && tt_calls_started(control) > 0)
        await_comparison(control);
    tt_control_quit(control);

    tutti_status_t status = tt_report_fault(control);
    tt_control_unlock(control);
    join_thread(control);
    return status;
}

void tt_control_destroy(tt_control_t *control)
{
    if (!control || tt_control_is_inherited(control))
        return;
    tt_control_lock(control);
    tt_timer_arm(control, &control->quit_by, 0);
    tt_control_unlock(control);
    join_thread(control);
    tt_mesh_close(control);
    tt_close(&control->doorbell);
    tt_free_chunks(control);
    tt_free_histories(control);
    tt_vote_free(&control->comparison);
    tt_vote_free(&control->roll_call);
    pthread_cond_destroy(&control->changed);
    pthread_mutex_destroy(&control->lock);
    free(control->procs);
    free(control->hosts);
    free(control->members);
    free(control->unsent);
    free(control->shrink.sets);
    free(control->scratch_set);
    free(control);
}

int tt_control_rank(const tt_control_t *control)
{
    return control->rank;
}

int tt_control_size(const tt_control_t *control)
{
    return control->size;
}

const int *tt_control_hosts(const tt_control_t *control, int *host_count)
{
    *host_count = control->host_count;
    return control->hosts;
}

const char *tt_control_host_name(const tt_control_t *control, int rank)
{
    return control->procs[rank].host_name;
}

tutti_status_t tt_control_fault(tt_control_t *control)
{
    if (atomic_load(&control->options.watch->failed_from) == 0)
        return TUTTI_OK;
    tt_control_lock(control);

    tutti_status_t status = tt_report_fault(control);
    tt_control_unlock(control);
    return status;
}

tutti_status_t tt_control_await_fault(tt_control_t *control, double seconds)
{
    tt_control_lock(control);
    for (double deadline = control->clock + seconds;
         !tt_has_failed(control) && control->running && control->clock < deadline;)
        tt_control_wait(control);

    tutti_status_t status = tt_report_fault(control);
    tt_control_unlock(control);
    return status;
}

int tt_control_failed_ranks(tt_control_t *control, int *ranks, int capacity)
{
    int count = 0;

    tt_control_lock(control);
    for (int rank = 0; rank < control->size; rank++) {
        if (control->members[rank].blamed && count < capacity)
            ranks[count] = rank;
        count += control->members[rank].blamed;
    }
    tt_control_unlock(control);
    return count;
}

bool tt_control_has_left(tt_control_t *control, int rank)
{
    tt_control_lock(control);

    bool left = tt_is_gone(control, rank) && control->members[rank].update.state != TT_DEAD;
    tt_control_unlock(control);
    return left;
}

void tt_control_raise(tt_control_t *control, tutti_status_t status, const char *text)
{
    tt_fault_t fault = tt_make_fault(status, 1, "%s", text);

    if (tt_control_is_inherited(control))
        return;
    tt_control_lock(control);
    tt_take_fault(control, &fault);
    tt_control_unlock(control);
}
