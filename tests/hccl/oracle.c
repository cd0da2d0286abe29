#include "oracle.h"

#include <stdlib.h>

#include "support/harness.h"

#define MAX_NODES (MAX_RANKS * MAX_STEPS)
#define NONE (-1)

typedef struct {
    const step_t *step;
    uint32_t rank;
    int causes[2]; /* the thread's previous step, and a wait's record */
    bool closed;
    uint64_t follows[MAX_NODES / 64];
} node_t;

static bool same_notify(const step_t *a, const step_t *b)
{
    return a->recorder == b->recorder && a->waiter == b->waiter && a->target == b->target &&
           a->index == b->index;
}

/* The n-th wait for a notify takes its n-th record. */
static int record_for(const node_t *nodes, int count, int wait)
{
    int earlier_waits = 0;

    for (int i = 0; i < wait; i++)
        earlier_waits +=
            nodes[i].step->kind == WAIT && same_notify(nodes[i].step, nodes[wait].step);
    for (int i = 0; i < count; i++)
        if (nodes[i].step->kind == RECORD && same_notify(nodes[i].step, nodes[wait].step) &&
            earlier_waits-- == 0)
            return i;
    fail_rank(__FILE__, __LINE__, "a wait of rank %u has no record", nodes[wait].rank);
}

static void find_causes(node_t *nodes, int count, int i)
{
    nodes[i].causes[0] = NONE;
    for (int j = 0; j < i; j++)
        if (nodes[j].rank == nodes[i].rank && nodes[j].step->thread == nodes[i].step->thread)
            nodes[i].causes[0] = j;
    nodes[i].causes[1] = nodes[i].step->kind == WAIT ? record_for(nodes, count, i) : NONE;
}

static void close_over(node_t *nodes, node_t *node)
{
    if (node->closed)
        return;
    node->closed = true;
    for (size_t c = 0; c < TT_COUNT(node->causes); c++) {
        int cause = node->causes[c];

        if (cause == NONE)
            continue;
        close_over(nodes, &nodes[cause]);
        for (size_t word = 0; word < TT_COUNT(node->follows); word++)
            node->follows[word] |= nodes[cause].follows[word];
        node->follows[cause / 64] |= (uint64_t)1 << cause % 64;
    }
}

static bool follows(const node_t *node, int other)
{
    return node->follows[other / 64] >> other % 64 & 1;
}

static bool overlap(span_t a, span_t b)
{
    return a.rank == b.rank && tt_max(a.begin, b.begin) < tt_min(a.end, b.end);
}

static bool conflict(const step_t *a, const step_t *b)
{
    return overlap(a->to, b->from) || overlap(a->from, b->to) ||
           (overlap(a->to, b->to) && !(a->kind == REDUCE && b->kind == REDUCE));
}

bool has_race(const program_t *program, uint32_t dropped_rank, uint32_t dropped_step)
{
    node_t *nodes = calloc(MAX_NODES, sizeof *nodes);
    bool found = false;
    int count = 0;

    CHECK(nodes);
    for (uint32_t rank = 0; rank < program->ranks; rank++)
        for (uint32_t i = 0; i < program->counts[rank]; i++)
            if (rank != dropped_rank || i != dropped_step)
                nodes[count++] = (node_t){.step = &program->steps[rank][i], .rank = rank};
    for (int i = 0; i < count; i++)
        find_causes(nodes, count, i);
    for (int i = 0; i < count; i++) {
        close_over(nodes, &nodes[i]);
        for (int j = 0; j < i; j++)
            found |= conflict(nodes[i].step, nodes[j].step) && !follows(&nodes[i], j) &&
                     !follows(&nodes[j], i);
    }
    free(nodes);
    return found;
}
