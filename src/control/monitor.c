/* A monitor's life. */
#include <stdio.h>
#include <stdlib.h>

#include "control/monitor_state.h"

#define CONNECT_SECONDS 0.5
#define IDLE_HOOK_SECONDS 200e-6

static int compare_job_ranks(const void *left, const void *right, void *job_ranks)
{
    return ((int *)job_ranks)[*(const int *)left] - ((int *)job_ranks)[*(const int *)right];
}

int tt_rank_of(const tt_monitor_t *monitor, int job_rank)
{
    for (int low = 0, high = monitor->size; low < high;) {
        int middle = low + (high - low) / 2;
        int rank = monitor->by_job_rank[middle];

        if (monitor->job_ranks[rank] == job_rank)
            return rank;
        if (monitor->job_ranks[rank] < job_rank)
            low = middle + 1;
        else
            high = middle;
    }
    return TT_NOBODY;
}

static void init_protocols(tt_monitor_t *monitor)
{
    monitor->fault.waiter = monitor->members.first_leaver = TT_NOBODY;
    monitor->overlay.repair_at = monitor->members.deaths_at = TT_NEVER;
    STAILQ_INIT(&monitor->allgathers.chunks);
    monitor->comparison.vote.type = TT_COMPARISON;
    monitor->comparison.vote.send_at = TT_NEVER;
    monitor->comparison.verdict_at = monitor->comparison.suspicion_at = TT_NEVER;
    monitor->stall.look_at = monitor->stall.report_at = TT_NEVER;
    monitor->shrink.proposal.proposer = TT_NOBODY;
    monitor->shrink.send_at = TT_NEVER;
}

tutti_status_t tt_monitor_new(tt_control_t *control, uint64_t id, int *job_ranks, int size,
                              const tt_monitor_options_t *options, tt_monitor_t **monitor)
{
    tt_monitor_t *made = tt_calloc_sparse(sizeof *made);

    if (!made) {
        free(job_ranks);
        return tt_no_memory("the control plane");
    }
    made->id = (tt_range_t){id, 1};
    made->control = control;
    made->options = *options;
    snprintf(made->name, sizeof made->name, "%s", options->name);
    made->size = size;
    made->job_ranks = job_ranks;
    made->by_job_rank = calloc((size_t)size, sizeof *made->by_job_rank);
    made->scratch_set = calloc(1, tt_set_bytes(size));
    made->shrink.sets = calloc(2, tt_set_bytes(size));
    init_protocols(made);
    if (!tt_roster_init(&made->members.roster, size) || !job_ranks || !made->by_job_rank ||
        !made->scratch_set || !made->shrink.sets || !tt_monitors_add(made)) {
        tt_monitor_free(made);
        return tt_no_memory("the control plane");
    }
    for (int rank = 0; rank < size; rank++)
        made->by_job_rank[rank] = rank;
    qsort_r(made->by_job_rank, (size_t)size, sizeof(int), compare_job_ranks, job_ranks);
    made->rank = tt_rank_of(made, control->rank);
    TT_ASSERT(made->rank != TT_NOBODY);
    *monitor = made;
    return TUTTI_OK;
}

void tt_monitor_free(tt_monitor_t *monitor)
{
    tt_overlay_free(&monitor->overlay);
    tt_roster_free(&monitor->members.roster);
    tt_free_chunks(monitor);
    tt_comparison_free(&monitor->comparison);
    free(monitor->shrink.sets);
    free(monitor->scratch_set);
    free(monitor->by_job_rank);
    free(monitor->job_ranks);
    free(monitor);
}

tutti_status_t tt_monitor_derive(tt_monitor_t *parent, uint64_t label, const int *ranks, int size,
                                 const tt_monitor_options_t *options, tt_monitor_t **monitor)
{
    tt_control_t *control = parent->control;
    int *job_ranks = malloc((size_t)size * sizeof *job_ranks);
    uint64_t id = tt_mix(tt_mix_text(parent->id.start, "part"), label);

    for (int i = 0; job_ranks && i < size; i++) {
        job_ranks[i] = parent->job_ranks[ranks[i]];
        id = tt_mix(id + 1, (uint64_t)ranks[i]);
    }
    TT_TRY(tt_monitor_new(control, id, job_ranks, size, options, monitor));
    tt_overlay_connect(*monitor);
    tt_monitor_hear_early_messages(*monitor);
    for (int rank = 0; control->roster.gone_count > 0 && rank < size; rank++)
        if (tt_is_gone(&control->roster, job_ranks[rank]))
            tt_note_job_departure(*monitor, rank);
    return TUTTI_OK;
}

tutti_status_t tt_monitor_open(tt_monitor_t *parent, uint64_t label, const int *ranks, int size,
                               const tt_monitor_options_t *options, tt_monitor_t **monitor)
{
    tt_control_lock(parent->control);

    tutti_status_t status = tt_monitor_derive(parent, label, ranks, size, options, monitor);
    tt_control_unlock(parent->control);
    return status;
}

void tt_monitor_wait(tt_monitor_t *monitor)
{
    void (*idle)(void *context) = monitor->options.idle;

    tt_control_wait(monitor->control, idle ? IDLE_HOOK_SECONDS : TT_WAIT_SECONDS);
    if (idle) {
        tt_control_unlock(monitor->control);
        idle(monitor->options.context);
        tt_control_lock(monitor->control);
    }
}

void tt_monitor_wake_caller(const tt_monitor_t *monitor)
{
    if (monitor->options.wake)
        monitor->options.wake(monitor->options.context);
}

tutti_status_t tt_monitor_leave(tt_monitor_t *monitor, bool verified)
{
    tt_control_t *control = monitor->control;

    tt_control_lock(control);

    /* The process may exit as soon as this returns, so what it has to say cannot wait for a dial.
     */
    double deadline = control->now + CONNECT_SECONDS;
    while (control->thread.running && control->now < deadline && !tt_overlay_dial_all(monitor))
        tt_control_wait(control, TT_WAIT_SECONDS);
    if (!verified && control->thread.running && !tt_has_failed(monitor) &&
        tt_calls_started(monitor) > 0)
        tt_compare_last_call(monitor);
    tt_announce_leaving(monitor);

    tutti_status_t status = tt_report_fault(monitor);
    tt_control_unlock(control);
    return status;
}

void tt_monitor_release(tt_monitor_t *monitor)
{
    tt_control_t *control = monitor->control;

    tt_control_lock(control);
    tt_add_delays_of(monitor, &control->summary.delays);
    monitor->options = (tt_monitor_options_t){0};
    tt_monitor_mark_busy(monitor);
    /* A job of one rank has no thread that would free it. */
    if (!control->thread.running)
        tt_monitors_poll(control, false);
    tt_control_unlock(control);
}

int tt_monitor_rank(const tt_monitor_t *monitor)
{
    return monitor->rank;
}

int tt_monitor_size(const tt_monitor_t *monitor)
{
    return monitor->size;
}

bool tt_monitor_is_world(const tt_monitor_t *monitor)
{
    return tt_is_world(monitor);
}

uint64_t tt_monitor_number(const tt_monitor_t *monitor)
{
    return tt_mix(monitor->control->mesh.acceptor.auth.job, monitor->id.start) | 1;
}

void tt_monitor_set_idle(tt_monitor_t *monitor, void (*idle)(void *context))
{
    tt_control_lock(monitor->control);
    monitor->options.idle = idle;
    tt_control_unlock(monitor->control);
}

const int *tt_monitor_job_ranks(const tt_monitor_t *monitor)
{
    return monitor->job_ranks;
}
