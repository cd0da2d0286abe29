/* One entry of a thread's queue. */
#ifndef TT_HCCL_TASK_H
#define TT_HCCL_TASK_H

#include "hccl/memory.h"

#define TT_HCCL_TASK_TEXT_BYTES (HCCL_MAX_DESCRIPTION + 64)

typedef enum {
    TT_TASK_COPY,
    TT_TASK_REDUCE,
    TT_TASK_READ,
    TT_TASK_READ_REDUCE,
    TT_TASK_WRITE,
    TT_TASK_THREAD_RECORD,
    TT_TASK_THREAD_WAIT,
    TT_TASK_CHANNEL_RECORD,
    TT_TASK_CHANNEL_WAIT,
    TT_TASK_BEGIN,
    TT_TASK_END,
    TT_TASK_ALLREDUCE,
    TT_TASK_ALLGATHER,
    TT_TASK_REDUCE_SCATTER,
    TT_TASK_REDUCE_SCATTERV,
    TT_TASK_BROADCAST,
    TT_TASK_SEND,
    TT_TASK_RECV
} tt_hccl_task_kind_t;

/* The call that made a task. */
typedef struct {
    const char *function;
    const void *return_address;
} tt_hccl_site_t;

/* For use in the body of a public function. */
#define TT_HCCL_SITE ((tt_hccl_site_t){__func__, __builtin_return_address(0)})

typedef struct tt_hccl_checked tt_hccl_checked_t;

typedef struct tt_hccl_task {
    tt_hccl_task_kind_t kind;
    tt_hccl_site_t site;

    void *dst;
    const void *src;
    size_t dst_size; /* of the device memory at dst; 0 if it is host memory or unused */
    size_t src_size;
    size_t count; /* bytes, for a task that has no type */
    tutti_type_t type;
    tutti_op_t op;

    ChannelHandle channel;
    size_t offset; /* in the peer's buffer */
    ThreadHandle target;
    uint32_t notify;
    uint32_t timeout;
    tt_hccl_notify_t *gives; /* what it records, if anything */
    tt_hccl_notify_t *takes; /* what it waits for; a begin's two stages follow from its turn */

    int peer;          /* or the root */
    uint64_t turn;     /* a begin's or an end's: how many operators come before its own */
    char *description; /* a begin's; owned */
    size_t *blocks;    /* every rank's count, then every rank's displacement; owned */

    /* The queue's own. */
    struct tt_hccl_task *next;
    tt_hccl_region_t *dst_region;
    tt_hccl_region_t *src_region;
    tt_hccl_checked_t *checked; /* under TUTTI_HCCL_CHECK; owned */
    bool awaited;               /* a host thread waits for its end */
} tt_hccl_task_t;

/* Runs on `thread`, without the lock. */
HcclResult tt_hccl_run(ThreadHandle thread, const tt_hccl_task_t *task);

/* With the lock held. Whether the operators before this begin have ended. */
bool tt_hccl_has_turn(ThreadHandle thread, const tt_hccl_task_t *task);

/* Collective, without the lock. Ends the communicator unless all ranks give the same text. `thread`
 * is the one that runs the call, or NULL for the host. */
HcclResult tt_hccl_compare_call(HcclComm comm, ThreadHandle thread, const char *description);

/* For reports and the timeline. */
const char *tt_hccl_task_name(const tt_hccl_task_t *task);
void tt_hccl_describe(const tt_hccl_task_t *task, char text[TT_HCCL_TASK_TEXT_BYTES]);

#endif
