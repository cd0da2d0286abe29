/* Argument checks that primitives and operators share. */
#ifndef TT_HCCL_ARGUMENTS_H
#define TT_HCCL_ARGUMENTS_H

#include "hccl/result.h"

HcclResult tt_hccl_check_index(const char *name, uint32_t index, uint32_t limit);
HcclResult tt_hccl_check_op(HcclReduceOp op);

/* Gives the size of `count` elements, if there is such a type and the size fits. */
HcclResult tt_hccl_check_count(uint64_t count, HcclDataType type, size_t *size);

HcclResult tt_hccl_check_alignment(const char *name, const void *address, HcclDataType type);

/* The arguments of a reducing primitive. Gives the size of each range. */
HcclResult tt_hccl_check_reduction(const void *dst, const void *src, uint64_t count,
                                   HcclDataType type, HcclReduceOp op, size_t *size);

static inline bool tt_hccl_overlap(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size > 0 && b_size > 0 &&
           ((uintptr_t)a - (uintptr_t)b < b_size || (uintptr_t)b - (uintptr_t)a < a_size);
}

#endif
