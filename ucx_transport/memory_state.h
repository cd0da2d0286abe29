/* How the links look memory up. */
#ifndef TT_TRANSPORT_MEMORY_STATE_H
#define TT_TRANSPORT_MEMORY_STATE_H

#include "ucx_transport/memory.h"
#include "ucx_transport/state.h"

struct tt_memory {
    LIST_ENTRY(tt_memory) link;
    uint64_t id; /* 0 for the caller's own memory */
    char *data;  /* this rank's part */
    size_t bytes;
    bool shared; /* the segment holds the parts of all ranks of the host */
    int windows; /* that expose it */
    tt_segment_t segment;
    tt_memh_t memh; /* open if a peer may need UCX to reach it */
};

static inline tt_memory_t *tt_memory_holding(const tt_transport_t *transport, const void *data,
                                             size_t bytes)
{
    tt_memory_t *memory;

    LIST_FOREACH(memory, &transport->memories, link)
    {
        size_t offset = (uintptr_t)data - (uintptr_t)memory->data;

        if (offset < memory->bytes && bytes <= memory->bytes - offset)
            break;
    }
    return memory;
}

static inline tt_memory_t *tt_memory_by_id(const tt_transport_t *transport, uint64_t id)
{
    tt_memory_t *memory;

    LIST_FOREACH(memory, &transport->memories, link)
    if (memory->id == id)
        break;
    return memory;
}

/* NULL unless the range is registered with UCX. */
static inline const tt_memh_t *tt_memory_memh(const tt_transport_t *transport, const void *data,
                                              size_t bytes)
{
    const tt_memory_t *memory = tt_memory_holding(transport, data, bytes);

    return memory && memory->memh.handle ? &memory->memh : NULL;
}

#endif
