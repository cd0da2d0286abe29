/* A walk of the wait-for graph. A wait leads to each thread that has a record for it in its queue.
 * If there is none, only that rank's host can help, so it leads to the threads with which the host
 * is synchronizing. Any one record ends a wait: a thread is deadlocked if everything that it leads
 * to is stalled. */
#include "hccl/deadlock.h"

#include <search.h>
#include <stdlib.h>

#include "hccl/failure.h"
#include "hccl/probe.h"
#include "hccl/thread.h"

#define SHOWN_THREADS 8

typedef struct node {
    struct node *next; /* in the order in which they were found */
    uint32_t rank;
    uint32_t thread;
} node_t;

typedef struct {
    HcclComm comm;
    node_t *first;
    node_t *last;
    void *tree;
    size_t visited;
    char text[TT_HCCL_ERROR_BYTES];
} walk_t;

static int compare(const void *left, const void *right)
{
    const node_t *a = left;
    const node_t *b = right;

    return a->rank != b->rank ? (int)a->rank - (int)b->rank : (int)a->thread - (int)b->thread;
}

/* False without memory. */
static bool add(walk_t *walk, uint32_t rank, uint32_t thread)
{
    node_t wanted = {.rank = rank, .thread = thread};

    if (tfind(&wanted, &walk->tree, compare))
        return true;

    node_t *node = malloc(sizeof *node);
    if (node)
        *node = wanted;
    if (!node || !tsearch(node, &walk->tree, compare)) {
        free(node);
        return false;
    }
    *(walk->last ? &walk->last->next : &walk->first) = node;
    walk->last = node;
    return true;
}

static void describe(char *text, const node_t *node, const tt_hccl_wait_t *wait,
                     const tt_hccl_source_t *source)
{
    static const char *const outlooks[] = {
        [TT_HCCL_QUEUED] = "has it queued behind the wait of",
        [TT_HCCL_ABSENT] = "has not enqueued it, and is synchronizing with",
        [TT_HCCL_NEVER] = "has not enqueued it, and is in HcclCommDestroy"};
    char name[TT_HCCL_NAME_BYTES];
    const char *separator = " ";

    tt_hccl_append(text, "\n    rank %u, %s: %s; rank %u %s", node->rank,
                   tt_hccl_thread_name(node->thread, name), wait->text, wait->need.rank,
                   outlooks[source->outlook]);
    for (uint32_t id = 0; id < TT_HCCL_THREAD_IDS; id++) {
        if (source->threads[id]) {
            tt_hccl_append(text, "%s%s", separator, tt_hccl_thread_name(id, name));
            separator = ", ";
        }
    }
}

/* False if the thread's wait may still end. */
static bool visit(walk_t *walk, const node_t *node)
{
    tt_hccl_wait_t wait = tt_hccl_probe_wait(walk->comm, node->rank, node->thread);

    if (!wait.is_stalled)
        return false;
    /* An operator's begin needs every rank. Asking all would be costly, and is needless: a rank
     * that a deadlock keeps from it makes a walk of its own. */
    if (wait.need.rank == TT_HCCL_ANY_RANK)
        wait.need.rank = walk->comm->rank;

    tt_hccl_source_t source = tt_hccl_probe_source(walk->comm, wait.need);
    if (source.outlook == TT_HCCL_COMING)
        return false;
    if (walk->visited++ < SHOWN_THREADS)
        describe(walk->text, node, &wait, &source);
    for (uint32_t id = 0; id < TT_HCCL_THREAD_IDS; id++)
        if (source.threads[id] && !add(walk, wait.need.rank, id))
            return false;
    return true;
}

static bool is_deadlocked(walk_t *walk, ThreadHandle thread)
{
    if (!add(walk, walk->comm->rank, thread->id))
        return false;
    tt_hccl_append(walk->text, "deadlock: no enqueued task can end these waits");
    for (const node_t *node = walk->first; node; node = node->next)
        if (!visit(walk, node))
            return false;
    if (walk->visited > SHOWN_THREADS)
        tt_hccl_append(walk->text, "\n    and %zu more", walk->visited - SHOWN_THREADS);
    return true;
}

/* Several ranks find the same deadlock. Each claims its ranks in rising order, as one takes locks,
 * and gives up at one that is taken, so exactly one of them comes through and warns. */
static bool claim_report(walk_t *walk)
{
    for (uint32_t rank = 0; rank < walk->comm->size; rank++) {
        const node_t *node = walk->first;

        while (node && node->rank != rank)
            node = node->next;
        if (node && !tt_hccl_claim_report(walk->comm, rank, node->thread))
            return false;
    }
    return true;
}

static void report(walk_t *walk)
{
    HcclComm comm = walk->comm;

    if (comm->checker)
        tt_hccl_end_comm(comm, tt_hccl_refuse("%s", walk->text));
    else if (claim_report(walk))
        tt_hccl_warn(comm, walk->text);
}

void tt_hccl_look_for_deadlock(ThreadHandle thread)
{
    HcclComm comm = thread->comm;
    walk_t walk = {.comm = comm};
    bool found = is_deadlocked(&walk, thread);

    /* A walk is no snapshot, and a host may be halfway through enqueuing, so it takes two. */
    pthread_mutex_lock(&comm->lock);
    bool confirmed = found && thread->stall.deadlocked && tt_hccl_is_stalled(thread);
    thread->stall.deadlocked = found;
    pthread_mutex_unlock(&comm->lock);
    if (confirmed)
        report(&walk);
    tdestroy(walk.tree, free);
}
