/* Which ranks are still in a communicator. That a rank is shrinking or has left is flooded among
 * them. That its process has gone is known from the job. */
#include <inttypes.h>

#include "control/monitor_state.h"

/* Ranks mostly leave together, so passing departures on in batches saves messages. */
#define DEPARTURE_SECONDS 0.02
#define GOSSIP_SECONDS 0.001
/* A process may destroy a part and then exit without destroying the rest. The two notices take
 * different paths, so the one that makes the exit harmless gets this long to catch up. */
#define DEATH_SECONDS 0.05

void tt_send_members(tt_monitor_t *monitor)
{
    tt_update_t updates[TT_UPDATES_PER_MESSAGE];
    size_t count;

    /* Nobody may learn that a rank is gone before learning what it last said. */
    tt_vote_send(monitor, &monitor->comparison.vote, TT_NOBODY);
    tt_send_proposal(monitor, TT_NOBODY);
    while ((count = tt_roster_take_unsent(&monitor->members.roster, updates)))
        tt_overlay_send(monitor, TT_NOBODY, TT_MEMBERS, NULL, updates, count * sizeof *updates);
}

/* It sends at least one message, by which the other side learns that it is a partner. */
void tt_sync_members(tt_monitor_t *monitor, int partner)
{
    tt_update_t updates[TT_UPDATES_PER_MESSAGE];
    size_t count = 0;

    for (int rank = 0; rank < monitor->size; rank++) {
        if (tt_state_of(monitor, rank) == TT_SHRINKING || tt_state_of(monitor, rank) == TT_LEFT)
            updates[count++] = tt_roster_entry(&monitor->members.roster, rank);
        if (count == TT_UPDATES_PER_MESSAGE || rank == monitor->size - 1) {
            tt_overlay_send(monitor, partner, TT_MEMBERS, NULL, updates, count * sizeof *updates);
            count = 0;
        }
    }
}

void tt_take_member_update(tt_monitor_t *monitor, const tt_update_t *update)
{
    tt_members_t *members = &monitor->members;
    bool spreads = update->state == TT_SHRINKING || update->state == TT_LEFT;
    int first = members->first_leaver;

    if (!tt_roster_update(&members->roster, update, spreads))
        return;
    monitor->control->must_signal = true;
    tt_monitor_mark_busy(monitor);
    if (spreads)
        tt_monitor_arm(monitor, &members->roster.send_at,
                       update->state == TT_LEFT ? DEPARTURE_SECONDS : GOSSIP_SECONDS);
    if (update->state == TT_SHRINKING) {
        monitor->control->monitors.shrinking_count += !monitor->shrink.any_rank_began;
        monitor->shrink.any_rank_began = true;
        return;
    }
    if (update->state == TT_LEFT &&
        (first == TT_NOBODY || update->calls < members->roster.ranks[first].calls))
        members->first_leaver = update->rank;
    if (monitor->options.watch && update->state != TT_DEAD)
        atomic_store(&monitor->options.watch->any_left, true);
}

void tt_hear_members(tt_monitor_t *monitor, const tt_control_message_t *message)
{
    for (size_t i = 0; i < message->items; i++) {
        tt_update_t update = tt_update_at(message, i);

        if (update.state == TT_SHRINKING || update.state == TT_LEFT)
            tt_take_member_update(monitor, &update);
    }
}

static void take_death(tt_monitor_t *monitor, int rank)
{
    const tt_control_t *control = monitor->control;
    int job_rank = monitor->job_ranks[rank];

    if (control->roster.ranks[job_rank].state != TT_DEAD || tt_state_of(monitor, rank) >= TT_LEFT)
        return;

    tt_fault_t fault =
        tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "%s %s", tt_who_and_where(monitor, rank).text,
                      tt_cause_of_death(control, job_rank));
    fault.culprit = rank;
    fault.culprit_is_dead = true;
    tt_take_fault(monitor, &fault);
}

void tt_note_job_departure(tt_monitor_t *monitor, int rank)
{
    const tt_roster_t *job = &monitor->control->roster;

    if (!tt_is_world(monitor))
        tt_monitor_arm(monitor, &monitor->overlay.repair_at, DEPARTURE_SECONDS);
    if (job->ranks[monitor->job_ranks[rank]].state != TT_DEAD)
        tt_take_member_update(monitor, &(tt_update_t){rank, TT_VANISHED, 0});
    else if (tt_is_world(monitor) || rank == monitor->rank)
        take_death(monitor, rank);
    else
        tt_monitor_arm(monitor, &monitor->members.deaths_at, DEATH_SECONDS);
}

void tt_announce_leaving(tt_monitor_t *monitor)
{
    tt_take_member_update(monitor,
                          &(tt_update_t){monitor->rank, TT_LEFT, tt_calls_started(monitor)});
    tt_send_members(monitor);
}

void tt_check_for_early_leaver(tt_monitor_t *monitor)
{
    int rank = monitor->members.first_leaver;

    if (rank == TT_NOBODY || tt_is_disputing(monitor))
        return;

    uint64_t calls = monitor->members.roster.ranks[rank].calls;
    if (tt_calls_started(monitor) <= calls ||
        (tt_has_failed(monitor) && monitor->fault.from <= calls + 1))
        return;

    tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, calls + 1,
                                     "%s destroyed the communicator after %" PRIu64
                                     " collective calls, but others have started call %" PRIu64,
                                     tt_who_and_where(monitor, rank).text, calls, calls + 1);
    fault.culprit = rank;
    tt_take_fault(monitor, &fault);
}

void tt_poll_members(tt_monitor_t *monitor)
{
    if (tt_timer_is_due(monitor->control, monitor->members.deaths_at)) {
        monitor->members.deaths_at = TT_NEVER;
        for (int rank = 0; rank < monitor->size; rank++)
            take_death(monitor, rank);
    }
    if (!tt_member_is_gone(monitor, monitor->rank))
        tt_check_for_early_leaver(monitor);
    if (tt_timer_is_due(monitor->control, monitor->members.roster.send_at))
        tt_send_members(monitor);
}

bool tt_monitor_has_left(tt_monitor_t *monitor, int rank)
{
    tt_control_lock(monitor->control);

    bool left = tt_member_is_gone(monitor, rank) && tt_state_of(monitor, rank) != TT_DEAD;
    tt_control_unlock(monitor->control);
    return left;
}
