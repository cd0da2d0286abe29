#include "ucx_transport/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "ucx_transport/shm/shm.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/ucp.h"
#include "util/cgroup.h"

#define PAGE (4 * TT_KIB)

struct tt_memory {
    LIST_ENTRY(tt_memory) link;
    tt_range_t own_range, job_range; /* the same addresses, as keys of two maps */
    bool is_in_job_map; /* not if another communicator had registered those addresses before */
    uint64_t id;        /* 0 for the caller's own memory */
    char *data;
    size_t bytes;
    tt_extent_t extent; /* of an allocation; its offset is 0 unless it is shared */
    tt_memh_t *memh;    /* NULL unless RDMA may have to reach it */
    int holders;        /* its communicator, and the windows that expose it */
};

/* Buffers that all begin at one offset in a page fight for the same cache sets. */
static size_t stagger(uint64_t id, int rank)
{
    return (id * 5 + (size_t)rank * 19) * 2 * TT_CACHE_LINE % PAGE;
}

static tt_range_t range_of(const void *data, size_t bytes)
{
    return (tt_range_t){(uintptr_t)data, tt_max(bytes, 1)};
}

static void free_memory(tt_job_transport_t *job, tt_memory_t *memory)
{
    tt_memh_release(job, memory->memh);
    if (memory->extent.offset)
        tt_host_release_extent(job->host, &memory->extent);
    else if (memory->extent.base)
        munmap(memory->extent.base, memory->extent.bytes);
    free(memory);
}

/* Takes the memory over, whatever it returns. */
static tutti_status_t add(tt_transport_t *transport, tt_memory_t *memory)
{
    tt_job_transport_t *job = transport->job;
    tutti_status_t status = tt_memh_register(job, memory->data, memory->bytes, &memory->memh);

    memory->own_range = memory->job_range = range_of(memory->data, memory->bytes);
    if (status == TUTTI_OK && !tt_map_add(&transport->own_memories, &memory->own_range))
        status = tt_no_memory("the table of registered memory");
    if (status != TUTTI_OK) {
        free_memory(job, memory);
        return status;
    }
    LIST_INSERT_HEAD(&transport->memories, memory, link);
    memory->holders = 1;
    pthread_mutex_lock(&job->lock);
    memory->is_in_job_map =
        !tt_map_find(&job->memories, memory->job_range.start, memory->job_range.length) &&
        tt_map_add(&job->memories, &memory->job_range);
    job->allocated_bytes += memory->id ? memory->bytes : 0;
    job->memory_count++;
    pthread_mutex_unlock(&job->lock);
    return TUTTI_OK;
}

/* Pages are only counted once they are touched, when it would be too late for an error. A cgroup
 * may hold one rank or all of a host, so only this rank's share is held against its limit. */
static tutti_status_t check_room(const tt_transport_t *transport, const uint64_t *totals)
{
    const tt_transport_params_t *params = &transport->params;
    size_t limit = tt_cgroup_memory_limit("");
    struct sysinfo system;
    double on_host = 0;

    for (int r = 0; r < params->size; r++)
        on_host += params->host_of[r] == params->host_of[params->rank] ? (double)totals[r] : 0;
    if (sysinfo(&system) != 0)
        return TUTTI_OK;
    if (on_host / system.mem_unit > (double)(system.totalram + system.totalswap))
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "the ranks of this host would hold %.0f bytes from tutti_mem_alloc, which "
                       "are more memory than the host has",
                       on_host);
    if (totals[params->rank] > limit &&
        totals[params->rank] - limit > system.totalswap * system.mem_unit)
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "this rank would hold %zu bytes from tutti_mem_alloc, but its cgroup's "
                       "memory limit is %zu",
                       (size_t)totals[params->rank], limit);
    return TUTTI_OK;
}

static tutti_status_t map_private(size_t bytes, tt_extent_t *extent)
{
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        return tt_mapping_failure(bytes);
    madvise(base, bytes, MADV_HUGEPAGE);
    *extent = (tt_extent_t){.base = base, .bytes = bytes};
    return TUTTI_OK;
}

static tutti_status_t allocate_here(tt_transport_t *transport, size_t bytes, tt_memory_t **result)
{
    tt_job_transport_t *job = transport->job;
    tt_memory_t *memory = calloc(1, sizeof *memory);
    size_t extent_bytes = TT_EXTENT_HEADER_BYTES + PAGE + bytes;

    if (!memory)
        return tt_no_memory("an allocation's record");

    tutti_status_t status = job->host
                                ? tt_host_create_extent(job->host, extent_bytes, 1, &memory->extent)
                                : map_private(extent_bytes, &memory->extent);
    if (status != TUTTI_OK) {
        free(memory);
        return status;
    }
    memory->id = transport->memories_made;
    memory->data =
        memory->extent.base + TT_EXTENT_HEADER_BYTES + stagger(memory->id, job->params.rank);
    memory->bytes = bytes;
    TT_TRY(add(transport, memory));
    *result = memory;
    return TUTTI_OK;
}

tutti_status_t tt_memory_allocate(tt_transport_t *transport, tt_exchange_t *exchange, size_t bytes,
                                  tt_memory_t **result)
{
    tt_job_transport_t *job = transport->job;
    uint64_t *totals = malloc((size_t)transport->params.size * sizeof *totals);
    tt_memory_t *memory = NULL;
    uint64_t total;

    if (!totals)
        return tt_no_memory("an exchange between the ranks");
    transport->memories_made++;
    pthread_mutex_lock(&job->lock);
    if (__builtin_add_overflow(job->allocated_bytes, bytes, &total))
        total = UINT64_MAX;
    pthread_mutex_unlock(&job->lock);

    tutti_status_t status = exchange->allgather(exchange->context, &total, sizeof total, totals);
    if (status == TUTTI_OK) {
        /* A rank that asks for nothing is not the one to be named. */
        tutti_status_t own = bytes > PAGE ? check_room(transport, totals) : TUTTI_OK;

        if (own == TUTTI_OK)
            own = allocate_here(transport, tt_max(bytes, 1), &memory);
        status = tt_exchange_verdict(transport, exchange, own);
    }
    free(totals);
    if (status == TUTTI_OK)
        *result = memory;
    else if (memory)
        tt_memory_release(transport, memory);
    return status;
}

static tt_memory_t *own_overlap(const tt_transport_t *transport, tt_range_t range)
{
    tt_range_t *found = tt_map_find(&transport->own_memories, range.start, range.length);

    return found ? TT_CONTAINER(found, tt_memory_t, own_range) : NULL;
}

tutti_status_t tt_memory_register(tt_transport_t *transport, void *data, size_t bytes)
{
    const tt_memory_t *other = own_overlap(transport, range_of(data, bytes));

    /* An empty range needs no record: deregistering it later only has to succeed. */
    if (!bytes) {
        transport->empty_registrations++;
        return TUTTI_OK;
    }
    if (other)
        return tt_fail(TUTTI_ERR_INVALID,
                       "memory %p overlaps the %zu bytes that are already registered at %p", data,
                       other->bytes, (void *)other->data);

    tt_memory_t *memory = calloc(1, sizeof *memory);
    if (!memory)
        return tt_no_memory("a registration's record");
    memory->data = data;
    memory->bytes = bytes;
    return add(transport, memory);
}

tutti_status_t tt_memory_find(tt_transport_t *transport, const void *data, bool allocated,
                              tt_memory_t **memory)
{
    *memory = own_overlap(transport, range_of(data, 1));
    if (*memory && ((*memory)->data != data || ((*memory)->id != 0) != allocated))
        *memory = NULL;
    if (!*memory && !allocated && transport->empty_registrations) {
        transport->empty_registrations--;
        return TUTTI_OK;
    }
    if (!*memory)
        return tt_fail(TUTTI_ERR_INVALID, "memory %p is not from %s on this communicator", data,
                       allocated ? "tutti_mem_alloc" : "tutti_mem_register");
    pthread_mutex_lock(&transport->job->lock);

    bool is_exposed = (*memory)->holders > 1;
    pthread_mutex_unlock(&transport->job->lock);
    if (is_exposed)
        return tt_fail(TUTTI_ERR_INVALID, "a window exposes memory %p; destroy the window first",
                       data);
    return TUTTI_OK;
}

void tt_memory_release(tt_transport_t *transport, tt_memory_t *memory)
{
    tt_job_transport_t *job = transport->job;

    if (!memory)
        return;
    LIST_REMOVE(memory, link);
    tt_map_remove(&transport->own_memories, &memory->own_range);
    pthread_mutex_lock(&job->lock);
    if (memory->is_in_job_map)
        tt_map_remove(&job->memories, &memory->job_range);
    job->allocated_bytes -= memory->id ? memory->bytes : 0;
    job->memory_count--;
    pthread_mutex_unlock(&job->lock);
    tt_memory_let_go(job, memory);
}

void tt_memory_release_all(tt_transport_t *transport)
{
    for (tt_memory_t *memory = LIST_FIRST(&transport->memories), *next; memory; memory = next) {
        next = LIST_NEXT(memory, link);
        tt_memory_release(transport, memory);
    }
}

void *tt_memory_data(const tt_memory_t *memory)
{
    return memory->data;
}

uint64_t tt_memory_id(const tt_memory_t *memory)
{
    return memory->id;
}

static bool holds(const tt_memory_t *memory, const void *data, size_t bytes)
{
    return memory && bytes <= memory->bytes - ((uintptr_t)data - (uintptr_t)memory->data);
}

/* Called with the job's lock. */
static tt_memory_t *holder_of(const tt_transport_t *transport, const void *data, size_t bytes)
{
    tt_range_t *found = tt_map_find(&transport->job->memories, (uintptr_t)data, 1);
    tt_memory_t *memory = found ? TT_CONTAINER(found, tt_memory_t, job_range) : NULL;

    if (!holds(memory, data, bytes))
        memory = own_overlap(transport, range_of(data, 1));
    return holds(memory, data, bytes) ? memory : NULL;
}

tt_reference_t tt_memory_reference(tt_transport_t *transport, const void *data, size_t bytes)
{
    tt_job_transport_t *job = transport->job;
    tt_reference_t reference = {.address = (uintptr_t)data, .bytes = bytes};

    if (!job->host || atomic_load_explicit(&job->memory_count, memory_order_relaxed) == 0)
        return reference;
    pthread_mutex_lock(&job->lock);

    const tt_memory_t *memory = holder_of(transport, data, bytes);
    if (memory && memory->extent.offset)
        reference = (tt_reference_t){memory->extent.offset, memory->extent.bytes,
                                     (uintptr_t)data - (uintptr_t)memory->extent.base, bytes};
    pthread_mutex_unlock(&job->lock);
    return reference;
}

tt_memh_t *tt_memory_memh(tt_transport_t *transport, const void *data, size_t bytes)
{
    pthread_mutex_lock(&transport->job->lock);

    const tt_memory_t *memory = holder_of(transport, data, bytes);
    tt_memh_t *memh = memory ? tt_memh_share(memory->memh) : NULL;
    pthread_mutex_unlock(&transport->job->lock);
    return memh;
}

tt_memory_t *tt_memory_hold(tt_transport_t *transport, const void *data, size_t bytes)
{
    pthread_mutex_lock(&transport->job->lock);

    tt_memory_t *memory = holder_of(transport, data, bytes);
    /* Another communicator may end its registration at any time, since the window has its own. */
    if (memory && !memory->id)
        memory = own_overlap(transport, range_of(data, 1));
    if (memory)
        memory->holders++;
    pthread_mutex_unlock(&transport->job->lock);
    return memory;
}

void tt_memory_let_go(tt_job_transport_t *job, tt_memory_t *memory)
{
    if (!memory)
        return;
    pthread_mutex_lock(&job->lock);

    bool is_last = --memory->holders == 0;
    pthread_mutex_unlock(&job->lock);
    if (is_last)
        free_memory(job, memory);
}
