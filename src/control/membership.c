/* Faults, and who has gone. Both are flooded: a rank passes on whatever is new to it. A fault goes
 * out at once, and always ahead of the departures that it causes. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "control/state.h"

#define UPDATE_PER_MESSAGE 256
/* Ranks mostly leave together. Waiting a moment spares the messages and the repairs. */
#define DEPARTURE_SECONDS 0.02
#define PARTING_SECONDS 0.3

tt_fault_t tt_make_fault(tutti_status_t status, uint64_t from, const char *format, ...)
{
    tt_fault_t fault = {.from = from, .status = (int32_t)status, .culprit = TT_NOBODY};
    va_list values;

    va_start(values, format);
    vsnprintf(fault.why.text, sizeof fault.why.text, format, values);
    va_end(values);
    return fault;
}

static void send_update(tt_control_t *control)
{
    tt_update_t batch[UPDATE_PER_MESSAGE];

    /* Nobody may learn that a rank is gone before learning what it last said. */
    tt_vote_send(control, &control->comparison, NULL);
    tt_send_proposal(control, NULL);
    control->update_at = TT_NEVER;
    while (control->unsent_count > 0) {
        size_t count = 0;

        while (control->unsent_count > 0 && count < UPDATE_PER_MESSAGE) {
            tt_member_t *member = &control->members[control->unsent[--control->unsent_count]];

            member->unsent = false;
            batch[count++] = member->update;
        }
        tt_mesh_send(control, NULL, TT_UPDATE, NULL, batch, count * sizeof *batch);
    }
}

static void keep_fault(tt_control_t *control, const tt_fault_t *fault)
{
    /* A rank that wakes up may abort or shrink before it has read that it was expelled. */
    bool came_first = fault->culprit == control->rank && fault->culprit_is_dead &&
                      control->fault.status == TUTTI_ERR_ABORTED;
    bool is_first = !tt_has_failed(control) || came_first;

    if (!is_first && fault->from >= control->fault.from)
        return;
    if (is_first || (fault->status == TUTTI_ERR_MISMATCH && fault->from > 1))
        control->fault = *fault;
    control->fault.from = fault->from;
    atomic_store(&control->options.watch->failed_from, fault->from);
    control->must_signal = control->must_wake = true;
    tt_mesh_send(control, NULL, TT_FAULT, &control->fault, NULL, 0);
}

void tt_take_fault(tt_control_t *control, const tt_fault_t *fault)
{
    keep_fault(control, fault);
    if (fault->culprit == TT_NOBODY)
        return;
    control->members[fault->culprit].blamed = true;
    if (fault->culprit_is_dead)
        tt_take_update(control, &(tt_update_t){.rank = fault->culprit, .state = TT_DEAD});
}

tutti_status_t tt_report_fault(const tt_control_t *control)
{
    if (!tt_has_failed(control))
        return TUTTI_OK;
    return tt_fail(control->fault.status, "%s", control->fault.why.text);
}

void tt_declare_dead(tt_control_t *control, int rank, const char *what_happened)
{
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s %s", rank,
                                     control->procs[rank].host_name, what_happened);

    fault.culprit = rank;
    fault.culprit_is_dead = true;
    tt_take_fault(control, &fault);
}

void tt_break_down(tt_control_t *control, tutti_status_t status)
{
    bool is_first = !tt_has_failed(control);
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s failed: %s",
                                     control->rank, control->self.host_name, tutti_last_error());

    keep_fault(control, &fault);
    if (is_first)
        control->fault.status = (int32_t)status;
    tt_timer_arm(control, &control->quit_by, 0);
}

static void note_departure(tt_control_t *control, const tt_update_t *update)
{
    int first = control->first_leaver;

    control->must_wake = true;
    tt_timer_arm(control, &control->repair_at, update->state == TT_LEFT ? DEPARTURE_SECONDS : 0);
    if (update->state == TT_LEFT &&
        (first == TT_NOBODY || update->calls < control->members[first].update.calls))
        control->first_leaver = update->rank;
    if (update->state != TT_DEAD)
        return;

    tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s died",
                                     update->rank, control->procs[update->rank].host_name);
    keep_fault(control, &fault);
    control->members[update->rank].blamed = true;
    /* Before its connection closes: if it is only stopped, it will read that it was expelled. */
    send_update(control);
    if (update->rank == control->rank)
        tt_timer_arm(control, &control->quit_by, 0);
}

void tt_take_update(tt_control_t *control, const tt_update_t *update)
{
    tt_member_t *member = &control->members[update->rank];

    if (update->state <= member->update.state)
        return;
    if (update->next_local_name || !member->update.next_local_name)
        member->update = *update;
    member->update.state = update->state;
    member->update.calls = update->calls;
    if (!member->unsent)
        control->unsent[control->unsent_count++] = update->rank;
    member->unsent = control->must_signal = true;
    tt_timer_arm(control, &control->update_at,
                 update->state == TT_LEFT ? DEPARTURE_SECONDS : 0.001);
    if (tt_is_gone(control, update->rank))
        note_departure(control, update);
}

void tt_hear_update(tt_control_t *control, tt_neighbour_t *sender,
                    const tt_control_message_t *message)
{
    for (size_t i = 0; i < message->items; i++) {
        tt_update_t update;

        memcpy(&update, message->tail + i * sizeof update, sizeof update);
        if (update.rank == control->rank && update.state == TT_VANISHED)
            update.state = TT_DEAD; /* the others no longer count on this rank */
        tt_take_update(control, &update);
        sender->dropped |= update.rank == sender->rank && update.state == TT_LEFT;
    }
}

/* The newcomer may have been cut off while any of this went round. This rank's own news comes last,
 * since the newcomer hangs up on reading that it has left. */
void tt_sync_neighbour(tt_control_t *control, tt_neighbour_t *newcomer)
{
    tt_connection_t *connection = &newcomer->connection;

    tt_control_message_send(connection, TT_HELLO, control->self.host_name, NULL, 0);
    if (tt_has_failed(control))
        tt_control_message_send(connection, TT_FAULT, &control->fault, NULL, 0);
    tt_announce_progress(control, newcomer);
    tt_vote_send(control, &control->comparison, newcomer);
    tt_send_proposal(control, newcomer);
    for (int step = 1; step <= control->size; step++) {
        const tt_update_t *update =
            &control->members[(control->rank + step) % control->size].update;

        if (update->state != TT_PRESENT)
            tt_control_message_send(connection, TT_UPDATE, NULL, update, sizeof *update);
    }
}

void tt_check_for_early_leaver(tt_control_t *control)
{
    int rank = control->first_leaver;

    if (rank == TT_NOBODY || tt_is_disputing(control))
        return;

    uint64_t calls = control->members[rank].update.calls;
    if (tt_calls_started(control) <= calls ||
        (tt_has_failed(control) && control->fault.from <= calls + 1))
        return;

    tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, calls + 1,
                                     "rank %d on host %s destroyed the communicator after %" PRIu64
                                     " collective calls, but others have started call %" PRIu64,
                                     rank, control->procs[rank].host_name, calls, calls + 1);
    fault.culprit = rank;
    tt_take_fault(control, &fault);
}

void tt_poll_update(tt_control_t *control)
{
    tt_check_for_early_leaver(control);
    if (tt_timer_is_due(control, control->update_at))
        send_update(control);
}

void tt_control_quit(tt_control_t *control)
{
    tt_update_t *mine = &control->members[control->rank].update;

    if (control->quit_by != TT_NEVER)
        return;
    send_update(control);
    mine->rank = control->rank;
    mine->state = TT_LEFT;
    mine->calls = tt_calls_started(control);
    tt_mesh_send(control, NULL, TT_UPDATE, NULL, mine, sizeof *mine);
    tt_timer_arm(control, &control->quit_by, PARTING_SECONDS);
}
