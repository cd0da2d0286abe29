/* A communicator's fault. It is flooded at once, so it arrives before the departures that it
 * causes.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "control/monitor_state.h"
#include "util/c_locale.h"

tt_fault_t tt_make_fault(tutti_status_t status, uint64_t from, const char *format, ...)
{
    tt_fault_t fault = {
        .from = from, .status = (int32_t)status, .culprit = TT_NOBODY, .waiter = TT_NOBODY};
    va_list values;

    va_start(values, format);
    tt_vformat(fault.why.text, sizeof fault.why.text, format, values);
    va_end(values);
    return fault;
}

/* The first fault's text stays. A later one can only move the failure to an earlier call. */
static void keep_fault(tt_monitor_t *monitor, const tt_fault_t *fault)
{
    /* A rank that wakes up may abort or shrink before it has read that it was expelled. */
    bool came_first = fault->culprit == monitor->rank && fault->culprit_is_dead &&
                      monitor->fault.status == TUTTI_ERR_ABORTED;
    bool is_first = !tt_has_failed(monitor) || came_first;

    if (!is_first && fault->from >= monitor->fault.from)
        return;
    if (is_first || (fault->status == TUTTI_ERR_MISMATCH && fault->from > 1))
        monitor->fault = *fault;
    monitor->fault.from = fault->from;
    if (monitor->options.watch)
        atomic_store(&monitor->options.watch->failed_from, fault->from);
    monitor->control->must_signal = true;
    tt_monitor_wake_caller(monitor);
    tt_overlay_send(monitor, TT_NOBODY, TT_FAULT, &monitor->fault, NULL, 0);
}

void tt_take_fault(tt_monitor_t *monitor, const tt_fault_t *fault)
{
    keep_fault(monitor, fault);
    if (fault->culprit == TT_NOBODY)
        return;
    monitor->members.roster.ranks[fault->culprit].blamed = true;
    if (fault->culprit_is_dead)
        tt_take_member_update(monitor, &(tt_update_t){fault->culprit, TT_DEAD, 0});
}

tutti_status_t tt_report_fault(const tt_monitor_t *monitor)
{
    const tt_fault_t *fault = &monitor->fault;

    if (!tt_has_failed(monitor))
        return TUTTI_OK;
    if (fault->waiter == TT_NOBODY)
        return tt_fail(fault->status, "%s", fault->why.text);
    return tt_fail(fault->status, "%s %s", tt_who(monitor, fault->waiter).text, fault->why.text);
}

tutti_status_t tt_monitor_fault(tt_monitor_t *monitor)
{
    if (atomic_load(&monitor->options.watch->failed_from) == 0)
        return TUTTI_OK;
    tt_control_lock(monitor->control);

    tutti_status_t status = tt_report_fault(monitor);
    tt_control_unlock(monitor->control);
    return status;
}

static bool is_the_wait_that_timed_out(const tt_monitor_t *monitor, const tt_wait_t *wait)
{
    const tt_wait_t *stalled = &monitor->stall.wait;

    if (wait->call)
        return wait->call == monitor->fault.call;
    return monitor->fault.waiter == monitor->rank && !stalled->call &&
           tt_mix_text(0, wait->what) == tt_mix_text(0, stalled->what);
}

tutti_status_t tt_monitor_fault_in(tt_monitor_t *monitor, const tt_wait_t *wait)
{
    const tt_fault_t *fault = &monitor->fault;
    tt_text_t text = {0};

    tt_control_lock(monitor->control);

    tutti_status_t status = tt_report_fault(monitor);
    if (fault->waiter != TT_NOBODY && is_the_wait_that_timed_out(monitor, wait)) {
        tt_set_error("%s %s", tt_who(monitor, monitor->rank).text, fault->why.text);
    } else if (fault->waiter != TT_NOBODY) {
        const char *cause = strstr(fault->why.text, TT_CAUSE_WORDS);

        tt_append_wait(&text, monitor, wait);
        /* The text of a collective names the ranks that are late, which concerns every rank. */
        tt_set_error("%s was waiting%s when %s %s%s", tt_who(monitor, monitor->rank).text,
                     text.text, tt_who(monitor, fault->waiter).text,
                     fault->call ? fault->why.text : "timed out",
                     fault->call ? ""
                     : cause     ? cause
                                 : TT_TIMEOUT_HINT);
    }
    tt_control_unlock(monitor->control);
    return status;
}

int tt_monitor_failed_ranks(tt_monitor_t *monitor, int *ranks, int capacity)
{
    int count = 0;

    tt_control_lock(monitor->control);
    for (int rank = 0; rank < monitor->size; rank++) {
        bool blamed = monitor->members.roster.ranks[rank].blamed;

        if (blamed && count < capacity)
            ranks[count] = rank;
        count += blamed;
    }
    tt_control_unlock(monitor->control);
    return count;
}

void tt_monitor_raise(tt_monitor_t *monitor, tutti_status_t status, const char *text)
{
    tt_fault_t fault = tt_make_fault(status, 1, "%s", text);

    tt_control_lock(monitor->control);
    tt_take_fault(monitor, &fault);
    tt_control_unlock(monitor->control);
}
