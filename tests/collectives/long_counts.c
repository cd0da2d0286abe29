/* Counts above 2^32. The ranks need about 9 GiB together. */
#include <stdlib.h>
#include <unistd.h>

#include "collectives/support/link_modes.h"
#include "collectives/support/reference.h"

#define HUGE_COUNT (((size_t)1 << 32) + 4099)

static bool has_memory(void)
{
    bool enough = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) > 3 * HUGE_COUNT;

    if (!enough)
        skip_test("needs 12 GiB of memory");
    return enough;
}

/* The blocks of the last two are half as long, and end more than 2^32 elements into the buffer. */
static void run_huge_cases(tutti_comm_t *comm, void *argument)
{
    case_t c = {.count = HUGE_COUNT, .type = TUTTI_UINT8, .in_place = ON_ALL_RANKS};

    (void)argument;
    c.collective = TUTTI_ALLREDUCE;
    run_case(comm, c);
    c.collective = TUTTI_BROADCAST;
    run_case(comm, c);
    c.count = HUGE_COUNT / 2;
    c.collective = TUTTI_ALLGATHER;
    run_case(comm, c);
    c.collective = TUTTI_REDUCE_SCATTER;
    run_case(comm, c);
}

static void collectives(void)
{
    static const link_mode_t modes[] = {MODE_MAPPED, MODE_TAG, MODE_READ};

    for (size_t i = 0; i < TT_COUNT(modes) && has_memory(); i++)
        run_in_mode(modes[i], (job_t){.size = 2, .seconds = 1200}, run_huge_cases);
}

static void send_a_huge_message(tutti_comm_t *comm, void *argument)
{
    const case_t c = {.collective = TUTTI_BROADCAST, .count = HUGE_COUNT, .type = TUTTI_UINT8};
    const piece_t piece = {.count = HUGE_COUNT};
    char *data = calloc(HUGE_COUNT, 1);

    (void)argument;
    CHECK(data);
    if (tutti_comm_rank(comm) == 0) {
        fill_piece(&c, &piece, data);
        CHECK_OK(tutti_send(comm, data, HUGE_COUNT, c.type, 1, 0, NULL));
    } else {
        CHECK_OK(tutti_recv(comm, data, HUGE_COUNT, c.type, 0, 0, NULL));
        CHECK(first_wrong_element(&c, &piece, data) == HUGE_COUNT);
    }
    free(data);
}

static void a_message(void)
{
    if (has_memory())
        run_job((job_t){.size = 2, .seconds = 1200}, send_a_huge_message);
}

TEST_MAIN(TEST(collectives), TEST(a_message))
