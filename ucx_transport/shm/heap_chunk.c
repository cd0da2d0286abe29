/* Chunks, and the blocks that no thread keeps. Nothing here calls malloc: under tutti-mpi
 * --share-heap that may come back here, and during a fork its locks may be taken. */
#include "ucx_transport/shm/heap_chunk.h"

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

/* The end of a chunk that overlaps the range, or 0. */
static uint64_t end_of_obstacle(tt_range_t place)
{
    const tt_heap_chunk_t *chunk;

    LIST_FOREACH(chunk, &tt_heap.chunks, link)
        if (chunk->place.start < place.start + place.length &&
            place.start < chunk->place.start + chunk->place.length)
            return chunk->place.start + chunk->place.length;
    return 0;
}

/* Called with the lock. Places go round the file, so only after a first lap can one be taken. */
static tutti_status_t take_place(tt_heap_chunk_t *chunk)
{
    tt_range_t *place = &chunk->place;

    if (tt_heap.fd < 0) {
        tt_reserve_standard_streams();
        TT_TRY(tt_memfd_create("tutti_alloc", place->length, TT_HEAP_BYTES, &tt_heap.fd,
                               &tt_heap.file_bytes));
    }
    for (int lap = 0; lap < 2; lap++, tt_heap.next_place = 0, tt_heap.has_wrapped = true) {
        while (place->length <= tt_heap.file_bytes - tt_heap.next_place) {
            place->start = tt_heap.next_place;

            uint64_t obstacle = tt_heap.has_wrapped ? end_of_obstacle(*place) : 0;
            tt_heap.next_place = obstacle ? obstacle : place->start + place->length;
            if (!obstacle) {
                LIST_INSERT_HEAD(&tt_heap.chunks, chunk, link);
                return TUTTI_OK;
            }
        }
    }
    return tt_fail(TUTTI_ERR_NO_MEMORY,
                   "the shared memory would exceed the file size limit; raise ulimit -f");
}

static void give_place_back(tt_heap_chunk_t *chunk)
{
    pthread_mutex_lock(&tt_heap.lock);
    LIST_REMOVE(chunk, link);
    pthread_mutex_unlock(&tt_heap.lock);
}

/* Zeroed. NULL, with errno, on failure. */
static void *map_record(size_t bytes)
{
    void *record = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return record == MAP_FAILED ? NULL : record;
}

static size_t record_bytes(size_t block_count)
{
    return sizeof(tt_heap_chunk_t) + block_count * sizeof(tt_block_t);
}

static tt_leaf_t *make_leaf(uintptr_t index)
{
    tt_leaf_t *leaf = index < TT_LEAVES ? tt_heap.leaves[index] : NULL;

    if (leaf || index >= TT_LEAVES)
        return leaf;
    leaf = map_record(sizeof *leaf);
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
        give_place_back(chunk);
    munmap(chunk, record_bytes(chunk->block_count));
}

static tutti_status_t map_chunk(tt_heap_chunk_t *chunk)
{
    static _Atomic size_t chunks_made;

    pthread_mutex_lock(&tt_heap.lock);

    tutti_status_t status = take_place(chunk);
    pthread_mutex_unlock(&tt_heap.lock);
    TT_TRY(status);
    status = tt_memfd_map(tt_heap.fd, chunk->place.start, chunk->place.length, &chunk->mapping);
    if (status != TUTTI_OK) {
        give_place_back(chunk);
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

    tt_heap_chunk_t *chunk = map_record(record_bytes(count));
    if (!chunk)
        return tt_mapping_failure(record_bytes(count));
    /* The mapping has one granule to spare, since it may begin anywhere. */
    *chunk = (tt_heap_chunk_t){.stride = stride,
                               .block_bytes = bytes,
                               .block_count = count,
                               .size_class = size_class,
                               .is_shared = true,
                               .place.length = granules + GRANULE};

    tutti_status_t status = map_chunk(chunk);
    if (status == TUTTI_OK)
        *result = chunk;
    else
        munmap(chunk, record_bytes(count));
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
    if (is_empty && chunk->is_shared)
        LIST_REMOVE(chunk, open_link);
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
