/* Allocating and freeing. Each thread keeps the blocks that it has freed last, so that a size that
 * repeats takes no lock, no system call and no page fault. */
#include "ucx_transport/shm/heap_chunk.h"

#define LARGEST_KEPT (32 * TT_MIB)
#define KEPT_CLASSES 97 /* up to that size */
#define MOST_KEPT (64 * TT_MIB)
/* A small block keeps at least its page from being given back. */
#define LEAST_WEIGHT (4 * TT_KIB)

typedef struct {
    tt_block_t *blocks[KEPT_CLASSES];
    size_t room; /* 0 until the thread first frees, and again once it has ended */
    bool has_begun;
} cache_t;

static _Thread_local cache_t thread_cache;
static pthread_key_t cache_key;
static bool is_set_up;

static size_t weight(const tt_block_t *block)
{
    return tt_max(block->chunk->block_bytes, LEAST_WEIGHT);
}

static void empty(cache_t *cache)
{
    for (size_t i = 0; i < KEPT_CLASSES; i++) {
        for (tt_block_t *block; (block = cache->blocks[i]);) {
            cache->blocks[i] = block->next;
            cache->room += weight(block);
            tt_block_give_back(block);
        }
    }
}

static void end_cache(void *cache)
{
    empty(cache);
    ((cache_t *)cache)->room = 0;
}

/* What the thread kept is now private memory, which neighbours could not read. */
static void in_child(void)
{
    tt_heap_in_child();
    thread_cache = (cache_t){0};
}

/* Defined only by the library that tutti-mpi --share-heap preloads. */
__typeof__(pthread_atfork) tutti_mpi_first_atfork __attribute__((weak));

/* Other fork handlers may use the heap. Those that are added later run before this one copies it,
 * and after the child has the copy, so this one is added as early as can be. */
__attribute__((constructor)) static void set_up(void)
{
    __typeof__(pthread_atfork) *add =
        tutti_mpi_first_atfork ? tutti_mpi_first_atfork : pthread_atfork;

    is_set_up = pthread_key_create(&cache_key, end_cache) == 0 &&
                add(tt_heap_before_fork, tt_heap_in_parent, in_child) == 0;
}

static TT_COLD tutti_status_t take_new(size_t bytes, unsigned size_class, tt_block_t **block)
{
    tutti_status_t status = TUTTI_ERR_NO_MEMORY;

    if (!is_set_up)
        tt_set_error("the process has no thread key or fork handler left");
    else if (bytes >= TT_HEAP_BYTES)
        tt_set_error("that is more memory than the host has");
    else
        status = tt_block_take(size_class, block);
    if (status == TUTTI_OK)
        return status;
    return tt_fail(status, "cannot allocate %zu bytes: %s", bytes, tutti_last_error());
}

tutti_status_t tt_heap_allocate(size_t bytes, void **memory)
{
    unsigned size_class = tt_size_class(tt_round_up(tt_clamp(bytes, 1, TT_HEAP_BYTES), 64));
    cache_t *cache = &thread_cache;
    tt_block_t *block = size_class < KEPT_CLASSES ? cache->blocks[size_class] : NULL;

    *memory = NULL;
    if (TT_LIKELY(block)) {
        cache->blocks[size_class] = block->next;
        cache->room += weight(block);
    } else {
        TT_TRY(take_new(bytes, size_class, &block));
    }
    block->next = block;
    *memory = tt_block_data(block);
    return TUTTI_OK;
}

TT_INLINE tt_block_t *find_allocated(const void *memory)
{
    tt_heap_chunk_t *chunk = tt_chunk_of(memory);

    if (!chunk)
        return NULL;

    size_t offset = (uintptr_t)memory - (uintptr_t)chunk->data;
    /* A short division is quicker, and only a chunk of one block is too large for it. */
    size_t index = chunk->block_count > 1 ? (uint32_t)offset / (uint32_t)chunk->stride : 0;
    if (index >= chunk->block_count || offset != index * chunk->stride)
        return NULL;
    return chunk->blocks[index].next == &chunk->blocks[index] ? &chunk->blocks[index] : NULL;
}

/* The sizes that were freed long ago give way to those of today. */
static TT_COLD bool make_room(cache_t *cache, const tt_block_t *block)
{
    if (!cache->has_begun && pthread_setspecific(cache_key, cache) == 0)
        cache->room = MOST_KEPT;
    cache->has_begun = true;
    if (cache->room < weight(block))
        empty(cache);
    return cache->room >= weight(block);
}

tutti_status_t tt_heap_free(void *memory)
{
    tt_block_t *block = find_allocated(memory);
    cache_t *cache = &thread_cache;

    if (TT_UNLIKELY(!block))
        return tt_fail(TUTTI_ERR_INVALID,
                       "memory %p is not from tutti_alloc, or has been freed already", memory);

    const tt_heap_chunk_t *chunk = block->chunk;
    if (TT_LIKELY(chunk->block_bytes <= LARGEST_KEPT && chunk->is_shared &&
                  (cache->room >= weight(block) || make_room(cache, block)))) {
        TT_ASSERT(chunk->size_class < KEPT_CLASSES);
        block->next = cache->blocks[chunk->size_class];
        cache->blocks[chunk->size_class] = block;
        cache->room -= weight(block);
    } else {
        tt_block_give_back(block);
    }
    return TUTTI_OK;
}

size_t tt_heap_size(const void *memory)
{
    const tt_block_t *block = find_allocated(memory);

    return block ? block->chunk->block_bytes : 0;
}
