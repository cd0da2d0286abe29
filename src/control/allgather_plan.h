/* Who sends what to whom in the control plane's allgather. Rank r talks only to r + 2^k and r -
 * 2^k.
 *
 * In Bruck's rounds every rank receives the whole table from afar, so the bytes into a host grow
 * with its ranks times those of the job. Where ranks share hosts, the table is instead gathered at
 * rank 0 and sent down a binomial tree, which enters most hosts only once. */
#ifndef TT_CONTROL_ALLGATHER_PLAN_H
#define TT_CONTROL_ALLGATHER_PLAN_H

#include "util/base.h"

/* The blocks begin with the sender's own, and go round the end of the table. */
typedef struct {
    bool is_send;
    int peer;
    int blocks;
} tt_allgather_step_t;

typedef struct {
    tt_allgather_step_t steps[2 * 32];
    int count;
} tt_allgather_plan_t;

/* Rank r is on host host_of[job_ranks[r]]. */
tt_allgather_plan_t tt_allgather_plan(int rank, int size, size_t block_bytes, const int *job_ranks,
                                      const int *host_of);

#endif
