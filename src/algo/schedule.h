/* A schedule is what one rank does in one collective, as data: the engine runs it, the checker
 * proves it and the simulator times it.
 *
 * Blocks. The data is `blocks` blocks, which may be uneven or empty. Where each rank has a share
 * (tt_collective_is_per_rank), block r is rank r's share, or what goes to or comes from rank r in
 * an alltoall; a buffer that holds one share alone holds only the block of this rank. Otherwise the
 * algorithm says into how many near-equal blocks the vector is cut. In place, the input and the
 * output of a block are the same memory.
 *
 * Slices. The engine runs the schedule once for each slice: the same range of elements in every
 * block. In pipeline step t it goes through the actions in order, and starts each on slice t -
 * stage. An action starts once it has ended its own previous slice and its dependencies have ended
 * this one; until then, no later action starts. Actions end in any order. A send may not end before
 * its receive has started. Messages between two ranks arrive in order, so both ends of a message
 * give it the same stage. Slice s uses copy s % (stages + 1) of the scratch slots. */
#ifndef TT_ALGO_SCHEDULE_H
#define TT_ALGO_SCHEDULE_H

#include "util/error.h"

/* A receive from another host depends on the one this many before it. UCX searches all posted
 * receives for each message that arrives, and each of them may hold a bounce buffer. */
#define TT_REMOTE_RECEIVES 64

typedef enum { TT_INPUT, TT_OUTPUT, TT_SCRATCH } tt_buffer_t;

typedef struct {
    tt_buffer_t buffer;
    int block; /* in scratch, the block whose length the slot takes */
    int slot;  /* in scratch only */
} tt_place_t;

typedef enum {
    TT_SEND,        /* from */
    TT_RECV,        /* to = incoming */
    TT_RECV_REDUCE, /* to = from op incoming, or incoming op from */
    TT_COPY,        /* to = from */
    TT_REDUCE,      /* to = from op other */
    TT_WIDEN,       /* to = from, 16-bit floats to float32 */
    TT_FINISH,      /* to = from, divided for AVG and rounded to 16 bits if it was widened */
} tt_action_kind_t;

/* One block of an action. `to` may be `from` or `other`. */
typedef struct {
    tt_place_t to, from, other;
} tt_piece_t;

/* All the pieces of a send or a receive travel as one message, which may have none. */
typedef struct {
    tt_action_kind_t kind;
    int peer;
    int stage;
    bool incoming_first;
    int first_piece, piece_count;
    int first_dependency, dependency_count;
    /* Of a send: the first of a row of sends that carry the same data. That one counts how many of
     * them stay on this host. */
    int original, readers;
} tt_action_t;

typedef struct {
    tt_action_t *actions;
    int action_count;
    tt_piece_t *pieces;
    int piece_count;
    /* Earlier actions on the same memory; of an empty send, empty receives; and see
     * TT_REMOTE_RECEIVES. */
    int *dependencies;
    int blocks;
    int scratch_slots;
    int stages; /* the highest stage plus 1 */
} tt_schedule_t;

#define TT_MAX_DEPTH 3

/* The ranks, cut into equal parts that each lie inside a host. */
typedef struct {
    int count;
    const int *part_of; /* by rank; numbered from 0, by their lowest rank */
} tt_partition_t;

/* Who is where. Every rank holds the same one. */
typedef struct {
    int size;
    int hosts;
    const int *host_of; /* numbered from 0, by their lowest rank */
    int hierarchy;      /* the setting */
    int depth;
    tt_partition_t domains[TT_MAX_DEPTH]; /* the narrowest first; each lies inside the next */
} tt_topology_t;

/* Everything that a schedule depends on. Its messages do not depend on in_place, in which ranks may
 * differ. */
typedef struct {
    tutti_collective_t collective;
    int rank;
    int root;
    int source, destination; /* of a permutation */
    bool in_place;
    bool ordered; /* reduce in the one documented tree over ranks, lower ranks on the left */
    bool widened; /* widen the input, work in float32 scratch, and finish into the output */
    bool divided; /* finish the output, for AVG */
} tt_shape_t;

/* Whether this rank's input, or output, holds that block. */
bool tt_has_input(const tt_shape_t *shape, int block);
bool tt_has_output(const tt_shape_t *shape, int block);

typedef struct tt_algorithm tt_algorithm_t;

const char *tt_algorithm_name(const tt_algorithm_t *algorithm);

/* Fails only for want of memory. */
tutti_status_t tt_schedule_build(const tt_algorithm_t *algorithm, const tt_topology_t *topology,
                                 const tt_shape_t *shape, tt_schedule_t *schedule);
void tt_schedule_free(tt_schedule_t *schedule);

#endif
