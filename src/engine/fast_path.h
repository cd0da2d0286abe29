/* A schedule as a straight list of steps, which a small blocking call runs without a request. The
 * steps name blocks and not bytes, so one list serves every count, type and operator. Whatever is
 * unusual (a late peer, a full channel, a wrong signature) stops it, and the executor takes over
 * from there. */
#ifndef TT_ENGINE_FAST_PATH_H
#define TT_ENGINE_FAST_PATH_H

#include "engine/operation.h"
#include "ucx_transport/link.h"

#define TT_FAST_PATH_STEPS 32

typedef struct {
    uint32_t buffer : 2, index : 30; /* of the first block, or in scratch of the first slot */
} tt_operand_t;

typedef struct {
    tt_peer_t *peer; /* NULL in a local step */
    uint8_t kind;    /* a tt_action_kind_t */
    uint8_t action;
    bool incoming_first;
    uint32_t block, blocks; /* the run of blocks whose length it has */
    tt_operand_t to, from, other;
} tt_fast_step_t;

typedef struct {
    int step_count; /* -1 if the schedule has no fast path */
    int blocks;
    tt_fast_step_t steps[TT_FAST_PATH_STEPS];
} tt_fast_path_t;

void tt_fast_path_make(const tt_schedule_t *schedule, const tt_shape_t *shape,
                       tt_transport_t *transport, tt_fast_path_t *path);

/* Returns how many of the steps it made. `scratch` has TT_SHORT_BYTES for each slot. */
int tt_fast_path_run(const tt_fast_path_t *path, const tt_operation_t *operation, char *scratch,
                     unsigned spins);

#endif
