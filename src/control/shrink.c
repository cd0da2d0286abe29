/* Survivors agree on who they are.
 *
 * Each announces that it is shrinking. Once all ranks have done so or gone, the lowest one still
 * there proposes the set, or proposes again the one that it has accepted. Ranks accept the proposal
 * of the highest proposer, and gossip who has. A proposal that every remaining member has accepted
 * is decided, and a decision beats any proposal. This is safe because "gone" is never wrong: a rank
 * that was taken for dead is expelled. */
#include <string.h>

#include "control/state.h"

#define GOSSIP_SECONDS 0.001
#define LONGEST_HARMLESS_STOP 1.0

static uint8_t *accepters(const tt_control_t *control)
{
    return control->shrink.sets + tt_set_bytes(control->size);
}

static void spread(tt_control_t *control)
{
    tt_timer_arm(control, &control->shrink.send_at, GOSSIP_SECONDS);
    control->must_signal = true;
}

void tt_send_proposal(tt_control_t *control, tt_neighbour_t *newcomer)
{
    const tt_proposal_t *proposal = &control->shrink.proposal;
    size_t bytes = 2 * tt_set_bytes(control->size);

    if (newcomer && proposal->proposer != TT_NOBODY) {
        tt_control_message_send(&newcomer->connection, TT_PROPOSAL, proposal, control->shrink.sets,
                                bytes);
    } else if (!newcomer && control->shrink.send_at != TT_NEVER) {
        control->shrink.send_at = TT_NEVER;
        tt_mesh_send(control, NULL, TT_PROPOSAL, proposal, control->shrink.sets, bytes);
    }
}

void tt_hear_proposal(tt_control_t *control, const tt_control_message_t *message)
{
    const tt_proposal_t *heard = &message->head.proposal;
    tt_proposal_t *held = &control->shrink.proposal;

    if (held->decided)
        return;
    if (heard->decided || heard->proposer > held->proposer) {
        *held = *heard;
        memcpy(control->shrink.sets, message->tail, message->items);
        spread(control);
    } else if (heard->proposer == held->proposer &&
               tt_set_merge(accepters(control), message->tail + message->items / 2,
                            control->size)) {
        spread(control);
    }
}

static bool any_present(const tt_control_t *control)
{
    for (int rank = 0; rank < control->size; rank++)
        if (control->members[rank].update.state == TT_PRESENT)
            return true;
    return false;
}

static void propose_if_lowest(tt_control_t *control)
{
    tt_proposal_t *proposal = &control->shrink.proposal;

    for (int rank = 0; rank < control->rank; rank++)
        if (!tt_is_gone(control, rank))
            return;
    if (proposal->proposer >= control->rank)
        return;
    for (int rank = 0; proposal->proposer == TT_NOBODY && rank < control->size; rank++)
        if (!tt_is_gone(control, rank))
            tt_set_add(control->shrink.sets, rank);
    proposal->proposer = control->rank;
    memset(accepters(control), 0, tt_set_bytes(control->size));
}

static bool all_have_accepted(const tt_control_t *control)
{
    for (int rank = 0; rank < control->size; rank++)
        if (tt_set_has(control->shrink.sets, rank) && !tt_is_gone(control, rank) &&
            !tt_set_has(accepters(control), rank))
            return false;
    return true;
}

/* A rank accepts only when it has heard from everyone, so it knows where each member listens. */
static void advance(tt_control_t *control)
{
    tt_proposal_t *proposal = &control->shrink.proposal;

    if (proposal->decided || control->members[control->rank].update.state != TT_SHRINKING ||
        any_present(control))
        return;
    propose_if_lowest(control);
    if (proposal->proposer == TT_NOBODY)
        return;
    if (!tt_set_has(accepters(control), control->rank)) {
        tt_set_add(accepters(control), control->rank);
        spread(control);
    }
    if (all_have_accepted(control)) {
        proposal->decided = true;
        spread(control);
    }
}

void tt_poll_shrink(tt_control_t *control)
{
    advance(control);
    if (tt_timer_is_due(control, control->shrink.send_at))
        tt_send_proposal(control, NULL);
}

/* Leaving lets the others go on without this rank. */
static tutti_status_t time_out(tt_control_t *control)
{
    bool anyone_absent = any_present(control);
    tt_text_t text = {0};

    memset(control->scratch_set, 0, tt_set_bytes(control->size));
    for (int rank = 0; rank < control->size; rank++)
        if (anyone_absent ? control->members[rank].update.state == TT_PRESENT
                          : !tt_is_gone(control, rank) && !tt_set_has(accepters(control), rank))
            tt_set_add(control->scratch_set, rank);
    tt_append_ranks(&text, control->scratch_set, control->size);
    tt_control_quit(control);
    return tt_fail(TUTTI_ERR_TIMEOUT, "timed out after %g s waiting for %s to shrink",
                   control->options.settings->timeout, text.text);
}

static tutti_status_t agree(tt_control_t *control, const tt_proc_t *next)
{
    double deadline = control->clock + control->options.settings->timeout;
    tt_fault_t fault =
        tt_make_fault(TUTTI_ERR_ABORTED, 1, "rank %d has shrunk the communicator", control->rank);

    if (control->members[control->rank].update.next_local_name)
        return tt_fail(TUTTI_ERR_INVALID, "a communicator can be shrunk only once");
    tt_take_fault(control, &fault);
    tt_take_update(control, &(tt_update_t){.rank = control->rank,
                                           .state = TT_SHRINKING,
                                           .next_port = next->port,
                                           .next_local_name = next->local_name});
    advance(control);
    while (!control->shrink.proposal.decided && control->running) {
        if (control->clock >= deadline)
            return time_out(control);
        tt_control_wait(control);
    }
    if (!control->shrink.proposal.decided || !tt_set_has(control->shrink.sets, control->rank) ||
        tt_is_gone(control, control->rank))
        return tt_fail(TUTTI_ERR_PEER_FAILED, "rank %d was expelled, and cannot go on: %s",
                       control->rank, control->fault.why.text);
    tt_send_proposal(control, NULL);
    return TUTTI_OK;
}

static void seat_survivors(const tt_control_t *failed, tt_control_t *next)
{
    uint64_t label = tt_mix_text(0, "shrink");

    next->size = 0;
    for (int rank = 0; rank < failed->size; rank++) {
        if (!tt_set_has(failed->shrink.sets, rank))
            continue;
        if (rank == failed->rank)
            next->rank = next->size;

        tt_proc_t *proc = &next->procs[next->size++];
        *proc = failed->procs[rank];
        proc->local_name = failed->members[rank].update.next_local_name;
        proc->port = failed->members[rank].update.next_port;
        label = tt_mix(label, (uint64_t)rank);
    }
    next->proc_count = next->size;
    next->acceptor.auth = tt_auth_derive(&failed->acceptor.auth, label);
}

/* The notice of an expulsion needs a connection. A rank that was stopped before it had one finds
 * the others gone, and must not take them for dead. They may be less patient than it is. */
static bool may_have_been_expelled(tt_control_t *failed, double stopped_before, tt_control_t *next)
{
    double patience = fmin(failed->options.settings->silence / 2, LONGEST_HARMLESS_STOP);

    tt_control_lock(failed);
    double stopped_for = failed->stopped_for - stopped_before;
    tt_control_unlock(failed);
    tt_control_lock(next);
    bool answered = next->ever_answered;
    tt_control_unlock(next);
    return !answered && stopped_for > patience;
}

bool tt_control_is_shrinking(tt_control_t *control)
{
    bool found = false;

    tt_control_lock(control);
    for (int rank = 0; rank < control->size; rank++)
        found |= control->members[rank].update.next_local_name != 0;
    tt_control_unlock(control);
    return found;
}

tutti_status_t tt_control_shrink(tt_control_t *failed, const tt_control_options_t *options,
                                 tt_control_t **survivors)
{
    tt_control_t *next = NULL;
    tutti_status_t status = tt_control_new_child(failed, options, &next);

    *survivors = NULL;
    tt_control_lock(failed);
    double stopped_before = failed->stopped_for;
    if (status != TUTTI_OK)
        tt_break_down(failed, status);
    else if ((status = agree(failed, &next->self)) == TUTTI_OK)
        seat_survivors(failed, next);
    tt_control_unlock(failed);
    if (status != TUTTI_OK)
        return tt_control_abandon(next, status);
    /* The set is agreed. If a member has died since, all get the new control plane with a fault. */
    status = tt_control_connect(next, 0);
    if (status != TUTTI_OK && status != TUTTI_ERR_PEER_FAILED && status != TUTTI_ERR_ABORTED)
        return tt_control_abandon(next, status);
    if (status != TUTTI_OK && may_have_been_expelled(failed, stopped_before, next))
        return tt_control_abandon(
            next,
            tt_fail(TUTTI_ERR_PEER_FAILED,
                    "rank %d was expelled while it was stopped, and cannot go on", failed->rank));
    *survivors = next;
    return TUTTI_OK;
}
