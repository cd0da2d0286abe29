/* The job's monitors: hands each its messages, runs its timers, and frees it when its last rank has
 * left. Only busy monitors are looked at between ticks, so thousands of idle ones cost nothing. */
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

/* A message for a communicator that another rank has made sooner than this one. */
struct tt_early_message {
    STAILQ_ENTRY(tt_early_message) link;
    int job_rank;
    tt_control_message_t message;
    uint8_t tail[];
};

bool tt_monitors_add(tt_monitor_t *monitor)
{
    tt_monitors_t *monitors = &monitor->control->monitors;

    if (!tt_map_add(&monitors->by_id, &monitor->id))
        return false;
    LIST_INSERT_HEAD(&monitors->all, monitor, link);
    return true;
}

static void drop(tt_monitors_t *monitors, tt_monitor_t *monitor)
{
    monitors->freed_ids[monitors->freed_count++ % TT_REMEMBERED_IDS] = monitor->id.start;
    monitors->shrinking_count -= monitor->shrink.any_rank_began;
    tt_map_remove(&monitors->by_id, &monitor->id);
    LIST_REMOVE(monitor, link);
    if (monitor->is_busy)
        LIST_REMOVE(monitor, busy_link);
    tt_monitor_free(monitor);
}

void tt_monitor_mark_busy(tt_monitor_t *monitor)
{
    if (!monitor->is_busy)
        LIST_INSERT_HEAD(&monitor->control->monitors.busy, monitor, busy_link);
    monitor->is_busy = true;
}

void tt_monitor_arm(tt_monitor_t *monitor, double *timer, double delay)
{
    tt_monitor_mark_busy(monitor);
    tt_timer_arm(monitor->control, timer, delay);
}

static bool hear(tt_monitor_t *monitor, int job_rank, const tt_control_message_t *message)
{
    int sender = tt_rank_of(monitor, job_rank);

    if (sender == TT_NOBODY || !tt_control_message_is_sound(message, monitor->size))
        return false;

    tt_partner_t *partner = tt_overlay_add(monitor, sender);
    tt_monitor_mark_busy(monitor);
    switch (message->type) {
    case TT_FAULT:
        tt_take_fault(monitor, &message->head.fault);
        break;
    case TT_MEMBERS:
        tt_hear_members(monitor, message);
        break;
    case TT_CHUNK:
        tt_hear_chunk(monitor, sender, message);
        break;
    case TT_LAST_CALL:
        if (partner)
            partner->last_call = message->head.last_call;
        break;
    case TT_HISTORY:
        tt_hear_history(monitor, sender, message);
        break;
    case TT_COMPARISON:
        tt_compare_call(monitor, message->head.ballot.topic);
        tt_vote_hear(monitor, &monitor->comparison.vote, message);
        break;
    default:
        tt_hear_proposal(monitor, message);
    }
    return true;
}

/* Flooding brings a few repeats after a monitor has been freed. However late, they are mostly
 * departures, which are never the first that a rank hears of a new communicator. */
static bool is_echo(const tt_monitors_t *monitors, const tt_control_message_t *message)
{
    const tt_early_message_t *early;

    for (size_t i = 0; i < tt_min(monitors->freed_count, TT_REMEMBERED_IDS); i++)
        if (monitors->freed_ids[i] == message->comm)
            return true;
    if (message->type != TT_MEMBERS || message->items == 0)
        return false;
    STAILQ_FOREACH(early, &monitors->early, link)
        if (early->message.comm == message->comm)
            return false;
    return true;
}

static void keep_early_message(tt_control_t *control, int job_rank,
                               const tt_control_message_t *message)
{
    tt_monitors_t *monitors = &control->monitors;

    if (is_echo(monitors, message))
        return;

    tt_early_message_t *early = malloc(sizeof *early + message->tail_bytes);
    if (!early) {
        tt_break_down(control, tt_no_memory("a control message"));
        return;
    }
    early->job_rank = job_rank;
    early->message = *message;
    early->message.tail = memcpy(early->tail, message->tail, message->tail_bytes);
    STAILQ_INSERT_TAIL(&monitors->early, early, link);
}

bool tt_monitors_hear(tt_control_t *control, int job_rank, const tt_control_message_t *message)
{
    tt_range_t *id = tt_map_find(&control->monitors.by_id, message->comm, 1);

    if (id)
        return hear(TT_CONTAINER(id, tt_monitor_t, id), job_rank, message);
    keep_early_message(control, job_rank, message);
    return true;
}

void tt_monitor_hear_early_messages(tt_monitor_t *monitor)
{
    tt_monitors_t *monitors = &monitor->control->monitors;
    tt_early_message_t *early = STAILQ_FIRST(&monitors->early);

    STAILQ_INIT(&monitors->early);
    for (tt_early_message_t *next; early; early = next) {
        next = STAILQ_NEXT(early, link);
        if (early->message.comm != monitor->id.start) {
            STAILQ_INSERT_TAIL(&monitors->early, early, link);
            continue;
        }
        hear(monitor, early->job_rank, &early->message);
        free(early);
        tt_control_wake_thread(monitor->control);
    }
}

/* Returns when its next timer is due. */
static double poll_monitor(tt_monitor_t *monitor)
{
    double *next_duty = &monitor->control->thread.next_duty;
    double others = *next_duty;

    *next_duty = TT_NEVER;
    tt_poll_comparison(monitor);
    tt_poll_stall(monitor);
    tt_poll_shrink(monitor);
    tt_poll_members(monitor);
    tt_poll_overlay(monitor);

    double own = *next_duty;
    *next_duty = fmin(others, own);
    return own;
}

static bool is_finished(const tt_monitor_t *monitor)
{
    return !monitor->options.watch && !tt_is_world(monitor) &&
           monitor->members.roster.gone_count == monitor->size;
}

void tt_monitors_poll(tt_control_t *control, bool all)
{
    tt_monitors_t *monitors = &control->monitors;
    tt_monitor_t *monitor;

    if (all)
        LIST_FOREACH(monitor, &monitors->all, link)
            tt_monitor_mark_busy(monitor);
    monitor = LIST_FIRST(&monitors->busy);
    for (tt_monitor_t *next; monitor; monitor = next) {
        next = LIST_NEXT(monitor, busy_link);
        if (is_finished(monitor)) {
            tt_send_members(monitor);
            drop(monitors, monitor);
        } else if (poll_monitor(monitor) == TT_NEVER) {
            LIST_REMOVE(monitor, busy_link);
            monitor->is_busy = false;
        }
    }
}

void tt_monitors_free(tt_control_t *control)
{
    tt_monitors_t *monitors = &control->monitors;

    for (tt_monitor_t *monitor = LIST_FIRST(&monitors->all), *next; monitor; monitor = next) {
        next = LIST_NEXT(monitor, link);
        drop(monitors, monitor);
    }
    for (tt_early_message_t *early = STAILQ_FIRST(&monitors->early), *next; early; early = next) {
        next = STAILQ_NEXT(early, link);
        free(early);
    }
}
