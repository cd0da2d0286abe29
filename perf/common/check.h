/* Fills a call's buffers and checks its result. */
#ifndef PERF_CHECK_H
#define PERF_CHECK_H

#include "perf/common/call.h"

/* Writes the input that `seed` stands for, and poisons the output. */
void perf_fill(perf_call_t *call, unsigned seed);

/* Writes the last input again, as a program that computes between calls would. */
void perf_rewrite(const perf_call_t *call);

/* The wrong elements of this rank's output, for the input that `seed` stands for. */
uint64_t perf_count_wrong(const perf_call_t *call, unsigned seed);

/* Collective. Fills, makes the call once, and gives the wrong elements of all ranks together. */
uint64_t perf_check(perf_call_t *call, unsigned seed);

#endif
