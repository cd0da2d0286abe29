/* Explains a long wait: a roll call asks every rank how far it has got. */
#include <inttypes.h>
#include <string.h>

#include "control/state.h"

#define ROLL_CALL_SECONDS 0.5
#define SHOWN_GROUPS 4

static void open_roll_call(tt_control_t *control, uint64_t topic)
{
    tt_reply_t reply = {.completed = atomic_load(&control->options.watch->journal.completed),
                        .started = tt_calls_started(control),
                        .allgathers = control->allgathers};
    tt_record_t last;

    reply.key = tt_mix(tt_mix(tt_mix(0, reply.started), reply.completed), reply.allgathers);
    if (tt_read_journal(control, reply.completed, &last))
        reply.call = last.call;
    else
        reply.call.kind = TT_CALL_REFUSED + 1;
    tt_vote_open(control, &control->roll_call, topic);
    tt_vote_add(control, &control->roll_call, &reply, control->rank);
}

void tt_hear_roll_call(tt_control_t *control, const tt_control_message_t *message)
{
    if (message->head.ballot.topic > control->roll_call.topic)
        open_roll_call(control, message->head.ballot.topic);
    tt_vote_hear(control, &control->roll_call, message);
}

static bool is_awaited(const tt_control_t *control, int rank, int group)
{
    const tt_reply_t *reply = group < 0 ? NULL : &control->roll_call.groups[group].reply;

    if (control->stall.allgather)
        return !reply || reply->allgathers < control->stall.allgather;
    if (control->stall.call)
        return reply ? reply->started < control->stall.call
                     : control->members[rank].update.state != TT_LEFT;
    return rank == control->stall.peer || (control->stall.peer < 0 && rank != control->rank);
}

/* Group -1 is the ranks that have not replied. Returns whether the group has any awaited rank. */
static bool append_group(tt_control_t *control, tt_text_t *text, int group, const char *separator)
{
    int count = 0;
    int last = 0;

    memset(control->scratch_set, 0, tt_set_bytes(control->size));
    for (int rank = 0; rank < control->size; rank++) {
        if (tt_vote_group_of(&control->roll_call, rank) == group &&
            is_awaited(control, rank, group)) {
            tt_set_add(control->scratch_set, rank);
            last = rank;
            count++;
        }
    }
    if (count == 0)
        return false;
    tt_append(text, "%s", separator);
    tt_append_ranks(text, control->scratch_set, control->size);
    if (count == 1)
        tt_append(text, " on host %s", control->procs[last].host_name);
    if (group < 0) {
        tt_append(text, control->roll_call.group_count == TT_VOTE_GROUPS
                            ? ", whose answers, if any, differ too much to show"
                            : ", which did not answer (stopped, cut off or gone)");
        return true;
    }

    const tt_reply_t *reply = &control->roll_call.groups[group].reply;
    if (reply->completed == 0)
        tt_append(text, ", which completed no call yet");
    else
        tt_append(text, ", which last completed call %" PRIu64, reply->completed);
    if (reply->completed > 0 && reply->call.kind <= TT_CALL_REFUSED) {
        tt_append(text, ", ");
        tt_append_call(text, &reply->call);
    }
    return true;
}

/* With nobody missing, a rank whose journal no longer holds the call is the only possible cause. */
static tutti_status_t explain_full_house(const tt_control_t *control, tt_text_t *text)
{
    const tt_vote_t *vote = &control->roll_call;

    for (int group = 0; control->stall.call && group < vote->group_count; group++) {
        if (vote->groups[group].reply.started - control->stall.call >= TT_JOURNAL_CALLS - 1) {
            tt_append(text, ", though ");
            tt_append_ranks(text, vote->groups[group].ranks, control->size);
            tt_append(text, " passed it long ago: the ranks must have disagreed on it");
            return TUTTI_ERR_MISMATCH;
        }
    }
    tt_append(text, ", which every rank has entered: one of them is not waiting for its request, "
                    "or the data path is stuck");
    return TUTTI_ERR_TIMEOUT;
}

static void report(tt_control_t *control)
{
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_TIMEOUT, 1, "%s %.3g s",
                                     control->stall.timed_out ? "timed out after" : "has waited",
                                     control->stall.seconds);
    tt_record_t record;
    int shown = 0;

    control->stall.report_at = TT_NEVER;
    if (control->stall.call)
        tt_append(&fault.why, " in call %" PRIu64, control->stall.call);
    if (control->stall.call && tt_read_journal(control, control->stall.call, &record)) {
        tt_append(&fault.why, ", ");
        tt_append_call(&fault.why, &record.call);
    }
    for (int group = -1; group < control->roll_call.group_count && shown < SHOWN_GROUPS; group++)
        shown += append_group(control, &fault.why, group, shown ? "; and for " : ", waiting for ");
    if (shown == 0)
        fault.status = (int32_t)explain_full_house(control, &fault.why);

    tt_log_t log = {(tt_log_level_t)control->options.settings->log, control->rank,
                    control->options.name};
    if (control->stall.timed_out) {
        tt_append(&fault.why, "; TUTTI_TIMEOUT sets the limit");
        tt_take_fault(control, &fault);
    } else if (!tt_has_failed(control)) {
        tt_log(&log, TT_LOG_WARN, "%s", fault.why.text);
    }
}

void tt_begin_stall(tt_control_t *control, uint64_t call, uint64_t allgather, int peer,
                    double seconds, bool timed_out)
{
    tt_vote_t *vote = &control->roll_call;

    if (control->stall.report_at != TT_NEVER && control->stall.timed_out)
        return;
    if (control->stall.report_at != TT_NEVER)
        report(control);
    control->stall.call = call;
    control->stall.allgather = allgather;
    control->stall.peer = peer;
    control->stall.seconds = seconds;
    control->stall.timed_out = timed_out;
    /* Ranks stall together, and share one roll call. */
    if (!vote->topic || control->clock > vote->opened_at + fmin(ROLL_CALL_SECONDS, seconds / 2))
        open_roll_call(control, vote->topic + 1);
    tt_timer_arm(control, &control->stall.report_at, ROLL_CALL_SECONDS);
    if (!control->running)
        report(control);
}

void tt_poll_stall(tt_control_t *control)
{
    if (control->stall.report_at != TT_NEVER && !tt_is_disputing(control) &&
        (tt_timer_is_due(control, control->stall.report_at) ||
         tt_vote_is_complete(control, &control->roll_call)))
        report(control);
    if (tt_timer_is_due(control, control->roll_call.send_at))
        tt_vote_send(control, &control->roll_call, NULL);
}

void tt_control_stalled(tt_control_t *control, uint64_t call, int peer, double seconds,
                        bool timed_out)
{
    tt_control_lock(control);
    tt_begin_stall(control, call, 0, peer, seconds, timed_out);
    tt_control_unlock(control);
}
