#include "util/map.h"

#include <search.h>

static int compare(const void *left, const void *right)
{
    const tt_range_t *a = left;
    const tt_range_t *b = right;

    if (a->start < b->start)
        return b->start - a->start < a->length ? 0 : -1;
    return a->start - b->start < b->length ? 0 : 1;
}

bool tt_map_add(tt_map_t *map, tt_range_t *range)
{
    tt_range_t **node = tsearch(range, &map->root, compare);

    TT_ASSERT(range->length > 0 && (!node || *node == range));
    map->count += node != NULL;
    return node != NULL;
}

void tt_map_remove(tt_map_t *map, const tt_range_t *range)
{
    TT_ASSERT(tt_map_find(map, range->start, range->length) == range);
    tdelete(range, &map->root, compare);
    map->count--;
}

tt_range_t *tt_map_find(const tt_map_t *map, uint64_t start, uint64_t length)
{
    tt_range_t **node = tfind(&(tt_range_t){start, length}, &map->root, compare);

    return node ? *node : NULL;
}

tt_range_t *tt_map_any(const tt_map_t *map)
{
    return map->root ? *(tt_range_t **)map->root : NULL;
}

bool tt_map_place(tt_map_t *map, tt_range_t *range, uint64_t alignment, uint64_t limit)
{
    for (int round = 0; round < 2; round++, map->cursor = 0) {
        for (;;) {
            uint64_t start = tt_round_up(map->cursor, alignment);

            if (start > limit || range->length > limit - start)
                break;

            const tt_range_t *taken = tt_map_find(map, start, range->length);
            map->cursor = taken ? taken->start + taken->length : start + range->length;
            if (!taken) {
                range->start = start;
                return true;
            }
        }
    }
    return false;
}
