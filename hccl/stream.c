/* Getting streams and threads, and waiting for them. */
#include <math.h>
#include <unistd.h>

#include "hccl/arguments.h"
#include "hccl/check/check.h"
#include "hccl/failure.h"
#include "hccl/thread.h"

static bool is_reusable(ThreadHandle thread)
{
    bool reusable = thread->destroyed && !thread->head && thread->records_due == 0;

    /* The check reports records that nobody waited for, so they must not vanish. */
    for (size_t i = 0; thread->comm->checker && i < HCCL_THREAD_NOTIFIES; i++)
        reusable = reusable && thread->notifies[i].records == thread->notifies[i].waits;
    return reusable;
}

static HcclResult reuse_or_start_stream(HcclComm comm, ThreadHandle *stream)
{
    ThreadHandle spare = NULL;
    uint32_t count = 0;

    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        if (!spare && is_reusable(thread))
            spare = thread;
        count += thread->id < HCCL_MAX_STREAMS;
    }
    /* To the check, a reused stream follows its predecessor, so there reuse is the last resort. */
    if (count < HCCL_MAX_STREAMS && (!spare || comm->checker))
        return tt_hccl_start_thread(comm, count, stream);
    if (!spare)
        return tt_hccl_fail(HCCL_E_UNSUPPORTED, "all %d streams of the communicator are in use",
                            HCCL_MAX_STREAMS);
    spare->destroyed = false;
    for (size_t i = 0; i < HCCL_THREAD_NOTIFIES; i++)
        spare->notifies[i].waits = spare->notifies[i].records;
    *stream = spare;
    return HCCL_SUCCESS;
}

HcclResult HcclStreamCreate(HcclComm comm, aclrtStream *stream)
{
    ThreadHandle thread = NULL;

    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(stream);
    pthread_mutex_lock(&comm->lock);
    HcclResult result = reuse_or_start_stream(comm, &thread);
    pthread_mutex_unlock(&comm->lock);
    *stream = (aclrtStream)thread;
    return result;
}

static HcclResult mark_destroyed(ThreadHandle thread)
{
    TT_HCCL_TRY(tt_hccl_check_alive(thread));
    if (thread->comm->open_operator == thread)
        return tt_hccl_refuse("an operator is open on %s; end it first", thread->name);
    thread->destroyed = true;
    return HCCL_SUCCESS;
}

HcclResult HcclStreamDestroy(aclrtStream stream)
{
    ThreadHandle thread = tt_hccl_primary(stream);

    if (!thread)
        return HCCL_SUCCESS;
    pthread_mutex_lock(&thread->comm->lock);
    HcclResult result = mark_destroyed(thread);
    pthread_mutex_unlock(&thread->comm->lock);
    return result;
}

HcclResult HcclStreamGetThread(aclrtStream stream, ThreadHandle *thread)
{
    TT_HCCL_NEED(stream);
    TT_HCCL_NEED(thread);
    *thread = tt_hccl_primary(stream);
    return HCCL_SUCCESS;
}

HcclResult HcclGetThread(HcclComm comm, uint32_t index, ThreadHandle *thread)
{
    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(thread);
    TT_HCCL_TRY(tt_hccl_check_index("the thread's index", index, HCCL_MAX_THREADS));
    pthread_mutex_lock(&comm->lock);
    *thread = tt_hccl_find_thread(comm, HCCL_MAX_STREAMS + index);
    HcclResult result =
        *thread ? HCCL_SUCCESS : tt_hccl_start_thread(comm, HCCL_MAX_STREAMS + index, thread);
    pthread_mutex_unlock(&comm->lock);
    return result;
}

/* Before the lock, which the child may have inherited in any state. */
static HcclResult check_process(HcclComm comm)
{
    if (comm->process != getpid())
        return tt_hccl_refuse("this is a forked child, in which the communicator runs no tasks");
    return HCCL_SUCCESS;
}

/* The host has seen the end of the thread's tasks. */
static HcclResult conclude(ThreadHandle thread)
{
    TT_HCCL_TRY(tt_hccl_report_failure(thread->comm));
    return thread->comm->checker ? tt_hccl_check_synchronized(thread) : HCCL_SUCCESS;
}

/* After a failure every thread must have let go of the caller's memory, not just this one. */
static HcclResult synchronize(ThreadHandle thread)
{
    HcclComm comm = thread->comm;

    TT_HCCL_TRY(tt_hccl_check_alive(thread));
    thread->synchronized_to = thread->enqueued;
    tt_hccl_drain(thread, INFINITY);
    if (comm->failure != HCCL_SUCCESS)
        tt_hccl_drain_threads(comm, INFINITY);
    return conclude(thread);
}

HcclResult HcclThreadSynchronize(ThreadHandle thread)
{
    TT_HCCL_NEED(thread);
    TT_HCCL_TRY(check_process(thread->comm));
    pthread_mutex_lock(&thread->comm->lock);
    HcclResult result = synchronize(thread);
    pthread_mutex_unlock(&thread->comm->lock);
    return result;
}

HcclResult HcclStreamSynchronize(aclrtStream stream)
{
    TT_HCCL_NEED(stream);
    return HcclThreadSynchronize(tt_hccl_primary(stream));
}

static HcclResult query(ThreadHandle thread, bool *done)
{
    HcclComm comm = thread->comm;

    TT_HCCL_TRY(tt_hccl_check_alive(thread));
    *done = !thread->head;
    if (comm->failure != HCCL_SUCCESS)
        for (ThreadHandle other = comm->threads; other; other = other->next)
            *done = *done && !other->head;
    return *done ? conclude(thread) : HCCL_SUCCESS;
}

HcclResult HcclStreamQuery(aclrtStream stream, bool *done)
{
    ThreadHandle thread = tt_hccl_primary(stream);

    TT_HCCL_NEED(stream);
    TT_HCCL_NEED(done);
    TT_HCCL_TRY(check_process(thread->comm));
    pthread_mutex_lock(&thread->comm->lock);
    HcclResult result = query(thread, done);
    pthread_mutex_unlock(&thread->comm->lock);
    return result;
}
