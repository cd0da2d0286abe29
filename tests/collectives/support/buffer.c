#include "collectives/support/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GUARD_BYTES ((size_t)128)

static void *map_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return pages == MAP_FAILED ? NULL : pages;
}

tutti_status_t buffer_create(tutti_comm_t *comm, memory_t memory, bool collective, size_t bytes,
                             size_t offset, buffer_t *buffer)
{
    size_t total = tt_round_up(2 * GUARD_BYTES + offset + bytes, TT_CACHE_LINE);

    *buffer = (buffer_t){.comm = comm, .memory = MEMORY_ORDINARY, .total = total};
    if (collective)
        TT_TRY(tutti_mem_alloc(comm, memory == MEMORY_ALLOCATED ? total : 1, &buffer->allocated));
    void *block = buffer->allocated;
    if (memory == MEMORY_HEAP)
        TT_TRY(tutti_alloc(total, &block));
    buffer->base = memory == MEMORY_ALLOCATED || memory == MEMORY_HEAP ? block
                   : memory == MEMORY_READ_ONLY                        ? map_pages(total)
                                                : aligned_alloc(TT_CACHE_LINE, total);
    CHECK(buffer->base);
    memset(buffer->base, GUARD_BYTE, total);
    buffer->data = buffer->base + GUARD_BYTES + offset;
    if (memory == MEMORY_REGISTERED)
        TT_TRY(tutti_mem_register(comm, buffer->base, total));
    buffer->memory = memory;
    return TUTTI_OK;
}

tutti_status_t buffer_destroy(buffer_t *buffer)
{
    tutti_status_t status = TUTTI_OK;

    if (buffer->memory == MEMORY_REGISTERED)
        status = tutti_mem_deregister(buffer->comm, buffer->base);
    if (buffer->memory == MEMORY_READ_ONLY)
        CHECK(munmap(buffer->base, buffer->total) == 0);
    else if (buffer->memory == MEMORY_HEAP)
        CHECK_OK(tutti_free(buffer->base));
    else if (buffer->memory != MEMORY_ALLOCATED)
        free(buffer->base);
    TT_TRY(status);
    return buffer->allocated ? tutti_mem_free(buffer->comm, buffer->allocated) : TUTTI_OK;
}

void buffer_protect(const buffer_t *buffer, bool read_only)
{
    if (buffer->memory == MEMORY_READ_ONLY)
        CHECK(mprotect(buffer->base, buffer->total, PROT_READ | (read_only ? 0 : PROT_WRITE)) == 0);
}

const char *buffer_first_change(const buffer_t *buffer)
{
    const char *byte = buffer->base;

    if (!byte || (*byte == (char)GUARD_BYTE && memcmp(byte, byte + 1, buffer->total - 1) == 0))
        return NULL;
    while (*byte == (char)GUARD_BYTE)
        byte++;
    return byte;
}
