#include <stdlib.h>
#include <sys/sysinfo.h>

#include "ucx_transport/memory_state.h"

#define PAGE (4 * TT_KIB)

/* Buffers that all begin at one offset in a page fight for the same cache sets. */
static size_t stagger(uint64_t id, int index)
{
    return (id * 5 + (size_t)index * 19) * 2 * TT_CACHE_LINE % PAGE;
}

/* Shared pages are only counted once touched, when it would be too late for an error. */
static tutti_status_t check_size(size_t bytes)
{
    struct sysinfo system;

    if (sysinfo(&system) == 0 && bytes / system.mem_unit > system.totalram + system.totalswap)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "%zu bytes are more memory than the host has", bytes);
    return TUTTI_OK;
}

/* Returns the size of the host's segment. */
static size_t lay_out(const tt_transport_t *transport, const uint64_t *sizes, size_t *own_offset)
{
    const tt_transport_params_t *params = &transport->params;
    size_t total = 0;

    for (int r = 0; r < params->size; r++) {
        if (r == params->rank)
            *own_offset = total;
        if (params->host_of[r] == params->host_of[params->rank])
            total += tt_round_up(sizes[r], PAGE) + PAGE;
    }
    return total;
}

/* *own is how it went on this rank; the result is how the exchanges went. */
static tutti_status_t map_shared(tt_transport_t *transport, tt_exchange_t *exchange,
                                 tt_memory_t *memory, tt_segment_handle_t *offer,
                                 tutti_status_t *own)
{
    const tt_transport_params_t *params = &transport->params;
    uint64_t bytes = *own == TUTTI_OK ? memory->bytes : 0;
    void *all = malloc((size_t)params->size * sizeof *offer);
    size_t offset = 0;
    size_t total = 0;

    if (!all)
        return tt_no_memory("an exchange between the ranks");
    tutti_status_t status = exchange->allgather(exchange->context, &bytes, sizeof bytes, all);
    if (status == TUTTI_OK) {
        total = lay_out(transport, all, &offset);
        if (*own == TUTTI_OK && transport->host.index == 0)
            *own = tt_segment_create(total, &memory->segment, offer);
        status = exchange->allgather(exchange->context, offer, sizeof *offer, all);
    }
    if (status == TUTTI_OK && *own == TUTTI_OK && transport->host.index != 0)
        *own = tt_segment_attach((tt_segment_handle_t *)all + transport->host.leader, total,
                                 &memory->segment);
    if (memory->segment.base)
        memory->data = memory->segment.base + offset;
    free(all);
    return status;
}

tutti_status_t tt_memory_allocate(tt_transport_t *transport, tt_exchange_t *exchange, size_t bytes,
                                  tt_memory_t **result)
{
    tt_memory_t *memory = calloc(1, sizeof *memory);
    tutti_status_t own = check_size(bytes);
    tutti_status_t status = TUTTI_OK;
    tt_segment_handle_t offer = {0};

    if (!memory)
        return tt_no_memory("an allocation's record");
    memory->id = ++transport->memories_made;
    memory->shared = transport->facts.mapped;
    memory->bytes = tt_max(bytes, 1);
    LIST_INSERT_HEAD(&transport->memories, memory, link);
    if (memory->shared) {
        status = map_shared(transport, exchange, memory, &offer, &own);
    } else if (own == TUTTI_OK) {
        own = tt_segment_create_private(memory->bytes + PAGE, &memory->segment);
        memory->data = memory->segment.base;
    }
    if (status == TUTTI_OK && own == TUTTI_OK) {
        memory->data += stagger(memory->id, transport->host.index);
        if (transport->facts.networked)
            own = tt_memh_open(&transport->net, memory->data, memory->bytes, &memory->memh);
    }
    if (status == TUTTI_OK)
        status = tt_exchange_verdict(exchange, transport->params.size, own);
    tt_segment_handle_close(&offer);
    if (status == TUTTI_OK)
        *result = memory;
    else
        tt_memory_release(transport, memory);
    return status;
}

tutti_status_t tt_memory_register(tt_transport_t *transport, void *data, size_t bytes)
{
    tt_memory_t *memory;

    LIST_FOREACH(memory, &transport->memories, link)
    if ((uintptr_t)data < (uintptr_t)memory->data + memory->bytes &&
        (uintptr_t)memory->data < (uintptr_t)data + bytes)
        return tt_fail(TUTTI_ERR_INVALID,
                       "memory %p overlaps the %zu bytes that are already registered at %p", data,
                       memory->bytes, (void *)memory->data);
    memory = calloc(1, sizeof *memory);
    if (!memory)
        return tt_no_memory("a registration's record");
    memory->data = data;
    memory->bytes = bytes;
    LIST_INSERT_HEAD(&transport->memories, memory, link);
    tutti_status_t status = transport->facts.networked && bytes
                                ? tt_memh_open(&transport->net, data, bytes, &memory->memh)
                                : TUTTI_OK;
    if (status != TUTTI_OK)
        tt_memory_release(transport, memory);
    return status;
}

tutti_status_t tt_memory_find(const tt_transport_t *transport, const void *data, bool allocated,
                              tt_memory_t **memory)
{
    LIST_FOREACH(*memory, &transport->memories, link)
    if ((*memory)->data == data && ((*memory)->id != 0) == allocated)
        break;
    if (!*memory)
        return tt_fail(TUTTI_ERR_INVALID, "memory %p is not from %s on this communicator", data,
                       allocated ? "tutti_mem_alloc" : "tutti_mem_register");
    if ((*memory)->windows)
        return tt_fail(TUTTI_ERR_INVALID, "a window exposes memory %p; destroy the window first",
                       data);
    return TUTTI_OK;
}

void tt_memory_release(tt_transport_t *transport, tt_memory_t *memory)
{
    LIST_REMOVE(memory, link);
    tt_memh_close(&transport->net, &memory->memh);
    tt_segment_unmap(&memory->segment);
    free(memory);
}

void *tt_memory_data(const tt_memory_t *memory)
{
    return memory->data;
}

uint64_t tt_memory_id(const tt_memory_t *memory)
{
    return memory->id;
}
