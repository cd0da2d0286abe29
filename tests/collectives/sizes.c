/* Counts on either side of every size at which the library may change its way. */
#include <string.h>

#include "collectives/support/link_modes.h"
#include "util/names.h"

static void run_around(tutti_comm_t *comm, case_t c, size_t middle)
{
    for (c.count = middle - 1; c.count <= middle + 1; c.count++, c.seed++)
        run_case(comm, c);
}

static case_t plain_case(tutti_comm_t *comm, tutti_collective_t collective, uint64_t seed)
{
    return (case_t){.collective = collective,
                    .type = TUTTI_INT32,
                    .root = (int)(seed % (uint64_t)tutti_comm_size(comm)),
                    .in_place = ON_SOME_RANKS,
                    .nonblocking = ON_SOME_RANKS,
                    .seed = draw(seed, collective, 0)};
}

/* `argument` is the kind of memory. The collectives are one of each pattern of traffic. */
static void run_powers_of_two(tutti_comm_t *comm, void *argument)
{
    static const tutti_collective_t collectives[] = {
        TUTTI_ALLREDUCE, TUTTI_ALLGATHER, TUTTI_REDUCE_SCATTER, TUTTI_BROADCAST, TUTTI_ALLTOALLV};

    for (size_t bytes = 32; bytes <= TT_MIB; bytes *= 2) {
        for (size_t i = 0; i < TT_COUNT(collectives); i++) {
            case_t c = plain_case(comm, collectives[i], bytes);

            c.memory = *(const memory_t *)argument;
            run_around(comm, c, bytes / sizeof(int32_t));
        }
    }
}

static void around_powers_of_two(void)
{
    memory_t memory = MEMORY_ORDINARY;

    for (link_mode_t mode = 0; mode < MODE_COUNT; mode++)
        run_in_mode(mode, (job_t){.size = 2, .argument = &memory}, run_powers_of_two);
    run_job((job_t){.size = 3, .argument = &memory}, run_powers_of_two);
}

static void around_powers_of_two_in_any_memory(void)
{
    memory_t memory = MEMORY_MIXED;

    run_in_mode(MODE_MAPPED, (job_t){.size = 2, .argument = &memory}, run_powers_of_two);
    run_in_mode(MODE_READ, (job_t){.size = 2, .argument = &memory}, run_powers_of_two);
}

/* Headers take room in slots and cache lines, so small limits need not be powers of two. */
static void run_every_small_size(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (size_t count = 0; count <= 1100; count++)
        run_case(comm, (case_t){.collective = count % 2 ? TUTTI_ALLREDUCE : TUTTI_ALLGATHER,
                                .count = count / 2,
                                .in_place = ON_SOME_RANKS,
                                .seed = count});
}

static void every_small_number_of_bytes(void)
{
    run_on_every_link((job_t){.size = 2}, run_every_small_size);
}

static const char *algorithm_at(tutti_comm_t *comm, case_t c, size_t count)
{
    c.count = count;
    return algorithm_of(comm, &c);
}

/* The least count above `low`, and up to `high`, that chooses another algorithm than `low` does. */
static size_t find_change(tutti_comm_t *comm, case_t c, size_t low, size_t high)
{
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(algorithm_at(comm, c, middle), algorithm_at(comm, c, low)) == 0)
            low = middle;
        else
            high = middle;
    }
    return high;
}

static void run_changes_of_algorithm(tutti_comm_t *comm, void *argument)
{
    int *changes = argument;

    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        for (size_t low = 1; low < TT_MIB; low *= 2) {
            case_t c = plain_case(comm, collective, low);

            if (strcmp(algorithm_at(comm, c, low), algorithm_at(comm, c, 2 * low)) == 0)
                continue;
            run_around(comm, c, find_change(comm, c, low, 2 * low));
            if (tutti_comm_rank(comm) == 0)
                ++*changes;
        }
    }
}

static void around_each_change_of_algorithm(void)
{
    int *changes = shared_memory(sizeof *changes);

    for (int size = 2; size <= 8; size += 3) {
        run_job((job_t){.size = size, .argument = changes}, run_changes_of_algorithm);
        run_job((job_t){.size = size, .env = OVER_TCP, .argument = changes},
                run_changes_of_algorithm);
    }
    CU_ASSERT(*changes > 0);
}

static void run_large(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        case_t c = plain_case(comm, collective, 7);

        c.count = tt_collective_is_per_rank(collective) ? 700001 : 2100001;
        run_case(comm, c);
    }
}

static void megabytes_in_every_collective(void)
{
    run_job((job_t){.size = 3}, run_large);
    run_job((job_t){.size = 3, .env = OVER_TCP}, run_large);
}

static void run_seeded(tutti_comm_t *comm, void *argument)
{
    run_random_cases(comm, 12, 256 * TT_KIB, *(const link_mode_t *)argument);
}

static void seeded_random_cases(void)
{
    static const int sizes[MODE_COUNT] = {7, 4, 5, 6, 3, 4, 2};

    for (link_mode_t mode = 0; mode < MODE_COUNT; mode++)
        run_in_mode(mode, (job_t){.size = sizes[mode], .argument = &mode}, run_seeded);
}

TEST_MAIN(TEST(around_powers_of_two), TEST(around_powers_of_two_in_any_memory),
          TEST(every_small_number_of_bytes), TEST(around_each_change_of_algorithm),
          TEST(megabytes_in_every_collective), TEST(seeded_random_cases))
