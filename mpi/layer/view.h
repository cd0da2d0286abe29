/* One of a call's buffers as Tutti takes it: the program's own memory if that is packed and
 * aligned, and otherwise a copy. */
#ifndef TT_MPI_VIEW_H
#define TT_MPI_VIEW_H

#include <stdlib.h>

#include "mpi/layer/comm.h"

/* A call that Tutti serves. */
typedef struct {
    const call_t *call;
    comm_t *comm;
    element_t element;
    size_t bytes; /* of this rank's larger buffer, once the call has run */
} served_t;

/* What a buffer holds on this rank. */
typedef enum { UNUSED, ONE_BLOCK, EVEN_BLOCKS, UNEVEN_BLOCKS } shape_t;

enum {
    VIEW_READ = 1, /* a copy starts with the buffer's data */
    VIEW_COPY = 2, /* copy in any case */
};

typedef struct block block_t;

/* Counts and displacements are in Tutti's elements. */
typedef struct {
    char *data;
    size_t count; /* of each block, or of this rank's if they are uneven */
    size_t *counts, *displs;
    size_t bytes; /* of all blocks */
    block_t *blocks;
    int block_count;
    bool is_copy;
} view_t;

int view_open_blocks(view_t *view, const served_t *served, const buffer_t *buffer, shape_t shape,
                     int flags);

/* The view must be closed even if this fails. Inlined for the usual buffer, which needs no work. */
INLINE int view_open(view_t *view, const served_t *served, const buffer_t *buffer, shape_t shape,
                     int flags)
{
    const element_t *element = &served->element;
    datatype_t derived;

    *view = (view_t){0};
    if (shape == UNUSED)
        return MPI_SUCCESS;
    if (UNLIKELY(shape == UNEVEN_BLOCKS || buffer->counts || buffer->count <= 0 ||
                 (flags & VIEW_COPY) || buffer->base == MPI_IN_PLACE ||
                 ((uintptr_t)buffer->base & (element->alignment - 1))))
        return view_open_blocks(view, served, buffer, shape, flags);

    const datatype_t *type = element->from ? element->from : datatype_find(buffer->type, &derived);
    if (UNLIKELY(!type || !type->dense ||
                 __builtin_mul_overflow(buffer->count, type->size, &view->bytes)))
        return view_open_blocks(view, served, buffer, shape, flags);
    view->data = (char *)buffer->base;
    view->count = element->from ? (size_t)buffer->count : view->bytes;
    view->bytes *= shape == EVEN_BLOCKS ? (size_t)served->comm->size : 1;
    return MPI_SUCCESS;
}

/* Copies between the program's buffer and a view that is a copy. */
int view_copy(const view_t *view, const served_t *served, direction_t direction);

static inline void view_close(view_t *view)
{
    if (UNLIKELY(view->blocks)) {
        if (view->is_copy)
            free(view->data);
        free(view->blocks);
    }
}

#endif
