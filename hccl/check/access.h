/* Judges an access against the earlier ones, on the rank that owns the memory. */
#ifndef TT_HCCL_CHECK_ACCESS_H
#define TT_HCCL_CHECK_ACCESS_H

#include "hccl/check/state.h"

/* Collective. */
HcclResult tt_hccl_serve_accesses(HcclComm comm);

/* Both run without the lock, before the access is made. `clock` is that of its actor. */

/* `region` is NULL for host memory. */
HcclResult tt_hccl_check_local(HcclComm comm, tt_hccl_region_t *region,
                               const tt_hccl_access_t *access, const tt_hccl_clock_t *clock);

/* The range holds offsets in the peer's buffer. */
HcclResult tt_hccl_check_remote(HcclComm comm, int peer, const tt_hccl_access_t *access,
                                const tt_hccl_clock_t *clock);

#endif
