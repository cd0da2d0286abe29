/* Send and receive, alone or in a batch. */
#include <stdio.h>
#include <stdlib.h>

#include "api/check.h"
#include "ucx_transport/message.h"

#define FIRST_MESSAGE_SIZE TT_SIZE_THROUGH(tutti_message_t, tag)
#define FIRST_ENVELOPE_SIZE TT_SIZE_THROUGH(tutti_envelope_t, count)

// NOLINTNEXTLINE(misc-redundant-expression)
_Static_assert(TUTTI_ANY_PEER == TT_ANY && TUTTI_ANY_TAG == TT_ANY && TT_NOBODY == TT_ANY,
               "these are passed on as they are");

typedef struct {
    tutti_request_t request;
    size_t count;
    size_t ended; /* the messages before this one have */
    tutti_envelope_t *envelope;
    tt_message_t *messages;
    tt_message_t first; /* what `messages` leads to for a single one */
} batch_t;

typedef struct {
    tutti_request_t request;
    tt_envelope_t envelope;
} probe_t;

static const tt_message_t *first_unfinished(tutti_request_t *request)
{
    batch_t *batch = (batch_t *)request;

    while (batch->ended + 1 < batch->count && batch->messages[batch->ended].has_ended)
        batch->ended++;
    return &batch->messages[batch->ended];
}

static int awaited_peer(tutti_request_t *request)
{
    return first_unfinished(request)->envelope.peer;
}

/* A wrong tag is a common mistake, so the text mentions a message that waits in vain. */
static void describe_envelope(const tt_engine_t *engine, const char *what,
                              const tt_envelope_t *envelope, bool receives, tt_wait_t *wait)
{
    tt_text_t words = {0};
    tt_envelope_t other;

    tt_append(&words, "%s", what);
    if (envelope->peer == TT_ANY)
        tt_append(&words, " any rank");
    else
        tt_append(&words, " rank %d", envelope->peer);
    if (envelope->tag == TT_ANY)
        tt_append(&words, " with any tag");
    else
        tt_append(&words, " with tag %d", envelope->tag);
    wait->has_other_tag = receives && envelope->tag != TT_ANY &&
                          tt_message_peek(engine->transport, envelope->peer, TT_ANY, &other) &&
                          other.tag != envelope->tag;
    if (wait->has_other_tag)
        tt_append(&words, " (a message from rank %d with tag %d is waiting)", other.peer,
                  other.tag);
    snprintf(wait->what, sizeof wait->what, "%.*s", (int)sizeof wait->what - 1, words.text);
}

static void describe_batch(tutti_request_t *request, tt_wait_t *wait)
{
    const tt_message_t *message = first_unfinished(request);

    describe_envelope(request->engine, message->is_send ? "a send to" : "a receive from",
                      &message->envelope, !message->is_send, wait);
}

static void give_envelope(const tt_envelope_t *got, tutti_envelope_t *envelope)
{
    tutti_envelope_t full = {tt_min(envelope->struct_size, sizeof full), got->peer, got->tag,
                             got->type, got->bytes / tt_max(tt_type_size(got->type), 1)};

    memcpy(envelope, &full, full.struct_size);
}

static void on_end(tutti_request_t *request)
{
    const batch_t *batch = (batch_t *)request;

    if (batch->envelope && batch->first.has_ended)
        give_envelope(&batch->first.envelope, batch->envelope);
}

static const tt_message_t *messages_of(tutti_request_t *request, size_t *count)
{
    *count = ((batch_t *)request)->count;
    return ((batch_t *)request)->messages;
}

static const tt_request_kind_t batch_kind = {awaited_peer, describe_batch, on_end, messages_of};

static tt_progress_t start(tt_engine_t *engine, tutti_request_t *request)
{
    batch_t *batch = (batch_t *)request;

    request->advance = NULL;
    request->completion.pending = batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        batch->messages[i].completion = &request->completion;
        tt_message_start(engine->transport, &batch->messages[i]);
    }
    return batch->count ? TT_IDLE : TT_DONE;
}

TT_INLINE tutti_status_t check_source(const tt_engine_t *engine, int peer, int tag, bool allows_any)
{
    if (!allows_any || peer != TUTTI_ANY_PEER)
        TT_TRY(tt_check_rank(engine, "peer", peer));
    if (tag < 0 && (!allows_any || tag != TUTTI_ANY_TAG))
        return tt_fail(TUTTI_ERR_INVALID, "tag %d is not valid; allowed: 0 to %d%s", tag,
                       TUTTI_MAX_TAG, allows_any ? ", or TUTTI_ANY_TAG" : "");
    return TUTTI_OK;
}

TT_INLINE tutti_status_t check_message(const tt_engine_t *engine, const tutti_message_t *given,
                                       bool is_open)
{
    TT_TRY(
        tt_check_array(given->is_send ? "send" : "recv", given->buffer, given->count, given->type));
    return check_source(engine, given->peer, given->tag, is_open);
}

static tutti_status_t check_envelope(const tutti_envelope_t *envelope)
{
    if (!envelope || envelope->struct_size >= FIRST_ENVELOPE_SIZE)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID,
                   "struct_size is %zu; set it to sizeof(tutti_envelope_t), which is %zu",
                   envelope->struct_size, sizeof *envelope);
}

TT_INLINE void fill(tt_message_t *message, const tutti_message_t *given, bool is_open)
{
    message->envelope = (tt_envelope_t){given->peer, given->tag, given->type,
                                        given->count * tt_type_size(given->type)};
    message->buffer = given->buffer;
    message->is_send = given->is_send;
    message->may_be_shorter = is_open;
}

TT_INLINE tutti_status_t submit(tt_engine_t *engine, batch_t *batch, size_t count,
                                tutti_envelope_t *envelope, tutti_request_t **handle)
{
    batch->request = (tutti_request_t){.advance = start, .kind = &batch_kind};
    batch->count = count;
    batch->ended = 0;
    batch->envelope = envelope;
    tt_engine_share(engine);
    tt_engine_enter(engine);

    tutti_status_t status = tt_engine_submit(engine, &batch->request, handle);
    tt_engine_leave(engine);
    return status;
}

/* An open receive takes a shorter message too, and may name any peer or any tag. */
TT_INLINE tutti_status_t run_one(tutti_comm_t *comm, tutti_message_t given, bool is_open,
                                 tutti_envelope_t *envelope, tutti_request_t **handle)
{
    batch_t on_stack;

    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(check_message(&comm->engine, &given, is_open));
    TT_TRY(check_envelope(envelope));

    batch_t *batch = handle ? malloc(sizeof *batch) : &on_stack;
    if (!batch)
        return tt_no_memory("a request");
    fill(&batch->first, &given, is_open);
    batch->messages = &batch->first;
    return submit(&comm->engine, batch, 1, envelope, handle);
}

tutti_status_t tutti_send(tutti_comm_t *comm, const void *send, size_t count, tutti_type_t type,
                          int peer, int tag, tutti_request_t **request)
{
    return run_one(comm, (tutti_message_t){0, true, (void *)send, count, type, peer, tag}, false,
                   NULL, request);
}

tutti_status_t tutti_recv(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type, int peer,
                          int tag, tutti_request_t **request)
{
    return run_one(comm, (tutti_message_t){0, false, recv, count, type, peer, tag}, false, NULL,
                   request);
}

tutti_status_t tutti_recv_up_to(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type,
                                int peer, int tag, tutti_envelope_t *envelope,
                                tutti_request_t **request)
{
    return run_one(comm, (tutti_message_t){0, false, recv, count, type, peer, tag}, true, envelope,
                   request);
}

/* The caller's structs may be of another release, and so of another size. */
static tutti_status_t fill_all(const tt_engine_t *engine, const tutti_message_t *given,
                               size_t count, tt_message_t *messages)
{
    for (size_t i = 0; i < count; i++) {
        const void *next = (const char *)given + i * given->struct_size;
        tutti_message_t one;
        tutti_status_t status =
            tt_read_struct("tutti_message_t", next, FIRST_MESSAGE_SIZE, &one, sizeof one);

        if (status == TUTTI_OK)
            status = check_message(engine, &one, false);
        if (status != TUTTI_OK)
            return tt_fail(status, "tutti_batch: message %zu: %s", i, tutti_last_error());
        fill(&messages[i], &one, false);
    }
    return TUTTI_OK;
}

tutti_status_t tutti_batch(tutti_comm_t *comm, const tutti_message_t *messages, size_t count,
                           tutti_request_t **request)
{
    if (request)
        *request = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    if (count)
        TT_TRY(tt_check_given("messages", messages));
    if (count > INT32_MAX)
        return tt_fail(TUTTI_ERR_INVALID, "a batch of %zu messages is too large; allowed: up to %d",
                       count, INT32_MAX);

    batch_t *batch = malloc(sizeof *batch + count * sizeof(tt_message_t));
    if (!batch)
        return tt_no_memory("a request");
    batch->messages = (tt_message_t *)(batch + 1);

    tutti_status_t status = fill_all(&comm->engine, messages, count, batch->messages);
    bool is_valid = status == TUTTI_OK;
    if (is_valid)
        status = submit(&comm->engine, batch, count, NULL, request);
    if (!is_valid || !request)
        free(batch);
    return status;
}

static tutti_status_t check_receive(const char *call, tutti_request_t *request)
{
    const batch_t *batch = (batch_t *)request;

    TT_TRY(tt_check_request(request));
    if (request->kind != &batch_kind || batch->messages != &batch->first || batch->first.is_send)
        return tt_fail(TUTTI_ERR_INVALID, "%s takes only the request of a single receive", call);
    return TUTTI_OK;
}

tutti_status_t tutti_make_standing(tutti_request_t *request)
{
    TT_TRY(check_receive("tutti_make_standing", request));
    tt_engine_enter(request->engine);
    request->is_standing = true;
    tt_engine_leave(request->engine);
    return TUTTI_OK;
}

tutti_status_t tutti_cancel(tutti_request_t *request, bool *cancelled)
{
    TT_TRY(tt_check_given("cancelled", cancelled));
    *cancelled = false;
    TT_TRY(check_receive("tutti_cancel", request));

    tt_engine_t *engine = request->engine;
    tt_engine_enter(engine);
    *cancelled =
        !request->done && tt_message_cancel(engine->transport, &((batch_t *)request)->first);
    if (*cancelled) {
        tt_request_end(request, TUTTI_OK);
        tt_request_collect(request);
        free(request);
    }
    tt_engine_leave(engine);
    return TUTTI_OK;
}

static tt_progress_t advance_probe(tt_engine_t *engine, tutti_request_t *request)
{
    tt_envelope_t *envelope = &((probe_t *)request)->envelope;

    return tt_message_probe(engine->transport, envelope->peer, envelope->tag, envelope) ? TT_DONE
                                                                                        : TT_IDLE;
}

static void describe_probe(tutti_request_t *request, tt_wait_t *wait)
{
    describe_envelope(request->engine, "a probe for a message from",
                      &((probe_t *)request)->envelope, true, wait);
}

tutti_status_t tutti_probe(tutti_comm_t *comm, int peer, int tag, bool *found,
                           tutti_envelope_t *envelope)
{
    static const tt_request_kind_t kind = {.describe = describe_probe};
    probe_t probe = {{.advance = advance_probe, .kind = &kind, .peer = peer},
                     {.peer = peer, .tag = tag}};
    tutti_status_t status = TUTTI_OK;

    if (found)
        *found = false;
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(check_source(&comm->engine, peer, tag, true));
    TT_TRY(check_envelope(envelope));

    tt_engine_t *engine = &comm->engine;
    tt_engine_share(engine);
    tt_engine_enter(engine);
    if (!found) {
        status = tt_engine_submit(engine, &probe.request, NULL);
    } else if (tt_engine_has_fault(engine)) {
        status = tt_engine_report_fault(engine);
    } else {
        tt_engine_catch_up(engine, NULL);
        *found = !engine->abandoned && advance_probe(engine, &probe.request) == TT_DONE;
    }
    tt_engine_leave(engine);
    if (envelope && status == TUTTI_OK && (!found || *found))
        give_envelope(&probe.envelope, envelope);
    return status;
}
