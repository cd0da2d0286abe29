/* The control plane's allgather: that it is complete, and how much of it enters a host. */
#include <string.h>

#include "control/allgather_plan.h"
#include "support/harness.h"

#define MOST_RANKS 256
#define ADDRESS_BYTES 400

static struct {
    tt_allgather_plan_t plan;
    int next;
    bool has[MOST_RANKS];
} ranks[MOST_RANKS];

/* The blocks on their way from one rank to another. */
static int mail[MOST_RANKS][MOST_RANKS];

static int host_of[MOST_RANKS], blocks_into[MOST_RANKS];

static bool is_power_of_two(int n)
{
    return (n & (n - 1)) == 0;
}

static bool take_step(int rank, int size)
{
    const tt_allgather_step_t *step = &ranks[rank].plan.steps[ranks[rank].next];
    int from = step->is_send ? rank : step->peer;
    int to = step->is_send ? step->peer : rank;

    if (ranks[rank].next == ranks[rank].plan.count || (mail[from][to] == 0) != step->is_send)
        return false;
    CU_ASSERT(is_power_of_two((from - to + size) % size) ||
              is_power_of_two((to - from + size) % size));
    CU_ASSERT(step->is_send || mail[from][to] == step->blocks);
    mail[from][to] = step->is_send ? step->blocks : 0;
    for (int i = 0; i < step->blocks; i++) {
        if (step->is_send && !ranks[rank].has[(from + i) % size])
            CU_FAIL("a block is sent before it has come");
        ranks[rank].has[(from + i) % size] = true;
    }
    if (step->is_send && host_of[from] != host_of[to])
        blocks_into[host_of[to]] += step->blocks;
    ranks[rank].next++;
    return true;
}

/* Gives the most whole tables that enter one host. */
static double run(int size, int hosts, bool in_turn)
{
    int identity[MOST_RANKS];
    int most = 0;

    memset(ranks, 0, sizeof ranks);
    memset(blocks_into, 0, sizeof blocks_into);
    for (int r = 0; r < size; r++) {
        identity[r] = r;
        host_of[r] = in_turn ? r % hosts : r * hosts / size;
    }
    for (int r = 0; r < size; r++) {
        ranks[r].plan = tt_allgather_plan(r, size, ADDRESS_BYTES, identity, host_of);
        ranks[r].has[r] = true;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int r = 0; r < size; r++)
            moved |= take_step(r, size);
    }
    for (int r = 0; r < size; r++) {
        CU_ASSERT(ranks[r].next == ranks[r].plan.count &&
                  !memchr(ranks[r].has, false, (size_t)size));
        most = blocks_into[r] > most ? blocks_into[r] : most;
    }
    return (double)most / size;
}

static void every_rank_gets_every_block(void)
{
    for (int size = 1; size <= 40; size++)
        for (int hosts = 1; hosts <= 5; hosts++)
            for (int in_turn = 0; in_turn < 2; in_turn++)
                run(size, hosts, in_turn);
}

static void a_host_receives_the_table_a_few_times_at_any_size(void)
{
    for (int size = 32; size <= MOST_RANKS; size *= 2) {
        CU_ASSERT(run(size, 4, false) < 2);
        CU_ASSERT(run(size, 4, true) < 4);
    }
    CU_ASSERT(run(240, 5, false) < 4);
}

TEST_MAIN(TEST(every_rank_gets_every_block),
          TEST(a_host_receives_the_table_a_few_times_at_any_size))
