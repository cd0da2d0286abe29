/* Where the executor's current operation keeps each block of each slice. */
#ifndef TT_ENGINE_GEOMETRY_H
#define TT_ENGINE_GEOMETRY_H

#include "engine/executor.h"

/* In elements. */
TT_INLINE size_t tt_block_length(const tt_executor_t *executor, tt_place_t place)
{
    const size_t *lengths = executor->operation->layouts[place.buffer == TT_OUTPUT].lengths;
    size_t before = tt_min((size_t)place.block * executor->block, executor->elements);

    return lengths ? lengths[place.block] : tt_min(executor->block, executor->elements - before);
}

/* How many elements of the place's block are in a slice. */
TT_INLINE size_t tt_extent(const tt_executor_t *executor, tt_place_t place, size_t slice)
{
    size_t length = tt_block_length(executor, place);

    return tt_min(executor->slice, length - tt_min(length, slice * executor->slice));
}

/* In bytes from the start of the buffer, or of the block if each has its own address. */
TT_INLINE size_t tt_offset(const tt_executor_t *executor, tt_place_t place, size_t slice)
{
    const tt_operation_t *operation = executor->operation;

    if (place.buffer == TT_SCRATCH) {
        size_t copy = slice ? slice % ((size_t)executor->schedule->stages + 1) : 0;
        size_t slot = copy * (size_t)executor->schedule->scratch_slots + (size_t)place.slot;

        return slot * executor->slice * operation->plan.reducer.unit;
    }
    const tt_layout_t *layout = &operation->layouts[place.buffer];
    size_t blocks_before = layout->blocks || layout->single ? 0 : (size_t)place.block;

    return (blocks_before * executor->block + slice * executor->slice) * operation->plan.unit;
}

TT_INLINE char *tt_address(const tt_executor_t *executor, tt_place_t place, size_t slice)
{
    size_t offset = tt_offset(executor, place, slice);

    if (place.buffer == TT_SCRATCH)
        return executor->scratch + offset;
    const tt_layout_t *layout = &executor->operation->layouts[place.buffer];
    return (layout->blocks ? layout->blocks[place.block] : layout->base) + offset;
}

#endif
