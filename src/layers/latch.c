/* Rank 0 keeps each latch's counter and answers the others; a wait is answered when it opens. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/remote.h"

typedef struct waiter {
    struct waiter *next;
    tt_ticket_t ticket;
} waiter_t;

typedef struct {
    tt_remote_t remote;
    tutti_latch_t *list;
    uint64_t made; /* counts only those that every rank made, so numbers agree */
} latches_t;

struct tutti_latch {
    latches_t *latches;
    tutti_latch_t *next;
    uint64_t number;
    int64_t remaining; /* these two on rank 0 alone */
    waiter_t *waiters;
};

/* The answer is what remains. */
typedef struct {
    uint64_t latch;
    int64_t amount;
    uint64_t until_open;
} question_t;

static void answer_waiters(tutti_latch_t *latch)
{
    while (latch->waiters) {
        waiter_t *waiter = latch->waiters;

        latch->waiters = waiter->next;
        tt_remote_answer(&latch->latches->remote, waiter->ticket, &latch->remaining,
                         sizeof latch->remaining);
        free(waiter);
    }
}

static tutti_status_t apply(latches_t *latches, tt_ticket_t ticket, question_t question)
{
    tutti_latch_t *latch = latches->list;

    while (latch && latch->number != question.latch)
        latch = latch->next;
    if (!latch)
        return tt_fail(TUTTI_ERR_INVALID, "rank 0 has destroyed this latch");
    if (question.amount > latch->remaining)
        return tt_fail(TUTTI_ERR_INVALID,
                       "cannot count the latch down by %" PRId64 "; only %" PRId64 " remains",
                       question.amount, latch->remaining);
    latch->remaining -= question.amount;
    if (latch->remaining == 0)
        answer_waiters(latch);
    if (latch->remaining == 0 || !question.until_open) {
        tt_remote_answer(&latches->remote, ticket, &latch->remaining, sizeof latch->remaining);
        return TUTTI_OK;
    }

    waiter_t *waiter = malloc(sizeof *waiter);
    if (!waiter)
        return tt_no_memory("a latch's waiter on rank 0");
    *waiter = (waiter_t){latch->waiters, ticket};
    latch->waiters = waiter;
    return TUTTI_OK;
}

static void serve(tt_remote_t *remote, tt_ticket_t ticket, const char *data, size_t bytes)
{
    question_t question;

    if (bytes != sizeof question)
        return;
    memcpy(&question, data, sizeof question);

    tutti_status_t status = apply((latches_t *)remote, ticket, question);
    if (status != TUTTI_OK)
        tt_remote_refuse(remote, ticket, status);
}

static void discard(latches_t *latches, tutti_latch_t *latch)
{
    tutti_latch_t **link = &latches->list;

    tt_comm_enter(latches->remote.comm);
    while (*link != latch)
        link = &(*link)->next;
    *link = latch->next;
    tt_comm_leave(latches->remote.comm);
    while (latch->waiters) {
        waiter_t *waiter = latch->waiters;

        latch->waiters = waiter->next;
        free(waiter);
    }
    free(latch);
}

static void release(tt_remote_t *remote)
{
    latches_t *latches = (latches_t *)remote;

    while (latches->list)
        discard(latches, latches->list);
}

static tutti_status_t add_latch(tutti_comm_t *comm, int64_t count, tutti_latch_t **latch)
{
    static const tt_service_t service = {TT_LAYER_LATCH, sizeof(latches_t), serve, release};
    tt_remote_t *remote;

    TT_TRY(tt_need(latch));
    *latch = NULL;
    if (count < 0)
        return tt_fail(TUTTI_ERR_INVALID, "a latch's count is %" PRId64 "; it must be 0 or more",
                       count);
    TT_TRY(tt_remote_attach(comm, &service, &remote));

    latches_t *latches = (latches_t *)remote;
    tutti_latch_t *made = malloc(sizeof *made);
    if (!made)
        return tt_no_memory("a latch");
    tt_comm_enter(comm);
    *made = (tutti_latch_t){latches, latches->list, latches->made, count, NULL};
    latches->list = made;
    tt_comm_leave(comm);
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

    tt_remote_t *remote = &latch->latches->remote;
    question_t question = {latch->number, amount, until_open};
    int64_t remaining = -1;
    tt_survey_t survey = {
        .count = 1, .answers = (char *)&remaining, .answer_bytes = sizeof remaining};

    tt_comm_enter(remote->comm);
    tutti_status_t status = tt_remote_ask(remote, &survey, &question, sizeof question, NULL, 0);
    tt_comm_leave(remote->comm);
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

    tutti_status_t status = tutti_barrier(latch->latches->remote.comm, NULL);
    discard(latch->latches, latch);
    return status;
}
