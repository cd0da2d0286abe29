/* The operations that can be measured, and one call of one of them. */
#ifndef PERF_CALL_H
#define PERF_CALL_H

#include "perf/common/basics.h"

typedef struct perf_call perf_call_t;
typedef tutti_status_t (*perf_start_fn)(const perf_call_t *call, tutti_request_t **request);

/* Whose input a block of the output is made of. */
typedef enum {
    PERF_FROM_NOBODY,
    PERF_FROM_ALL,
    PERF_FROM_OWNER, /* block b comes from rank b */
    PERF_FROM_ROOT,
    PERF_FROM_UP_TO_SELF,
    PERF_FROM_BELOW_SELF,
    PERF_FROM_PREVIOUS,
    PERF_FROM_NEXT,
    PERF_FROM_SELF_AND_NEXT,
    PERF_FROM_PARTNER
} perf_origin_t;

enum {
    PERF_SEND_BLOCKS = 1 << 0, /* the buffer holds a block for each rank */
    PERF_RECV_BLOCKS = 1 << 1,
    PERF_UNEVEN = 1 << 2,
    PERF_REDUCES = 1 << 3,
    PERF_FROM_A_ROOT = 1 << 4,
    PERF_TO_A_ROOT = 1 << 5,
    PERF_IN_PLACE = 1 << 6,
    PERF_EXPOSES_SEND = 1 << 7, /* in a window */
    PERF_EXPOSES_RECV = 1 << 8,
    PERF_ROUND_TRIP = 1 << 9, /* between pairs of ranks; half of it is reported */
    PERF_BLOCKS = PERF_SEND_BLOCKS | PERF_RECV_BLOCKS,
    PERF_ROOTED = PERF_FROM_A_ROOT | PERF_TO_A_ROOT,
    PERF_ONE_SIDED = PERF_EXPOSES_SEND | PERF_EXPOSES_RECV
};

#define PERF_NO_COLLECTIVE TUTTI_COLLECTIVE_LIMIT

typedef struct {
    const char *name;
    perf_start_fn start;
    tutti_collective_t collective;
    perf_origin_t origin;
    unsigned traits;
} perf_operation_t;

extern const perf_operation_t perf_operations[];
extern const size_t perf_operation_count;

/* NULL if there is none of that name. */
const perf_operation_t *perf_find_operation(const char *typed);

/* nccl-tests' ratio of bus bandwidth to algorithm bandwidth. */
double perf_bus_factor(const perf_operation_t *operation, int ranks);

static inline bool perf_has(const perf_operation_t *operation, unsigned traits)
{
    return (operation->traits & traits) != 0;
}

typedef struct {
    char *send;
    char *recv;
    tutti_comm_t *owner;    /* NULL for ordinary memory */
    tutti_window_t *window; /* for a one-sided operation */
} perf_buffers_t;

/* All collective. Only a one-sided operation gets a window. */
perf_buffers_t perf_buffers_create(tutti_comm_t *comm, size_t bytes, bool registered);
void perf_buffers_create_window(perf_buffers_t *buffers, tutti_comm_t *comm, size_t bytes,
                                const perf_operation_t *operation);
void perf_buffers_destroy_window(perf_buffers_t *buffers);
void perf_buffers_destroy(perf_buffers_t *buffers);

struct perf_call {
    /* Set before perf_call_prepare. */
    const perf_operation_t *operation;
    tutti_comm_t *comm;
    tutti_type_t type;
    tutti_op_t op;
    int root;
    bool in_place;
    size_t offset; /* bytes into the buffers */

    /* Tutti's own, unless another implementation replaces them. */
    perf_start_fn start;
    perf_start_fn barrier;
    void (*drain)(const perf_call_t *call); /* if `start` only enqueues, waits for the queue */
    void *context;

    int rank;
    int size;
    size_t bytes; /* as nccl-tests counts them, in whole elements */
    size_t count; /* of the vector, or of the mean block */
    size_t *counts;
    size_t *displs;
    int *destinations;
    const void **send_blocks;
    char *send;
    char *recv;
    size_t send_count;
    size_t recv_count;
    tutti_window_t *window;
    char *input; /* one period of this rank's input */
    char *fresh; /* the mapping that perf_call_renew made, or NULL */
    size_t fresh_bytes;
};

void perf_call_prepare(perf_call_t *call, const perf_buffers_t *buffers, size_t bytes);
void perf_call_release(perf_call_t *call);

/* Moves the call to newly mapped pages, which nothing has registered yet. */
void perf_call_renew(perf_call_t *call);

/* The elements of block `block` as rank `rank` holds it. */
size_t perf_block_count(const perf_call_t *call, int rank, int block);

/* The collective's algorithm, or "-"; an error if a forced one cannot serve the call. */
tutti_status_t perf_call_algorithm(const perf_call_t *call, const char **algorithm);

static inline int perf_next_rank(const perf_call_t *call)
{
    return call->rank + 1 < call->size ? call->rank + 1 : 0;
}

static inline int perf_previous_rank(const perf_call_t *call)
{
    return (call->rank > 0 ? call->rank : call->size) - 1;
}

#endif
