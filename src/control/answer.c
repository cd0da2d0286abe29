/* What this rank says about itself in a survey. */
#include <string.h>

#include "control/monitor_state.h"

#define MOST_COMMS 512
/* One rank collects all the answers, so those of a large job are shorter. */
#define MOST_IN_ALL ((size_t)1 << 17)
#define FEWEST_COMMS 16
/* A waiting rank renews its notes many times a second. If it has not, it is held up in a callback.
 */
#define STALE_SECONDS 2.0

void tt_sample_activity(tt_monitor_t *monitor)
{
    const tt_watch_t *watch = monitor->options.watch;
    uint64_t events = watch ? atomic_load(&watch->activity.ended_requests) +
                                  atomic_load(&watch->journal.started) +
                                  atomic_load(&watch->journal.completed) + 1
                            : 0;

    if (events != monitor->stall.seen_events)
        monitor->stall.active_at = monitor->control->now;
    monitor->stall.seen_events = events;
}

static tt_call_t call_in_journal(const tt_monitor_t *monitor, uint64_t call)
{
    tt_record_t record;

    return call > 0 && tt_read_journal(monitor, call, &record)
               ? record.call
               : (tt_call_t){.kind = TT_CALL_UNKNOWN};
}

static tt_item_t describe_idle(const tt_monitor_t *monitor)
{
    const tt_watch_t *watch = monitor->options.watch;
    uint64_t calls = monitor->members.roster.ranks[monitor->rank].calls;
    tt_item_t item = {
        .kind = TT_ITEM_MEMBER, .rank = monitor->control->rank, .name = monitor->name};
    tt_member_item_t *member = &item.member;

    *member =
        (tt_member_item_t){.comm = monitor->id.start,
                           .completed = watch ? atomic_load(&watch->journal.completed) : calls,
                           .allgathers = monitor->allgathers.count,
                           .seconds = monitor->control->now - monitor->stall.active_at,
                           .comm_rank = monitor->rank,
                           .comm_size = monitor->size,
                           .next = monitor->job_ranks[(monitor->rank + 1) % monitor->size],
                           .peer = TT_NOBODY};
    member->started = watch ? tt_calls_started(monitor) : calls;
    member->last = call_in_journal(monitor, member->completed);
    member->running = call_in_journal(monitor, member->completed + 1);
    return item;
}

tt_item_t tt_describe_wait(const tt_monitor_t *monitor, const tt_wait_t *wait, bool is_setup,
                           double seconds)
{
    tt_item_t item = describe_idle(monitor);

    item.text = wait->what;
    item.member.seconds = fmax(seconds, 0);
    item.member.has_other_tag = wait->has_other_tag;
    if (is_setup) {
        item.member.state = TT_MEMBER_IN_SETUP;
    } else if (wait->call) {
        item.member.state = TT_MEMBER_IN_CALL;
        item.member.completed = wait->call - 1;
        item.member.running = call_in_journal(monitor, wait->call);
    } else {
        item.member.state = TT_MEMBER_IN_REQUEST;
        item.member.peer = wait->peer == TT_NOBODY ? TT_NOBODY : monitor->job_ranks[wait->peer];
    }
    return item;
}

static int copy_waits(const tt_monitor_t *monitor, tt_noted_wait_t waits[TT_NOTED_WAITS])
{
    tt_activity_t *activity = &monitor->options.watch->activity;

    pthread_mutex_lock(&activity->lock);

    int count =
        monitor->control->now < activity->noted_at + STALE_SECONDS ? activity->wait_count : 0;
    memcpy(waits, activity->waits, (size_t)count * sizeof *waits);
    pthread_mutex_unlock(&activity->lock);
    return count;
}

/* Fills at least one item, and returns how many. Their texts may point into `waits`. */
static int describe_member(tt_monitor_t *monitor, tt_noted_wait_t waits[TT_NOTED_WAITS],
                           tt_item_t items[TT_NOTED_WAITS])
{
    const tt_stall_t *stall = &monitor->stall;
    double now = monitor->control->now;
    int count = 0;

    tt_sample_activity(monitor);
    *items = describe_idle(monitor);
    if (!monitor->options.watch || tt_member_is_gone(monitor, monitor->rank)) {
        items->member.state = TT_MEMBER_LEFT;
    } else if (tt_has_failed(monitor)) {
        bool is_shrinking = tt_state_of(monitor, monitor->rank) == TT_SHRINKING &&
                            !monitor->shrink.proposal.decided;
        int culprit = monitor->fault.culprit;

        items->member.state = is_shrinking ? TT_MEMBER_IN_SHRINK : TT_MEMBER_FAILED;
        if (tt_state_of(monitor, monitor->rank) == TT_PRESENT && culprit != TT_NOBODY)
            items->member.peer = monitor->job_ranks[culprit];
        items->text = monitor->fault.why.text;
    } else if (monitor->allgathers.is_running) {
        *items = tt_describe_wait(monitor, &(tt_wait_t){0}, true, items->member.seconds);
        items->text = NULL;
    } else if ((count = copy_waits(monitor, waits)) > 0) {
        for (int i = 0; i < count; i++)
            items[i] = tt_describe_wait(monitor, &waits[i].wait, false, now - waits[i].idle_since);
    } else if (stall->report_at != TT_NEVER) {
        *items = tt_describe_wait(monitor, &stall->wait, stall->allgather != 0, stall->seconds);
    }
    return count > 0 ? count : 1;
}

/* The communicators that matter go first, in case there is no room for all. */
bool tt_describe_members(tt_control_t *control, uint64_t first_comm, tt_stream_t *stream,
                         uint32_t *omitted)
{
    bool any_waits = false;
    int room = (int)tt_clamp(MOST_IN_ALL / (size_t)control->size, FEWEST_COMMS, MOST_COMMS);
    tt_monitor_t *monitor;

    for (int pass = 0; pass < 2; pass++) {
        LIST_FOREACH(monitor, &control->monitors.all, link) {
            tt_noted_wait_t waits[TT_NOTED_WAITS];
            tt_item_t items[TT_NOTED_WAITS];

            if (pass == 1 && monitor->stall.is_described)
                continue;

            int count = describe_member(monitor, waits, items);
            monitor->stall.is_described =
                pass == 1 || monitor->id.start == first_comm || tt_member_waits(items);
            if (!monitor->stall.is_described)
                continue;
            if (room-- <= 0 && monitor->id.start != first_comm) {
                ++*omitted;
                continue;
            }
            any_waits |= tt_member_waits(items) || monitor->stall.report_at != TT_NEVER;
            for (int i = 0; i < count; i++)
                tt_stream_add(stream, &items[i]);
        }
    }
    return any_waits;
}

void tt_add_delays_of(const tt_monitor_t *monitor, tt_delays_t *delays)
{
    tt_watch_t *watch = monitor->options.watch;

    if (!watch)
        return;
    pthread_mutex_lock(&watch->activity.lock);

    tt_delays_t own = watch->activity.delays;
    pthread_mutex_unlock(&watch->activity.lock);
    tt_delays_merge(delays, &own);
}

void tt_describe_process(tt_control_t *control, uint32_t omitted, tt_stream_t *stream)
{
    tt_delays_t delays = control->summary.delays;
    tt_monitor_t *monitor;

    LIST_FOREACH(monitor, &control->monitors.all, link)
        tt_add_delays_of(monitor, &delays);
    for (int i = 0; i < delays.count; i++)
        tt_stream_add(stream,
                      &(tt_item_t){.kind = TT_ITEM_DELAY,
                                   .rank = control->rank,
                                   .delay = {delays.peers[i].seconds, delays.peers[i].rank}});
    tt_stream_add(stream, &(tt_item_t){.kind = TT_ITEM_PROCESS,
                                       .rank = control->rank,
                                       .process = {control->procs.self.pid, delays.total,
                                                   TT_PROCESS_ANSWERED, omitted},
                                       .name = control->procs.self.host_name});
}

void tt_describe_absentee(const tt_control_t *control, int rank, tt_stream_t *stream)
{
    tt_item_t item = {.kind = TT_ITEM_PROCESS,
                      .rank = rank,
                      .process = {.pid = control->procs.all[rank].pid},
                      .name = control->procs.all[rank].host_name};

    if (control->roster.ranks[rank].state == TT_DEAD) {
        item.process.state = TT_PROCESS_DEAD;
        item.text = tt_cause_of_death(control, rank);
    } else if (tt_is_gone(&control->roster, rank)) {
        item.process.state = TT_PROCESS_LEFT;
    }
    tt_stream_add(stream, &item);
}
