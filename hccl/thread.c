#include "hccl/thread.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hccl/failure.h"

bool tt_hccl_sleep(HcclComm comm, pthread_cond_t *condition, double deadline)
{
    if (deadline > INT32_MAX) /* never reached, and too much for a 32-bit time_t */
        return pthread_cond_wait(condition, &comm->lock) == 0;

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
}

static void run(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclResult result = tt_hccl_run(thread, task);

    if (result != HCCL_SUCCESS && tt_hccl_note_failure(thread->comm, thread, result))
        tt_hccl_abort_core(thread->comm);
}

static void run_and_trace(ThreadHandle thread, const tt_hccl_task_t *task)
{
    char text[TT_HCCL_TASK_TEXT_BYTES];
    double begin = tt_hccl_now();

    run(thread, task);
    tt_hccl_describe(task, text);
    tutti_trace_span(thread->comm->core, thread->name, text, begin, tt_hccl_now());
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

static void retire(ThreadHandle thread, tt_hccl_task_t *task)
{
    release_regions(thread->comm, task);
    pthread_mutex_lock(&thread->comm->lock);
    thread->head = task->next;
    thread->ended++;
    if (task->target)
        task->target->records_due--;
    pthread_mutex_unlock(&thread->comm->lock);
    if (task->awaited)
        pthread_cond_broadcast(&thread->progress);
    free_owned(task);
    free(task);
}

static void *work(void *argument)
{
    ThreadHandle thread = argument;
    tt_hccl_task_t *task;
    bool dropped;

    while ((task = await_task(thread, &dropped))) {
        if (!dropped)
            (thread->comm->tracing ? run_and_trace : run)(thread, task);
        retire(thread, task);
    }
    return NULL;
}

/* The worker inherits a full mask, so the host program's handlers stay on its own threads. */
static int start_worker(ThreadHandle thread)
{
    sigset_t mask;
    sigset_t callers_mask;

    sigfillset(&mask);
    pthread_sigmask(SIG_BLOCK, &mask, &callers_mask);
    int error = pthread_create(&thread->worker, NULL, work, thread);
    if (!error)
        pthread_setname_np(thread->worker, thread->name);
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    return error;
}

static void free_thread(ThreadHandle thread)
{
    pthread_cond_destroy(&thread->wake);
    pthread_cond_destroy(&thread->progress);
    free(thread);
}

HcclResult tt_hccl_start_thread(HcclComm comm, bool is_stream, uint32_t index, ThreadHandle *thread)
{
    ThreadHandle made = malloc(sizeof *made);
    ThreadHandle *end = &comm->threads;
    char reason[128];

    if (!made)
        return tt_hccl_no_memory("a thread");
    *made = (struct tutti_hccl_thread){.comm = comm, .is_stream = is_stream, .index = index};
    snprintf(made->name, sizeof made->name, "%s %u", is_stream ? "stream" : "thread", index);
    pthread_cond_init(&made->wake, NULL);
    pthread_cond_init(&made->progress, NULL);

    int error = start_worker(made);
    if (error) {
        tt_hccl_set_error("cannot start %s: %s", made->name,
                          strerror_r(error, reason, sizeof reason));
        free_thread(made);
        return HCCL_E_SYSTEM;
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
    } else if (task->kind == TT_TASK_END) {
        if (comm->open_operator != thread)
            return tt_hccl_refuse("no operator is open on %s", thread->name);
        comm->open_operator = NULL;
    }
    return HCCL_SUCCESS;
}

/* With the lock held. */
static HcclResult append(ThreadHandle thread, tt_hccl_task_t *task)
{
    TT_HCCL_TRY(tt_hccl_check_alive(thread));
    if (task->target) {
        TT_HCCL_TRY(tt_hccl_check_alive(task->target));
        task->target->records_due++;
    }
    TT_HCCL_TRY(bracket_operator(thread, task));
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
    while (thread->ended < goal && tt_hccl_sleep(thread->comm, &thread->progress, deadline))
        continue;
    return thread->ended >= goal;
}

bool tt_hccl_drain_threads(HcclComm comm, double deadline)
{
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        if (!tt_hccl_drain(thread, deadline))
            return false;
    return true;
}
