/* The bare shared-memory loop. Ranks move in step through two slots each: a rank that has seen its
 * peer's message k knows that the peer has read message k - 1, so nothing is acknowledged. */
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "perf/side_by_side/floors.h"

#define SLOT_FLOATS (32 * PERF_KIB / sizeof(float))
#define SPINS_BEFORE_YIELD 65536

typedef struct {
    alignas(2 * PERF_CACHE_LINE) atomic_uint_fast64_t sequence;
    float few[14]; /* shares the sequence's cache line */
    float many[SLOT_FLOATS];
} slot_t;

struct perf_shm_floor {
    tutti_comm_t *comm;
    void *memory;
    tutti_window_t *window;
    slot_t *mine;
    slot_t *theirs;
    uint64_t sequence;
};

static void exchange_slot(perf_shm_floor_t *floor, const perf_exchange_t *exchange, size_t at)
{
    size_t count = MIN(exchange->count - at, SLOT_FLOATS);
    uint64_t sequence = ++floor->sequence;
    slot_t *mine = &floor->mine[sequence % 2];
    slot_t *theirs = &floor->theirs[sequence % 2];
    bool few = count <= PERF_COUNT(mine->few);
    const float *incoming = few ? theirs->few : theirs->many;

    memcpy(few ? mine->few : mine->many, exchange->outgoing + at, count * sizeof(float));
    atomic_store_explicit(&mine->sequence, sequence, memory_order_release);
    for (unsigned spins = 1;
         atomic_load_explicit(&theirs->sequence, memory_order_acquire) != sequence; spins++)
        if (spins % SPINS_BEFORE_YIELD == 0)
            sched_yield();
    if (exchange->own)
        perf_add(exchange->result + at, exchange->own + at, incoming, count);
    else
        memcpy(exchange->result + at, incoming, count * sizeof(float));
}

tutti_status_t perf_shm_floor_start(const perf_call_t *call, tutti_request_t **request)
{
    perf_exchange_t exchange = perf_begin_exchange(call);

    (void)request;
    for (size_t at = 0; at < exchange.count; at += SLOT_FLOATS)
        exchange_slot(call->context, &exchange, at);
    return TUTTI_OK;
}

perf_shm_floor_t *perf_shm_floor_create(tutti_comm_t *comm)
{
    perf_shm_floor_t *floor = perf_allocate(1, sizeof *floor);
    void *theirs;

    floor->comm = comm;
    perf_must(tutti_mem_alloc(comm, 2 * sizeof(slot_t) + alignof(slot_t), &floor->memory));
    floor->mine = (slot_t *)roundup((uintptr_t)floor->memory, alignof(slot_t));
    perf_must(tutti_window_create(comm, floor->mine, 2 * sizeof(slot_t), 0, &floor->window));
    perf_must(tutti_window_query(floor->window, 1 - tutti_comm_rank(comm), NULL, &theirs));
    if (!theirs)
        perf_exit(PERF_EXIT_USAGE, "the shared-memory floor needs ranks that map each other");
    floor->theirs = theirs;
    return floor;
}

void perf_shm_floor_destroy(perf_shm_floor_t *floor)
{
    perf_must(tutti_window_destroy(floor->window));
    perf_must(tutti_mem_free(floor->comm, floor->memory));
    free(floor);
}
