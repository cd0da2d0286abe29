#include "hccl/probe.h"

#include "hccl/channel.h"
#include "hccl/thread.h"

#define ACTION "hccl probe"

typedef struct {
    enum { WAIT, SOURCE, CLAIM } kind;
    uint32_t thread;
    tt_hccl_need_t need;
} question_t;

/* All zeros says that nothing is wrong. */
typedef struct {
    tt_hccl_wait_t wait;
    tt_hccl_source_t source;
    bool claimed;
} answer_t;

static tt_hccl_need_t need_of(ThreadHandle thread)
{
    const tt_hccl_task_t *task = thread->head;
    uint32_t rank = thread->comm->rank;

    if (task->kind != TT_TASK_BEGIN)
        return (tt_hccl_need_t){task->takes->peer, rank, task->takes->id, task->takes->waits + 1};
    if (tt_hccl_has_turn(thread, task))
        return (tt_hccl_need_t){TT_HCCL_ANY_RANK, rank, TT_HCCL_ARRIVAL, task->turn + 1};
    return (tt_hccl_need_t){rank, rank, TT_HCCL_TURN, task->turn};
}

static const tt_hccl_notify_t *find_notify(HcclComm comm, const tt_hccl_need_t *need)
{
    if (need->id < TT_HCCL_IDS_PER_PEER)
        return comm->peers[need->waiter] ? &comm->peers[need->waiter]->notifies[need->id] : NULL;
    if (need->id < TT_HCCL_FIRST_THREAD_NOTIFY)
        return need->id == TT_HCCL_TURN ? &comm->turns : &comm->arrivals;

    uint32_t number = need->id - TT_HCCL_FIRST_THREAD_NOTIFY;
    ThreadHandle thread = tt_hccl_find_thread(comm, number / HCCL_THREAD_NOTIFIES);
    TT_HCCL_ASSERT(thread && need->waiter == comm->rank);
    return &thread->notifies[number % HCCL_THREAD_NOTIFIES];
}

/* A send, a receive or a begin has done its part for the other side while it is still running. */
static uint64_t records_made(HcclComm comm, const tt_hccl_notify_t *notify)
{
    uint64_t count = notify->records;

    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        if (thread->head && thread->head->gives == notify)
            count += thread->head->kind != TT_TASK_BEGIN || tt_hccl_has_turn(thread, thread->head);
    return count;
}

/* Any record of a notify will do, but only one begin or end is that of a given operator. */
static bool has_queued(ThreadHandle thread, const tt_hccl_notify_t *notify, uint64_t count)
{
    bool is_numbered = notify->id == TT_HCCL_TURN || notify->id == TT_HCCL_ARRIVAL;

    for (const tt_hccl_task_t *task = thread->head; task; task = task->next)
        if (task->gives == notify && (!is_numbered || task->turn + 1 == count))
            return true;
    return false;
}

static tt_hccl_source_t find_source(HcclComm comm, const tt_hccl_need_t *need)
{
    const tt_hccl_notify_t *notify = find_notify(comm, need);
    tt_hccl_source_t queued = {.outlook = TT_HCCL_COMING};
    tt_hccl_source_t absent = {.outlook = comm->leaving ? TT_HCCL_NEVER : TT_HCCL_COMING};

    if (notify && records_made(comm, notify) >= need->count)
        return queued;
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next) {
        if (notify && has_queued(thread, notify, need->count)) {
            queued.outlook = TT_HCCL_QUEUED;
            queued.threads[thread->id] = true;
        }
        if (thread->synchronized_to > thread->ended) {
            absent.outlook = TT_HCCL_ABSENT;
            absent.threads[thread->id] = true;
        }
    }

    tt_hccl_source_t source = queued.outlook == TT_HCCL_QUEUED ? queued : absent;
    for (ThreadHandle thread = comm->threads; thread; thread = thread->next)
        if (source.threads[thread->id] && !tt_hccl_is_stalled(thread))
            source.outlook = TT_HCCL_COMING;
    return source;
}

static void answer_about_thread(ThreadHandle thread, const question_t *question, answer_t *answer)
{
    if (!thread || !tt_hccl_is_stalled(thread))
        return;
    if (question->kind == WAIT) {
        answer->wait.is_stalled = true;
        answer->wait.need = need_of(thread);
        tt_hccl_describe(thread->head, answer->wait.text);
    } else if (!thread->stall.reported) {
        answer->claimed = true;
        for (ThreadHandle each = thread->comm->threads; each; each = each->next)
            each->stall.reported |= tt_hccl_is_stalled(each);
    }
}

static void answer_here(HcclComm comm, const question_t *question, answer_t *answer)
{
    pthread_mutex_lock(&comm->lock);
    if (!comm->stopping && comm->failure == HCCL_SUCCESS) {
        if (question->kind == SOURCE)
            answer->source = find_source(comm, &question->need);
        else
            answer_about_thread(tt_hccl_find_thread(comm, question->thread), question, answer);
    }
    pthread_mutex_unlock(&comm->lock);
}

static tutti_status_t serve(const tutti_action_run_t *run, void *comm)
{
    answer_here(comm, run->argument, run->result);
    return TUTTI_OK;
}

HcclResult tt_hccl_serve_probes(HcclComm comm)
{
    return tt_hccl_result(tutti_action_register(comm->probes, ACTION, serve, comm));
}

static answer_t ask(HcclComm comm, uint32_t rank, question_t question)
{
    answer_t answer = {0};
    int target = (int)rank;
    tutti_action_call_t call = {.struct_size = sizeof call,
                                .name = ACTION,
                                .ranks = &target,
                                .rank_count = 1,
                                .argument = &question,
                                .argument_bytes = sizeof question,
                                .count = sizeof answer,
                                .type = TUTTI_UINT8};

    if (rank == comm->rank)
        answer_here(comm, &question, &answer);
    else if (tutti_action_broadcast(comm->probes, &call, &answer) != TUTTI_OK)
        return (answer_t){0};
    return answer;
}

tt_hccl_wait_t tt_hccl_probe_wait(HcclComm comm, uint32_t rank, uint32_t thread)
{
    return ask(comm, rank, (question_t){.kind = WAIT, .thread = thread}).wait;
}

tt_hccl_source_t tt_hccl_probe_source(HcclComm comm, tt_hccl_need_t need)
{
    return ask(comm, need.rank, (question_t){.kind = SOURCE, .need = need}).source;
}

bool tt_hccl_claim_report(HcclComm comm, uint32_t rank, uint32_t thread)
{
    return ask(comm, rank, (question_t){.kind = CLAIM, .thread = thread}).claimed;
}
