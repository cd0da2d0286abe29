/* One collective call with seeded inputs, checked against a serial reference.
 *
 * Every rank passes the same case_t. What differs between ranks follows from the seed. */
#ifndef TEST_CASE_H
#define TEST_CASE_H

#include "collectives/support/elements.h"

#define CASE_MAX_RANKS 128

typedef enum { ON_NO_RANK, ON_ALL_RANKS, ON_SOME_RANKS } ranks_t;

typedef enum {
    MEMORY_ORDINARY,
    MEMORY_ALLOCATED,  /* tutti_mem_alloc */
    MEMORY_HEAP,       /* from tutti_alloc */
    MEMORY_REGISTERED, /* tutti_mem_register */
    MEMORY_READ_ONLY,  /* a mapping; an input that is not in place cannot be written */
    MEMORY_MIXED       /* each buffer of each rank takes one of the above */
} memory_t;

/* What float reductions are given. */
typedef enum {
    FLOATS_EXACT,   /* the same result in any order, on up to 14 ranks; NaN, infinity and -0 too */
    FLOATS_ROUNDED, /* the result depends on the order, and may be 2 ulp a rank off */
    FLOATS_TREE     /* the same inputs, and the result must have reproducible mode's bits */
} floats_t;

typedef struct {
    tutti_collective_t collective;
    size_t count; /* for a v variant, the largest; its ranges are uneven, empty and gapped */
    tutti_type_t type;
    tutti_op_t op;
    int root;
    bool scatter_buffers; /* a scatter calls tutti_scatter_buffers */
    ranks_t in_place;     /* ignored where the collective has no such form */
    ranks_t nonblocking;
    ranks_t odd_offset; /* buffers have no more than their element's alignment */
    memory_t memory;
    floats_t floats;
    uint64_t seed;
} case_t;

/* Runs the case. Ends the rank unless its output is right and no other byte has changed. */
void run_case(tutti_comm_t *comm, case_t c);

/* A valid case whose blocks have at most max_bytes, or one element. Needs add_user_ops. */
case_t random_case(tutti_collective_t collective, int size, size_t max_bytes, uint64_t seed);

/* Runs `rounds` random cases of every collective. */
void run_random_cases(tutti_comm_t *comm, int rounds, size_t max_bytes, uint64_t seed);

/* The text stays until this thread's next call. */
const char *describe_case(const case_t *c);

/* A well-mixed word that depends on all three arguments. */
uint64_t draw(uint64_t seed, uint64_t a, uint64_t b);

/* ---- The steps of run_case, for tests that overlap calls or expect errors ---- */

typedef struct trial trial_t;

/* This and trial_free are collective if the case's memory is allocated or mixed. *result must be
 * freed whatever the status. */
tutti_status_t trial_prepare(tutti_comm_t *comm, case_t c, trial_t **result);
tutti_status_t trial_free(trial_t *trial);

/* Makes the call. */
tutti_status_t trial_start(trial_t *trial, tutti_request_t **request);

/* Makes the call, blocking or not as the case says, and waits for it. */
tutti_status_t trial_run(trial_t *trial);

const void *trial_send_buffer(const trial_t *trial);
const void *trial_recv_buffer(const trial_t *trial);

/* A hash of the output's bits. Call it before the checks, which wipe the buffers. */
uint64_t trial_digest(const trial_t *trial);

/* After TUTTI_OK: checks the output, and then as trial_check_bounds. */
void trial_check(trial_t *trial);

/* After any status: checks that only the output has changed. */
void trial_check_bounds(trial_t *trial);

#endif
