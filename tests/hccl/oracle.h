/* Decides by brute force whether a program has a race. It shares nothing with TUTTI_HCCL_CHECK: it
 * takes the list of primitives, closes the graph of their order, and compares all pairs. */
#ifndef TEST_HCCL_ORACLE_H
#define TEST_HCCL_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_RANKS 8
#define MAX_STEPS 512 /* of a rank */

typedef struct {
    uint32_t rank; /* that owns the memory */
    uintptr_t begin;
    uintptr_t end;
} span_t;

typedef struct {
    enum { MOVE, REDUCE, RECORD, WAIT } kind;
    uintptr_t thread;
    span_t from;
    span_t to;
    /* These four name a notify. One thread records it, and one waits for it. */
    uint32_t recorder;
    uint32_t waiter;
    uintptr_t target; /* 0 on a channel */
    uint32_t index;
} step_t;

typedef struct {
    uint32_t ranks;
    uint32_t counts[MAX_RANKS];
    step_t steps[MAX_RANKS][MAX_STEPS];
} program_t;

/* Without the given step, which may be past the rank's last. */
bool has_race(const program_t *program, uint32_t dropped_rank, uint32_t dropped_step);

#endif
