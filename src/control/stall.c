/* Explains a long wait: a roll call asks every rank how far it has got. */
#include <inttypes.h>
#include <string.h>

#include "control/monitor_state.h"

#define ROLL_CALL_SECONDS 0.5
#define SHOWN_GROUPS 4

static void open_roll_call(tt_monitor_t *monitor, uint64_t topic)
{
    if (!monitor->options.watch) {
        tt_vote_open(monitor, &monitor->stall.roll_call, topic);
        return;
    }

    tt_reply_t reply = {.completed = atomic_load(&monitor->options.watch->journal.completed),
                        .started = tt_calls_started(monitor),
                        .allgathers = monitor->allgathers.count};
    tt_record_t last;

    reply.key = tt_mix(tt_mix(tt_mix(0, reply.started), reply.completed), reply.allgathers);
    if (tt_read_journal(monitor, reply.completed, &last))
        reply.call = last.call;
    else
        reply.call.kind = TT_CALL_REFUSED + 1;
    tt_vote_open(monitor, &monitor->stall.roll_call, topic);
    tt_vote_add(monitor, &monitor->stall.roll_call, &reply, monitor->rank);
}

void tt_hear_roll_call(tt_monitor_t *monitor, const tt_control_message_t *message)
{
    if (message->head.ballot.topic > monitor->stall.roll_call.topic)
        open_roll_call(monitor, message->head.ballot.topic);
    tt_vote_hear(monitor, &monitor->stall.roll_call, message);
}

static bool is_awaited(const tt_monitor_t *monitor, int rank, int group)
{
    const tt_reply_t *reply = group < 0 ? NULL : &monitor->stall.roll_call.groups[group].reply;

    if (monitor->stall.allgather)
        return !reply || reply->allgathers < monitor->stall.allgather;
    if (monitor->stall.wait.call)
        return reply ? reply->started < monitor->stall.wait.call
                     : tt_state_of(monitor, rank) != TT_LEFT;
    return rank == monitor->stall.wait.peer ||
           (monitor->stall.wait.peer < 0 && rank != monitor->rank);
}

/* Group -1 is the ranks that have not replied. Returns whether the group has any awaited rank. */
static bool append_group(tt_monitor_t *monitor, tt_text_t *text, int group, const char *separator)
{
    int count = 0;
    int last = 0;

    memset(monitor->scratch_set, 0, tt_set_bytes(monitor->size));
    for (int rank = 0; rank < monitor->size; rank++) {
        if (tt_vote_group_of(&monitor->stall.roll_call, rank) == group &&
            is_awaited(monitor, rank, group)) {
            tt_set_add(monitor->scratch_set, rank);
            last = rank;
            count++;
        }
    }
    if (count == 0)
        return false;
    tt_append(text, "%s", separator);
    if (count == 1)
        tt_append(text, "%s", tt_who_and_where(monitor, last).text);
    else
        tt_append_members(text, monitor, monitor->scratch_set);
    if (group < 0) {
        tt_append(text, monitor->stall.roll_call.group_count == TT_VOTE_GROUPS
                            ? ", whose answers, if any, differ too much to show"
                            : ", which did not answer (stopped, cut off or gone)");
        return true;
    }

    const tt_reply_t *reply = &monitor->stall.roll_call.groups[group].reply;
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
static tutti_status_t explain_without_absentees(const tt_monitor_t *monitor, tt_text_t *text)
{
    const tt_vote_t *vote = &monitor->stall.roll_call;

    for (int group = 0; monitor->stall.wait.call && group < vote->group_count; group++) {
        if (vote->groups[group].reply.started - monitor->stall.wait.call >= TT_JOURNAL_CALLS - 1) {
            tt_append(text, ", though ");
            tt_append_members(text, monitor, vote->groups[group].ranks);
            tt_append(text, " passed it long ago: the ranks must have disagreed on it");
            return TUTTI_ERR_MISMATCH;
        }
    }
    tt_append(text, ", which every rank has entered: one of them is not waiting for its request, "
                    "or the data path is stuck");
    return TUTTI_ERR_TIMEOUT;
}

void tt_append_wait(tt_text_t *text, const tt_monitor_t *monitor, const tt_wait_t *wait)
{
    tt_record_t record;

    if (*wait->what)
        tt_append(text, " in %s", wait->what);
    if (wait->call)
        tt_append(text, " in call %" PRIu64, wait->call);
    if (wait->call && tt_read_journal(monitor, wait->call, &record)) {
        tt_append(text, ", ");
        tt_append_call(text, &record.call);
    }
}

static void warn(const tt_monitor_t *monitor, const char *text)
{
    tt_log_level_t level = (tt_log_level_t)monitor->control->settings.log;
    tt_who_t self = tt_who(monitor, monitor->rank);
    tt_log_t log = tt_is_world(monitor) ? (tt_log_t){level, monitor->rank, monitor->name}
                                        : (tt_log_t){level, -1, self.text};

    tt_log(&log, TT_LOG_WARN, "%s", text);
}

static void report(tt_monitor_t *monitor)
{
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_TIMEOUT, 1, "%s %.3g s",
                                     monitor->stall.timed_out ? "timed out after" : "has waited",
                                     monitor->stall.seconds);
    int shown = 0;

    monitor->stall.report_at = TT_NEVER;
    tt_append_wait(&fault.why, monitor, &monitor->stall.wait);
    for (int group = -1; group < monitor->stall.roll_call.group_count && shown < SHOWN_GROUPS;
         group++)
        shown += append_group(monitor, &fault.why, group, shown ? "; and for " : ", waiting for ");
    if (shown == 0)
        fault.status = (int32_t)explain_without_absentees(monitor, &fault.why);

    if (monitor->stall.timed_out) {
        tt_append(&fault.why, "; TUTTI_TIMEOUT sets the limit");
        fault.waiter = monitor->rank;
        fault.call = monitor->stall.wait.call;
        tt_take_fault(monitor, &fault);
    } else if (!tt_has_failed(monitor)) {
        warn(monitor, fault.why.text);
    }
}

void tt_begin_stall(tt_monitor_t *monitor, const tt_wait_t *wait, uint64_t allgather,
                    double seconds, bool timed_out)
{
    tt_vote_t *vote = &monitor->stall.roll_call;

    if (monitor->stall.timed_out)
        return;
    if (monitor->stall.report_at != TT_NEVER)
        report(monitor);
    monitor->stall.wait = *wait;
    monitor->stall.allgather = allgather;
    monitor->stall.seconds = seconds;
    monitor->stall.timed_out = timed_out;
    /* Ranks stall together, and share one roll call. */
    if (!vote->topic ||
        monitor->control->now > vote->opened_at + fmin(ROLL_CALL_SECONDS, seconds / 2))
        open_roll_call(monitor, vote->topic + 1);
    tt_monitor_arm(monitor, &monitor->stall.report_at, ROLL_CALL_SECONDS);
    if (!monitor->control->thread.running)
        report(monitor);
}

void tt_poll_stall(tt_monitor_t *monitor)
{
    if (monitor->stall.report_at != TT_NEVER && monitor->options.watch &&
        !tt_is_disputing(monitor) &&
        (tt_timer_is_due(monitor->control, monitor->stall.report_at) ||
         tt_vote_is_complete(monitor, &monitor->stall.roll_call)))
        report(monitor);
    if (tt_timer_is_due(monitor->control, monitor->stall.roll_call.send_at))
        tt_vote_send(monitor, &monitor->stall.roll_call, TT_NOBODY);
}

void tt_monitor_stalled(tt_monitor_t *monitor, const tt_wait_t *wait, double seconds,
                        bool timed_out)
{
    tt_control_lock(monitor->control);
    tt_begin_stall(monitor, wait, 0, seconds, timed_out);
    tt_control_unlock(monitor->control);
}
