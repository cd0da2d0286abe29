/* What a communicator's engine tells the control thread about its waits. Only a wait that has given
 * its core away writes here, so a call whose peers are on time never does. */
#ifndef TT_CONTROL_ACTIVITY_H
#define TT_CONTROL_ACTIVITY_H

#include <pthread.h>
#include <stdatomic.h>

#include "util/base.h"

#define TT_NOBODY (-1)
#define TT_NOTED_WAITS 4
#define TT_DELAY_PEERS 32

/* What a rank waits in. */
typedef struct {
    uint64_t call;      /* a collective's number, or 0 */
    int peer;           /* outside collectives: whom it waits for, or TT_NOBODY for anyone */
    bool has_other_tag; /* a message from that peer has come, but with another tag */
    char what[160];     /* outside collectives: "a receive from rank 0 with tag 5" */
} tt_wait_t;

typedef struct {
    const void *request;
    double idle_since; /* a tt_run_time() */
    tt_wait_t wait;
} tt_noted_wait_t;

/* How long a rank has waited, and for which job ranks it has waited longest. It starts zeroed. */
typedef struct {
    double total;
    int count;
    struct {
        int rank;
        double seconds;
    } peers[TT_DELAY_PEERS];
} tt_delays_t;

typedef struct {
    _Atomic uint64_t ended_requests;
    pthread_mutex_t lock; /* for the rest; held only to copy, and no other is taken under it */
    double noted_at;
    int wait_count;
    tt_noted_wait_t waits[TT_NOTED_WAITS];
    tt_delays_t delays;
} tt_activity_t;

/* With TT_NOBODY, the time counts only towards the total. */
void tt_delays_add(tt_delays_t *delays, int job_rank, double seconds);
void tt_delays_merge(tt_delays_t *delays, const tt_delays_t *more);

#endif
