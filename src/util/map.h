/* Objects that are found by a range of numbers, kept in the C library's balanced tree. */
#ifndef TT_UTIL_MAP_H
#define TT_UTIL_MAP_H

#include "util/base.h"

/* A member of each object. The ranges in one map do not overlap; a plain key has a length of 1. */
typedef struct {
    uint64_t start;
    uint64_t length;
} tt_range_t;

/* It starts zeroed. */
typedef struct {
    void *root;
    size_t count;
    uint64_t cursor; /* where tt_map_place looks first */
} tt_map_t;

/* No range in the map may overlap this one. False if memory has run out. */
bool tt_map_add(tt_map_t *map, tt_range_t *range);
void tt_map_remove(tt_map_t *map, const tt_range_t *range);

/* One of the ranges that overlap the given one, or NULL. */
tt_range_t *tt_map_find(const tt_map_t *map, uint64_t start, uint64_t length);

/* Any range, or NULL if the map is empty. */
tt_range_t *tt_map_any(const tt_map_t *map);

/* Sets range->start to a multiple of `alignment` where the range is free and ends by `limit`. It
 * goes round, so a place is reused as late as possible. False if there is no such place. */
bool tt_map_place(tt_map_t *map, tt_range_t *range, uint64_t alignment, uint64_t limit);

#endif
