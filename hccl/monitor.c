#include "hccl/monitor.h"

#include "hccl/deadlock.h"
#include "hccl/failure.h"
#include "hccl/thread.h"

/* A task has stalled once three looks in a row have found it running. */
#define STALL_SECONDS (1.8 * TT_HCCL_LONGEST_SLEEP)

/* With the lock held, as everything here. */
static void time_running_task(ThreadHandle thread, double now)
{
    tt_hccl_stall_t *stall = &thread->stall;

    if (!thread->head || stall->task != thread->ended + 1)
        *stall = (tt_hccl_stall_t){.task = thread->head ? thread->ended + 1 : 0, .since = now};
    stall->is_long = now - stall->since >= STALL_SECONDS;
}

/* libtutti warns of the other waits itself, and knows more about them. */
static bool is_ours_to_warn_of(ThreadHandle thread)
{
    switch (thread->head->kind) {
    case TT_TASK_THREAD_WAIT:
    case TT_TASK_CHANNEL_WAIT:
        return true;
    case TT_TASK_BEGIN:
        return !tt_hccl_has_turn(thread, thread->head);
    case TT_TASK_REDUCE:
    case TT_TASK_READ_REDUCE:
        return !thread->reducing;
    default:
        return false;
    }
}

/* The warning lists every thread, so it also serves for the others that are waiting. */
static bool describe_long_wait(HcclComm comm, double now, char *text)
{
    ThreadHandle thread = comm->threads;

    while (thread && !(thread->head && !thread->stall.warned && is_ours_to_warn_of(thread) &&
                       now - thread->stall.since >= comm->warn_after))
        thread = thread->next;
    if (!thread)
        return false;

    *text = '\0';
    tt_hccl_append_task(text, thread);
    tt_hccl_append(text, ": still waiting after %.1f s", now - thread->stall.since);
    tt_hccl_append_threads(text, comm);
    for (thread = comm->threads; thread; thread = thread->next)
        thread->stall.warned = true;
    return true;
}

/* Lets go of the lock to print, and to ask other ranks. */
static void look(HcclComm comm)
{
    char text[TT_HCCL_ERROR_BYTES];
    double now = tutti_run_time();

    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        time_running_task(thread, now);
    if (describe_long_wait(comm, now, text)) {
        pthread_mutex_unlock(&comm->lock);
        tt_hccl_warn(comm, text);
        pthread_mutex_lock(&comm->lock);
    }
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        if (!tt_hccl_is_stalled(thread) || thread->stall.reported || comm->monitor.stopping)
            continue;
        comm->monitor.asking = true;
        pthread_mutex_unlock(&comm->lock);
        tt_hccl_look_for_deadlock(thread);
        pthread_mutex_lock(&comm->lock);
        comm->monitor.asking = false;
    }
}

static void *run(void *argument)
{
    HcclComm comm = argument;

    pthread_mutex_lock(&comm->lock);
    while (!comm->monitor.stopping)
        if (!tt_hccl_sleep(comm, &comm->monitor.wake, TT_HCCL_LONGEST_SLEEP) &&
            comm->failure == HCCL_SUCCESS)
            look(comm);
    pthread_mutex_unlock(&comm->lock);
    return NULL;
}

HcclResult tt_hccl_start_monitor(HcclComm comm)
{
    pthread_cond_init(&comm->monitor.wake, NULL);

    HcclResult result = tt_hccl_spawn(&comm->monitor.id, "hccl-monitor", run, comm);
    comm->monitor.started = result == HCCL_SUCCESS;
    if (result != HCCL_SUCCESS)
        pthread_cond_destroy(&comm->monitor.wake);
    return result;
}

void tt_hccl_stop_monitor(HcclComm comm)
{
    if (!comm->monitor.started)
        return;
    pthread_mutex_lock(&comm->lock);
    comm->monitor.stopping = true;
    bool asking = comm->monitor.asking;
    pthread_mutex_unlock(&comm->lock);

    /* The rank that it is asking may be stopped, and HcclCommDestroy must not wait for that. */
    if (asking && comm->probes)
        tutti_comm_abort(comm->probes);
    pthread_cond_signal(&comm->monitor.wake);
    pthread_join(comm->monitor.id, NULL);
    pthread_cond_destroy(&comm->monitor.wake);
}
