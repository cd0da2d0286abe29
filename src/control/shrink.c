/* Survivors agree on who they are.
 *
 * Each announces that it is shrinking. Once all ranks have done so or gone, the lowest one still
 * there proposes the set, or proposes again the one that it has accepted. Ranks accept the proposal
 * of the highest proposer, and gossip who has. A proposal that every remaining member has accepted
 * is decided, and a decision beats any proposal. This is safe because "gone" is never wrong: a rank
 * that was taken for dead is expelled.
 *
 * Each announcement has a motion, and the proposal carries the highest. So a shrink also lets the
 * survivors agree on whether something has succeeded for all of them. */
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

#define GOSSIP_SECONDS 0.001

static uint8_t *accepters(const tt_monitor_t *monitor)
{
    return monitor->shrink.sets + tt_set_bytes(monitor->size);
}

/* For a rank that is shrinking. */
static tt_motion_t motion_of(const tt_monitor_t *monitor, int rank)
{
    return (tt_motion_t)monitor->members.roster.ranks[rank].calls;
}

static void spread(tt_monitor_t *monitor)
{
    tt_monitor_arm(monitor, &monitor->shrink.send_at, GOSSIP_SECONDS);
    monitor->control->must_signal = true;
}

void tt_send_proposal(tt_monitor_t *monitor, int partner)
{
    const tt_proposal_t *proposal = &monitor->shrink.proposal;
    size_t bytes = 2 * tt_set_bytes(monitor->size);

    if (partner != TT_NOBODY && proposal->proposer != TT_NOBODY) {
        tt_overlay_send(monitor, partner, TT_PROPOSAL, proposal, monitor->shrink.sets, bytes);
    } else if (partner == TT_NOBODY && monitor->shrink.send_at != TT_NEVER) {
        monitor->shrink.send_at = TT_NEVER;
        tt_overlay_send(monitor, TT_NOBODY, TT_PROPOSAL, proposal, monitor->shrink.sets, bytes);
    }
}

void tt_hear_proposal(tt_monitor_t *monitor, const tt_control_message_t *message)
{
    const tt_proposal_t *heard = &message->head.proposal;
    tt_proposal_t *held = &monitor->shrink.proposal;

    if (held->decided)
        return;
    if (heard->decided || heard->proposer > held->proposer) {
        *held = *heard;
        memcpy(monitor->shrink.sets, message->tail, message->items);
        spread(monitor);
    } else if (heard->proposer == held->proposer &&
               tt_set_merge(accepters(monitor), message->tail + message->items / 2,
                            monitor->size)) {
        spread(monitor);
    }
}

static bool any_present(const tt_monitor_t *monitor)
{
    for (int rank = 0; rank < monitor->size; rank++)
        if (tt_state_of(monitor, rank) == TT_PRESENT)
            return true;
    return false;
}

static void propose_if_lowest(tt_monitor_t *monitor)
{
    tt_proposal_t *proposal = &monitor->shrink.proposal;

    for (int rank = 0; rank < monitor->rank; rank++)
        if (!tt_member_is_gone(monitor, rank))
            return;
    if (proposal->proposer >= monitor->rank)
        return;
    for (int rank = 0; proposal->proposer == TT_NOBODY && rank < monitor->size; rank++) {
        if (tt_member_is_gone(monitor, rank))
            continue;
        tt_set_add(monitor->shrink.sets, rank);
        if (motion_of(monitor, rank) > proposal->motion)
            proposal->motion = motion_of(monitor, rank);
    }
    proposal->proposer = monitor->rank;
    memset(accepters(monitor), 0, tt_set_bytes(monitor->size));
}

static bool all_have_accepted(const tt_monitor_t *monitor)
{
    for (int rank = 0; rank < monitor->size; rank++)
        if (tt_set_has(monitor->shrink.sets, rank) && !tt_member_is_gone(monitor, rank) &&
            !tt_set_has(accepters(monitor), rank))
            return false;
    return true;
}

static void advance(tt_monitor_t *monitor)
{
    tt_proposal_t *proposal = &monitor->shrink.proposal;

    if (proposal->decided || tt_state_of(monitor, monitor->rank) != TT_SHRINKING ||
        any_present(monitor))
        return;
    propose_if_lowest(monitor);
    if (proposal->proposer == TT_NOBODY)
        return;
    if (!tt_set_has(accepters(monitor), monitor->rank)) {
        tt_set_add(accepters(monitor), monitor->rank);
        spread(monitor);
    }
    if (all_have_accepted(monitor)) {
        proposal->decided = true;
        spread(monitor);
    }
}

void tt_poll_shrink(tt_monitor_t *monitor)
{
    advance(monitor);
    if (tt_timer_is_due(monitor->control, monitor->shrink.send_at))
        tt_send_proposal(monitor, TT_NOBODY);
}

/* Leaving lets the others go on without this rank. */
static tutti_status_t time_out(tt_monitor_t *monitor)
{
    bool anyone_absent = any_present(monitor);
    tt_text_t text = {0};

    memset(monitor->scratch_set, 0, tt_set_bytes(monitor->size));
    for (int rank = 0; rank < monitor->size; rank++)
        if (anyone_absent
                ? tt_state_of(monitor, rank) == TT_PRESENT
                : !tt_member_is_gone(monitor, rank) && !tt_set_has(accepters(monitor), rank))
            tt_set_add(monitor->scratch_set, rank);
    tt_append_members(&text, monitor, monitor->scratch_set);
    tt_announce_leaving(monitor);
    return tt_fail(TUTTI_ERR_TIMEOUT, "timed out after %g s waiting for %s to shrink",
                   monitor->control->settings.timeout, text.text);
}

static tutti_status_t agree(tt_monitor_t *monitor, tt_motion_t *motion)
{
    tt_control_t *control = monitor->control;
    tt_shrink_t *shrink = &monitor->shrink;
    double deadline = control->now + control->settings.timeout;
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_ABORTED, 1, "%s has shrunk the communicator",
                                     tt_who(monitor, monitor->rank).text);

    if (shrink->this_rank_began)
        return tt_fail(TUTTI_ERR_INVALID,
                       "a communicator can be shrunk only once, or restored once");
    shrink->this_rank_began = true;
    tt_take_fault(monitor, &fault);
    tt_take_member_update(monitor, &(tt_update_t){monitor->rank, TT_SHRINKING, *motion});
    advance(monitor);
    while (!shrink->proposal.decided && control->thread.running &&
           !tt_member_is_gone(monitor, monitor->rank)) {
        if (control->now >= deadline)
            return time_out(monitor);
        tt_monitor_wait(monitor);
    }
    if (!shrink->proposal.decided || !tt_set_has(shrink->sets, monitor->rank) ||
        tt_member_is_gone(monitor, monitor->rank))
        return tt_fail(control->breakdown ? control->breakdown : TUTTI_ERR_PEER_FAILED,
                       "%s was expelled, and cannot go on: %s", tt_who(monitor, monitor->rank).text,
                       monitor->fault.why.text);
    tt_send_proposal(monitor, TT_NOBODY);
    *motion = (tt_motion_t)shrink->proposal.motion;
    return TUTTI_OK;
}

static tutti_status_t open_successor(tt_monitor_t *failed, const tt_monitor_options_t *options,
                                     tt_monitor_t **successor)
{
    int *ranks = malloc((size_t)failed->size * sizeof *ranks);
    int count = 0;

    if (!ranks)
        return tt_no_memory("the list of survivors");
    for (int rank = 0; rank < failed->size; rank++)
        if (tt_set_has(failed->shrink.sets, rank))
            ranks[count++] = rank;

    tutti_status_t status =
        tt_monitor_derive(failed, tt_mix_text(0, "shrink"), ranks, count, options, successor);
    free(ranks);
    return status;
}

tutti_status_t tt_monitor_shrink(tt_monitor_t *failed, tt_motion_t *motion,
                                 const tt_monitor_options_t *options, tt_monitor_t **survivors)
{
    *survivors = NULL;
    tt_control_lock(failed->control);

    tutti_status_t status = agree(failed, motion);
    /* The others now count on this rank, so it cannot drop out in any milder way. */
    if (status == TUTTI_OK && (status = open_successor(failed, options, survivors)) != TUTTI_OK)
        tt_break_down(failed->control, status);
    tt_control_unlock(failed->control);
    return status;
}

static bool any_remains(const tt_monitor_t *monitor, const int *job_ranks, int count)
{
    for (int i = 0; i < count; i++) {
        int rank = tt_rank_of(monitor, job_ranks[i]);

        if (rank != TT_NOBODY && !tt_member_is_gone(monitor, rank))
            return true;
    }
    return false;
}

bool tt_monitor_await_shrink(tt_monitor_t *monitor, const int *job_ranks, int count)
{
    tt_control_t *control = monitor->control;
    bool is_due;

    tt_control_lock(control);
    for (;;) {
        /* The shrink tells a rank that it was expelled. */
        is_due = monitor->shrink.any_rank_began || !control->thread.running ||
                 tt_member_is_gone(monitor, monitor->rank);
        if (is_due || !any_remains(monitor, job_ranks, count))
            break;
        tt_control_wait(control, TT_LONGEST_SLEEP);
    }
    tt_control_unlock(control);
    return is_due;
}

bool tt_monitor_is_shrinking(tt_monitor_t *monitor)
{
    tt_control_lock(monitor->control);

    bool began = monitor->shrink.any_rank_began;
    tt_control_unlock(monitor->control);
    return began;
}

static const tt_monitor_t *find_shrink_that_waits(const tt_monitor_t *monitor, int job_rank)
{
    const tt_monitors_t *monitors = &monitor->control->monitors;
    const tt_monitor_t *other;

    if (monitors->shrinking_count == 0)
        return NULL;
    LIST_FOREACH(other, &monitors->all, link) {
        int rank = other->shrink.any_rank_began ? tt_rank_of(other, job_rank) : TT_NOBODY;

        if (other != monitor && rank != TT_NOBODY && tt_state_of(other, rank) == TT_SHRINKING &&
            motion_of(other, rank) >= TT_MOTION_RESTORE &&
            tt_state_of(other, other->rank) == TT_PRESENT)
            return other;
    }
    return NULL;
}

bool tt_monitor_is_awaited_by(tt_monitor_t *monitor, int rank, tt_text_t *why)
{
    tt_control_lock(monitor->control);

    const tt_monitor_t *other = find_shrink_that_waits(monitor, monitor->job_ranks[rank]);
    if (other) {
        *why = (tt_text_t){0};
        tt_append(why,
                  "%s will not come, since it waits for job rank %d to shrink another "
                  "communicator, where: %s",
                  tt_who(monitor, rank).text, monitor->control->rank, other->fault.why.text);
    }
    tt_control_unlock(monitor->control);
    return other != NULL;
}
