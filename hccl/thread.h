/* A thread or stream: a queue of tasks, and the operating system's thread that runs it. */
#ifndef TT_HCCL_THREAD_H
#define TT_HCCL_THREAD_H

#include "hccl/task.h"

struct tutti_hccl_thread {
    HcclComm comm;
    bool is_stream;
    uint32_t index;
    char name[16]; /* "stream 0", "thread 3" */
    pthread_t worker;

    /* Under the communicator's lock. */
    ThreadHandle next;
    tt_hccl_task_t *head; /* stays in the queue while it runs */
    tt_hccl_task_t *tail;
    uint64_t enqueued;
    uint64_t ended;
    uint64_t notifies[HCCL_THREAD_NOTIFIES];
    uint64_t records_due; /* other queues' tasks that name this thread */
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

/* With the lock held. */
HcclResult tt_hccl_start_thread(HcclComm comm, bool is_stream, uint32_t index,
                                ThreadHandle *thread);

/* Checks the task's device ranges and enqueues a copy of it. Takes what the task owns, always. */
HcclResult tt_hccl_enqueue(ThreadHandle thread, const tt_hccl_task_t *task);

/* With the lock held. Waits for the tasks enqueued so far; false if the deadline came first. */
bool tt_hccl_drain(ThreadHandle thread, double deadline);
bool tt_hccl_drain_threads(HcclComm comm, double deadline);

/* Returns once every queue is empty. */
void tt_hccl_stop_threads(HcclComm comm);

/* With the lock held. False once the deadline, a tt_hccl_now() value or INFINITY, has passed. */
bool tt_hccl_sleep(HcclComm comm, pthread_cond_t *condition, double deadline);

#endif
