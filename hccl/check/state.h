/* What the files of the check share. The communicator's lock guards all of it. */
#ifndef TT_HCCL_CHECK_STATE_H
#define TT_HCCL_CHECK_STATE_H

#include "hccl/check/clock.h"
#include "hccl/check/shadow.h"

struct tt_hccl_checker {
    /* By thread id, and last the host's. A thread's changes only while that thread runs a task, so
     * it may read its own without the lock. */
    tt_hccl_clock_t clocks[TT_HCCL_ACTORS_PER_RANK];
    tt_hccl_clock_t last_operator; /* at its end */
    uint64_t host_time;
    char open_operator[112]; /* in words */
    tt_hccl_shadow_t shadow;
    void *notifies; /* a search tree, which order.c keeps */
};

struct tt_hccl_checked {
    tt_hccl_origin_t origin;
    tt_hccl_clock_t host; /* what the host knew when it enqueued the task */
    char site[TT_HCCL_SITE_BYTES];
};

/* Two accesses to the same bytes, at least one of which changes them. */
typedef struct {
    tt_hccl_access_t earlier;
    char place[100];
} tt_hccl_conflict_t;

/* What goes to a peer. The clock's ticks follow it. */
typedef struct {
    tt_hccl_access_t access;     /* a record has only the origin */
    uint32_t notify;             /* a record's id, or a hop's key */
    tt_hccl_conflict_t conflict; /* that relies on the hop; empty for a record or an access */
} tt_hccl_request_t;

/* Without the lock. Runs an action on `count` ranks, and gives their answers. */
HcclResult tt_hccl_check_ask(HcclComm comm, const char *action, const int *ranks, size_t count,
                             const tt_hccl_request_t *request, const tt_hccl_clock_t *clock,
                             void *answers, size_t answer_size);

/* The clock in the argument of such an action. */
tt_hccl_clock_t tt_hccl_clock_of_request(const tutti_action_run_t *run);

/* Sets the error, which begins with the word "race". */
HcclResult tt_hccl_report_race(const tt_hccl_conflict_t *conflict, const tt_hccl_access_t *later,
                               const char *reason);

#endif
