#include "ucx_transport/ucp/regions.h"

#include <string.h>

/* UCX's cache rounds every region outwards to this. */
#define ALIGNMENT 16

/* The first region that ends after that address. */
static size_t first_after(const tt_regions_t *regions, uintptr_t address)
{
    size_t low = 0, high = regions->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (regions->list[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool grant(tt_pinning_t *pinning, tt_region_t *region, size_t bytes)
{
    if (!tt_pinning_can_spare(pinning, bytes))
        return false;
    region->reading = pinning->readings;
    return true;
}

/* In place of regions `first` to `end` - 1. */
static void remember(tt_regions_t *regions, size_t first, size_t end, const tt_region_t *merged)
{
    if (first == end && regions->count == TT_REMEMBERED_REGIONS)
        first = end = regions->count = 0;
    memmove(&regions->list[first + 1], &regions->list[end],
            (regions->count - end) * sizeof *merged);
    regions->list[first] = *merged;
    regions->count = regions->count + 1 - (end - first);
}

bool tt_regions_admit(tt_regions_t *regions, tt_pinning_t *pinning, const void *data, size_t bytes,
                      size_t moved)
{
    const tt_region_t wanted = {.start = (uintptr_t)data - (uintptr_t)data % ALIGNMENT,
                                .end = tt_round_up((uintptr_t)data + bytes, ALIGNMENT)};
    tt_region_t merged = wanted;
    size_t first = first_after(regions, wanted.start), end = first;

    for (; end < regions->count && regions->list[end].start < wanted.end; end++) {
        tt_region_t *each = &regions->list[end];

        /* The region may have been unmapped before the last reading, which then lacks it. */
        if (each->start <= wanted.start && wanted.end <= each->end)
            return each->reading == pinning->readings || grant(pinning, each, bytes);
        merged.start = tt_min(merged.start, each->start);
        merged.end = tt_max(merged.end, each->end);
    }

    size_t own = wanted.end - wanted.start;
    size_t again = merged.end - merged.start - own;
    if (again > own + regions->copied_bytes) {
        regions->copied_bytes += moved;
        return false;
    }
    if (!grant(pinning, &merged, bytes))
        return false;
    regions->copied_bytes -= again - tt_min(again, own);
    remember(regions, first, end, &merged);
    return true;
}
