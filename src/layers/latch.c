/* Rank 0 keeps each latch's counter, and the other ranks send it requests. It replies to a wait
 * only when the latch opens. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/rpc.h"

typedef struct waiter {
    struct waiter *next;
    tt_rpc_origin_t origin;
} waiter_t;

typedef struct {
    tt_rpc_t rpc;
    void *tree;
    uint64_t made; /* counts only those that every rank made, so that numbers agree */
} latches_t;

struct tutti_latch {
    uint64_t number; /* first, as the key in the tree */
    latches_t *latches;
    int64_t remaining; /* these two on rank 0 alone */
    waiter_t *waiters;
};

/* The reply is the count that remains. */
typedef struct {
    uint64_t latch;
    int64_t amount;
    uint64_t until_open;
} request_t;

static void release_waiters(tutti_latch_t *latch)
{
    while (latch->waiters) {
        waiter_t *waiter = latch->waiters;

        latch->waiters = waiter->next;
        tt_rpc_reply(&latch->latches->rpc, waiter->origin, &latch->remaining,
                     sizeof latch->remaining);
        free(waiter);
    }
}

static tutti_status_t apply(latches_t *latches, tt_rpc_origin_t origin, request_t request)
{
    tutti_latch_t *latch = tt_tree_find(&request.latch, &latches->tree, tt_compare_numbers);

    if (!latch)
        return tt_fail(TUTTI_ERR_INVALID, "rank 0 has destroyed this latch");
    if (request.amount > latch->remaining)
        return tt_fail(TUTTI_ERR_INVALID,
                       "cannot count the latch down by %" PRId64 "; only %" PRId64 " remains",
                       request.amount, latch->remaining);
    latch->remaining -= request.amount;
    if (latch->remaining == 0)
        release_waiters(latch);
    if (latch->remaining == 0 || !request.until_open) {
        tt_rpc_reply(&latches->rpc, origin, &latch->remaining, sizeof latch->remaining);
        return TUTTI_OK;
    }

    waiter_t *waiter = malloc(sizeof *waiter);
    if (!waiter)
        return tt_no_memory("a latch's waiter on rank 0");
    *waiter = (waiter_t){latch->waiters, origin};
    latch->waiters = waiter;
    return TUTTI_OK;
}

static void serve(tt_rpc_t *rpc, tt_rpc_origin_t origin, const char *data, size_t bytes)
{
    request_t request;

    if (bytes != sizeof request)
        return;
    memcpy(&request, data, sizeof request);

    tutti_status_t status = apply((latches_t *)rpc, origin, request);
    if (status != TUTTI_OK)
        tt_rpc_reply_error(rpc, origin, status);
}

static void discard(latches_t *latches, tutti_latch_t *latch)
{
    tt_comm_enter(latches->rpc.comm);
    tdelete(latch, &latches->tree, tt_compare_numbers);
    tt_comm_leave(latches->rpc.comm);
    while (latch->waiters) {
        waiter_t *waiter = latch->waiters;

        latch->waiters = waiter->next;
        free(waiter);
    }
    free(latch);
}

static void release(tt_rpc_t *rpc)
{
    latches_t *latches = (latches_t *)rpc;

    while (latches->tree)
        discard(latches, tt_tree_any(latches->tree));
}

static tutti_status_t add_latch(tutti_comm_t *comm, int64_t count, tutti_latch_t **latch)
{
    static const tt_rpc_service_t service = {TT_LAYER_LATCH, sizeof(latches_t), serve, release};
    tt_rpc_t *rpc;

    TT_TRY(tt_need(latch));
    *latch = NULL;
    if (count < 0)
        return tt_fail(TUTTI_ERR_INVALID, "a latch's count is %" PRId64 "; it must be 0 or more",
                       count);
    TT_TRY(tt_rpc_attach(comm, &service, &rpc));

    latches_t *latches = (latches_t *)rpc;
    tutti_latch_t *made = malloc(sizeof *made);
    if (!made)
        return tt_no_memory("a latch");
    tt_comm_enter(comm);
    *made = (tutti_latch_t){.number = latches->made, .latches = latches, .remaining = count};
    bool added = tsearch(made, &latches->tree, tt_compare_numbers) != NULL;
    tt_comm_leave(comm);
    if (!added) {
        free(made);
        return tt_no_memory("a latch");
    }
    *latch = made;
    return TUTTI_OK;
}

tutti_status_t tutti_latch_create(tutti_comm_t *comm, int64_t count, tutti_latch_t **latch)
{
    char text[24];

    TT_TRY(tt_need(comm));
    snprintf(text, sizeof text, "%" PRId64, count);

    tutti_status_t status = add_latch(comm, count, latch);
    if (status != TUTTI_OK)
        return tt_comm_refuse(comm, status);
    status = tutti_comm_agree(comm, "a latch's count", text);
    if (status == TUTTI_OK) {
        (*latch)->latches->made++;
    } else {
        discard((*latch)->latches, *latch);
        *latch = NULL;
    }
    return status;
}

static tutti_status_t ask(tutti_latch_t *latch, int64_t amount, bool until_open, bool *open)
{
    TT_TRY(tt_need(latch));

    tt_rpc_t *rpc = &latch->latches->rpc;
    request_t request = {latch->number, amount, until_open};
    int64_t remaining = -1;
    tt_rpc_request_t call = {.count = 1,
                             .header = {&request, sizeof request},
                             .replies = (char *)&remaining,
                             .reply_bytes = sizeof remaining,
                             .awaited = until_open ? "the opening of a latch" : "a latch's count"};

    tt_comm_enter(rpc->comm);
    tutti_status_t status = tt_rpc_call(rpc, &call);
    tt_comm_leave(rpc->comm);
    if (open)
        *open = remaining == 0;
    return status;
}

tutti_status_t tutti_latch_count_down(tutti_latch_t *latch, int64_t amount)
{
    if (amount < 0)
        return tt_fail(TUTTI_ERR_INVALID,
                       "cannot count a latch down by %" PRId64 "; it must be 0 or more", amount);
    return ask(latch, amount, false, NULL);
}

tutti_status_t tutti_latch_wait(tutti_latch_t *latch)
{
    tutti_status_t status = ask(latch, 0, true, NULL);

    if (status == TUTTI_ERR_TIMEOUT)
        return tt_fail(status, "the latch, whose counter rank 0 keeps, did not reach 0: %s",
                       tutti_last_error());
    return status;
}

tutti_status_t tutti_latch_test(tutti_latch_t *latch, bool *open)
{
    TT_TRY(tt_need(open));
    return ask(latch, 0, false, open);
}

tutti_status_t tutti_latch_destroy(tutti_latch_t *latch)
{
    if (!latch)
        return TUTTI_OK;

    tutti_status_t status = tutti_barrier(latch->latches->rpc.comm, NULL);
    discard(latch->latches, latch);
    return status;
}
