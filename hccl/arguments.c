#include "hccl/arguments.h"

#include <inttypes.h>

uint64_t HcclDataTypeSize(HcclDataType dataType)
{
    return (unsigned)dataType <= HCCL_DATA_TYPE_FP64 ? tutti_type_size((tutti_type_t)dataType) : 0;
}

HcclResult tt_hccl_check_index(const char *name, uint32_t index, uint32_t limit)
{
    if (index >= limit)
        return tt_hccl_refuse("%s is %u; allowed: 0 to %u", name, index, limit - 1);
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_op(HcclReduceOp op)
{
    if ((unsigned)op > HCCL_REDUCE_MAX)
        return tt_hccl_refuse("op is %d; allowed: HCCL_REDUCE_SUM, _PROD, _MIN and _MAX", (int)op);
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_count(uint64_t count, HcclDataType type, size_t *size)
{
    size_t element = HcclDataTypeSize(type);

    if (element == 0)
        return tt_hccl_refuse("dataType is %d; allowed: an HCCL_DATA_TYPE_ value", (int)type);
    if (count > PTRDIFF_MAX / element)
        return tt_hccl_refuse("%" PRIu64 " elements are too many; at most %zu are allowed", count,
                              PTRDIFF_MAX / element);
    *size = count * element;
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_alignment(const char *name, const void *address, HcclDataType type)
{
    size_t element = tutti_type_size((tutti_type_t)type);

    if ((uintptr_t)address & (element - 1))
        return tt_hccl_refuse("%s is %p; %s must be aligned to %zu bytes", name, address,
                              tutti_type_name((tutti_type_t)type), element);
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_reduction(const void *dst, const void *src, uint64_t count,
                                   HcclDataType type, HcclReduceOp op, size_t *size)
{
    TT_HCCL_TRY(tt_hccl_check_count(count, type, size));
    TT_HCCL_TRY(tt_hccl_check_op(op));
    TT_HCCL_TRY(tt_hccl_check_alignment("dst", dst, type));
    return tt_hccl_check_alignment("src", src, type);
}
