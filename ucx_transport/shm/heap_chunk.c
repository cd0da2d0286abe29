/* Chunks, and the blocks that no thread keeps. The lock is never held across a large malloc, which
 * may come back here under tutti-mpi --share-heap. */
#include "ucx_transport/shm/heap_chunk.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "ucx_transport/shm/host.h"
#include "util/process.h"

#define GRANULE ((size_t)1 << TT_GRANULE_BITS)
/* A process may have only some 65,000 mappings, so blocks up to this size share theirs. */
#define MOST_IN_COMMON (64 * TT_MIB)
#define BLOCKS_IN_COMMON 32
/* Large blocks that all begin at one offset in a page would fight for the same cache sets. */
#define STAGGER ((size_t)10 * TT_CACHE_LINE)
#define STAGGER_PERIOD (4 * TT_KIB)

tt_heap_t tt_heap = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

/* Pages are only counted once they are touched, when it would be too late for an error. Like
 * malloc, this refuses what could never fit. */
static tutti_status_t check_room(size_t bytes)
{
    struct sysinfo system;

    if (bytes > MOST_IN_COMMON && sysinfo(&system) == 0 &&
        tt_class_size(tt_size_class(bytes) - 1) / system.mem_unit >
            system.totalram + system.totalswap)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "that is more memory than the host has");
    return TUTTI_OK;
}

static tutti_status_t take_place(tt_range_t *place)
{
    if (tt_heap.fd < 0) {
        tt_reserve_standard_streams();
        TT_TRY(tt_memfd_create("tutti_alloc", place->length, TT_HEAP_BYTES, &tt_heap.fd,
                               &tt_heap.file_bytes));
    }
    if (!tt_map_place(&tt_heap.places, place, GRANULE, tt_heap.file_bytes))
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "the shared memory would exceed the file size limit; raise ulimit -f");
    return tt_map_add(&tt_heap.places, place) ? TUTTI_OK : tt_no_memory("a chunk's record");
}

static void give_place_back(tt_range_t *place)
{
    pthread_mutex_lock(&tt_heap.lock);
    tt_map_remove(&tt_heap.places, place);
    pthread_mutex_unlock(&tt_heap.lock);
}

static tt_leaf_t *make_leaf(uintptr_t index)
{
    tt_leaf_t *leaf = index < TT_LEAVES ? tt_heap.leaves[index] : NULL;

    if (leaf || index >= TT_LEAVES)
        return leaf;
    leaf = mmap(NULL, sizeof *leaf, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (leaf == MAP_FAILED)
        return NULL;
    tt_heap.leaves[index] = leaf;
    return leaf;
}

/* Called with the lock. `entry` is the chunk, or NULL to take it out. */
static bool set_granules(const tt_heap_chunk_t *chunk, tt_heap_chunk_t *entry)
{
    uintptr_t first = (uintptr_t)chunk->data / GRANULE;

    for (uintptr_t at = first; at < first + chunk->place.length / GRANULE - 1; at++) {
        tt_leaf_t *leaf = make_leaf(at >> TT_LEAF_BITS);

        if (!leaf)
            return false;
        atomic_store_explicit(&(*leaf)[at % (1 << TT_LEAF_BITS)], entry, memory_order_release);
    }
    return true;
}

/* UCX's cache of registrations hears of madvise, but not of a hole that fallocate punches. */
static void drop_pages(const tt_heap_chunk_t *chunk, const char *data, size_t bytes)
{
    size_t page = tt_page_bytes();
    uintptr_t start = tt_round_up((uintptr_t)data, page);
    uintptr_t end = ((uintptr_t)data + bytes) / page * page;

    if (start < end)
        madvise((void *)start, end - start, chunk->is_shared ? MADV_REMOVE : MADV_DONTNEED);
}

static void destroy_chunk(tt_heap_chunk_t *chunk)
{
    drop_pages(chunk, chunk->mapping, chunk->place.length);
    munmap(chunk->mapping, chunk->place.length);
    if (chunk->is_shared)
        give_place_back(&chunk->place);
    free(chunk);
}

static tutti_status_t map_chunk(tt_heap_chunk_t *chunk)
{
    static _Atomic size_t chunks_made;

    pthread_mutex_lock(&tt_heap.lock);

    tutti_status_t status = take_place(&chunk->place);
    pthread_mutex_unlock(&tt_heap.lock);
    TT_TRY(status);
    status = tt_memfd_map(tt_heap.fd, chunk->place.start, chunk->place.length, &chunk->mapping);
    if (status != TUTTI_OK) {
        give_place_back(&chunk->place);
        return status;
    }
    /* A child that has not got its copy must crash, rather than write to its parent's data. */
    madvise(chunk->mapping, chunk->place.length, MADV_DONTFORK);
    chunk->data = (char *)tt_round_up((uintptr_t)chunk->mapping, GRANULE) +
                  (chunks_made++ * 7 + (size_t)getpid()) * STAGGER % STAGGER_PERIOD;
    return TUTTI_OK;
}

static tutti_status_t create_chunk(unsigned size_class, tt_heap_chunk_t **result)
{
    size_t bytes = tt_class_size(size_class);
    size_t stride = bytes + (bytes >= STAGGER_PERIOD ? STAGGER : 0);
    size_t wanted = tt_max(stride, tt_min(BLOCKS_IN_COMMON * bytes, MOST_IN_COMMON));
    size_t granules = tt_round_up(wanted + STAGGER_PERIOD, GRANULE);
    size_t count = (granules - STAGGER_PERIOD) / stride;

    TT_TRY(check_room(bytes));

    tt_heap_chunk_t *chunk = malloc(sizeof *chunk + count * sizeof(tt_block_t));
    if (!chunk)
        return tt_no_memory("a chunk's record");
    /* The mapping has one granule to spare, since it may begin anywhere. */
    *chunk = (tt_heap_chunk_t){.stride = stride,
                               .block_bytes = bytes,
                               .block_count = count,
                               .size_class = size_class,
                               .is_shared = true,
                               .place.length = granules + GRANULE};
    memset(chunk->blocks, 0, count * sizeof(tt_block_t));

    tutti_status_t status = map_chunk(chunk);
    if (status == TUTTI_OK)
        *result = chunk;
    else
        free(chunk);
    return status;
}

/* Called with the lock. */
static tt_block_t *take_from(tt_heap_chunk_t *chunk)
{
    tt_block_t *block = chunk->free_blocks;

    if (block)
        chunk->free_blocks = block->next;
    else
        block = &chunk->blocks[chunk->blocks_ever_taken++];
    block->chunk = chunk;
    if (++chunk->blocks_taken == chunk->block_count)
        LIST_REMOVE(chunk, open_link);
    return block;
}

tutti_status_t tt_block_take(unsigned size_class, tt_block_t **block)
{
    pthread_mutex_lock(&tt_heap.lock);

    tt_heap_chunk_t *chunk = LIST_FIRST(&tt_heap.open[size_class]);
    *block = chunk ? take_from(chunk) : NULL;
    pthread_mutex_unlock(&tt_heap.lock);
    if (*block)
        return TUTTI_OK;

    TT_TRY(create_chunk(size_class, &chunk));
    pthread_mutex_lock(&tt_heap.lock);
    if (set_granules(chunk, chunk)) {
        LIST_INSERT_HEAD(&tt_heap.chunks, chunk, link);
        LIST_INSERT_HEAD(&tt_heap.open[size_class], chunk, open_link);
        *block = take_from(chunk);
    } else {
        set_granules(chunk, NULL);
    }
    pthread_mutex_unlock(&tt_heap.lock);
    if (*block)
        return TUTTI_OK;
    destroy_chunk(chunk);
    return tt_no_memory("the table of chunks");
}

void tt_block_give_back(tt_block_t *block)
{
    tt_heap_chunk_t *chunk = block->chunk;

    if (chunk->block_count > 1)
        drop_pages(chunk, tt_block_data(block), chunk->stride);
    pthread_mutex_lock(&tt_heap.lock);
    block->next = chunk->free_blocks;
    chunk->free_blocks = block;
    if (chunk->blocks_taken-- == chunk->block_count && chunk->is_shared)
        LIST_INSERT_HEAD(&tt_heap.open[chunk->size_class], chunk, open_link);

    bool is_empty = chunk->blocks_taken == 0;
    if (is_empty)
        set_granules(chunk, NULL);
    if (is_empty && chunk->is_shared) {
        LIST_REMOVE(chunk, link);
        LIST_REMOVE(chunk, open_link);
    }
    pthread_mutex_unlock(&tt_heap.lock);
    if (is_empty)
        destroy_chunk(chunk);
}

bool tt_heap_locate(const void *data, size_t bytes, tt_reference_t *reference, int *fd)
{
    const tt_heap_chunk_t *chunk = tt_chunk_of(data);

    if (!chunk || !chunk->is_shared)
        return false;
    *reference = (tt_reference_t){chunk->place.start, chunk->place.length,
                                  (uint64_t)((const char *)data - chunk->mapping), bytes};
    *fd = tt_heap.fd;
    return bytes <= reference->extent_bytes - reference->address;
}
