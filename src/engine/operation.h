/* One collective call, as the executor and the fast path see it. */
#ifndef TT_ENGINE_OPERATION_H
#define TT_ENGINE_OPERATION_H

#include "engine/plan.h"

/* Where the blocks of one of the caller's buffers are. */
typedef struct {
    char *base;
    bool single;           /* it holds this rank's block alone */
    char *const *blocks;   /* if not NULL, each block's address */
    const size_t *lengths; /* if not NULL, each block's elements */
} tt_layout_t;

typedef struct {
    tt_plan_t plan;
    tt_layout_t layouts[2]; /* TT_INPUT and TT_OUTPUT */
    size_t count;           /* of the vector, or of the largest share */
    uint64_t signature;
} tt_operation_t;

#endif
