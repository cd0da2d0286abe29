/* How the layer turns on libtutti-mpi-heap.so. That library is not linked to Tutti, which must not
 * be loaded before the program's MPI has loaded its UCX. */
#ifndef TT_MPI_HEAP_H
#define TT_MPI_HEAP_H

#include <tutti.h>

/* Of all that tutti_alloc gives. */
#define HEAP_ALIGNMENT 64

typedef struct {
    __typeof__(tutti_alloc) *alloc;
    __typeof__(tutti_free) *free;
    __typeof__(tutti_alloc_size) *size;
} heap_calls_t;

/* `calls` must last until the process ends. */
void tutti_mpi_share_heap(const heap_calls_t *calls);

#endif
