#include "hccl/failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "hccl/thread.h"

void tt_hccl_append_task(char *text, ThreadHandle thread)
{
    char task[TT_HCCL_TASK_TEXT_BYTES] = "idle";

    if (thread->head)
        tt_hccl_describe(thread->head, task);
    tt_hccl_append(text, "%s: %s", thread->name, task);
}

void tt_hccl_append_threads(char *text, HcclComm comm)
{
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        if (thread->destroyed && !thread->head)
            continue;
        tt_hccl_append(text, "\n  ");
        tt_hccl_append_task(text, thread);
        if (thread->head)
            tt_hccl_append(text, " (task %" PRIu64 " of %" PRIu64 ")", thread->ended + 1,
                           thread->enqueued);
    }
}

void tt_hccl_warn(HcclComm comm, const char *text)
{
    if (comm->warns)
        fprintf(stderr, "tutti[%u] warning: %s\n", comm->rank, text);
}

static void write_report(HcclComm comm, ThreadHandle culprit, const char *reason)
{
    char *text = comm->failure_text;

    tt_hccl_append(text, "rank %u: ", comm->rank);

    const char *cause = text + strlen(text);
    if (culprit) {
        tt_hccl_append_task(text, culprit);
        tt_hccl_append(text, ": ");
    }
    tt_hccl_append(text, "%s", reason);
    tt_hccl_format(comm->failure_reason, sizeof comm->failure_reason, "%s", cause);
    tt_hccl_append_threads(text, comm);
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
    /* A core that has failed already tells every rank the true cause. The reason needs no lock,
     * as it is written once, when the first failure is noted. */
    if (tutti_comm_status(comm->core) == TUTTI_OK)
        tutti_comm_abort_with(comm->core, comm->failure_reason);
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
