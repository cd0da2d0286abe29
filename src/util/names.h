/* Facts about the public enums. */
#ifndef TT_UTIL_NAMES_H
#define TT_UTIL_NAMES_H

#include <tutti.h>

#define TT_TYPE_COUNT (TUTTI_FLOAT64_LOC + 1)
#define TT_OP_COUNT (TUTTI_MAXLOC + 1)
#define TT_COLLECTIVE_COUNT (TUTTI_SCATTERV + 1)

static inline bool tt_type_is_float(tutti_type_t type)
{
    return type >= TUTTI_FLOAT16 && type <= TUTTI_FLOAT64;
}

/* A complex number, or a value with its location. */
static inline bool tt_type_is_pair(tutti_type_t type)
{
    return type >= TUTTI_COMPLEX64 && type <= TUTTI_FLOAT64_LOC;
}

static inline size_t tt_type_size(tutti_type_t type)
{
    static const uint8_t sizes[TT_TYPE_COUNT] = {1, 1, 2, 2, 4,  4, 8,  8, 2,
                                                 2, 4, 8, 8, 16, 8, 16, 8, 16};
    unsigned record_bytes = (unsigned)type - TUTTI_FIRST_RECORD;

    if ((unsigned)type < TT_TYPE_COUNT)
        return sizes[type];
    return record_bytes <= TUTTI_MAX_RECORD_BYTES ? record_bytes : 0;
}

static inline size_t tt_type_alignment(tutti_type_t type)
{
    return type >= TUTTI_FIRST_RECORD ? 1 : tt_type_size(type) >> tt_type_is_pair(type);
}

static inline bool tt_op_is_logical(tutti_op_t op)
{
    return op == TUTTI_LAND || op == TUTTI_LOR || op == TUTTI_LXOR;
}

static inline bool tt_collective_reduces(tutti_collective_t collective)
{
    return collective == TUTTI_ALLREDUCE || collective == TUTTI_REDUCE_SCATTER ||
           collective == TUTTI_REDUCE_SCATTERV || collective == TUTTI_REDUCE ||
           collective == TUTTI_SCAN || collective == TUTTI_EXSCAN;
}

static inline bool tt_collective_has_root(tutti_collective_t collective)
{
    return collective == TUTTI_BROADCAST || collective == TUTTI_REDUCE ||
           collective == TUTTI_GATHER || collective == TUTTI_SCATTER ||
           collective == TUTTI_GATHERV || collective == TUTTI_SCATTERV;
}

/* Whether a block's count is known only to its sender and its receiver. Then no choice may depend
 * on the counts, and no other rank can pass a block on. */
static inline bool tt_collective_has_private_counts(tutti_collective_t collective)
{
    return collective == TUTTI_ALLTOALLV || collective == TUTTI_GATHERV ||
           collective == TUTTI_SCATTERV;
}

/* Whether the data is one block for each rank, as opposed to one vector. */
static inline bool tt_collective_is_per_rank(tutti_collective_t collective)
{
    return (collective >= TUTTI_ALLGATHER && collective <= TUTTI_REDUCE_SCATTERV) ||
           (collective >= TUTTI_GATHER && collective <= TUTTI_ALLTOALL) ||
           tt_collective_has_private_counts(collective);
}

/* Whether a rank that ends the call has heard, directly or not, from every other. */
static inline bool tt_collective_synchronizes(tutti_collective_t collective)
{
    return collective <= TUTTI_REDUCE_SCATTERV || collective == TUTTI_ALLTOALL ||
           collective == TUTTI_ALLTOALLV || collective == TUTTI_BARRIER;
}

#endif
