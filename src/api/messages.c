/* Send and receive, alone or in a batch. */
#include <stdlib.h>

#include "api/check.h"
#include "ucx_transport/message.h"

#define FIRST_MESSAGE_SIZE TT_SIZE_THROUGH(tutti_message_t, tag)

typedef struct {
    tutti_request_t request;
    size_t count;
    size_t ended; /* the messages before this one have */
    tt_message_t *messages;
    tt_message_t first; /* what `messages` leads to for a single one */
} batch_t;

static tt_progress_t advance(tt_engine_t *engine, tutti_request_t *request)
{
    batch_t *batch = (batch_t *)request;
    tt_progress_t result = TT_IDLE;

    for (size_t i = batch->ended; i < batch->count; i++) {
        tt_message_t *message = &batch->messages[i];
        bool had_ended = message->phase == TT_MESSAGE_DONE;
        tt_progress_t step = had_ended ? TT_DONE : tt_message_advance(engine->transport, message);

        if (step == TT_FAILED)
            return TT_FAILED;
        if (step != TT_IDLE && !had_ended)
            result = TT_MOVED;
        batch->ended += step == TT_DONE && i == batch->ended;
    }
    if (batch->ended == batch->count)
        return TT_DONE;
    request->peer = batch->messages[batch->ended].peer;
    return result;
}

static tt_progress_t start(tt_engine_t *engine, tutti_request_t *request)
{
    batch_t *batch = (batch_t *)request;

    for (size_t i = 0; i < batch->count; i++)
        tt_message_start(engine->transport, &batch->messages[i]);
    request->advance = advance;
    return advance(engine, request);
}

TT_INLINE tutti_status_t describe(const tt_engine_t *engine, const tutti_message_t *given,
                                  tt_message_t *message)
{
    TT_TRY(
        tt_check_array(given->is_send ? "send" : "recv", given->buffer, given->count, given->type));
    TT_TRY(tt_check_rank(engine, "peer", given->peer));
    if (given->tag < 0)
        return tt_fail(TUTTI_ERR_INVALID, "tag %d is not valid; allowed: 0 to %d", given->tag,
                       TUTTI_MAX_TAG);
    message->buffer = given->buffer;
    message->bytes = given->count * tt_type_size(given->type);
    message->type = given->type;
    message->peer = given->peer;
    message->tag = given->tag;
    message->is_send = given->is_send;
    return TUTTI_OK;
}

TT_INLINE tutti_status_t submit(tt_engine_t *engine, batch_t *batch, size_t count,
                                tutti_request_t **handle)
{
    batch->request = (tutti_request_t){.advance = start};
    batch->count = count;
    batch->ended = 0;
    tt_engine_enter(engine);
    tutti_status_t status = tt_engine_submit(engine, &batch->request, handle);
    tt_engine_leave(engine);
    return status;
}

TT_INLINE tutti_status_t run_one(tutti_comm_t *comm, tutti_message_t given,
                                 tutti_request_t **handle)
{
    batch_t on_stack;

    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_given("comm", comm));
    TT_TRY(describe(&comm->engine, &given, &on_stack.first));
    TT_TRY(tt_engine_share(&comm->engine));
    batch_t *batch = handle ? malloc(sizeof *batch) : &on_stack;
    if (!batch)
        return tt_no_memory("a request");
    if (handle)
        batch->first = on_stack.first;
    batch->messages = &batch->first;
    return submit(&comm->engine, batch, 1, handle);
}

tutti_status_t tutti_send(tutti_comm_t *comm, const void *send, size_t count, tutti_type_t type,
                          int peer, int tag, tutti_request_t **request)
{
    return run_one(comm, (tutti_message_t){0, true, (void *)send, count, type, peer, tag}, request);
}

tutti_status_t tutti_recv(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type, int peer,
                          int tag, tutti_request_t **request)
{
    return run_one(comm, (tutti_message_t){0, false, recv, count, type, peer, tag}, request);
}

/* The caller's structs may be of another release, and so of another size. */
static tutti_status_t describe_all(const tt_engine_t *engine, const tutti_message_t *given,
                                   size_t count, tt_message_t *messages)
{
    for (size_t i = 0; i < count; i++) {
        const void *next = (const char *)given + i * given->struct_size;
        tutti_message_t one;
        tutti_status_t status =
            tt_read_struct("tutti_message_t", next, FIRST_MESSAGE_SIZE, &one, sizeof one);

        if (status == TUTTI_OK)
            status = describe(engine, &one, &messages[i]);
        if (status != TUTTI_OK)
            return tt_fail(status, "tutti_batch: message %zu: %s", i, tutti_last_error());
    }
    return TUTTI_OK;
}

tutti_status_t tutti_batch(tutti_comm_t *comm, const tutti_message_t *messages, size_t count,
                           tutti_request_t **request)
{
    if (request)
        *request = NULL;
    TT_TRY(tt_check_given("comm", comm));
    if (count)
        TT_TRY(tt_check_given("messages", messages));
    if (count > INT32_MAX)
        return tt_fail(TUTTI_ERR_INVALID, "a batch of %zu messages is too large; allowed: up to %d",
                       count, INT32_MAX);
    TT_TRY(tt_engine_share(&comm->engine));

    batch_t *batch = malloc(sizeof *batch + count * sizeof(tt_message_t));
    if (!batch)
        return tt_no_memory("a request");
    batch->messages = (tt_message_t *)(batch + 1);
    tutti_status_t status = describe_all(&comm->engine, messages, count, batch->messages);
    bool described = status == TUTTI_OK;
    if (described)
        status = submit(&comm->engine, batch, count, request);
    if (!described || !request)
        free(batch);
    return status;
}
