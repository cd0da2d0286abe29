/* A forked child must get its own copy of the heap, as it does of malloc's. The kernel makes none
 * of shared memory, so the parent makes one just before the fork, and the child moves it into
 * place. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ucx_transport/shm/heap_chunk.h"

#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* Reading a hole would fill it, so only the pages that exist are copied. */
static char *copy_of(const tt_heap_chunk_t *chunk)
{
    char *copy = mmap(NULL, chunk->place.length, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
    off_t first = (off_t)chunk->place.start;
    off_t last = first + (off_t)chunk->place.length;

    if (copy == MAP_FAILED)
        return NULL;
    for (off_t start, end = first;
         (start = lseek(tt_heap.fd, end, SEEK_DATA)) >= 0 && start < last;) {
        end = lseek(tt_heap.fd, start, SEEK_HOLE);
        if (end < 0 || end > last)
            end = last;
        memcpy(copy + (start - first), chunk->mapping + (start - first), (size_t)(end - start));
    }
    return copy;
}

void tt_heap_before_fork(void)
{
    tt_heap_chunk_t *chunk;

    pthread_mutex_lock(&tt_heap.lock);
    LIST_FOREACH(chunk, &tt_heap.chunks, link)
        chunk->copy = chunk->blocks_taken ? copy_of(chunk) : NULL;
}

void tt_heap_in_parent(void)
{
    tt_heap_chunk_t *chunk;

    LIST_FOREACH(chunk, &tt_heap.chunks, link)
        if (chunk->copy)
            munmap(chunk->copy, chunk->place.length);
    pthread_mutex_unlock(&tt_heap.lock);
}

/* Without memory for a copy, the child can still exec, but cannot touch the chunk. UCX 1.13
 * replaces the C library's mremap with one that loses the last argument. */
static void make_private(tt_heap_chunk_t *chunk)
{
    size_t bytes = chunk->place.length;

    if (!chunk->copy || syscall(SYS_mremap, chunk->copy, bytes, bytes,
                                MREMAP_MAYMOVE | MREMAP_FIXED, chunk->mapping) == -1)
        (void)mmap(chunk->mapping, bytes, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0);
    chunk->is_shared = false;
}

/* The child's new blocks come from a file of its own. */
void tt_heap_in_child(void)
{
    for (tt_heap_chunk_t *chunk; (chunk = LIST_FIRST(&tt_heap.chunks));) {
        if (chunk->blocks_taken) /* or else another thread was making or destroying it */
            make_private(chunk);
        LIST_REMOVE(chunk, link);
        LIST_INIT(&tt_heap.open[chunk->size_class]);
    }
    if (tt_heap.fd >= 0)
        close(tt_heap.fd);
    tt_heap.fd = -1;
    pthread_mutex_unlock(&tt_heap.lock);
}
