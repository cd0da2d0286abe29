/* The control thread: it sleeps until a neighbour speaks or a duty is due. */
#include <sys/eventfd.h>

#include <string.h>

#include "control/state.h"

#define TICK_SECONDS 0.2

static double tick(const tt_control_t *control)
{
    return fmax(fmin(TICK_SECONDS, control->options.settings->silence / 8), 0.002);
}

/* The thread wakes every tick, so a much longer gap means that this process was not running. */
void tt_control_lock(tt_control_t *control)
{
    pthread_mutex_lock(&control->lock);

    double now = tt_now();
    double gap = now - control->clock_read_at;
    double ran = fmin(gap, 2 * tick(control));

    control->clock += ran;
    control->stopped_for += gap - ran;
    control->clock_read_at = now;
}

void tt_control_wake_thread(tt_control_t *control)
{
    if (control->running && !pthread_equal(pthread_self(), control->thread))
        eventfd_write(control->doorbell, 1);
}

static void flush(tt_control_t *control)
{
    bool needs_thread = false;

    for (tt_neighbour_t *neighbour = control->neighbours; neighbour; neighbour = neighbour->next)
        needs_thread |= !tt_connection_flush(&neighbour->connection) ||
                        neighbour->connection.state == TT_CONNECTION_STARVED;
    if (needs_thread)
        tt_control_wake_thread(control);
}

void tt_control_unlock(tt_control_t *control)
{
    flush(control);
    if (control->must_signal)
        pthread_cond_broadcast(&control->changed);
    /* Under the lock: a thread that has seen a fault may free everything once it is released. */
    if (control->must_wake && control->options.wake)
        control->options.wake(control->options.wake_context);
    control->must_signal = control->must_wake = false;
    pthread_mutex_unlock(&control->lock);
}

void tt_control_wait(tt_control_t *control)
{
    if (!control->must_signal && !control->must_wake) {
        flush(control);
        tt_cond_wait_until(&control->changed, &control->lock, tt_now() + TICK_SECONDS / 4);
    }
    tt_control_unlock(control);
    tt_control_lock(control);
}

bool tt_timer_is_due(tt_control_t *control, double when)
{
    if (control->clock >= when)
        return true;
    control->next_duty = fmin(control->next_duty, when);
    return false;
}

void tt_timer_arm(tt_control_t *control, double *when, double delay)
{
    if (control->clock + delay >= *when)
        return;
    *when = control->clock + delay;
    control->next_duty = fmin(control->next_duty, *when);
    tt_control_wake_thread(control);
}

void tt_dispatch(tt_control_t *control, tt_neighbour_t *sender, const tt_control_message_t *message)
{
    switch (message->type) {
    case TT_HELLO:
        if (control->proc_count < control->size)
            memcpy(control->procs[sender->rank].host_name, message->head.host_name,
                   TT_HOST_NAME_BYTES);
        break;
    case TT_PROCS:
        tt_hear_procs(control, sender, message);
        break;
    case TT_OVERDUE:
        if (!control->overdue)
            tt_mesh_send(control, sender, TT_OVERDUE, NULL, NULL, 0);
        control->overdue = true;
        break;
    case TT_PING:
        tt_control_message_send(&sender->connection, TT_PONG, NULL, NULL, 0);
        break;
    case TT_PONG:
        break;
    case TT_FAULT:
        tt_take_fault(control, &message->head.fault);
        break;
    case TT_UPDATE:
        tt_hear_update(control, sender, message);
        break;
    case TT_CHUNK:
        tt_hear_data(control, sender->rank, message);
        break;
    case TT_LAST_CALL:
        sender->progress = message->head.progress;
        break;
    case TT_HISTORY:
        tt_hear_history(control, sender->rank, message);
        break;
    case TT_COMPARISON:
        tt_compare_call(control, message->head.ballot.topic);
        tt_vote_hear(control, &control->comparison, message);
        break;
    case TT_ROLL_CALL:
        tt_hear_roll_call(control, message);
        break;
    case TT_PROPOSAL:
        tt_hear_proposal(control, message);
        break;
    default:
        sender->connection.state = TT_CONNECTION_FOREIGN;
    }
}

static bool may_stop(tt_control_t *control)
{
    bool delivered = true;

    if (control->quit_by == TT_NEVER)
        return false;
    flush(control);
    for (tt_neighbour_t *neighbour = control->neighbours; neighbour; neighbour = neighbour->next)
        delivered &= neighbour->dropped || tt_connection_is_delivered(&neighbour->connection);
    tt_timer_is_due(control, control->clock + 0.005);
    return delivered || tt_timer_is_due(control, control->quit_by);
}

static void do_duties(tt_control_t *control)
{
    control->next_duty = control->clock + tick(control);
    if (control->quit_by == TT_NEVER) {
        tt_poll_comparison(control);
        tt_poll_stall(control);
        tt_poll_shrink(control);
        tt_poll_update(control);
    }
    tt_mesh_poll(control);
}

static void sleep_and_serve(tt_control_t *control, tt_poll_t *set)
{
    double seconds = control->next_duty - control->clock;
    eventfd_t rings;

    flush(control);
    int doorbell = tt_poll_add(set, control->doorbell, POLLIN);
    tt_acceptor_watch(&control->acceptor, set);
    for (tt_neighbour_t *neighbour = control->neighbours; neighbour; neighbour = neighbour->next)
        tt_connection_watch(&neighbour->connection, set);
    tt_control_unlock(control);
    tt_poll_wait(set, seconds);
    tt_control_lock(control);
    if (tt_poll_is_ready(set, doorbell))
        eventfd_read(control->doorbell, &rings);
    if (set->out_of_memory)
        tt_break_down(control, tt_no_memory("the control thread"));
    tt_mesh_serve(control, set);
}

static void *run(void *argument)
{
    tt_control_t *control = argument;
    tt_poll_t set = {0};

    tt_control_lock(control);
    for (do_duties(control); !may_stop(control); do_duties(control))
        sleep_and_serve(control, &set);
    tt_mesh_close(control);
    control->running = false;
    control->must_signal = true;
    tt_control_unlock(control);
    tt_poll_free(&set);
    return NULL;
}

tutti_status_t tt_control_start_thread(tt_control_t *control)
{
    control->doorbell = tt_open_event();
    if (control->doorbell < 0)
        return tt_fail_errno("cannot open an event descriptor");
    TT_TRY(tt_thread_start(&control->thread, "tutti-control", run, control));
    control->has_thread = control->running = true;
    return TUTTI_OK;
}
