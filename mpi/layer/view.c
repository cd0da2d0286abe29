#include "mpi/layer/view.h"

#include <string.h>

#define MOST_BYTES ((size_t)1 << 60)

struct block {
    char *at;
    MPI_Count count;
    datatype_t type;
    size_t bytes; /* as Tutti takes it */
};

static MPI_Count count_at(const call_t *call, const buffer_t *buffer, int index)
{
    if (!buffer->counts)
        return buffer->count;
    return call->large ? ((const MPI_Count *)buffer->counts)[index]
                       : ((const int *)buffer->counts)[index];
}

static MPI_Count displ_at(const call_t *call, const buffer_t *buffer, int index)
{
    return call->large ? ((const MPI_Aint *)buffer->displs)[index]
                       : ((const int *)buffer->displs)[index];
}

static int check_arrays(const call_t *call, const buffer_t *buffer, shape_t shape)
{
    if (buffer->base == MPI_IN_PLACE)
        return FAIL(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer on this rank");
    if (shape == UNEVEN_BLOCKS &&
        (!buffer->counts || (!buffer->displs && call->collective != REDUCE_SCATTER) ||
         (!buffer->types && call->collective == ALLTOALLW)))
        return FAIL(MPI_ERR_ARG, "an array of counts, displacements or datatypes is NULL");
    return MPI_SUCCESS;
}

/* An empty block's datatype and displacement may be anything. */
static int find_blocks(view_t *view, const served_t *served, const buffer_t *buffer, shape_t shape)
{
    const call_t *call = served->call;
    const datatype_t *type = served->element.from;
    datatype_t derived;
    MPI_Count before = 0;

    for (int i = 0; i < view->block_count; i++) {
        block_t *block = &view->blocks[i];

        block->count = count_at(call, buffer, shape == ONE_BLOCK ? served->comm->rank : i);
        if (block->count < 0)
            return FAIL(MPI_ERR_COUNT, "count %lld is negative", (long long)block->count);
        if (block->count == 0)
            continue;
        if (!type || buffer->types)
            type = datatype_find(buffer->types ? buffer->types[i] : buffer->type, &derived);
        if (!type)
            return FAIL(MPI_ERR_TYPE, "a datatype is not valid");
        block->type = *type;
        if (__builtin_mul_overflow(block->count,
                                   served->element.from ? served->element.unit : type->size,
                                   &block->bytes) ||
            block->bytes > MOST_BYTES - view->bytes)
            return FAIL(MPI_ERR_COUNT, "count %lld is too large", (long long)block->count);
        view->bytes += block->bytes;

        /* In integers, as the base may be MPI_BOTTOM. MPI_Alltoallw counts bytes. */
        uintptr_t displ = (uintptr_t)(buffer->displs ? displ_at(call, buffer, i) : before);
        block->at = (char *)((uintptr_t)buffer->base +
                             displ * (uintptr_t)(buffer->types ? 1 : type->extent));
        if (!buffer->base && (type->dense || type->kind != KIND_OTHER) && !block->at)
            return FAIL(MPI_ERR_BUFFER, "a buffer is NULL, but must hold %zu bytes", block->bytes);
        before += block->count;
    }
    return MPI_SUCCESS;
}

/* The lowest block, since MPI's displacements may be negative and Tutti's may not. NULL if the
 * blocks cannot be used where they are. */
static char *find_start(const view_t *view, const element_t *element)
{
    char *start = NULL;

    for (const block_t *block = view->blocks; block < view->blocks + view->block_count; block++) {
        if (block->bytes == 0)
            continue;
        if (!block->type.dense || ((uintptr_t)block->at & (element->alignment - 1)))
            return NULL;
        if (!start || (uintptr_t)block->at < (uintptr_t)start)
            start = block->at;
    }
    return start;
}

int view_open_blocks(view_t *view, const served_t *served, const buffer_t *buffer, shape_t shape,
                     int flags)
{
    size_t count = shape == ONE_BLOCK ? 1 : (size_t)served->comm->size;
    size_t unit = served->element.unit;

    TRY(check_arrays(served->call, buffer, shape));
    *view = (view_t){.blocks = calloc(count, sizeof(block_t) + 2 * sizeof(size_t)),
                     .block_count = (int)count};
    if (!view->blocks)
        return NO_MEMORY("a list of blocks");
    view->counts = (size_t *)(view->blocks + count);
    view->displs = view->counts + count;
    TRY(find_blocks(view, served, buffer, shape));

    view->data = flags & VIEW_COPY ? NULL : find_start(view, &served->element);
    view->is_copy = !view->data && view->bytes;
    if (view->is_copy && !(view->data = malloc(view->bytes)))
        return NO_MEMORY("a packed copy of a buffer");
    for (size_t i = 0, packed = 0; i < count; i++) {
        const block_t *block = &view->blocks[i];

        view->counts[i] = block->bytes / unit;
        if (block->bytes)
            view->displs[i] = view->is_copy ? packed : (size_t)(block->at - view->data) / unit;
        packed += view->counts[i];
    }
    view->count = view->counts[shape == ONE_BLOCK ? 0 : served->comm->rank];
    return flags & VIEW_READ ? view_copy(view, served, PACK) : MPI_SUCCESS;
}

/* Tutti's pairs end in padding, where the program may keep something else. */
static void copy_pairs(direction_t direction, const block_t *block, char *copy, size_t unit)
{
    size_t size = block->type.size;

    for (size_t at = 0; at < block->bytes; at += unit) {
        if (direction == PACK) {
            memcpy(copy + at, block->at + at, size);
            memset(copy + at + size, 0, unit - size);
        } else {
            memcpy(block->at + at, copy + at, size);
        }
    }
}

int view_copy(const view_t *view, const served_t *served, direction_t direction)
{
    const element_t *element = &served->element;

    for (int i = 0; view->is_copy && i < view->block_count; i++) {
        const block_t *block = &view->blocks[i];
        char *copy = view->data + view->displs[i] * element->unit;

        if (element->from && element->from->size != element->unit)
            copy_pairs(direction, block, copy, element->unit);
        else
            TRY(datatype_copy(direction, &block->type, block->at, block->count, copy));
    }
    return MPI_SUCCESS;
}
