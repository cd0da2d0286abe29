/* Bounce buffers: memory of Tutti's own for UCX to work on. Each is made and registered once, and
 * the one that was used last is taken first, since it is still in the cache. */
#include <stdlib.h>
#include <sys/mman.h>

#include "ucx_transport/ucp/worker.h"

/* Beyond this, a transfer gets only the one buffer without which it could not go on. */
#define BUDGET (8 * TT_MIB)

static size_t bytes_of(int size_class)
{
    return TT_SMALLEST_BOUNCE << size_class;
}

static void free_bounce(tt_worker_t *worker, tt_bounce_t *bounce)
{
    tt_memh_drop(worker, bounce->memh);
    munmap(bounce->data, bytes_of(bounce->size_class));
    free(bounce);
}

static TT_COLD tutti_status_t add(tt_worker_t *worker, int size_class)
{
    tt_bounce_t *bounce = calloc(1, sizeof *bounce);
    char *data = bounce ? mmap(NULL, bytes_of(size_class), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                        : MAP_FAILED;

    if (data == MAP_FAILED) {
        free(bounce);
        return tt_no_memory("a bounce buffer");
    }
    bounce->size_class = size_class;
    bounce->data = data;

    tutti_status_t status = tt_memh_map(worker, data, bytes_of(size_class), &bounce->memh);
    if (status == TUTTI_OK)
        SLIST_INSERT_HEAD(&worker->bounces.free[size_class], bounce, link);
    else
        free_bounce(worker, bounce);
    return status;
}

/* The lock's holder is the only writer. */
static void count_in_use(tt_bounce_pool_t *pool, size_t change)
{
    size_t bytes = atomic_load_explicit(&pool->bytes_in_use, memory_order_relaxed);

    atomic_store_explicit(&pool->bytes_in_use, bytes + change, memory_order_relaxed);
}

tutti_status_t tt_bounce_take(tt_worker_t *worker, size_t bytes, tt_bounce_t **bounce)
{
    tt_bounce_pool_t *pool = &worker->bounces;
    int size_class = 0;

    TT_ASSERT(bytes <= TT_LARGEST_BOUNCE);
    while (bytes_of(size_class) < bytes)
        size_class++;
    if (TT_UNLIKELY(SLIST_EMPTY(&pool->free[size_class])))
        TT_TRY(add(worker, size_class));
    *bounce = SLIST_FIRST(&pool->free[size_class]);
    SLIST_REMOVE_HEAD(&pool->free[size_class], link);
    count_in_use(pool, bytes_of(size_class));
    return TUTTI_OK;
}

void tt_bounce_give_back(tt_worker_t *worker, tt_bounce_t *bounce)
{
    if (!bounce)
        return;
    SLIST_INSERT_HEAD(&worker->bounces.free[bounce->size_class], bounce, link);
    count_in_use(&worker->bounces, -bytes_of(bounce->size_class));
}

bool tt_bounce_to_spare(const tt_worker_t *worker)
{
    return atomic_load_explicit(&worker->bounces.bytes_in_use, memory_order_relaxed) < BUDGET;
}

void tt_bounces_free(tt_worker_t *worker)
{
    for (int size_class = 0; size_class < TT_BOUNCE_CLASSES; size_class++) {
        tt_bounce_t *bounce = SLIST_FIRST(&worker->bounces.free[size_class]);

        SLIST_INIT(&worker->bounces.free[size_class]);
        for (tt_bounce_t *next; bounce; bounce = next) {
            next = SLIST_NEXT(bounce, link);
            free_bounce(worker, bounce);
        }
    }
}
