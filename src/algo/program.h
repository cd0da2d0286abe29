/* The builder's insides. builder.c records steps on values that are written once, placement.c gives
 * each value a place, and schedule.c writes out the actions and their dependencies. */
#ifndef TT_ALGO_PROGRAM_H
#define TT_ALGO_PROGRAM_H

#include <setjmp.h>

#include "algo/builder.h"

/* Value 0 is no value. */
#define TT_UNSET 0

/* The order within a round. Copies of the input overlap the sends. */
typedef enum {
    TT_PHASE_WIDEN,
    TT_PHASE_SEND,
    TT_PHASE_COPY_INPUT,
    TT_PHASE_WORK,
    TT_PHASE_OUTPUT,
    TT_PHASE_COUNT
} tt_phase_t;

typedef struct {
    int round, stage;
} tt_moment_t;

typedef struct {
    int block;
    bool is_input, finished;
    int widened;         /* of an input, its float32 twin */
    tt_moment_t touched; /* when it was last written or read */

    int written_by, read_by; /* the action that writes it, and the last that reads it */
    int sent_until;          /* the first action that may wait for its sends to end */
    int result_of;           /* the output block that it ends up in, or -1 */
    int next_to_die;
    tt_place_t place;
} tt_value_t;

/* One piece of an action, or an empty message. */
typedef struct {
    tt_action_kind_t kind;
    int peer; /* for local work, a number that steps of one action share */
    bool incoming_first;
    int time; /* round * TT_PHASE_COUNT + phase */
    int stage;
    int to, from, other;
    int action;
} tt_step_t;

typedef struct {
    int block, value;
} tt_variable_t;

typedef struct tt_allocation tt_allocation_t;

struct tt_builder {
    const tt_shape_t *shape;
    int blocks;
    int *inputs;  /* each block's input value */
    int *outputs; /* and the value that the last step of that block writes */

    tt_step_t *steps;
    tt_value_t *values;
    tt_variable_t *variables;
    int step_count, value_count, variable_count;
    int step_capacity, value_capacity, variable_capacity;
    int action_count, slot_count;

    tt_moment_t now;
    int local_calls;
    bool reduced;

    tt_allocation_t *allocations;
    jmp_buf out_of_memory;
};

/* Makes the variables, and gives them as one list. */
tt_data_t tt_builder_begin(tt_builder_t *builder, int blocks);

/* Adds the steps that write the output, and puts all steps in their order. */
void tt_builder_end(tt_builder_t *builder);

void tt_builder_free(tt_builder_t *builder);

/* Numbers the actions, and gives each value its place. */
void tt_place_values(tt_builder_t *builder);

#endif
