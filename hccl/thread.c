#include "hccl/thread.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "hccl/check/check.h"
#include "hccl/failure.h"
#include "hccl/timeline.h"

bool tt_hccl_sleep(HcclComm comm, pthread_cond_t *condition, double seconds)
{
    if (isinf(seconds))
        return pthread_cond_wait(condition, &comm->lock) == 0;

    double deadline = tt_hccl_now() + fmax(seconds, 0);
    struct timespec until = {(time_t)deadline, 0};
    until.tv_nsec = (long)((deadline - (double)until.tv_sec) * 1e9);
    return pthread_cond_clockwait(condition, &comm->lock, CLOCK_MONOTONIC, &until) == 0;
}

static void release_regions(HcclComm comm, const tt_hccl_task_t *task)
{
    tt_hccl_release(comm, task->dst_region);
    tt_hccl_release(comm, task->src_region);
}

static void free_owned(const tt_hccl_task_t *task)
{
    free(task->description);
    free(task->blocks);
    if (task->checked)
        tt_hccl_check_release(task);
}

static bool run(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclResult result = (task->checked ? tt_hccl_check_and_run : tt_hccl_run)(thread, task);

    if (result != HCCL_SUCCESS && tt_hccl_note_failure(thread->comm, thread, result))
        tt_hccl_abort_core(thread->comm);
    return result == HCCL_SUCCESS;
}

/* NULL once the thread is to stop. */
static tt_hccl_task_t *await_task(ThreadHandle thread, bool *dropped)
{
    HcclComm comm = thread->comm;

    pthread_mutex_lock(&comm->lock);
    while (!thread->head && !comm->stopping)
        tt_hccl_sleep(comm, &thread->wake, INFINITY);
    tt_hccl_task_t *task = thread->head;
    *dropped = comm->failure != HCCL_SUCCESS;
    pthread_mutex_unlock(&comm->lock);
    return task;
}

void tt_hccl_wake_threads_at(HcclComm comm, tt_hccl_task_kind_t kind)
{
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        if (thread->head && thread->head->kind == kind)
            pthread_cond_signal(&thread->wake);
}

/* The counts change together with the queue, so the search for deadlocks never sees half a step.
 * Returns the number of the notify's record or wait that this task was, or 0. */
static uint64_t dequeue(ThreadHandle thread, const tt_hccl_task_t *task, bool succeeded)
{
    HcclComm comm = thread->comm;
    uint64_t number = 0;

    release_regions(comm, task);
    pthread_mutex_lock(&comm->lock);
    thread->head = task->next;
    thread->ended++;
    if (succeeded && task->gives)
        number = ++task->gives->records;
    if (succeeded && task->takes)
        number = ++task->takes->waits;
    if (task->target)
        task->target->records_due--;
    if (task->kind == TT_TASK_END)
        tt_hccl_wake_threads_at(comm, TT_TASK_BEGIN);
    pthread_mutex_unlock(&comm->lock);
    if (task->target)
        pthread_cond_signal(&task->target->wake);
    if (task->awaited)
        pthread_cond_broadcast(&thread->progress);
    return number;
}

static void *work(void *argument)
{
    ThreadHandle thread = argument;
    tt_hccl_task_t *task;
    bool dropped;

    while ((task = await_task(thread, &dropped))) {
        bool tracing = thread->comm->tracing && !dropped;
        double begin = tracing ? tt_hccl_now() : 0;
        bool succeeded = !dropped && run(thread, task);
        double end = tracing ? tt_hccl_now() : 0;
        uint64_t number = dequeue(thread, task, succeeded);

        if (tracing)
            tt_hccl_trace(thread, task, number, begin, end);
        free_owned(task);
        free(task);
    }
    return NULL;
}

/* The thread inherits a full mask, so the host program's handlers stay on its own threads. */
HcclResult tt_hccl_spawn(pthread_t *id, const char *name, void *(*body)(void *), void *argument)
{
    sigset_t mask;
    sigset_t callers_mask;
    char reason[128];

    sigfillset(&mask);
    pthread_sigmask(SIG_BLOCK, &mask, &callers_mask);
    int error = pthread_create(id, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    if (error)
        return tt_hccl_fail(HCCL_E_SYSTEM, "cannot start %s: %s", name,
                            strerror_r(error, reason, sizeof reason));
    pthread_setname_np(*id, name);
    return HCCL_SUCCESS;
}

static void free_thread(ThreadHandle thread)
{
    pthread_cond_destroy(&thread->wake);
    pthread_cond_destroy(&thread->progress);
    free(thread);
}

ThreadHandle tt_hccl_find_thread(HcclComm comm, uint32_t id)
{
    ThreadHandle thread = comm->threads;

    while (thread && thread->id != id)
        thread = thread->next;
    return thread;
}

HcclResult tt_hccl_start_thread(HcclComm comm, uint32_t id, ThreadHandle *thread)
{
    ThreadHandle made = malloc(sizeof *made);
    ThreadHandle *end = &comm->threads;

    if (!made)
        return tt_hccl_no_memory("a thread");
    *made = (struct tutti_hccl_thread){.comm = comm, .id = id};
    tt_hccl_thread_name(id, made->name);
    for (uint32_t index = 0; index < HCCL_THREAD_NOTIFIES; index++)
        made->notifies[index] = (tt_hccl_notify_t){.peer = comm->rank,
                                                   .id = TT_HCCL_FIRST_THREAD_NOTIFY +
                                                         id * HCCL_THREAD_NOTIFIES + index};
    pthread_cond_init(&made->wake, NULL);
    pthread_cond_init(&made->progress, NULL);

    HcclResult result = tt_hccl_spawn(&made->worker, made->name, work, made);
    if (result != HCCL_SUCCESS) {
        free_thread(made);
        return result;
    }
    while (*end)
        end = &(*end)->next;
    *thread = *end = made;
    return HCCL_SUCCESS;
}

void tt_hccl_stop_threads(HcclComm comm)
{
    pthread_mutex_lock(&comm->lock);
    comm->stopping = true;
    pthread_mutex_unlock(&comm->lock);
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        pthread_cond_signal(&thread->wake);
        pthread_join(thread->worker, NULL);
    }
    /* Only now, since workers look at each other. */
    while (comm->threads) {
        ThreadHandle thread = comm->threads;

        comm->threads = thread->next;
        free_thread(thread);
    }
}

/* Operators take their turns in the order of their calls, which all ranks share. */
static HcclResult bracket_operator(ThreadHandle thread, tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;

    if (task->kind == TT_TASK_BEGIN) {
        if (comm->open_operator)
            return tt_hccl_refuse("an operator is open on %s; HcommOperatorEndOnThread comes first",
                                  comm->open_operator->name);
        comm->open_operator = thread;
        task->turn = comm->operators_begun++;
        task->gives = &comm->arrivals;
    } else if (task->kind == TT_TASK_END) {
        if (comm->open_operator != thread)
            return tt_hccl_refuse("no operator is open on %s", thread->name);
        comm->open_operator = NULL;
        task->turn = comm->operators_begun - 1;
        task->gives = &comm->turns;
    }
    return HCCL_SUCCESS;
}

/* With the lock held. */
static HcclResult append(ThreadHandle thread, tt_hccl_task_t *task)
{
    TT_HCCL_TRY(tt_hccl_check_alive(thread));
    if (task->target)
        TT_HCCL_TRY(tt_hccl_check_alive(task->target));
    if (task->checked)
        TT_HCCL_TRY(tt_hccl_check_enqueue(thread, task));
    TT_HCCL_TRY(bracket_operator(thread, task));
    if (task->target)
        task->target->records_due++;
    *(thread->head ? &thread->tail->next : &thread->head) = task;
    thread->tail = task;
    thread->enqueued++;
    return HCCL_SUCCESS;
}

static HcclResult hold_and_append(ThreadHandle thread, tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;

    TT_HCCL_TRY(tt_hccl_hold(comm, "dst", task->dst, task->dst_size, &task->dst_region));
    TT_HCCL_TRY(tt_hccl_hold(comm, "src", task->src, task->src_size, &task->src_region));
    if (comm->checker)
        TT_HCCL_TRY(tt_hccl_check_prepare(task));
    pthread_mutex_lock(&comm->lock);
    bool was_idle = !thread->head;
    HcclResult result = append(thread, task);
    pthread_mutex_unlock(&comm->lock);
    if (was_idle)
        pthread_cond_signal(&thread->wake);
    return result;
}

HcclResult tt_hccl_enqueue(ThreadHandle thread, const tt_hccl_task_t *task)
{
    tt_hccl_task_t *copy = malloc(sizeof *copy);

    if (!copy) {
        free_owned(task);
        return tt_hccl_no_memory("a task");
    }
    *copy = *task;

    HcclResult result = hold_and_append(thread, copy);
    if (result != HCCL_SUCCESS) {
        release_regions(thread->comm, copy);
        free_owned(copy);
        free(copy);
    }
    return result;
}

bool tt_hccl_drain(ThreadHandle thread, double deadline)
{
    uint64_t goal = thread->enqueued;

    if (thread->head)
        thread->tail->awaited = true;
    while (thread->ended < goal && (isinf(deadline) || tutti_run_time() < deadline))
        tt_hccl_sleep(thread->comm, &thread->progress,
                      isinf(deadline) ? INFINITY : TT_HCCL_LONGEST_SLEEP);
    return thread->ended >= goal;
}

bool tt_hccl_drain_threads(HcclComm comm, double deadline)
{
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        if (!tt_hccl_drain(thread, deadline))
            return false;
    return true;
}
