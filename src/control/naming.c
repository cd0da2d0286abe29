/* How messages name a rank. In a part, its number alone would not say which process is meant. */
#include <inttypes.h>
#include <stdio.h>

#include "control/monitor_state.h"

/* The long form is long, and a message must have room for its cause. */
#define NAME_BYTES_SHOWN 80
#define MEMBERS_SHOWN 2

tt_who_t tt_who(const tt_monitor_t *monitor, int rank)
{
    const tt_proc_t *proc = &monitor->control->procs.all[monitor->job_ranks[rank]];
    char name[NAME_BYTES_SHOWN];
    tt_who_t who;

    tt_copy_printable(name, sizeof name, monitor->name);
    if (tt_is_world(monitor))
        snprintf(who.text, sizeof who.text, "rank %d", rank);
    else
        snprintf(who.text, sizeof who.text,
                 "rank %d of %s (job rank %d, pid %" PRId64 " on host %s)", rank, name,
                 monitor->job_ranks[rank], proc->pid, proc->host_name);
    return who;
}

tt_who_t tt_who_and_where(const tt_monitor_t *monitor, int rank)
{
    const tt_procs_t *procs = &monitor->control->procs;
    tt_who_t who;

    if (!tt_is_world(monitor))
        return tt_who(monitor, rank);
    snprintf(who.text, sizeof who.text, "rank %d on host %s", rank,
             (rank == monitor->rank ? &procs->self : &procs->all[rank])->host_name);
    return who;
}

void tt_append_members(tt_text_t *text, const tt_monitor_t *monitor, const uint8_t *set)
{
    int count = tt_set_count(set, monitor->size);
    int named = 0;

    if (tt_is_world(monitor)) {
        tt_append_ranks(text, set, monitor->size);
        return;
    }
    for (int rank = 0; rank < monitor->size && named < MEMBERS_SHOWN; rank++)
        if (tt_set_has(set, rank))
            tt_append(text, "%s%s", named++ ? " and " : "", tt_who(monitor, rank).text);
    if (named < count)
        tt_append(text, " and %d more", count - named);
}

tt_who_t tt_monitor_who(tt_monitor_t *monitor, int rank)
{
    tt_control_lock(monitor->control);

    tt_who_t who = tt_who(monitor, rank);
    tt_control_unlock(monitor->control);
    return who;
}

void tt_monitor_set_name(tt_monitor_t *monitor, const char *name)
{
    tt_control_lock(monitor->control);
    snprintf(monitor->name, sizeof monitor->name, "%s", name);
    tt_control_unlock(monitor->control);
}
