/* Which bytes of device memory nothing has written: one bit for each. */
#ifndef TT_HCCL_CHECK_UNWRITTEN_H
#define TT_HCCL_CHECK_UNWRITTEN_H

#include "hccl/check/shadow.h"

/* Fills a new allocation with a pattern. The HCCL buffer stays as it is, zero and untouched. */
HcclResult tt_hccl_watch_region(tt_hccl_region_t *region);

/* These two need the lock. */

void tt_hccl_mark_written(tt_hccl_region_t *region, tt_hccl_range_t range);

/* The first unwritten stretch of the range; empty if there is none. */
tt_hccl_range_t tt_hccl_find_unwritten(tt_hccl_region_t *region, tt_hccl_range_t range);

#endif
