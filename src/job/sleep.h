/* Where a job's threads sleep until something arrives. One of them, the leader, sleeps on the
 * doorbell and on UCX's descriptor. The others follow it on a condition variable, and it wakes them
 * all when it wakes, since it cannot tell whom the news is for. */
#ifndef TT_JOB_SLEEP_H
#define TT_JOB_SLEEP_H

#include <stdatomic.h>

#include "ucx_transport/transport.h"
#include "util/system.h"

/* Sleeps double in length. The first is short, because peers can miss a new request to ring. */
#define TT_FIRST_BACKOFF 200e-6
#define TT_LONGEST_BACKOFF 20e-3

typedef struct {
    tt_doorbell_t doorbell;
    tt_job_transport_t *transport;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    _Atomic uint64_t wakes;
    bool has_leader;
    bool leader_listens;
    int listening_followers;
} tt_sleep_t;

/* tt_sleep_free is due even if this fails. */
tutti_status_t tt_sleep_init(tt_sleep_t *sleep);
void tt_sleep_free(tt_sleep_t *sleep);

/* Call it before the last look for work. `listens` says that the thread also waits for what arrives
 * through the job's transport. */
uint64_t tt_sleep_prepare(tt_sleep_t *sleep, bool listens);

/* Returns at once if there has been a wake since `ticket` was given. Returns whether something
 * other than the clock ended it. */
bool tt_sleep(tt_sleep_t *sleep, uint64_t ticket, bool listens, double seconds);

void tt_sleep_wake_all(tt_sleep_t *sleep);

#endif
