/* Times several variants of a call in alternating batches. A machine's speed drifts from one moment
 * to the next, so only times that were taken in turns give a fair ratio. */
#ifndef PERF_INTERLEAVE_H
#define PERF_INTERLEAVE_H

#include "perf/common/call.h"

typedef struct {
    perf_call_t call; /* prepared */
    bool unchecked;   /* it computes no result, as memcpy does not */
    double seconds;   /* of one call: the median over batches of the slowest rank's time */
    uint64_t wrong;
} perf_variant_t;

typedef struct {
    tutti_comm_t *comm;   /* on which the ranks compare their times */
    double seconds;       /* for each variant; slow calls take longer, to get enough batches */
    bool rewrite;         /* the input, before each call and off the clock */
    size_t longest_batch; /* in calls; 0 sets no limit */
} perf_timing_t;

/* Collective. Sets each variant's seconds, on whatever input its buffers hold. */
void perf_time_in_turns(const perf_timing_t *timing, perf_variant_t *variants, size_t count);

/* The same, but it fills the buffers first and checks the results afterwards. Where variants share
 * buffers, they are timed on the first one's input. */
void perf_time_and_check(const perf_timing_t *timing, perf_variant_t *variants, size_t count);

#endif
