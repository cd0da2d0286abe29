/* Decides whether a caller's memory is registered or copied.
 *
 * UCX's cache replaces registrations that overlap by their union, and pins all of that afresh. A
 * program that goes through one array piece by piece would so pin it again for every piece. Hence
 * Tutti remembers the regions that it has registered, and copies instead of growing a large
 * one until the copies have cost as much as growing it would. It then never pins more than twice
 * the bytes that it moves, and memory that is used again and again still ends up registered.
 *
 * This is only a guess at what UCX holds, since the program may have unmapped a region. A wrong
 * guess costs time, and nothing else. The job's lock guards it. */
#ifndef TT_TRANSPORT_UCP_REGIONS_H
#define TT_TRANSPORT_UCP_REGIONS_H

#include "ucx_transport/ucp/pinning.h"

#define TT_REMEMBERED_REGIONS 4096 /* then all are forgotten */

typedef struct {
    uintptr_t start, end;
    uint64_t reading; /* of tt_pinning_t, under which it was granted */
} tt_region_t;

typedef struct {
    tt_region_t list[TT_REMEMBERED_REGIONS]; /* by address; none overlap */
    size_t count;
    size_t copied_bytes;
} tt_regions_t;

/* Whether to register that buffer, for a transfer of `moved` of its bytes. */
bool tt_regions_admit(tt_regions_t *regions, tt_pinning_t *pinning, const void *data, size_t bytes,
                      size_t moved);

#endif
