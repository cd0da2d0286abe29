/* The heap is made of chunks. A chunk is one mapping of the heap's file, cut into equal blocks. Its
 * records lie outside it, where neither a neighbour nor a stray store can reach them. */
#ifndef TT_TRANSPORT_SHM_HEAP_CHUNK_H
#define TT_TRANSPORT_SHM_HEAP_CHUNK_H

#include <pthread.h>
#include <stdatomic.h>

#include "ucx_transport/heap.h"
#include "util/size_class.h"

/* Chunks are found through a two-level table of granules. No other memory shares a granule with a
 * chunk's blocks, so looking up a foreign pointer never touches a chunk that is being freed. */
#define TT_GRANULE_BITS 21
#define TT_LEAF_BITS 14
#define TT_LEAVES (1 << (48 - TT_GRANULE_BITS - TT_LEAF_BITS))

typedef struct tt_heap_chunk tt_heap_chunk_t;
typedef tt_heap_chunk_t *_Atomic tt_leaf_t[1 << TT_LEAF_BITS];

typedef struct tt_block {
    struct tt_block *next; /* in a list of free blocks; the block itself while the user has it */
    tt_heap_chunk_t *chunk;
} tt_block_t;

struct tt_heap_chunk {
    char *data;
    size_t stride;
    size_t block_bytes;
    size_t block_count;
    unsigned size_class;
    bool is_shared; /* false for a forked child's copy */

    char *mapping;
    tt_range_t place; /* in the file */
    char *copy;       /* during a fork */

    /* The heap's lock guards the rest. */
    LIST_ENTRY(tt_heap_chunk) link, open_link;
    size_t blocks_taken;
    size_t blocks_ever_taken;
    tt_block_t *free_blocks;
    tt_block_t blocks[];
};

typedef struct {
    pthread_mutex_t lock;
    int fd; /* -1 until the first chunk */
    uint64_t file_bytes;
    uint64_t next_place;
    bool has_wrapped;
    LIST_HEAD(, tt_heap_chunk) chunks;                /* those that have a place in the file */
    LIST_HEAD(, tt_heap_chunk) open[TT_SIZE_CLASSES]; /* and of them, those with a block left */
    tt_leaf_t *_Atomic leaves[TT_LEAVES];
} tt_heap_t;

extern tt_heap_t tt_heap __attribute__((visibility("hidden")));

TT_INLINE tt_heap_chunk_t *tt_chunk_of(const void *address)
{
    uintptr_t granule = (uintptr_t)address >> TT_GRANULE_BITS;
    uintptr_t index = granule >> TT_LEAF_BITS;
    tt_leaf_t *leaf = index < TT_LEAVES ? tt_heap.leaves[index] : NULL;

    return leaf ? (*leaf)[granule % (1 << TT_LEAF_BITS)] : NULL;
}

TT_INLINE char *tt_block_data(const tt_block_t *block)
{
    return block->chunk->data + (size_t)(block - block->chunk->blocks) * block->chunk->stride;
}

/* ---- heap_chunk.c ---- */

tutti_status_t tt_block_take(unsigned size_class, tt_block_t **block);
/* Its pages go back to the system. */
void tt_block_give_back(tt_block_t *block);

/* ---- heap_fork.c: handlers for pthread_atfork ---- */

void tt_heap_before_fork(void);
void tt_heap_in_parent(void);
void tt_heap_in_child(void);

#endif
