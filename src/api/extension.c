#include <stdio.h>

#include "api/check.h"

// NOLINTNEXTLINE(misc-redundant-expression)
_Static_assert(TT_AM_BYTES <= TT_AM_LIMIT, "the transport must carry the largest");

typedef struct {
    tutti_request_t request;
    const char *what;
    bool (*ready)(void *context);
    void *context;
} awaited_t;

tt_extension_t *tt_comm_extension(tutti_comm_t *comm, tt_layer_t layer)
{
    tt_engine_enter(&comm->engine);
    tt_extension_t *extension = comm->extensions[layer];
    tt_engine_leave(&comm->engine);
    return extension;
}

tutti_status_t tt_comm_extend(tutti_comm_t *comm, tt_layer_t layer, tt_extension_t *extension)
{
    TT_TRY(tt_check_not_forked(&comm->engine));
    if (extension && extension->on_am)
        tt_engine_share(&comm->engine);
    tt_engine_enter(&comm->engine);
    comm->extensions[layer] = extension;
    tt_engine_leave(&comm->engine);
    return TUTTI_OK;
}

void tt_comm_destroy_extensions(tutti_comm_t *comm)
{
    for (tt_layer_t layer = TT_LAYER_COUNT; layer-- > 0;) {
        tt_extension_t *extension = tt_comm_extension(comm, layer);

        tt_comm_extend(comm, layer, NULL);
        if (extension)
            extension->destroy(extension);
    }
}

void tt_comm_deliver_am(tt_engine_t *engine, int peer, int layer, const void *data, size_t bytes)
{
    tutti_comm_t *comm = TT_CONTAINER(engine, tutti_comm_t, engine);
    tt_extension_t *extension = (unsigned)layer < TT_LAYER_COUNT ? comm->extensions[layer] : NULL;

    if (extension && extension->on_am)
        extension->on_am(extension, peer, data, bytes);
}

tutti_status_t tt_comm_refuse(tutti_comm_t *comm, tutti_status_t status)
{
    if (tt_is_inherited(comm->engine.fork_mark))
        return status;
    tt_engine_enter(&comm->engine);
    tt_engine_refuse(&comm->engine);
    tt_engine_leave(&comm->engine);
    return status;
}

void tt_comm_fail(tutti_comm_t *comm, tutti_status_t status)
{
    if (!tt_engine_has_fault(&comm->engine) && !tt_is_inherited(comm->engine.fork_mark))
        tt_engine_raise(&comm->engine, status);
}

void tt_comm_enter(tutti_comm_t *comm)
{
    tt_engine_enter(&comm->engine);
}

void tt_comm_leave(tutti_comm_t *comm)
{
    tt_engine_leave(&comm->engine);
}

tutti_status_t tt_comm_send_am(tutti_comm_t *comm, int peer, tt_layer_t layer, const void *data,
                               size_t bytes)
{
    tt_engine_t *engine = &comm->engine;

    TT_TRY(tt_check_not_forked(engine));
    if (tt_engine_has_fault(engine))
        return tt_engine_report_fault(engine);
    if (bytes > TT_AM_BYTES)
        return tt_fail(TUTTI_ERR_INVALID, "a message of %zu bytes is too large; allowed: up to %zu",
                       bytes, TT_AM_BYTES);
    TT_TRY(tt_transport_send_am(engine->transport, peer, (int)layer, data, bytes));
    tt_engine_hand_over(engine);
    return TUTTI_OK;
}

static tt_progress_t advance_awaited(tt_engine_t *engine, tutti_request_t *request)
{
    const awaited_t *awaited = (awaited_t *)request;

    (void)engine;
    return awaited->ready(awaited->context) ? TT_DONE : TT_IDLE;
}

static void describe_awaited(tutti_request_t *request, tt_wait_t *wait)
{
    snprintf(wait->what, sizeof wait->what, "a wait for %s from rank %d",
             ((awaited_t *)request)->what, request->peer);
}

tutti_status_t tt_comm_await(tutti_comm_t *comm, int peer, const char *what,
                             bool (*ready)(void *context), void *context)
{
    static const tt_request_kind_t kind = {.describe = describe_awaited};
    awaited_t awaited = {
        {.advance = advance_awaited, .kind = &kind, .peer = peer}, what, ready, context};

    TT_TRY(tt_check_not_forked(&comm->engine));
    return tt_engine_submit(&comm->engine, &awaited.request, NULL);
}
