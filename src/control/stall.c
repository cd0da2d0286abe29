/* Explains a long wait from a snapshot of the job: who is missing in this communicator, and what
 * the cause behind that is. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "control/cause.h"
#include "control/monitor_state.h"

/* A survey that is under way may have to end first, and its collector may stop. */
#define GIVE_UP_SECONDS 4.0
#define RETRY_SECONDS 0.01
#define SHOWN_GROUPS 4

typedef struct {
    tt_monitor_t *monitor;
    const tt_snapshot_t *snapshot;
    const tt_item_t **items; /* by the communicator's ranks; NULL for a rank that has none */
    uint8_t *shown;
} roll_t;

static bool is_awaited(const roll_t *roll, int rank)
{
    const tt_stall_t *stall = &roll->monitor->stall;
    const tt_item_t *item = roll->items[rank];

    if (stall->allgather)
        return !item || item->member.allgathers < stall->allgather;
    if (stall->wait.call)
        return item ? item->member.started < stall->wait.call
                    : tt_state_of(roll->monitor, rank) != TT_LEFT;
    return rank == stall->wait.peer || (stall->wait.peer < 0 && rank != roll->monitor->rank);
}

static bool has_answered(const roll_t *roll, int rank)
{
    int job_rank = roll->monitor->job_ranks[rank];

    return job_rank < roll->snapshot->size &&
           roll->snapshot->processes[job_rank].process.state == TT_PROCESS_ANSWERED;
}

static bool are_alike(const roll_t *roll, int a, int b)
{
    if (!roll->items[a] || !roll->items[b])
        return roll->items[a] == roll->items[b] && has_answered(roll, a) == has_answered(roll, b);
    return roll->items[a]->member.completed == roll->items[b]->member.completed;
}

/* Names the awaited ranks that have got as far as `first`, which is the lowest of them. */
static void append_group(const roll_t *roll, tt_text_t *text, int first)
{
    tt_monitor_t *monitor = roll->monitor;
    const tt_item_t *item = roll->items[first];

    memset(monitor->scratch_set, 0, tt_set_bytes(monitor->size));
    for (int rank = first; rank < monitor->size; rank++)
        if (is_awaited(roll, rank) && are_alike(roll, first, rank))
            tt_set_add(monitor->scratch_set, rank);
    tt_set_merge(roll->shown, monitor->scratch_set, monitor->size);
    if (tt_set_count(monitor->scratch_set, monitor->size) == 1)
        tt_append(text, "%s", tt_who_and_where(monitor, first).text);
    else
        tt_append_members(text, monitor, monitor->scratch_set);
    if (!item && !has_answered(roll, first))
        tt_append(text, ", which did not answer (stopped, cut off or gone)");
    else if (!item && monitor->stall.allgather)
        tt_append(text, ", which has not come to make it");
    else if (item && item->member.completed == 0)
        tt_append(text, ", which completed no call yet");
    else if (item)
        tt_append(text, ", which last completed call %" PRIu64, item->member.completed);
    if (item && item->member.last.kind < TT_CALL_UNKNOWN) {
        tt_append(text, ", ");
        tt_append_call(text, &item->member.last);
    }
}

/* With nobody missing, a rank whose journal no longer holds the call is the only possible cause. */
static tutti_status_t explain_without_absentees(const roll_t *roll, tt_text_t *text)
{
    tt_monitor_t *monitor = roll->monitor;
    uint64_t call = monitor->stall.wait.call;

    memset(monitor->scratch_set, 0, tt_set_bytes(monitor->size));
    for (int rank = 0; call && rank < monitor->size; rank++)
        if (roll->items[rank] && roll->items[rank]->member.started - call >= TT_JOURNAL_CALLS - 1)
            tt_set_add(monitor->scratch_set, rank);
    if (tt_set_count(monitor->scratch_set, monitor->size) == 0) {
        tt_append(text, ", which every rank has entered");
        return TUTTI_ERR_TIMEOUT;
    }
    tt_append(text, ", though ");
    tt_append_members(text, monitor, monitor->scratch_set);
    tt_append(text, " passed it long ago: the ranks must have disagreed on it");
    return TUTTI_ERR_MISMATCH;
}

/* Those that have not answered come first. */
static tutti_status_t append_absentees(const roll_t *roll, tt_text_t *text)
{
    int groups = 0;

    for (int answered = 0; answered <= 1; answered++) {
        for (int rank = 0; rank < roll->monitor->size && groups < SHOWN_GROUPS; rank++) {
            if (tt_set_has(roll->shown, rank) || !is_awaited(roll, rank) ||
                has_answered(roll, rank) != answered)
                continue;
            tt_append(text, groups++ ? "; and for " : ", waiting for ");
            append_group(roll, text, rank);
        }
    }
    return groups ? TUTTI_ERR_TIMEOUT : explain_without_absentees(roll, text);
}

/* The cause matters most, so the list of ranks before it is cut short if both do not fit. */
static void append_cause(const roll_t *roll, tt_text_t *text)
{
    const tt_stall_t *stall = &roll->monitor->stall;
    tt_item_t wait =
        tt_describe_wait(roll->monitor, &stall->wait, stall->allgather != 0, stall->seconds);
    size_t room =
        sizeof text->text - sizeof(tt_who_t) - sizeof TT_CAUSE_WORDS - sizeof TT_TIMEOUT_HINT;
    tt_text_t before = *text;
    tt_cause_t cause;

    if (!tt_find_cause(roll->snapshot, &wait, &cause, NULL))
        return;
    tt_copy_printable(text->text, room - tt_min(strlen(cause.text.text), 2 * room / 3),
                      before.text);
    tt_append(text, "%s" TT_CAUSE_WORDS "%s", strlen(text->text) < strlen(before.text) ? "..." : "",
              cause.text.text);
}

/* False if the snapshot does not show this rank in this communicator, or memory has run out. */
static bool explain_from(tt_monitor_t *monitor, const tt_snapshot_t *snapshot, tt_fault_t *fault)
{
    tt_comm_view_t view = tt_snapshot_comm(snapshot, monitor->id.start);
    roll_t roll = {monitor, snapshot, calloc((size_t)monitor->size, sizeof(tt_item_t *)),
                   calloc(tt_set_bytes(monitor->size), 1)};

    for (size_t i = 0; roll.items && i < view.count; i++)
        if (view.members[i].member.comm_rank < monitor->size)
            roll.items[view.members[i].member.comm_rank] = &view.members[i];

    const tt_item_t *own = roll.items ? roll.items[monitor->rank] : NULL;
    bool explains =
        roll.shown && own && own->rank == monitor->control->rank && tt_member_waits(own);
    if (explains)
        fault->status = (int32_t)append_absentees(&roll, &fault->why);
    if (explains && fault->status == TUTTI_ERR_TIMEOUT)
        append_cause(&roll, &fault->why);
    free(roll.items);
    free(roll.shown);
    return explains;
}

/* Ranks stall together, so a survey from just before this rank's wait was overdue will do. */
static bool explain(tt_monitor_t *monitor, tt_fault_t *fault)
{
    const tt_survey_t *survey = &monitor->control->survey;
    tt_snapshot_t snapshot = {0};
    bool explains = survey->result.bytes && survey->result_from >= monitor->stall.fresh_from &&
                    tt_snapshot_decode(&survey->result, &snapshot) == TUTTI_OK &&
                    explain_from(monitor, &snapshot, fault);

    tt_snapshot_free(&snapshot);
    return explains;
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

/* Without a snapshot to explain the wait, it reports only if it `must`. Returns whether it did. */
static bool report(tt_monitor_t *monitor, bool must)
{
    tt_stall_t *stall = &monitor->stall;
    tt_fault_t fault =
        tt_make_fault(TUTTI_ERR_TIMEOUT, 1, "%s %.3g s",
                      stall->timed_out ? "timed out after" : "has waited", stall->seconds);

    tt_append_wait(&fault.why, monitor, &stall->wait);
    if (!tt_has_failed(monitor) && !explain(monitor, &fault)) {
        if (!must)
            return false;
        if (!stall->wait.call && stall->wait.peer != TT_NOBODY)
            tt_append(&fault.why, ", waiting for %s",
                      tt_who_and_where(monitor, stall->wait.peer).text);
    }
    stall->report_at = stall->look_at = TT_NEVER;
    if (stall->timed_out) {
        tt_append(&fault.why, TT_TIMEOUT_HINT);
        fault.waiter = monitor->rank;
        fault.call = stall->wait.call;
        tt_take_fault(monitor, &fault);
    } else if (!tt_has_failed(monitor)) {
        warn(monitor, fault.why.text);
    }
    return true;
}

void tt_begin_stall(tt_monitor_t *monitor, const tt_wait_t *wait, uint64_t allgather,
                    double seconds, bool timed_out)
{
    tt_control_t *control = monitor->control;
    tt_stall_t *stall = &monitor->stall;

    if (stall->timed_out)
        return;
    if (stall->report_at != TT_NEVER)
        report(monitor, true);
    stall->wait = *wait;
    stall->allgather = allgather;
    stall->seconds = seconds;
    stall->timed_out = timed_out;
    stall->fresh_from = control->now - fmin(TT_STALLED_SECONDS, seconds / 2);
    tt_monitor_arm(monitor, &stall->report_at, GIVE_UP_SECONDS);
    tt_monitor_arm(monitor, &stall->look_at, 0);
    if (!control->thread.running) {
        tt_survey_free(&control->survey);
        tt_survey_request(control, monitor->id.start);
        report(monitor, true);
    }
}

void tt_poll_stall(tt_monitor_t *monitor)
{
    tt_control_t *control = monitor->control;
    tt_stall_t *stall = &monitor->stall;

    tt_sample_activity(monitor);
    if (!monitor->options.watch)
        stall->report_at = TT_NEVER;
    if (stall->report_at == TT_NEVER || tt_is_disputing(monitor))
        return;

    bool must = tt_timer_is_due(control, stall->report_at);
    if (!must && !tt_timer_is_due(control, stall->look_at))
        return;
    stall->look_at = TT_NEVER;
    if (report(monitor, must))
        return;
    /* The end of the survey makes this monitor look again. */
    if (tt_timer_is_due(control, stall->asked_at + RETRY_SECONDS)) {
        stall->asked_at = control->now;
        tt_survey_request(control, monitor->id.start);
    }
    if (!control->survey.is_running)
        tt_monitor_arm(monitor, &stall->look_at, RETRY_SECONDS);
}

void tt_monitor_stalled(tt_monitor_t *monitor, const tt_wait_t *wait, double seconds,
                        bool timed_out)
{
    tt_control_lock(monitor->control);
    tt_begin_stall(monitor, wait, 0, seconds, timed_out);
    tt_control_unlock(monitor->control);
}
