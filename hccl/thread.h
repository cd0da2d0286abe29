/* A thread or stream: a queue of tasks, and the operating system's thread that runs it. */
#ifndef TT_HCCL_THREAD_H
#define TT_HCCL_THREAD_H

#include "hccl/task.h"

#define TT_HCCL_NAME_BYTES 16

/* Of any wait with a deadline, or that watches for faults. tutti_run_time() needs at most 0.5. */
#define TT_HCCL_LONGEST_SLEEP 0.25

/* What the monitor has seen of the task that a thread is running. */
typedef struct {
    uint64_t task; /* its number, from 1 */
    double since;
    bool is_long;
    bool warned;     /* after TUTTI_WARN_AFTER */
    bool deadlocked; /* at the last look */
    bool reported;   /* as part of a deadlock, by any rank */
} tt_hccl_stall_t;

struct tutti_hccl_thread {
    HcclComm comm;
    uint32_t id;                   /* below TT_HCCL_THREAD_IDS */
    char name[TT_HCCL_NAME_BYTES]; /* "stream 0", "thread 3" */
    pthread_t worker;

    /* Under the communicator's lock. */
    ThreadHandle next;
    tt_hccl_task_t *head; /* stays in the queue while it runs */
    tt_hccl_task_t *tail;
    uint64_t enqueued;
    uint64_t ended;
    uint64_t synchronized_to; /* a host thread is blocked until this many have ended */
    tt_hccl_notify_t notifies[HCCL_THREAD_NOTIFIES];
    uint64_t records_due; /* other queues' tasks that name this thread */
    tt_hccl_stall_t stall;
    bool reducing;
    bool destroyed;          /* a stream that awaits reuse */
    pthread_cond_t wake;     /* the worker sleeps here */
    pthread_cond_t progress; /* host threads sleep here */
};

/* A stream is its primary thread under another type. */
static inline ThreadHandle tt_hccl_primary(aclrtStream stream)
{
    return (ThreadHandle)stream;
}

/* With the lock held. */
static inline HcclResult tt_hccl_check_alive(ThreadHandle thread)
{
    return thread->destroyed ? tt_hccl_refuse("%s was destroyed", thread->name) : HCCL_SUCCESS;
}

/* With the lock held. Whether it has been waiting for another task for about half a second. */
static inline bool tt_hccl_is_stalled(ThreadHandle thread)
{
    return thread->head && (thread->head->takes || thread->head->kind == TT_TASK_BEGIN) &&
           thread->stall.is_long && thread->stall.task == thread->ended + 1;
}

/* Returns `name`. */
const char *tt_hccl_thread_name(uint32_t id, char name[TT_HCCL_NAME_BYTES]);

/* Starts an operating system's thread that takes no signals. */
HcclResult tt_hccl_spawn(pthread_t *id, const char *name, void *(*body)(void *), void *argument);

/* These three need the lock. The first gives NULL for a thread that has not started. */
ThreadHandle tt_hccl_find_thread(HcclComm comm, uint32_t id);
HcclResult tt_hccl_start_thread(HcclComm comm, uint32_t id, ThreadHandle *thread);
void tt_hccl_wake_threads_at(HcclComm comm, tt_hccl_task_kind_t kind);

/* Checks the task's device ranges and enqueues a copy of it. Takes what the task owns, always. */
HcclResult tt_hccl_enqueue(ThreadHandle thread, const tt_hccl_task_t *task);

/* With the lock held. Waits for the tasks enqueued so far; false if the deadline, a
 * tutti_run_time() or INFINITY, came first. */
bool tt_hccl_drain(ThreadHandle thread, double deadline);
bool tt_hccl_drain_threads(HcclComm comm, double deadline);

/* Returns once every queue is empty. */
void tt_hccl_stop_threads(HcclComm comm);

/* With the lock held. False if the seconds, which may be INFINITY, have run out. */
bool tt_hccl_sleep(HcclComm comm, pthread_cond_t *condition, double seconds);

#endif
