/* Clock, randomness, memory and threads. */
#ifndef TT_UTIL_SYSTEM_H
#define TT_UTIL_SYSTEM_H

#include <pthread.h>
#include <time.h>

#include "util/error.h"

/* CLOCK_MONOTONIC, in seconds. */
static inline double tt_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The clock of timeouts: seconds for which this process has run. A long gap between two readings
 * is taken for a stop (SIGSTOP, a debugger) and left out, so a wait must read it at least every
 * TT_LONGEST_SLEEP. */
double tt_run_time(void);
#define TT_LONGEST_SLEEP 0.5

/* Negative values become 0, and infinity about 30 years. */
struct timespec tt_timespec(double seconds);

/* A condition variable whose deadlines are tt_now() values. */
void tt_cond_init(pthread_cond_t *cond);
void tt_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double deadline);

tutti_status_t tt_random(void *bytes, size_t count);

/* Like calloc, for a large struct that stays mostly unused: only the pages written to count. */
void *tt_calloc_sparse(size_t bytes);

/* The thread blocks every signal, so that the host program's handlers run on its own threads.
 * It has the caller's floating-point mode, but no traps. */
tutti_status_t tt_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                               void *argument);

#endif
