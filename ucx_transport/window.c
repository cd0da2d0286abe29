#include "ucx_transport/window.h"

#include <stdlib.h>

#include "ucx_transport/memory.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/ucp.h"

typedef _Atomic uint64_t counter_t;

/* What each rank tells the others. The descriptor comes last, since its length varies. */
typedef struct {
    tt_reference_t counters;
    tt_descriptor_t range;
} description_t;

/* A peer's part of the window. */
typedef struct {
    const description_t *description;
    char *mapping;
    counter_t *counters; /* NULL unless they are mapped here */
} target_t;

struct tt_window {
    tt_range_t id;
    int counter_count;
    counter_t *counters;
    tt_memory_t *counter_memory;
    tt_memory_t *held; /* NULL unless the range is Tutti's memory */
    tt_exposure_t exposure;
    char *descriptions;
    target_t *targets;
};

static tutti_status_t describe(tt_transport_t *transport, tt_window_t *window,
                               description_t *description)
{
    tt_exposure_t *exposure = &window->exposure;

    description->counters = tt_memory_reference(transport, window->counters, 1);
    if (!tt_expose(transport, NULL, exposure, &description->range))
        return tt_no_memory("a window");
    if (!exposure->bytes || !transport->facts.networked)
        return TUTTI_OK;
    exposure->memh = tt_memory_memh(transport, exposure->data, exposure->bytes);
    if (!exposure->memh)
        TT_TRY(tt_memh_register(transport->job, exposure->data, exposure->bytes, &exposure->memh));
    tt_memh_describe(transport->job, exposure->memh, &description->range);
    return TUTTI_OK;
}

static void find_targets(tt_transport_t *transport, tt_window_t *window, size_t stride)
{
    for (int rank = 0; rank < transport->params.size; rank++) {
        const tt_link_t *link = tt_link_to(transport, rank);
        target_t *target = &window->targets[rank];

        target->description = (const void *)(window->descriptions + (size_t)rank * stride);
        if (rank == transport->params.rank) {
            target->mapping = window->exposure.bytes ? window->exposure.data : NULL;
            target->counters = window->counters;
        } else if (link->pin) {
            target->mapping = link->pin(transport, &target->description->range.reference);
            target->counters = (counter_t *)link->pin(transport, &target->description->counters);
        }
    }
}

static tutti_status_t set_up(tt_transport_t *transport, tt_exchange_t *exchange,
                             tt_window_t *window)
{
    const tt_transport_params_t *params = &transport->params;
    description_t description = {0};
    size_t stride;

    window->targets = calloc((size_t)params->size, sizeof *window->targets);
    if (!window->targets)
        return tt_no_memory("a window");
    TT_TRY(tt_memory_allocate(transport, exchange,
                              (size_t)window->counter_count * sizeof(counter_t),
                              &window->counter_memory));
    window->counters = tt_memory_data(window->counter_memory);

    tutti_status_t own = describe(transport, window, &description);
    tt_text_t why = {0};
    tt_append(&why, "%s", tutti_last_error());
    TT_TRY(
        tt_exchange_uneven(exchange, params->size, &description,
                           offsetof(description_t, range) + tt_descriptor_bytes(&description.range),
                           &window->descriptions, &stride));
    /* The verdict comes after the mapping, so that no owner can have freed its memory before. */
    find_targets(transport, window, stride);
    return tt_exchange_verdict(transport, exchange,
                               own == TUTTI_OK ? own : tt_fail(own, "%s", why.text));
}

tutti_status_t tt_window_open(tt_transport_t *transport, tt_exchange_t *exchange, void *data,
                              size_t bytes, int counters, tt_window_t **result)
{
    tt_window_t *window = calloc(1, sizeof *window);

    if (window)
        window->id = (tt_range_t){++transport->windows_made, 1};
    if (!window || !tt_map_add(&transport->windows, &window->id)) {
        free(window);
        return tt_no_memory("a window");
    }
    window->counter_count = counters;
    window->exposure = (tt_exposure_t){.data = data, .bytes = bytes, .is_writable = true};
    window->held = tt_memory_hold(transport, data, bytes);

    tutti_status_t status = set_up(transport, exchange, window);
    if (status == TUTTI_OK)
        *result = window;
    else
        tt_window_close(transport, window);
    return status;
}

void tt_window_close(tt_transport_t *transport, tt_window_t *window)
{
    tt_map_remove(&transport->windows, &window->id);
    for (int rank = 0; window->targets && rank < transport->params.size; rank++) {
        const tt_link_t *link = tt_link_to(transport, rank);
        const target_t *target = &window->targets[rank];

        if (rank != transport->params.rank && target->mapping)
            link->unpin(transport, &target->description->range.reference);
        if (rank != transport->params.rank && target->counters)
            link->unpin(transport, &target->description->counters);
    }
    tt_withdraw(transport, &window->exposure);
    tt_memory_let_go(transport->job, window->held);
    tt_memory_release(transport, window->counter_memory);
    free(window->descriptions);
    free(window->targets);
    free(window);
}

tt_window_t *tt_window_at(tt_range_t *id)
{
    return TT_CONTAINER(id, tt_window_t, id);
}

uint64_t tt_window_id(const tt_window_t *window)
{
    return window->id.start;
}

size_t tt_window_bytes(const tt_window_t *window, int peer)
{
    return window->targets[peer].description->range.reference.bytes;
}

char *tt_window_mapping(const tt_window_t *window, int peer)
{
    return window->targets[peer].mapping;
}

static const tt_reducer_t *reducer_of(const tt_window_op_t *op)
{
    return op->reducer.kernel || op->reducer.function ? &op->reducer : NULL;
}

void tt_window_access_mapped(const tt_window_op_t *op, char *mapping)
{
    const tt_iov_t *local = &op->local;
    char *remote = mapping + op->offset;

    if (reducer_of(op))
        tt_reduce(&op->reducer, local->data, local->own, remote, local->bytes);
    else if (op->is_write)
        memmove(remote, local->data, local->bytes);
    else
        memmove(local->data, remote, local->bytes);
}

static void on_access_end(tt_peer_t *peer, tt_access_t *access)
{
    tt_complete(peer->transport, access->completion);
}

void tt_window_access(tt_transport_t *transport, tt_window_op_t *op)
{
    const target_t *target = &op->window->targets[op->peer];

    if (target->mapping || !op->local.bytes) {
        if (op->local.bytes)
            tt_window_access_mapped(op, target->mapping);
        tt_complete(transport, op->completion);
        return;
    }

    tt_peer_t *peer = tt_peer_of(transport, op->peer);
    op->transfer = (tt_transfer_t){.iter = {&op->local, 0, op->local.bytes},
                                   .reducer = reducer_of(op),
                                   .unit = op->reducer.unit,
                                   .peer = peer};
    op->access = (tt_access_t){.remote = &target->description->range,
                               .offset = op->offset,
                               .bytes = op->local.bytes,
                               .local = &op->transfer,
                               .is_write = op->is_write,
                               .completion = op->completion,
                               .on_end = on_access_end};
    if (peer)
        tt_access_start(peer, &op->access);
}

static void raise_counter(tt_peer_t *peer, tt_access_t *access)
{
    const tt_window_op_t *op = TT_CONTAINER(access, tt_window_op_t, access);
    counter_t *counters = op->window->targets[peer->rank].counters;

    if (counters) {
        atomic_fetch_add(&counters[op->offset], 1);
        if (peer->link->wake)
            peer->link->wake(peer);
        tt_complete(peer->transport, op->completion);
        return;
    }
    /* Only an acknowledgement shows that it will not be lost if this process exits. */
    STAILQ_INSERT_TAIL(&peer->accesses.notifies, access, link);
    peer->accesses.notify_count++;
    tt_am_send_copy(
        peer,
        (tt_am_header_t){.kind = TT_AM_NOTIFY, .id = op->window->id.start, .value = op->offset},
        NULL, 0);
}

void tt_window_notify(tt_transport_t *transport, tt_window_op_t *op)
{
    tt_peer_t *peer = tt_peer_of(transport, op->peer);

    op->access = (tt_access_t){.completion = op->completion, .on_end = raise_counter};
    if (peer)
        tt_access_start(peer, &op->access);
}

bool tt_window_lower(tt_window_t *window, int counter)
{
    /* Only this rank lowers it, and one thread at a time. */
    if (atomic_load_explicit(&window->counters[counter], memory_order_relaxed) == 0)
        return false;
    atomic_fetch_sub(&window->counters[counter], 1);
    return true;
}

void tt_window_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                    size_t bytes)
{
    tt_access_t *oldest = STAILQ_FIRST(&peer->accesses.notifies);

    (void)payload, (void)bytes;
    if (header->kind == TT_AM_NOTIFY) {
        tt_range_t *id = tt_map_find(&peer->transport->windows, header->id, 1);
        tt_window_t *window = id ? tt_window_at(id) : NULL;

        if (window && window->counters && header->value < (uint64_t)window->counter_count)
            atomic_fetch_add(&window->counters[header->value], 1);
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_NOTIFY_ACK}, NULL, 0);
    } else if (oldest) {
        STAILQ_REMOVE_HEAD(&peer->accesses.notifies, link);
        peer->accesses.notify_count--;
        tt_complete(peer->transport, oldest->completion);
    }
}
