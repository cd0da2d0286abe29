/* Waits take a notify's records in the order in which they came. Where several threads record one
 * notify, or wait for it, another run could pair them differently. So each notify keeps the
 * conflicts that one of its waits alone has put in order, and every other record that could have
 * released that wait must order them too. */
#include "hccl/check/order.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "hccl/thread.h"

#define ACTION "hccl record"
#define IDS (TT_HCCL_FIRST_THREAD_NOTIFY + TT_HCCL_THREAD_IDS * HCCL_THREAD_NOTIFIES)

typedef struct record {
    struct record *next;
    tt_hccl_origin_t origin;
    tt_hccl_clock_t clock;
    uint64_t count;  /* above 1 if later records were merged into it */
    uint32_t waiter; /* these two: once it is taken */
    uint64_t taken_at;
} record_t;

typedef struct reliance {
    struct reliance *next;
    tt_hccl_conflict_t conflict;
    tt_hccl_access_t later;
} reliance_t;

typedef struct {
    uint32_t key; /* the recording rank times IDS, plus the id */
    record_t *pending;
    record_t *last_pending;
    size_t pending_count;
    record_t *taken;       /* the last of each waiter */
    reliance_t *reliances; /* the latest for each actor of an earlier access */
} history_t;

typedef struct {
    HcclResult result;
    char text[1280];
} answer_t;

static int compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* NULL without memory. */
static history_t *history_of(HcclComm comm, uint32_t key)
{
    history_t **node = tfind(&key, &comm->checker->notifies, compare);

    if (node)
        return *node;

    history_t *history = malloc(sizeof *history);
    if (history) {
        *history = (history_t){.key = key};
        if (tsearch(history, &comm->checker->notifies, compare))
            return history;
    }
    free(history);
    return NULL;
}

static void free_record(record_t *record)
{
    free(record->clock.ticks);
    free(record);
}

static bool follows(const tt_hccl_clock_t *clock, uint32_t actor, uint64_t time)
{
    return tt_hccl_clock_find(clock, actor).time >= time;
}

static HcclResult check_rival(const reliance_t *reliance, const tt_hccl_origin_t *rival,
                              const tt_hccl_clock_t *clock)
{
    const tt_hccl_origin_t *earlier = &reliance->conflict.earlier.origin;
    char reason[sizeof rival->text + 80];

    if (follows(clock, earlier->actor, earlier->time))
        return HCCL_SUCCESS;
    snprintf(reason, sizeof reason, "a wait between them could as well be released by %s",
             rival->text);
    return tt_hccl_report_race(&reliance->conflict, &reliance->later, reason);
}

static HcclResult add_record(HcclComm comm, uint32_t key, const tt_hccl_origin_t *origin,
                             const tt_hccl_clock_t *clock)
{
    history_t *history = history_of(comm, key);

    if (!history)
        return tt_hccl_no_memory("a notify's records");
    for (const reliance_t *reliance = history->reliances; reliance; reliance = reliance->next)
        TT_HCCL_TRY(check_rival(reliance, origin, clock));

    /* Merging bounds the memory. It can hide a race, but never invents one. */
    if (history->pending_count < HCCL_MAX_CHECKED_RECORDS) {
        record_t *record = calloc(1, sizeof *record);

        if (!record)
            return tt_hccl_no_memory("a notify's records");
        record->origin = *origin;
        *(history->pending ? &history->last_pending->next : &history->pending) = record;
        history->last_pending = record;
        history->pending_count++;
    }
    history->last_pending->count++;
    return tt_hccl_clock_join(&history->last_pending->clock, clock);
}

static HcclResult keep_reliance(history_t *history, const reliance_t *reliance)
{
    const tt_hccl_origin_t *earlier = &reliance->conflict.earlier.origin;
    reliance_t **link = &history->reliances;

    while (*link && (*link)->conflict.earlier.origin.actor != earlier->actor)
        link = &(*link)->next;
    if (!*link)
        *link = calloc(1, sizeof **link);
    if (!*link)
        return tt_hccl_no_memory("a notify's records");
    if ((*link)->conflict.earlier.origin.time < earlier->time) {
        (*link)->conflict = reliance->conflict;
        (*link)->later = reliance->later;
    }
    return HCCL_SUCCESS;
}

static HcclResult add_reliance(HcclComm comm, const tt_hccl_request_t *request,
                               const tt_hccl_clock_t *clock)
{
    history_t *history = history_of(comm, request->notify);
    reliance_t reliance = {.conflict = request->conflict, .later = request->access};

    TT_HCCL_ASSERT(history); /* the wait has made it */
    for (const record_t *record = history->pending; record; record = record->next)
        TT_HCCL_TRY(check_rival(&reliance, &record->origin, &record->clock));
    /* Another wait, unless the access is known to follow it, could have got the other record. */
    for (const record_t *record = history->taken; record; record = record->next)
        if (!follows(clock, record->waiter, record->taken_at))
            TT_HCCL_TRY(check_rival(&reliance, &record->origin, &record->clock));
    return keep_reliance(history, &reliance);
}

static HcclResult receive(HcclComm comm, uint32_t from, const tt_hccl_request_t *request,
                          const tt_hccl_clock_t *clock)
{
    HcclResult result = HCCL_SUCCESS;

    pthread_mutex_lock(&comm->lock);
    if (!comm->stopping)
        result = *request->conflict.place ? add_reliance(comm, request, clock)
                                          : add_record(comm, from * IDS + request->notify,
                                                       &request->access.origin, clock);
    pthread_mutex_unlock(&comm->lock);
    return result;
}

static tutti_status_t serve(const tutti_action_run_t *run, void *comm)
{
    tt_hccl_clock_t clock = tt_hccl_clock_of_request(run);
    answer_t *answer = run->result;

    answer->result = receive(comm, (uint32_t)run->caller, run->argument, &clock);
    if (answer->result != HCCL_SUCCESS)
        snprintf(answer->text, sizeof answer->text, "%s", HcclGetLastError());
    return TUTTI_OK;
}

HcclResult tt_hccl_serve_records(HcclComm comm)
{
    return tt_hccl_result(tutti_action_register(comm->core, ACTION, serve, comm));
}

static HcclResult deliver(HcclComm comm, const int *ranks, size_t count,
                          const tt_hccl_request_t *request, const tt_hccl_clock_t *clock)
{
    if (count == 0)
        return HCCL_SUCCESS;
    if (count == 1 && ranks[0] == (int)comm->rank)
        return receive(comm, comm->rank, request, clock);

    answer_t *answers = calloc(count, sizeof *answers);
    if (!answers)
        return tt_hccl_no_memory("a message of TUTTI_HCCL_CHECK");

    HcclResult result =
        tt_hccl_check_ask(comm, ACTION, ranks, count, request, clock, answers, sizeof *answers);
    for (size_t i = 0; i < count && result == HCCL_SUCCESS; i++)
        if (answers[i].result != HCCL_SUCCESS)
            result = tt_hccl_fail(answers[i].result, "%s", answers[i].text);
    free(answers);
    return result;
}

HcclResult tt_hccl_post_record(HcclComm comm, const int *ranks, size_t count, uint32_t id,
                               const tt_hccl_origin_t *origin, const tt_hccl_clock_t *clock)
{
    tt_hccl_request_t request = {.access.origin = *origin, .notify = id};

    return deliver(comm, ranks, count, &request, clock);
}

HcclResult tt_hccl_rely_on_wait(HcclComm comm, tt_hccl_hop_t wait,
                                const tt_hccl_conflict_t *conflict, const tt_hccl_access_t *later,
                                const tt_hccl_clock_t *clock)
{
    int rank = (int)(wait.waiter / TT_HCCL_ACTORS_PER_RANK);

    return deliver(comm, &rank, 1, &(tt_hccl_request_t){*later, wait.notify, *conflict}, clock);
}

static void keep_as_taken(history_t *history, record_t *record, const tt_hccl_origin_t *waiter)
{
    record_t **link = &history->taken;

    while (*link && (*link)->waiter != waiter->actor)
        link = &(*link)->next;
    record->next = *link ? (*link)->next : NULL;
    record->waiter = waiter->actor;
    record->taken_at = waiter->time;
    if (*link)
        free_record(*link);
    *link = record;
}

HcclResult tt_hccl_take_record(HcclComm comm, uint32_t from, uint32_t id,
                               const tt_hccl_origin_t *waiter, tt_hccl_clock_t *clock)
{
    history_t *history = history_of(comm, from * IDS + id);

    if (!history)
        return tt_hccl_no_memory("a notify's records");

    tt_hccl_hop_t wait = {waiter->actor, (uint32_t)waiter->time, history->key, 0};
    record_t *record = history->pending;
    TT_HCCL_ASSERT(record);
    /* Operators run one at a time, so their records have no rivals. */
    TT_HCCL_TRY(id == TT_HCCL_CONTRIBUTION ? tt_hccl_clock_join(clock, &record->clock)
                                           : tt_hccl_clock_join_at(clock, &record->clock, wait));
    if (--record->count == 0) {
        history->pending = record->next;
        history->pending_count--;
        keep_as_taken(history, record, waiter);
    }
    return HCCL_SUCCESS;
}

static void append_if_unwaited(const void *node, VISIT visit, void *text)
{
    const history_t *history = *(history_t *const *)node;
    uint32_t id = history->key % IDS;
    uint32_t number = id - TT_HCCL_FIRST_THREAD_NOTIFY;
    char name[TT_HCCL_NAME_BYTES];
    uint64_t count = 0;

    if ((visit != postorder && visit != leaf) || !history->pending)
        return;
    for (const record_t *record = history->pending; record; record = record->next)
        count += record->count;
    tt_hccl_append(text, "\n    %" PRIu64 " of ", count);
    if (id < TT_HCCL_NOTIFIES_PER_PEER)
        tt_hccl_append(text, "notify index %u on channel %u", id % HCCL_CHANNEL_NOTIFIES,
                       id / HCCL_CHANNEL_NOTIFIES);
    else if (id < TT_HCCL_FIRST_THREAD_NOTIFY)
        tt_hccl_append(text, "the messages to this rank");
    else
        tt_hccl_append(text, "notify index %u of %s", number % HCCL_THREAD_NOTIFIES,
                       tt_hccl_thread_name(number / HCCL_THREAD_NOTIFIES, name));
    tt_hccl_append(text, ", the first by %s", history->pending->origin.text);
}

void tt_hccl_append_unwaited(char *text, HcclComm comm)
{
    twalk_r(comm->checker->notifies, append_if_unwaited, text);
}

static void free_list(record_t *record)
{
    for (record_t *next; record; record = next) {
        next = record->next;
        free_record(record);
    }
}

static void free_history(void *node)
{
    history_t *history = node;

    free_list(history->pending);
    free_list(history->taken);
    for (reliance_t *reliance; (reliance = history->reliances); free(reliance))
        history->reliances = reliance->next;
    free(history);
}

void tt_hccl_free_records(HcclComm comm)
{
    tdestroy(comm->checker->notifies, free_history);
}
