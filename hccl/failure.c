#include "hccl/failure.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "hccl/thread.h"

TT_HCCL_PRINTF(2, 3) static void add(HcclComm comm, const char *format, ...)
{
    size_t length = strlen(comm->failure_text);
    va_list values;

    va_start(values, format);
    vsnprintf(comm->failure_text + length, sizeof comm->failure_text - length, format, values);
    va_end(values);
}

static void add_running_task(HcclComm comm, ThreadHandle thread)
{
    char text[TT_HCCL_TASK_TEXT_BYTES] = "idle";

    if (thread->head)
        tt_hccl_describe(thread->head, text);
    add(comm, "%s: %s", thread->name, text);
}

static void write_report(HcclComm comm, ThreadHandle culprit, const char *reason)
{
    add(comm, "rank %u: ", comm->rank);
    if (culprit) {
        add_running_task(comm, culprit);
        add(comm, ": ");
    }
    add(comm, "%s", reason);
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        if (thread->destroyed && !thread->head)
            continue;
        add(comm, "\n  ");
        add_running_task(comm, thread);
        if (thread->head)
            add(comm, " (task %" PRIu64 " of %" PRIu64 ")", thread->ended + 1, thread->enqueued);
    }
}

/* With the lock held. */
static bool note(HcclComm comm, ThreadHandle culprit, HcclResult result, const char *reason)
{
    if (comm->failure != HCCL_SUCCESS)
        return false;
    comm->failure = result;
    write_report(comm, culprit, reason);
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        pthread_cond_signal(&thread->wake);
    return true;
}

void tt_hccl_abort_core(HcclComm comm)
{
    /* A core that has failed already tells every rank the true cause. */
    if (tutti_comm_status(comm->core) == TUTTI_OK)
        tutti_comm_abort(comm->core);
}

bool tt_hccl_note_failure(HcclComm comm, ThreadHandle culprit, HcclResult result)
{
    pthread_mutex_lock(&comm->lock);
    bool is_first = note(comm, culprit, result, HcclGetLastError());
    pthread_mutex_unlock(&comm->lock);
    return is_first;
}

void tt_hccl_end_comm(HcclComm comm, HcclResult result)
{
    pthread_mutex_lock(&comm->lock);
    note(comm, NULL, result, HcclGetLastError());
    comm->open_operator = NULL; /* its end may be what could not be enqueued */
    pthread_mutex_unlock(&comm->lock);
    tt_hccl_abort_core(comm);
}

HcclResult tt_hccl_report_failure(HcclComm comm)
{
    if (comm->failure == HCCL_SUCCESS)
        return HCCL_SUCCESS;
    comm->failure_reported = true;
    return tt_hccl_fail(comm->failure, "%s", comm->failure_text);
}

HcclResult HcclCommAbort(HcclComm comm)
{
    TT_HCCL_NEED(comm);
    pthread_mutex_lock(&comm->lock);
    if (note(comm, NULL, HCCL_E_ABORTED, "HcclCommAbort was called"))
        comm->failure_reported = true; /* the caller knows */
    pthread_mutex_unlock(&comm->lock);
    tt_hccl_abort_core(comm);
    return HCCL_SUCCESS;
}
