/* Carries clocks from each record to the wait that it releases. */
#ifndef TT_HCCL_CHECK_ORDER_H
#define TT_HCCL_CHECK_ORDER_H

#include "hccl/check/state.h"

/* Collective. */
HcclResult tt_hccl_serve_records(HcclComm comm);

/* Without the lock, before the real record. Leaves the clock with the notify `id` of each rank. */
HcclResult tt_hccl_post_record(HcclComm comm, const int *ranks, size_t count, uint32_t id,
                               const tt_hccl_origin_t *origin, const tt_hccl_clock_t *clock);

/* Without the lock. `later`, whose clock this is, follows the conflict's earlier access only thanks
 * to this wait. That is a race if another record, also one yet to come, could have released it. */
HcclResult tt_hccl_rely_on_wait(HcclComm comm, tt_hccl_hop_t wait,
                                const tt_hccl_conflict_t *conflict, const tt_hccl_access_t *later,
                                const tt_hccl_clock_t *clock);

/* The rest needs the lock. */

/* After the real wait for a record of the rank `from`. Adds that record's clock to the waiter's. */
HcclResult tt_hccl_take_record(HcclComm comm, uint32_t from, uint32_t id,
                               const tt_hccl_origin_t *waiter, tt_hccl_clock_t *clock);

/* Adds a line to the text for each notify with records that nobody has waited for. */
void tt_hccl_append_unwaited(char *text, HcclComm comm);

void tt_hccl_free_records(HcclComm comm);

#endif
