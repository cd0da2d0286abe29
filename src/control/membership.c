/* Which processes are still in the job. Changes are flooded: a rank passes on whatever is new to
 * it. Each rank then works out by itself what a change means for its communicators. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

/* Ranks mostly leave together. Waiting a moment saves messages, and repairs of the mesh. */
#define DEPARTURE_SECONDS 0.02
#define PARTING_SECONDS 0.3

typedef struct tt_known_death {
    LIST_ENTRY(tt_known_death) link;
    tt_death_t death;
} known_death_t;

const char *tt_cause_of_death(const tt_control_t *control, int rank)
{
    const known_death_t *known;

    LIST_FOREACH(known, &control->deaths, link)
        if (known->death.rank == rank)
            return known->death.why;
    return "died";
}

void tt_free_deaths(tt_control_t *control)
{
    for (known_death_t *known = LIST_FIRST(&control->deaths), *next; known; known = next) {
        next = LIST_NEXT(known, link);
        free(known);
    }
}

/* What a rank last said in its communicators goes out first, so that its neighbours do not learn
 * that it is gone before they learn, for example, that it had left in good order. */
static void send_departures(tt_control_t *control)
{
    tt_update_t updates[TT_UPDATES_PER_MESSAGE];
    tt_monitor_t *monitor;
    size_t count;

    LIST_FOREACH(monitor, &control->monitors.busy, busy_link)
        tt_send_members(monitor);
    while ((count = tt_roster_take_unsent(&control->roster, updates)))
        tt_mesh_send(control, NULL, TT_DEPARTURES, NULL, updates, count * sizeof *updates);
}

static void tell_monitors(tt_control_t *control, int job_rank)
{
    tt_monitor_t *monitor;

    control->must_signal = true;
    LIST_FOREACH(monitor, &control->monitors.all, link) {
        int rank = tt_rank_of(monitor, job_rank);

        if (rank != TT_NOBODY)
            tt_note_job_departure(monitor, rank);
    }
}

void tt_hear_death(tt_control_t *control, const tt_death_t *death)
{
    int rank = death->rank;

    if (!tt_roster_update(&control->roster, &(tt_update_t){rank, TT_DEAD, 0}, false))
        return;

    known_death_t *known = malloc(sizeof *known);
    if (known) {
        known->death = *death;
        LIST_INSERT_HEAD(&control->deaths, known, link);
    }
    if (control->procs.known < control->size)
        memcpy(control->procs.all[rank].host_name, death->host_name, TT_HOST_NAME_BYTES);
    send_departures(control);
    /* The dead rank gets it too. If it is only stopped, it will read that it was expelled. */
    tt_mesh_send(control, NULL, TT_DEATH, death, NULL, 0);
    tell_monitors(control, rank);
    tt_timer_arm(control, &control->mesh.repair_at, 0);
    if (rank == control->rank)
        tt_timer_arm(control, &control->thread.quit_by, 0);
}

static tt_death_t describe_death(const tt_control_t *control, int rank, const char *why)
{
    const tt_proc_t *proc =
        rank == control->rank ? &control->procs.self : &control->procs.all[rank];
    tt_death_t death = {.rank = rank};

    memcpy(death.host_name, proc->host_name, TT_HOST_NAME_BYTES);
    snprintf(death.why, sizeof death.why, "%s", why);
    return death;
}

void tt_declare_dead(tt_control_t *control, int rank, const char *why)
{
    tt_death_t death = describe_death(control, rank, why);

    tt_hear_death(control, &death);
}

void tt_break_down(tt_control_t *control, tutti_status_t status)
{
    tt_text_t why = {0};
    tt_monitor_t *monitor;

    control->breakdown = status;
    tt_append(&why, "failed: %s", tutti_last_error());
    LIST_FOREACH(monitor, &control->monitors.all, link) {
        if (tt_has_failed(monitor) || tt_state_of(monitor, monitor->rank) == TT_LEFT)
            continue;

        tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "%s %s",
                                         tt_who_and_where(monitor, monitor->rank).text, why.text);
        tt_take_fault(monitor, &fault);
        /* To the others it is a peer that failed. This rank's caller gets the true status. */
        monitor->fault.status = (int32_t)status;
    }
    tt_declare_dead(control, control->rank, why.text);
}

void tt_take_departure(tt_control_t *control, int rank, tt_rank_state_t state)
{
    double delay = state == TT_LEFT ? DEPARTURE_SECONDS : 0;

    /* A rank that others have found missing cannot come back, since they no longer count on it. */
    if (state == TT_DEAD || rank == control->rank) {
        tt_declare_dead(control, rank, "died");
    } else if (tt_roster_update(&control->roster, &(tt_update_t){rank, state, 0}, true)) {
        tt_timer_arm(control, &control->roster.send_at, delay);
        tt_timer_arm(control, &control->mesh.repair_at, delay);
        tell_monitors(control, rank);
    }
}

void tt_hear_departures(tt_control_t *control, tt_neighbour_t *sender,
                        const tt_control_message_t *message)
{
    for (size_t i = 0; i < message->items; i++) {
        tt_update_t update = tt_update_at(message, i);

        if (update.state >= TT_VANISHED)
            tt_take_departure(control, update.rank, (tt_rank_state_t)update.state);
        sender->dropped |= update.rank == sender->rank && update.state == TT_LEFT;
    }
}

void tt_sync_neighbour(tt_control_t *control, tt_neighbour_t *neighbour)
{
    tt_connection_t *connection = &neighbour->connection;
    tt_monitor_t *monitor;

    tt_control_message_send(connection, TT_HELLO, control->procs.self.host_name, NULL, 0);
    if (control->tree.origin)
        tt_control_message_send(connection, TT_ORIGIN, &control->tree.origin, NULL, 0);
    LIST_FOREACH(monitor, &control->monitors.all, link)
        tt_overlay_greet(monitor, neighbour->rank);
    /* This rank comes last, since the neighbour hangs up on reading that it has left. */
    for (int step = 1; control->roster.gone_count > 0 && step <= control->size; step++) {
        int rank = (control->rank + step) % control->size;
        tt_update_t update = tt_roster_entry(&control->roster, rank);

        if (update.state == TT_DEAD) {
            tt_death_t death = describe_death(control, rank, tt_cause_of_death(control, rank));

            tt_control_message_send(connection, TT_DEATH, &death, NULL, 0);
        } else if (update.state != TT_PRESENT) {
            tt_control_message_send(connection, TT_DEPARTURES, NULL, &update, sizeof update);
        }
    }
}

void tt_poll_membership(tt_control_t *control)
{
    if (tt_timer_is_due(control, control->roster.send_at))
        send_departures(control);
}

void tt_control_quit(tt_control_t *control)
{
    tt_update_t mine = {control->rank, TT_LEFT, 0};

    if (tt_is_quitting(control))
        return;
    send_departures(control);
    tt_roster_update(&control->roster, &mine, false);
    tt_mesh_send(control, NULL, TT_DEPARTURES, NULL, &mine, sizeof mine);
    tt_timer_arm(control, &control->thread.quit_by, PARTING_SECONDS);
}
