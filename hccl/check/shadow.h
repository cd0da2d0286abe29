/* The accesses to this rank's memory that a later one could race with. */
#ifndef TT_HCCL_CHECK_SHADOW_H
#define TT_HCCL_CHECK_SHADOW_H

#include <sys/queue.h>

#include "hccl/check/origin.h"

typedef enum { TT_HCCL_READS, TT_HCCL_WRITES, TT_HCCL_REDUCES } tt_hccl_mode_t;

typedef struct {
    uintptr_t begin;
    uintptr_t end;
} tt_hccl_range_t;

static inline tt_hccl_range_t tt_hccl_range(const void *address, size_t size)
{
    return (tt_hccl_range_t){(uintptr_t)address, (uintptr_t)address + size};
}

typedef struct {
    tt_hccl_range_t range;
    tt_hccl_mode_t mode;
    tt_hccl_origin_t origin;
} tt_hccl_access_t;

typedef struct {
    struct tt_hccl_track *tracks;
    TAILQ_HEAD(, tt_hccl_entry) by_age;
    size_t count;
} tt_hccl_shadow_t;

void tt_hccl_shadow_init(tt_hccl_shadow_t *shadow);
void tt_hccl_shadow_free(tt_hccl_shadow_t *shadow);

/* Gets an access of another actor that conflicts, cut down to the bytes that both touch. */
typedef void (*tt_hccl_conflict_fn)(const tt_hccl_access_t *earlier, void *context);

/* Of each actor that read, wrote or reduced these bytes, only the latest such access is given: what
 * follows that one follows the others too. */
void tt_hccl_shadow_conflicts(const tt_hccl_shadow_t *shadow, const tt_hccl_access_t *access,
                              tt_hccl_conflict_fn found, void *context);

/* The access must follow all that it conflicts with. Beyond HCCL_MAX_CHECKED_RANGES, the oldest
 * access is forgotten. */
HcclResult tt_hccl_shadow_add(tt_hccl_shadow_t *shadow, const tt_hccl_access_t *access);

/* For memory that changes hands. */
void tt_hccl_shadow_forget(tt_hccl_shadow_t *shadow, tt_hccl_range_t range);

#endif
