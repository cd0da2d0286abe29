#include "hccl/check/unwritten.h"

#include <stdlib.h>
#include <string.h>

#define PATTERN 0xa5
#define BITS 64

HcclResult tt_hccl_watch_region(tt_hccl_region_t *region)
{
    region->written = calloc(region->size / BITS + 1, sizeof *region->written);
    if (!region->written)
        return tt_hccl_no_memory("the map of written device memory");
    if (region->kind == TT_HCCL_ALLOCATION)
        memset(region->base, PATTERN, region->size);
    return HCCL_SUCCESS;
}

void tt_hccl_mark_written(tt_hccl_region_t *region, tt_hccl_range_t range)
{
    size_t end = range.end - (uintptr_t)region->base;

    for (size_t at = range.begin - (uintptr_t)region->base; at < end;) {
        size_t count = MIN(BITS - at % BITS, end - at);

        region->written[at / BITS] |= UINT64_MAX >> (BITS - count) << at % BITS;
        at += count;
    }
}

/* The first address of the range whose bit is `wanted`, or else its end. */
static uintptr_t seek(const tt_hccl_region_t *region, tt_hccl_range_t range, bool wanted)
{
    uintptr_t base = (uintptr_t)region->base;

    for (size_t at = range.begin - base; base + at < range.end; at += BITS - at % BITS) {
        uint64_t word = region->written[at / BITS];
        uint64_t matches = (wanted ? word : ~word) >> at % BITS;

        if (matches)
            return MIN(base + at + (size_t)__builtin_ctzll(matches), range.end);
    }
    return range.end;
}

static bool is_as_new(const tt_hccl_region_t *region, tt_hccl_range_t range)
{
    const unsigned char *bytes = (const unsigned char *)range.begin;

    return bytes[0] == (region->kind == TT_HCCL_ALLOCATION ? PATTERN : 0) &&
           memcmp(bytes, bytes + 1, range.end - range.begin - 1) == 0;
}

tt_hccl_range_t tt_hccl_find_unwritten(tt_hccl_region_t *region, tt_hccl_range_t range)
{
    for (;;) {
        range.begin = seek(region, range, false);

        tt_hccl_range_t stretch = {range.begin, seek(region, range, true)};
        if (stretch.begin == stretch.end || is_as_new(region, stretch))
            return stretch;
        /* Device memory is host memory here, and the program has stored into it directly. */
        tt_hccl_mark_written(region, stretch);
    }
}
