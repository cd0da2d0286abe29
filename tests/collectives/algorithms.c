/* Every algorithm of every collective, on every link, with 1 to 9 ranks. */
#include <stdio.h>
#include <string.h>

#include "collectives/support/link_modes.h"
#include "util/names.h"

#define MOST_RANKS 9

/* One job forces the algorithm with one index on all the collectives that have so many. */
typedef struct {
    int index;
    size_t large_bytes;
} forced_t;

static bool write_rules(int index, char *text, size_t capacity)
{
    size_t length = 0;

    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        const char *name = tutti_algorithm_name(collective, index);

        if (name)
            length += (size_t)snprintf(
                text + length, capacity - length, "%s%s=%s",
                length ? "," : "TUTTI_ALGO=", tutti_collective_name(collective), name);
    }
    return length > 0;
}

/* An algorithm may refuse to keep rank order, but must do so openly. */
static void run_forced(tutti_comm_t *comm, case_t c, const char *forced)
{
    const char *chosen;
    tutti_status_t status =
        tutti_comm_algorithm(comm, c.collective, c.count, c.type, c.op, &chosen);

    if (status != TUTTI_OK && c.op == OP_COMPOSE) {
        CHECK_ERROR(status, TUTTI_ERR_UNSUPPORTED, forced);
        c.op = OP_CARRY;
    }
    CHECK_THAT(strcmp(algorithm_of(comm, &c), forced) == 0, "%s runs %s, not %s", describe_case(&c),
               algorithm_of(comm, &c), forced);
    run_case(comm, c);
}

static void run_forced_algorithms(tutti_comm_t *comm, void *argument)
{
    const forced_t *job = argument;
    int size = tutti_comm_size(comm);
    uint64_t seed = draw(peer_info(comm, (tutti_comm_rank(comm) + 1) % size).link,
                         (uint64_t)job->index, job->large_bytes);

    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        const char *forced = tutti_algorithm_name(collective, job->index);
        const size_t counts[] = {0, 1, (size_t)size - 1, (size_t)size + 1};

        for (size_t i = 0; forced && i <= TT_COUNT(counts); i++) {
            case_t c = random_case(collective, size, 1, seed + i);
            size_t shares = tt_collective_is_per_rank(collective) ? (size_t)size : 1;

            c.count = i < TT_COUNT(counts)
                          ? counts[i]
                          : job->large_bytes / shares / tutti_type_size(c.type) + 1;
            run_forced(comm, c, forced);
        }
    }
}

static void run_with(link_mode_t mode, int size, bool threads, bool many_slices)
{
    char rules[1024];
    char env[sizeof rules + 32];

    for (forced_t job = {0}; write_rules(job.index, rules, sizeof rules); job.index++) {
        snprintf(env, sizeof env, "%s TUTTI_SLICE=%d", rules, many_slices ? 200 : 0);
        job.large_bytes = many_slices ? 9000 : 300000;
        run_in_mode(mode, (job_t){.size = size, .env = env, .threads = threads, .argument = &job},
                    run_forced_algorithms);
    }
}

static void run_with_each_rank_count(link_mode_t mode)
{
    for (int size = 1; size <= MOST_RANKS; size++)
        run_with(mode, size, false, (size + mode) % 2);
}

static void on_the_mapped_link(void)
{
    run_with_each_rank_count(MODE_MAPPED);
}

static void on_the_tag_link(void)
{
    run_with_each_rank_count(MODE_TAG);
}

static void on_the_read_link(void)
{
    run_with_each_rank_count(MODE_READ);
}

static void on_the_tag_link_over_tcp(void)
{
    run_with_each_rank_count(MODE_TAG_TCP);
}

static void on_the_read_link_over_tcp(void)
{
    run_with_each_rank_count(MODE_READ_TCP);
}

static void with_each_way_to_copy(void)
{
    run_with(MODE_STAGED, 3, false, false);
    run_with(MODE_KERNEL, 3, false, false);
    run_with(MODE_KERNEL, 4, false, true);
}

static void with_threads_as_ranks(void)
{
    run_with(MODE_MAPPED, 3, true, false);
    run_with(MODE_TAG, 4, true, true);
    run_with(MODE_READ, 2, true, false);
}

static void check_bare_name(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        case_t c = {.collective = collective, .count = 10};
        bool has_ring = false;

        for (int i = 0; tutti_algorithm_name(collective, i); i++)
            has_ring |= strcmp(tutti_algorithm_name(collective, i), "ring") == 0;
        CHECK((strcmp(algorithm_of(comm, &c), "ring") == 0) == has_ring);
        run_case(comm, c);
    }
}

static void a_bare_name_affects_the_collectives_that_have_it(void)
{
    run_job((job_t){.size = 3, .env = "TUTTI_ALGO=ring"}, check_bare_name);
}

static void check_ranges(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (size_t count = 1022; count <= 1026; count++) {
        case_t c = {.collective = TUTTI_ALLREDUCE, .count = count, .type = TUTTI_FLOAT32};

        run_forced(comm, c, count <= 1024 ? "ring" : "tree");
    }
}

static void a_rule_may_hold_for_a_range_of_sizes(void)
{
    run_job((job_t){.size = 3, .env = "TUTTI_ALGO=allreduce=tree,allreduce:0-4k=ring"},
            check_ranges);
}

/* The name alone could be wrong: the traffic shows what really runs. */
static void check_ring_traffic(tutti_comm_t *comm, void *argument)
{
    size_t size = (size_t)tutti_comm_size(comm);
    size_t block = 1000;
    int receivers = 0;

    (void)argument;
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = size * block});
    for (int peer = 0; peer < (int)size; peer++) {
        uint64_t sent = peer_info(comm, peer).bytes_sent;

        CHECK_THAT(sent == 0 || sent == 2 * (size - 1) * block, "%zu B sent", (size_t)sent);
        receivers += sent > 0;
    }
    CHECK(receivers == 1);
}

static void a_forced_ring_sends_to_one_neighbour(void)
{
    run_on_every_link((job_t){.size = 5, .env = "TUTTI_ALGO=allreduce=ring"}, check_ring_traffic);
}

TEST_MAIN(TEST(on_the_mapped_link), TEST(on_the_tag_link), TEST(on_the_read_link),
          TEST(on_the_tag_link_over_tcp), TEST(on_the_read_link_over_tcp),
          TEST(with_each_way_to_copy), TEST(with_threads_as_ranks),
          TEST(a_bare_name_affects_the_collectives_that_have_it),
          TEST(a_rule_may_hold_for_a_range_of_sizes), TEST(a_forced_ring_sends_to_one_neighbour))
