#include "control/allgather_plan.h"

#include <tutti.h>

/* A tree takes twice the rounds, which a smaller table would not win back. */
#define LEAST_RANKS 8

typedef int (*parent_fn)(int rank);

/* This tree suits hosts of consecutive ranks. */
static int without_lowest_bit(int rank)
{
    return rank & (rank - 1);
}

/* This one suits ranks that are dealt to the hosts in turn. */
static int without_highest_bit(int rank)
{
    return rank - (1 << (31 - __builtin_clz((unsigned)rank)));
}

static int count_crossings(parent_fn parent, int size, const int *job_ranks, const int *host_of)
{
    int crossings = 0;

    for (int rank = 1; rank < size; rank++)
        crossings += host_of[job_ranks[rank]] != host_of[job_ranks[parent(rank)]];
    return crossings;
}

/* NULL if Bruck's rounds do as well. */
static parent_fn best_tree(int size, const int *job_ranks, const int *host_of)
{
    int low = count_crossings(without_lowest_bit, size, job_ranks, host_of);
    int high = count_crossings(without_highest_bit, size, job_ranks, host_of);
    int least = low <= high ? low : high;

    if (least == 0 || least > size / 2)
        return NULL;
    return least == low ? without_lowest_bit : without_highest_bit;
}

static void add(tt_allgather_plan_t *plan, bool is_send, int peer, int blocks, int most_blocks)
{
    plan->steps[plan->count++] =
        (tt_allgather_step_t){is_send, peer, blocks < most_blocks ? blocks : most_blocks};
}

static void add_rounds(tt_allgather_plan_t *plan, int rank, int size)
{
    for (int distance = 1; distance < size; distance *= 2) {
        add(plan, true, (rank - distance + size) % size, distance, size - distance);
        add(plan, false, (rank + distance) % size, distance, size - distance);
    }
}

static void add_tree(tt_allgather_plan_t *plan, int rank, int size, parent_fn parent)
{
    int span = 1;

    for (; span < size && !(rank & span); span *= 2)
        if (rank + span < size)
            add(plan, false, rank + span, span, size - rank - span);
    if (rank > 0) {
        add(plan, true, rank - span, span, size - rank);
        add(plan, false, parent(rank), size, size);
    }
    for (int distance = TUTTI_MAX_RANKS; distance > 0; distance /= 2)
        if (rank + distance < size && parent(rank + distance) == rank)
            add(plan, true, rank + distance, size, size);
}

tt_allgather_plan_t tt_allgather_plan(int rank, int size, size_t block_bytes, const int *job_ranks,
                                      const int *host_of)
{
    /* A barrier also proves the connection to every partner, and a tree would leave some out. */
    parent_fn parent =
        size >= LEAST_RANKS && block_bytes > 0 ? best_tree(size, job_ranks, host_of) : NULL;
    tt_allgather_plan_t plan = {0};

    if (parent)
        add_tree(&plan, rank, size, parent);
    else
        add_rounds(&plan, rank, size);
    return plan;
}
