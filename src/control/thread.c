/* The control thread. It sleeps until a neighbour speaks or a timer is due. */
#include <string.h>
#include <sys/eventfd.h>

#include "control/monitor_state.h"

#define TICK_SECONDS 0.2

void tt_control_lock(tt_control_t *control)
{
    pthread_mutex_lock(&control->lock);
    control->now = tt_run_time();
}

void tt_control_wake_thread(tt_control_t *control)
{
    if (control->thread.running && !pthread_equal(pthread_self(), control->thread.id))
        eventfd_write(control->thread.doorbell, 1);
}

static void flush(tt_control_t *control)
{
    bool needs_thread = false;

    for (tt_neighbour_t *each = control->mesh.neighbours; each; each = each->next)
        needs_thread |= !tt_connection_flush(&each->connection) ||
                        each->connection.state == TT_CONNECTION_STARVED;
    if (needs_thread)
        tt_control_wake_thread(control);
}

void tt_control_unlock(tt_control_t *control)
{
    flush(control);
    if (control->must_signal)
        pthread_cond_broadcast(&control->changed);
    control->must_signal = false;
    pthread_mutex_unlock(&control->lock);
}

void tt_control_wait(tt_control_t *control, double seconds)
{
    if (!control->must_signal) {
        flush(control);
        tt_cond_wait_until(&control->changed, &control->lock, tt_now() + seconds);
    }
    tt_control_unlock(control);
    tt_control_lock(control);
}

bool tt_timer_is_due(tt_control_t *control, double timer)
{
    if (control->now >= timer)
        return true;
    control->thread.next_duty = fmin(control->thread.next_duty, timer);
    return false;
}

void tt_timer_arm(tt_control_t *control, double *timer, double delay)
{
    if (control->now + delay >= *timer)
        return;
    *timer = control->now + delay;
    control->thread.next_duty = fmin(control->thread.next_duty, *timer);
    if (*timer < control->thread.wakes_at) {
        control->thread.wakes_at = *timer;
        tt_control_wake_thread(control);
    }
}

void tt_dispatch(tt_control_t *control, tt_neighbour_t *sender, const tt_control_message_t *message)
{
    switch (message->type) {
    case TT_HELLO:
        if (control->procs.known < control->size)
            memcpy(control->procs.all[sender->rank].host_name, message->head.host_name,
                   TT_HOST_NAME_BYTES);
        break;
    case TT_PROCS:
        tt_hear_procs(control, sender, message);
        break;
    case TT_ORIGIN:
        tt_hear_origin(control, sender, message->head.origin);
        break;
    case TT_OVERDUE:
        if (!control->tree.overdue)
            tt_mesh_send(control, sender, TT_OVERDUE, NULL, NULL, 0);
        control->tree.overdue = true;
        break;
    case TT_PING:
        tt_control_message_send(&sender->connection, TT_PONG, NULL, NULL, 0);
        break;
    case TT_PONG:
        sender->pongs++;
        break;
    case TT_DEATH:
        tt_hear_death(control, &message->head.death);
        break;
    case TT_DEPARTURES:
        tt_hear_departures(control, sender, message);
        break;
    case TT_SURVEY_QUESTION:
    case TT_SURVEY_ANSWER:
    case TT_SURVEY_RESULT:
    case TT_SURVEY_END:
        tt_hear_survey(control, sender->rank, message);
        break;
    case TT_SUMMARY:
        tt_hear_summary(control, sender->rank, message);
        break;
    default:
        if (!tt_is_about_a_comm(message->type) || !tt_monitors_hear(control, sender->rank, message))
            sender->connection.state = TT_CONNECTION_FOREIGN;
    }
}

static bool may_stop(tt_control_t *control)
{
    bool delivered = true;

    if (!tt_is_quitting(control))
        return false;
    flush(control);
    for (tt_neighbour_t *each = control->mesh.neighbours; each; each = each->next)
        delivered &= each->dropped || tt_connection_is_delivered(&each->connection);
    tt_timer_is_due(control, control->now + 0.005);
    return delivered || tt_timer_is_due(control, control->thread.quit_by);
}

/* Returns whether it was time for one. */
static bool tick(tt_control_t *control)
{
    tt_control_thread_t *thread = &control->thread;
    void (*on_tick)(void *context) = thread->on_tick;

    if (control->now < thread->next_tick)
        return false;
    thread->ticks++;
    thread->next_tick =
        control->now + fmax(fmin(TICK_SECONDS, control->settings.silence / 8), 0.002);
    if (on_tick) {
        tt_control_unlock(control);
        on_tick(thread->tick_context);
        tt_control_lock(control);
    }
    return true;
}

static void do_duties(tt_control_t *control)
{
    bool ticked = tick(control);

    control->thread.next_duty = control->thread.next_tick;
    if (!tt_is_quitting(control)) {
        tt_poll_survey(control);
        tt_monitors_poll(control, ticked);
        tt_poll_queries(control);
        tt_poll_membership(control);
    }
    tt_mesh_poll(control);
}

static void sleep_and_serve(tt_control_t *control, tt_poll_t *set)
{
    double seconds = control->thread.next_duty - control->now;
    eventfd_t rings;

    control->thread.wakes_at = control->thread.next_duty;
    flush(control);

    int doorbell = tt_poll_add(set, control->thread.doorbell, POLLIN);
    tt_acceptor_watch(&control->mesh.acceptor, set);
    tt_queries_watch(control, set);
    for (tt_neighbour_t *each = control->mesh.neighbours; each; each = each->next)
        tt_connection_watch(&each->connection, set);
    tt_control_unlock(control);
    tt_poll_wait(set, seconds);
    tt_control_lock(control);
    if (tt_poll_is_ready(set, doorbell))
        eventfd_read(control->thread.doorbell, &rings);
    if (set->out_of_memory)
        tt_break_down(control, tt_no_memory("the control thread"));
    tt_queries_serve(control, set);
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
    tt_queries_close(&control->queries);
    control->thread.running = false;
    control->must_signal = true;
    tt_control_unlock(control);
    tt_poll_free(&set);
    return NULL;
}

tutti_status_t tt_control_start_thread(tt_control_t *control)
{
    control->thread.doorbell = tt_open_event();
    if (control->thread.doorbell < 0)
        return tt_fail_errno("cannot open an event descriptor");
    TT_TRY(tt_thread_start(&control->thread.id, "tutti-control", run, control));
    control->thread.exists = control->thread.running = true;
    return TUTTI_OK;
}
