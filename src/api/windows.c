/* One-sided windows. */
#include <stdio.h>
#include <stdlib.h>

#include "api/check.h"
#include "ucx_transport/window.h"

#define MAX_NOTIFIES 1048576

struct tutti_window {
    LIST_ENTRY(tutti_window) link;
    tutti_comm_t *comm;
    tt_window_t *inner;
    int notifies;
    size_t in_flight;
};

typedef struct {
    tutti_request_t request;
    tutti_window_t *window;
    const char *name; /* this and the next are NULL for a wait */
    void (*begin)(tt_transport_t *transport, tt_window_op_t *op);
    tt_window_op_t op; /* its offset is the counter of a notify or a wait */
} window_request_t;

static tutti_status_t prepare(tutti_comm_t *comm, void *memory, size_t bytes, int notifies,
                              tutti_window_t **result, tutti_window_t **window)
{
    TT_TRY(tt_check_given("window", result));
    *result = NULL;
    TT_TRY(tt_check_array("memory", memory, bytes, TUTTI_UINT8));
    if (notifies < 0 || notifies > MAX_NOTIFIES)
        return tt_fail(TUTTI_ERR_INVALID, "notifies is %d; allowed: 0 to %d", notifies,
                       MAX_NOTIFIES);
    tt_engine_share(&comm->engine);
    *window = calloc(1, sizeof **window);
    return *window ? TUTTI_OK : tt_no_memory("a window");
}

tutti_status_t tutti_window_create(tutti_comm_t *comm, void *memory, size_t bytes, int notifies,
                                   tutti_window_t **window)
{
    tutti_window_t *made;
    tt_setup_t setup;

    TT_TRY(tt_check_comm("comm", comm));
    tutti_status_t status = prepare(comm, memory, bytes, notifies, window, &made);
    if (status != TUTTI_OK)
        return tt_comm_refuse(comm, tt_failed_in("window_create", status));
    made->comm = comm;
    made->notifies = notifies;

    tt_engine_enter(&comm->engine);
    tt_setup_begin(&setup, &comm->engine, TT_CALL_WINDOW_CREATE, (uint64_t)notifies);
    status = tt_setup_end(&setup, tt_window_open(comm->engine.transport, &setup.exchange, memory,
                                                 bytes, notifies, &made->inner));
    if (status == TUTTI_OK) {
        LIST_INSERT_HEAD(&comm->windows, made, link);
        *window = made;
    } else {
        free(made);
    }
    tt_engine_leave(&comm->engine);
    return status;
}

tutti_status_t tutti_window_destroy(tutti_window_t *window)
{
    tutti_status_t status;
    tt_setup_t setup;

    TT_TRY(tt_check_given("window", window));
    TT_TRY(tt_check_not_forked(&window->comm->engine));
    tt_engine_t *engine = &window->comm->engine;
    tt_engine_enter(engine);
    if (window->in_flight > 0) {
        status = tt_fail(TUTTI_ERR_INVALID, "tutti_window_destroy: operations on the window are in "
                                            "flight; wait for them first");
        tt_engine_refuse(engine);
    } else {
        tt_setup_begin(&setup, engine, TT_CALL_WINDOW_DESTROY, tt_window_id(window->inner));
        status = tt_setup_end(&setup, tt_setup_barrier(&setup));
    }
    if (status == TUTTI_OK) {
        tt_window_close(engine->transport, window->inner);
        LIST_REMOVE(window, link);
        free(window);
    }
    tt_engine_leave(engine);
    return status;
}

void tt_comm_free_windows(tutti_comm_t *comm)
{
    for (tutti_window_t *window = LIST_FIRST(&comm->windows), *next; window; window = next) {
        next = LIST_NEXT(window, link);
        free(window);
    }
}

static tutti_status_t check_peer(const tutti_window_t *window, int peer, tutti_request_t **handle)
{
    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_given("window", window));
    TT_TRY(tt_check_not_forked(&window->comm->engine));
    return tt_check_rank(&window->comm->engine, "peer", peer);
}

tutti_status_t tutti_window_query(const tutti_window_t *window, int peer, size_t *bytes,
                                  void **address)
{
    TT_TRY(check_peer(window, peer, NULL));
    if (bytes)
        *bytes = tt_window_bytes(window->inner, peer);
    if (address)
        *address = tt_window_mapping(window->inner, peer);
    return TUTTI_OK;
}

static void describe(tutti_request_t *request, tt_wait_t *wait)
{
    const window_request_t *described = (window_request_t *)request;

    if (described->name)
        snprintf(wait->what, sizeof wait->what, "%s rank %d", described->name, request->peer);
    else
        snprintf(wait->what, sizeof wait->what, "a wait for notify %zu of a window",
                 described->op.offset);
}

static void on_end(tutti_request_t *request)
{
    ((window_request_t *)request)->window->in_flight--;
}

static tt_progress_t advance_wait(tt_engine_t *engine, tutti_request_t *request)
{
    const tt_window_op_t *op = &((window_request_t *)request)->op;

    (void)engine;
    return tt_window_lower(op->window, (int)op->offset) ? TT_DONE : TT_IDLE;
}

static tt_progress_t start(tt_engine_t *engine, tutti_request_t *request)
{
    window_request_t *started = (window_request_t *)request;

    started->window->in_flight++;
    started->op.window = started->window->inner;
    started->op.peer = request->peer;
    started->op.completion = &request->completion;
    request->completion.pending = 1;
    request->advance = started->begin ? NULL : advance_wait;
    if (!started->begin)
        return advance_wait(engine, request);
    started->begin(engine->transport, &started->op);
    /* Another thread of this rank may be asleep in a wait for this very notify. */
    if (request->peer == engine->rank)
        tt_engine_wake(engine);
    return TT_IDLE;
}

static tutti_status_t submit(tutti_window_t *window, window_request_t *described, int peer,
                             double expires, tutti_request_t **handle)
{
    static const tt_request_kind_t kind = {.describe = describe, .on_end = on_end};
    tt_engine_t *engine = &window->comm->engine;
    window_request_t *request = handle ? malloc(sizeof *request) : described;

    if (!request)
        return tt_no_memory("a request");
    if (handle)
        *request = *described;
    request->request =
        (tutti_request_t){.advance = start, .kind = &kind, .peer = peer, .expires = expires};
    request->window = window;
    tt_engine_enter(engine);

    tutti_status_t status = tt_engine_submit(engine, &request->request, handle);
    tt_engine_leave(engine);
    return status;
}

typedef enum { READ, READ_REDUCE, WRITE } access_kind_t;

static tutti_status_t find_reducer(tt_engine_t *engine, tutti_type_t type, tutti_op_t op,
                                   tt_reducer_t *reducer)
{
    bool is_user = op >= TUTTI_FIRST_USER_OP;

    if (is_user)
        tt_engine_enter(engine);
    tutti_status_t status = tt_check_binary_op(is_user ? &engine->planner : NULL, type, op);
    if (status == TUTTI_OK)
        *reducer = tt_planner_reducer(&engine->planner, type, op);
    if (is_user)
        tt_engine_leave(engine);
    return status;
}

TT_INLINE tutti_status_t run_access(access_kind_t kind, tutti_window_t *window, void *buffer,
                                    size_t count, tutti_type_t type, tutti_op_t op, int peer,
                                    size_t offset, tutti_request_t **handle)
{
    window_request_t described;
    tt_window_op_t *access = &described.op;

    TT_TRY(check_peer(window, peer, handle));
    TT_TRY(tt_check_array(kind == WRITE ? "send" : "recv", buffer, count, type));
    tt_engine_t *engine = &window->comm->engine;
    size_t bytes = count * tt_type_size(type);
    size_t exposed = tt_window_bytes(window->inner, peer);
    if (offset > exposed || bytes > exposed - offset)
        return tt_fail(TUTTI_ERR_INVALID,
                       "%zu bytes at offset %zu are outside the window of rank %d, which has %zu",
                       bytes, offset, peer, exposed);
    if (kind == READ_REDUCE && bytes && offset % tt_type_alignment(type))
        return tt_fail(TUTTI_ERR_INVALID, "offset %zu is not aligned to the %zu bytes of %s",
                       offset, tt_type_alignment(type), tutti_type_name(type));

    access->offset = offset;
    access->local = (tt_iov_t){buffer, buffer, bytes};
    access->reducer = (tt_reducer_t){.unit = 1};
    access->is_write = kind == WRITE;
    if (kind == READ_REDUCE)
        TT_TRY(find_reducer(engine, type, op, &access->reducer));

    char *mapping = tt_window_mapping(window->inner, peer);
    if (mapping && bytes && !handle && !tt_engine_has_fault(engine)) {
        tt_window_access_mapped(access, mapping);
        return TUTTI_OK;
    }
    described.name = kind == WRITE ? "a write to the window of" : "a read from the window of";
    described.begin = tt_window_access;
    return submit(window, &described, peer, 0, handle);
}

tutti_status_t tutti_window_read(tutti_window_t *window, void *recv, size_t count,
                                 tutti_type_t type, int peer, size_t offset,
                                 tutti_request_t **request)
{
    return run_access(READ, window, recv, count, type, TUTTI_SUM, peer, offset, request);
}

tutti_status_t tutti_window_read_reduce(tutti_window_t *window, void *recv, size_t count,
                                        tutti_type_t type, tutti_op_t op, int peer, size_t offset,
                                        tutti_request_t **request)
{
    return run_access(READ_REDUCE, window, recv, count, type, op, peer, offset, request);
}

tutti_status_t tutti_window_write(tutti_window_t *window, const void *send, size_t count,
                                  tutti_type_t type, int peer, size_t offset,
                                  tutti_request_t **request)
{
    return run_access(WRITE, window, (void *)send, count, type, TUTTI_SUM, peer, offset, request);
}

static tutti_status_t check_index(const tutti_window_t *window, int index)
{
    if (index >= 0 && index < window->notifies)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "index %d is no counter; the window has %d, from 0 up", index,
                   window->notifies);
}

tutti_status_t tutti_window_notify(tutti_window_t *window, int peer, int index,
                                   tutti_request_t **request)
{
    window_request_t described;

    TT_TRY(check_peer(window, peer, request));
    TT_TRY(check_index(window, index));
    described.name = "a notify of";
    described.begin = tt_window_notify;
    described.op.offset = (size_t)index;
    return submit(window, &described, peer, 0, request);
}

static tutti_status_t run_wait(tutti_window_t *window, int peer, int index, double timeout,
                               tutti_request_t **request)
{
    window_request_t described;

    TT_TRY(check_index(window, index));
    if (!(timeout >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "timeout %g is not valid; allowed: 0 or more seconds",
                       timeout);
    described.name = NULL;
    described.begin = NULL;
    described.op.offset = (size_t)index;
    return submit(window, &described, peer,
                  tt_run_time() + (timeout > 0 ? timeout : window->comm->engine.timeout), request);
}

tutti_status_t tutti_window_wait(tutti_window_t *window, int index, double timeout,
                                 tutti_request_t **request)
{
    TT_TRY(check_peer(window, 0, request));
    return run_wait(window, TT_NOBODY, index, timeout, request);
}

tutti_status_t tutti_window_wait_from(tutti_window_t *window, int peer, int index, double timeout,
                                      tutti_request_t **request)
{
    TT_TRY(check_peer(window, peer, request));
    return run_wait(window, peer, index, timeout, request);
}
