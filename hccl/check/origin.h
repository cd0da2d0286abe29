/* A task as the check remembers it, and as reports name it. Plain data that can go to a peer. */
#ifndef TT_HCCL_CHECK_ORIGIN_H
#define TT_HCCL_CHECK_ORIGIN_H

#include "hccl/task.h"

#define TT_HCCL_SITE_BYTES 112

typedef struct {
    uint64_t time;
    uint32_t actor;
    char text[276];
} tt_hccl_origin_t;

/* "FUNCTION at FILE+0xADDRESS", in the form that addr2line takes. Call it without the lock. */
void tt_hccl_describe_site(tt_hccl_site_t site, char text[TT_HCCL_SITE_BYTES]);

#endif
