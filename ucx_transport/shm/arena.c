#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ucx_transport/shm/host.h"

/* Each new extent looks at this many that were lent, so their list cannot grow for ever. */
#define LENT_CHECKS 2

typedef struct tt_lent_extent {
    tt_range_t range; /* counted from the start of this rank's share */
    STAILQ_ENTRY(tt_lent_extent) link;
} record_t;

tutti_status_t tt_arena_divide(tt_arena_t *arena, size_t job_bytes, int index, int count)
{
    struct stat status;

    if (fstat(arena->fd, &status) != 0)
        return tt_fail_errno("cannot examine the shared memory");
    arena->share_bytes = ((uint64_t)status.st_size - job_bytes) / (uint64_t)count;
    arena->share_bytes -= arena->share_bytes % tt_page_bytes();
    arena->share_start = job_bytes + (uint64_t)index * arena->share_bytes;
    return TUTTI_OK;
}

void tt_arena_close(tt_arena_t *arena)
{
    for (tt_range_t *range; (range = tt_map_any(&arena->extents));) {
        tt_map_remove(&arena->extents, range);
        free(TT_CONTAINER(range, record_t, range));
    }
    if (arena->fd >= 0)
        close(arena->fd);
    arena->fd = -1;
}

static _Atomic int *holders_of(const tt_extent_t *extent)
{
    return (_Atomic int *)extent->base;
}

void tt_extent_hold(const tt_extent_t *extent)
{
    atomic_fetch_add(holders_of(extent), 1);
}

void tt_extent_let_go(const tt_arena_t *arena, const tt_extent_t *extent)
{
    if (atomic_fetch_sub(holders_of(extent), 1) == 1)
        fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent->offset,
                  (off_t)extent->bytes);
}

static void reclaim(tt_arena_t *arena, size_t checks)
{
    for (record_t *record; checks > 0 && (record = STAILQ_FIRST(&arena->lent)); checks--) {
        STAILQ_REMOVE_HEAD(&arena->lent, link);
        /* A live extent's first page is always in use, since it holds the count of holders. */
        if (tt_memfd_is_hole(arena->fd, arena->share_start + record->range.start, 1)) {
            tt_map_remove(&arena->extents, &record->range);
            free(record);
        } else {
            STAILQ_INSERT_TAIL(&arena->lent, record, link);
        }
    }
}

static tutti_status_t place(tt_arena_t *arena, record_t *record)
{
    bool placed = false;

    for (int round = 0; round < 2 && !placed; round++) {
        reclaim(arena, round == 0 ? LENT_CHECKS : arena->extents.count);
        placed = tt_map_place(&arena->extents, &record->range, tt_page_bytes(), arena->share_bytes);
    }
    if (!placed)
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "%zu more bytes of shared memory exceed this rank's share of the file size "
                       "limit; raise ulimit -f",
                       (size_t)record->range.length);
    return tt_map_add(&arena->extents, &record->range) ? TUTTI_OK : tt_no_memory("shared memory");
}

/* The place stays taken until the pages are seen to be gone, since others may still hold it. */
static void lend(tt_host_t *host, uint64_t offset)
{
    tt_arena_t *arena = &host->arena;

    pthread_mutex_lock(&host->job->lock);

    tt_range_t *range = tt_map_find(&arena->extents, offset - arena->share_start, 1);
    STAILQ_INSERT_TAIL(&arena->lent, TT_CONTAINER(range, record_t, range), link);
    pthread_mutex_unlock(&host->job->lock);
}

tutti_status_t tt_host_create_extent(tt_host_t *host, size_t bytes, int holders,
                                     tt_extent_t *extent)
{
    tt_arena_t *arena = &host->arena;
    record_t *record = malloc(sizeof *record);

    if (!record)
        return tt_no_memory("shared memory");
    record->range.length = tt_round_up(bytes, tt_page_bytes());
    pthread_mutex_lock(&host->job->lock);

    tutti_status_t status = place(arena, record);
    pthread_mutex_unlock(&host->job->lock);
    if (status != TUTTI_OK) {
        free(record);
        return status;
    }

    tt_extent_t made = {arena->share_start + record->range.start, record->range.length, NULL};
    status = tt_memfd_map(arena->fd, made.offset, made.bytes, &made.base);
    if (status != TUTTI_OK) {
        lend(host, made.offset);
        return status;
    }
    atomic_store(holders_of(&made), holders);
    *extent = made;
    return TUTTI_OK;
}

void tt_host_release_extent(tt_host_t *host, tt_extent_t *extent)
{
    tt_extent_let_go(&host->arena, extent);
    munmap(extent->base, extent->bytes);
    if (extent->offset - host->arena.share_start < host->arena.share_bytes)
        lend(host, extent->offset);
}
