/* The memory behind tutti_alloc. It belongs to the process, not to a job, and lies in one sparse
 * memfd, so a neighbour that holds the descriptor can read any of it in place.
 *
 * jemalloc and mimalloc could cut such pages into blocks. But their builds in distributions replace
 * the program's malloc, and neither can refuse a pointer that it did not give out. */
#ifndef TT_TRANSPORT_HEAP_H
#define TT_TRANSPORT_HEAP_H

#include "ucx_transport/access.h"

/* No place in the file lies beyond this. */
#define TT_HEAP_BYTES ((uint64_t)1 << 47)

/* All are safe from any thread. */
tutti_status_t tt_heap_allocate(size_t bytes, void **memory);
tutti_status_t tt_heap_free(void *memory);
/* What the block at that address holds, or 0 if no allocated block begins there. */
size_t tt_heap_size(const void *memory);

/* Whether the range is in the file. If so, the reference's extent is a place in that file, and *fd
 * is its descriptor, which stays open. */
bool tt_heap_locate(const void *data, size_t bytes, tt_reference_t *reference, int *fd);

#endif
