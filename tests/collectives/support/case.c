#include "collectives/support/case.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "util/names.h"

const char *describe_case(const case_t *c)
{
    static const char *const ranks[] = {"no", "all", "some"};
    static const char *const memories[] = {"ordinary",   "allocated", "heap",
                                           "registered", "read-only", "mixed"};
    static _Thread_local char text[256];

    snprintf(text, sizeof text,
             "%s%s of %zu %s (%zu B), op %s (%d), root %d, %s memory, in place on %s ranks, "
             "non-blocking on %s, odd offsets on %s, seed %#" PRIx64,
             tutti_collective_name(c->collective),
             c->collective == TUTTI_SCATTER && c->scatter_buffers ? "_buffers" : "", c->count,
             tutti_type_name(c->type), tutti_type_size(c->type), tutti_op_name(c->op), (int)c->op,
             c->root, memories[c->memory], ranks[c->in_place], ranks[c->nonblocking],
             ranks[c->odd_offset], c->seed);
    return text;
}

void run_case(tutti_comm_t *comm, case_t c)
{
    trial_t *trial;

    CHECK_OK(trial_prepare(comm, c, &trial));
    CHECK_THAT(trial_run(trial) == TUTTI_OK, "%s: %s", describe_case(&c), tutti_last_error());
    trial_check(trial);
    CHECK_OK(trial_free(trial));
}

static unsigned below(uint64_t *state, size_t limit)
{
    *state = draw(*state, limit, 0);
    return (unsigned)(*state % limit);
}

static void choose_elements(case_t *c, uint64_t *state)
{
    static const size_t records[] = {1, 3, 7, 12, 33, 100, 1000, 4095, TUTTI_MAX_RECORD_BYTES};

    c->type = below(state, 6) ? (tutti_type_t)below(state, TT_TYPE_COUNT)
                              : tutti_type_record(records[below(state, TT_COUNT(records))]);
    do {
        unsigned op = below(state, TT_OP_COUNT + 2);

        c->op = (tutti_op_t)(op < TT_OP_COUNT ? op : OP_CARRY + op - TT_OP_COUNT);
    } while (!op_takes_type(c->op, c->type));
}

case_t random_case(tutti_collective_t collective, int size, size_t max_bytes, uint64_t seed)
{
    /* Allocation is collective and slow, so most cases do without. */
    static const memory_t memories[] = {MEMORY_ORDINARY,  MEMORY_ORDINARY,  MEMORY_ORDINARY,
                                        MEMORY_ORDINARY,  MEMORY_HEAP,      MEMORY_REGISTERED,
                                        MEMORY_READ_ONLY, MEMORY_ALLOCATED, MEMORY_MIXED};
    uint64_t state = draw(seed, collective, (uint64_t)size);
    case_t c = {.collective = collective, .seed = state};

    choose_elements(&c, &state);
    double most = (double)tt_max(max_bytes / tutti_type_size(c.type), 1);
    c.count = (size_t)pow(most + 1, below(&state, 1000) / 1000.0);
    if (below(&state, 16) == 0)
        c.count = 0;
    c.root = (int)below(&state, (size_t)size);
    c.scatter_buffers = below(&state, 2);
    c.in_place = (ranks_t)below(&state, 3);
    c.nonblocking = (ranks_t)below(&state, 3);
    c.odd_offset = (ranks_t)below(&state, 3);
    c.memory = memories[below(&state, TT_COUNT(memories))];
    return c;
}

void run_random_cases(tutti_comm_t *comm, int rounds, size_t max_bytes, uint64_t seed)
{
    for (int i = 0; i < rounds * TT_COLLECTIVE_COUNT; i++)
        run_case(comm, random_case((tutti_collective_t)(i % TT_COLLECTIVE_COUNT),
                                   tutti_comm_size(comm), max_bytes, draw(seed, (uint64_t)i, 0)));
}
