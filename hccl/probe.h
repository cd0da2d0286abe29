/* What one rank can ask another about its stalled threads. The answer comes from libtutti's thread
 * for actions, so the other rank's program takes no part. */
#ifndef TT_HCCL_PROBE_H
#define TT_HCCL_PROBE_H

#include "hccl/notify.h"
#include "hccl/task.h"

#define TT_HCCL_ANY_RANK UINT32_MAX

/* A wait ends once `rank` has made `count` records of the notify `id` for the rank `waiter`. */
typedef struct {
    uint32_t rank; /* TT_HCCL_ANY_RANK if each rank must */
    uint32_t waiter;
    uint32_t id;
    uint64_t count;
} tt_hccl_need_t;

typedef struct {
    bool is_stalled; /* if not, the rest is empty */
    tt_hccl_need_t need;
    char text[TT_HCCL_TASK_TEXT_BYTES];
} tt_hccl_wait_t;

typedef enum {
    TT_HCCL_COMING, /* it was made, or someone who is not stalled may make it */
    TT_HCCL_QUEUED, /* behind the stalled task of each of `threads` */
    TT_HCCL_ABSENT, /* not enqueued, and the host is synchronizing with `threads`, all stalled */
    TT_HCCL_NEVER   /* not enqueued, and the host is in HcclCommDestroy */
} tt_hccl_outlook_t;

/* Where the record that a wait needs could come from. */
typedef struct {
    tt_hccl_outlook_t outlook;
    bool threads[TT_HCCL_THREAD_IDS];
} tt_hccl_source_t;

/* Collective. Makes this rank answer. */
HcclResult tt_hccl_serve_probes(HcclComm comm);

/* All three run without the lock, and take this rank too. A rank that cannot be asked counts as one
 * that is making progress. */

tt_hccl_wait_t tt_hccl_probe_wait(HcclComm comm, uint32_t rank, uint32_t thread);
tt_hccl_source_t tt_hccl_probe_source(HcclComm comm, tt_hccl_need_t need);

/* Marks that rank's stalled threads as reported. False if `thread` was so already. */
bool tt_hccl_claim_report(HcclComm comm, uint32_t rank, uint32_t thread);

#endif
