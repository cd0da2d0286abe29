/* Opening and closing windows, and their counters. */
#include <stdlib.h>

#include "ucx_transport/shm/reference.h"
#include "ucx_transport/ucp/am.h"
#include "ucx_transport/ucp/peer.h"
#include "ucx_transport/window_state.h"

/* What each rank tells the others. */
typedef struct {
    uint64_t address;
    tt_reference_t range, counters;
    char key[TT_RKEY_BYTES];
} description_t;

typedef struct {
    uint64_t window;
    int64_t counter;
} notify_t;

/* Returns the description's length. */
static size_t describe(tt_transport_t *transport, tt_window_t *window, void *data, size_t bytes,
                       description_t *description, tutti_status_t *own)
{
    bool shared = tt_reference_make(transport, data, bytes, &description->range);
    const tt_memh_t *memh = tt_memory_memh(transport, data, bytes);
    bool needs_ucx = transport->facts.networked || !(shared || transport->host.kernel_copy);

    description->address = (uintptr_t)data;
    tt_reference_make(transport, window->counters, 1, &description->counters);
    if (!bytes || !needs_ucx)
        return offsetof(description_t, key);
    if (!memh) {
        *own = tt_memh_open(&transport->net, data, bytes, &window->memh);
        memh = &window->memh;
    }
    if (memh->key_bytes > sizeof description->key)
        *own = tt_fail(TUTTI_ERR_UNSUPPORTED, "a remote key of %zu bytes exceeds %d",
                       memh->key_bytes, TT_RKEY_BYTES);
    if (*own != TUTTI_OK)
        return offsetof(description_t, key);
    memcpy(description->key, memh->key, memh->key_bytes);
    return offsetof(description_t, key) + memh->key_bytes;
}

static void *mapping_of(const tt_transport_t *transport, int peer, const tt_reference_t *reference)
{
    const tt_memory_t *memory = transport->peers[peer].neighbour && reference->memory
                                    ? tt_memory_by_id(transport, reference->memory)
                                    : NULL;

    return memory ? memory->segment.base + reference->address : NULL;
}

static void find_targets(const tt_transport_t *transport, tt_window_t *window, size_t stride)
{
    for (int peer = 0; peer < transport->params.size; peer++) {
        const char *record = window->descriptions + (size_t)peer * stride;
        tt_target_t *target = &window->targets[peer];
        description_t theirs;

        memcpy(&theirs, record, offsetof(description_t, key));
        target->address = theirs.address;
        target->bytes = theirs.range.bytes;
        target->mapping = mapping_of(transport, peer, &theirs.range);
        target->counters = mapping_of(transport, peer, &theirs.counters);
        target->packed_key = record + offsetof(description_t, key);
    }
}

static tutti_status_t set_up(tt_transport_t *transport, tt_exchange_t *exchange,
                             tt_window_t *window, void *data, size_t bytes)
{
    const tt_transport_params_t *params = &transport->params;
    tutti_status_t own = TUTTI_OK;
    description_t description;
    size_t stride;

    window->targets = calloc((size_t)params->size, sizeof *window->targets);
    if (!window->targets)
        return tt_no_memory("a window");
    TT_TRY(tt_memory_allocate(transport, exchange,
                              (size_t)window->counter_count * sizeof(tt_counter_t),
                              &window->counter_memory));
    window->counters = (tt_counter_t *)window->counter_memory->data;
    size_t length = describe(transport, window, data, bytes, &description, &own);
    TT_TRY(tt_exchange_verdict(exchange, params->size, own));
    TT_TRY(tt_exchange_uneven(exchange, params->size, &description, length, &window->descriptions,
                              &stride));
    find_targets(transport, window, stride);
    window->targets[params->rank].mapping = bytes ? data : NULL;
    window->targets[params->rank].counters = window->counters;
    return TUTTI_OK;
}

tutti_status_t tt_window_open(tt_transport_t *transport, tt_exchange_t *exchange, void *data,
                              size_t bytes, int counters, tt_window_t **result)
{
    tt_window_t *window = calloc(1, sizeof *window);

    if (!window)
        return tt_no_memory("a window");
    window->id = ++transport->windows_made;
    window->counter_count = counters;
    window->exposed = tt_memory_holding(transport, data, bytes);
    if (window->exposed)
        window->exposed->windows++;
    LIST_INSERT_HEAD(&transport->windows, window, link);

    tutti_status_t status = set_up(transport, exchange, window, data, bytes);
    if (status == TUTTI_OK)
        *result = window;
    else
        tt_window_close(transport, window);
    return status;
}

void tt_window_close(tt_transport_t *transport, tt_window_t *window)
{
    LIST_REMOVE(window, link);
    for (int peer = 0; window->targets && peer < transport->params.size; peer++)
        tt_rkey_close(&window->targets[peer].key);
    if (window->exposed)
        window->exposed->windows--;
    if (window->counter_memory)
        tt_memory_release(transport, window->counter_memory);
    tt_memh_close(&transport->net, &window->memh);
    free(window->descriptions);
    free(window->targets);
    free(window);
}

uint64_t tt_window_id(const tt_window_t *window)
{
    return window->id;
}

size_t tt_window_bytes(const tt_window_t *window, int peer)
{
    return window->targets[peer].bytes;
}

char *tt_window_mapping(const tt_window_t *window, int peer)
{
    return window->targets[peer].mapping;
}

tt_progress_t tt_window_raise(tt_transport_t *transport, tt_window_t *window, int peer, int counter)
{
    const tt_shm_peer_t *neighbour = transport->peers[peer].neighbour;
    tt_counter_t *counters = window->targets[peer].counters;
    notify_t notify = {window->id, counter};

    if (!counters) {
        tutti_status_t status = tt_am_post(transport, peer, TT_BOX_NOTIFY, &notify, sizeof notify);

        return status == TUTTI_OK ? TT_DONE : tt_failed_here(transport, status);
    }
    atomic_fetch_add(&counters[counter], 1);
    if (neighbour)
        tt_shm_peer_wake(neighbour);
    return TT_DONE;
}

bool tt_window_lower(tt_window_t *window, int counter)
{
    /* Only this rank lowers it, and one thread at a time. */
    if (atomic_load_explicit(&window->counters[counter], memory_order_relaxed) == 0)
        return false;
    atomic_fetch_sub(&window->counters[counter], 1);
    return true;
}

void tt_window_deliver(tt_transport_t *transport, const void *data, size_t bytes)
{
    tt_window_t *window;
    notify_t notify;

    if (bytes != sizeof notify)
        return;
    memcpy(&notify, data, sizeof notify);
    LIST_FOREACH(window, &transport->windows, link)
    if (window->id == notify.window && window->counters && notify.counter >= 0 &&
        notify.counter < window->counter_count)
        atomic_fetch_add(&window->counters[notify.counter], 1);
}
