/* Peers' extents, mapped when a communicator first reads them. A mapping can never show stale data,
 * since it shows a place in the host's memory and not an object. So nobody has to say that an
 * extent has been freed: its mapping is simply swept away later. */
#include <stdlib.h>
#include <sys/mman.h>

#include "ucx_transport/shm/host.h"

#define FEWEST_TO_SWEEP 8

typedef struct {
    tt_range_t range;
    tt_extent_t extent;
    int pins;
} mapping_t;

static mapping_t *mapping_at(tt_range_t *range)
{
    return range ? TT_CONTAINER(range, mapping_t, range) : NULL;
}

static void drop(tt_channels_t *channels, mapping_t *mapping)
{
    TT_ASSERT(mapping->pins == 0);
    tt_map_remove(&channels->mappings, &mapping->range);
    munmap(mapping->extent.base, mapping->extent.bytes);
    free(mapping);
}

/* Visits the mappings that lie from `start` up to `end`. */
static void sweep(tt_channels_t *channels, uint64_t start, uint64_t end)
{
    mapping_t *mapping;

    while (start < end &&
           (mapping = mapping_at(tt_map_find(&channels->mappings, start, end - start)))) {
        tt_range_t range = mapping->range;
        uint64_t offset;
        int fd = tt_place_file(channels->host, range.start, &offset);

        if (!mapping->pins && tt_memfd_is_hole(fd, offset, range.length))
            drop(channels, mapping);
        sweep(channels, start, range.start);
        start = range.start + range.length;
    }
}

static TT_COLD mapping_t *add(tt_channels_t *channels, const tt_reference_t *reference)
{
    tt_range_t range = {reference->extent, reference->extent_bytes};
    uint64_t offset;
    int fd = tt_place_file(channels->host, range.start, &offset);
    mapping_t *mapping;

    if (fd < 0) {
        tt_set_system_error("cannot receive the descriptor of a peer's memory from tutti_alloc");
        return NULL;
    }
    /* These belong to earlier extents in the same place. */
    while ((mapping = mapping_at(tt_map_find(&channels->mappings, range.start, range.length))))
        drop(channels, mapping);
    if (channels->mappings.count >= tt_max(channels->sweep_at, FEWEST_TO_SWEEP)) {
        sweep(channels, 0, UINT64_MAX);
        channels->sweep_at = 2 * channels->mappings.count;
    }
    mapping = malloc(sizeof *mapping);
    if (mapping)
        *mapping = (mapping_t){range, {range.start, range.length, NULL}, 0};
    if (!mapping || !tt_map_add(&channels->mappings, &mapping->range)) {
        tt_set_error("out of memory for a peer's shared memory");
        free(mapping);
        return NULL;
    }
    if (tt_memfd_map(fd, offset, range.length, &mapping->extent.base) == TUTTI_OK) {
        /* A forked child has no use for it, and a core dump would fill its holes. */
        madvise(mapping->extent.base, range.length, MADV_DONTFORK);
        madvise(mapping->extent.base, range.length, MADV_DONTDUMP);
        if (range.start >= TT_ARENA_BYTES)
            mprotect(mapping->extent.base, range.length, PROT_READ);
        return mapping;
    }
    tt_map_remove(&channels->mappings, &mapping->range);
    free(mapping);
    return NULL;
}

static mapping_t *find(tt_channels_t *channels, const tt_reference_t *reference)
{
    mapping_t *mapping = mapping_at(tt_map_find(&channels->mappings, reference->extent, 1));

    if (TT_LIKELY(mapping && mapping->range.start == reference->extent &&
                  mapping->range.length == reference->extent_bytes))
        return mapping;
    return add(channels, reference);
}

char *tt_mapping_of(tt_channels_t *channels, const tt_reference_t *reference)
{
    const mapping_t *mapping = find(channels, reference);

    return mapping ? mapping->extent.base + reference->address : NULL;
}

/* A pin holds the extent, so a window keeps its contents even if its owner goes first. */
char *tt_mapped_pin(tt_transport_t *transport, const tt_reference_t *reference)
{
    mapping_t *mapping = reference->extent ? find(transport->channels, reference) : NULL;

    if (!mapping)
        return NULL;
    if (mapping->pins++ == 0)
        tt_extent_hold(&mapping->extent);
    return mapping->extent.base + reference->address;
}

void tt_mapped_unpin(tt_transport_t *transport, const tt_reference_t *reference)
{
    tt_channels_t *channels = transport->channels;
    mapping_t *mapping = mapping_at(tt_map_find(&channels->mappings, reference->extent, 1));

    if (--mapping->pins > 0)
        return;
    tt_extent_let_go(&channels->host->arena, &mapping->extent);
    drop(channels, mapping);
}

void tt_mappings_free(tt_channels_t *channels)
{
    for (mapping_t *mapping; (mapping = mapping_at(tt_map_any(&channels->mappings)));)
        drop(channels, mapping);
}
