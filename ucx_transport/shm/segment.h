/* Memory that the ranks of a host share. It is a memfd: /dev/shm does not limit it, it has no name
 * to leave behind, and mapping it takes no UCX endpoint. */
#ifndef TT_TRANSPORT_SHM_SEGMENT_H
#define TT_TRANSPORT_SHM_SEGMENT_H

#include "util/error.h"

/* What another process needs to map the segment, until its maker withdraws the offer. */
typedef struct {
    uint64_t name; /* 0: no offer */
    int32_t pid;
    int32_t fd;
} tt_segment_handle_t;

typedef struct {
    char *base; /* NULL if nothing is mapped */
    size_t bytes;
} tt_segment_t;

tutti_status_t tt_segment_create(size_t bytes, tt_segment_t *segment, tt_segment_handle_t *offer);
tutti_status_t tt_segment_attach(const tt_segment_handle_t *offer, size_t bytes,
                                 tt_segment_t *segment);
void tt_segment_handle_close(tt_segment_handle_t *offer);

/* Zeroed memory that no other process sees. */
tutti_status_t tt_segment_create_private(size_t bytes, tt_segment_t *segment);

void tt_segment_unmap(tt_segment_t *segment);

#endif
