/* Reproducible mode. Every result is compared, bit for bit, with the documented tree computed
 * serially, so it cannot depend on the size, position, collective, link or hosts. */
#include <stdio.h>

#include "collectives/support/link_modes.h"
#include "util/names.h"

#define REPRODUCIBLE "TUTTI_REPRODUCIBLE=1"

static case_t tree_case(tutti_comm_t *comm, tutti_collective_t collective, unsigned index)
{
    static const tutti_op_t ops[] = {TUTTI_SUM, TUTTI_AVG, TUTTI_PROD};
    static const size_t counts[] = {1, 37, 1009, 251, 70001};
    case_t c = random_case(collective, tutti_comm_size(comm), 1, index);

    c.type = (tutti_type_t)(TUTTI_FLOAT16 + index % 4);
    c.op = ops[index % TT_COUNT(ops)];
    c.count = counts[(index + collective) % TT_COUNT(counts)];
    if (tt_collective_is_per_rank(collective))
        c.count = tt_divide_up(c.count, (size_t)tutti_comm_size(comm));
    c.floats = FLOATS_TREE;
    return c;
}

static void run_tree_cases(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++)
        for (unsigned i = 0; i < 12 && tt_collective_reduces(collective); i++)
            run_case(comm, tree_case(comm, collective, i));
}

static void with_each_rank_count(void)
{
    for (int size = 1; size <= 9; size++)
        run_job((job_t){.size = size, .env = REPRODUCIBLE}, run_tree_cases);
}

static void on_every_link(void)
{
    run_on_every_link((job_t){.size = 3, .env = REPRODUCIBLE " TUTTI_SLICE=20k"}, run_tree_cases);
}

static void on_uneven_hosts(void)
{
    if (!can_fake_hosts()) {
        skip_test("no permission to name hosts");
        return;
    }
    run_job((job_t){.size = 7, .env = REPRODUCIBLE, .ranks_per_host = 3}, run_tree_cases);
    run_job((job_t){.size = 6, .env = REPRODUCIBLE, .ranks_per_host = 2}, run_tree_cases);
}

/* `argument` counts the calls that ran, and those refused. */
static void keep_the_tree_or_refuse(tutti_comm_t *comm, void *argument)
{
    int *outcomes = argument;

    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        for (unsigned i = 0; i < 4 && tt_collective_reduces(collective); i++) {
            trial_t *trial;

            CHECK_OK(trial_prepare(comm, tree_case(comm, collective, i), &trial));
            tutti_status_t status = trial_run(trial);
            if (status == TUTTI_OK)
                trial_check(trial);
            else
                CHECK_ERROR(status, TUTTI_ERR_UNSUPPORTED, "reproducible mode");
            CHECK_OK(trial_free(trial));
            if (tutti_comm_rank(comm) == 0)
                outcomes[status != TUTTI_OK]++;
        }
    }
}

static void run_unless_refused(const tutti_comm_params_t *params, void *argument)
{
    int *outcomes = argument;
    tutti_comm_t *comm;
    tutti_status_t status = tutti_comm_create(params, &comm);

    if (status != TUTTI_OK) {
        CHECK(status == TUTTI_ERR_UNSUPPORTED || status == TUTTI_ERR_INVALID);
        CHECK_ERROR(status, status, "reproducible mode");
        if (params->rank == 0)
            outcomes[1]++;
        return;
    }
    keep_the_tree_or_refuse(comm, outcomes);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_forced_way_keeps_the_tree_or_is_refused(void)
{
    int *outcomes = shared_memory(2 * sizeof *outcomes);
    job_t job = {.size = 5, .argument = outcomes};
    char env[128];

    job.env = env;
    for (int i = 0; tutti_algorithm_name(TUTTI_ALLREDUCE, i); i++) {
        snprintf(env, sizeof env, REPRODUCIBLE " TUTTI_ALGO=%s",
                 tutti_algorithm_name(TUTTI_ALLREDUCE, i));
        run_ranks(job, run_unless_refused);
    }
    job.env = REPRODUCIBLE " TUTTI_HIERARCHY=3";
    run_ranks(job, run_unless_refused);
    CU_ASSERT(outcomes[0] > 0 && outcomes[1] > 0);
}

/* In float32 2^24 + 1 is 2^24, so each order of the additions gives another sum. */
static void check_worked_order(tutti_comm_t *comm, void *argument)
{
    static const float floats[] = {0x1p24F, 1, 1, 1, -0x1p24F};
    static const uint16_t bfloats[] = {0x4380, 0x3f80, 0x3f80, 0x3f00, 0x3f80}; /* 256 1 1 .5 1 */
    int rank = tutti_comm_rank(comm);
    uint16_t short_sum;
    float sum;

    (void)argument;
    CHECK_OK(tutti_allreduce(comm, &floats[rank], &sum, 1, TUTTI_FLOAT32, TUTTI_SUM, NULL));
    CHECK(sum == 2); /* ((2^24 + 1) + (1 + 1)) - 2^24 */
    CHECK_OK(tutti_allreduce(comm, &bfloats[rank], &short_sum, 1, TUTTI_BFLOAT16, TUTTI_SUM, NULL));
    CHECK(short_sum == 0x4382); /* 259.5 rounded once is 260 */
}

static void a_worked_example(void)
{
    run_job((job_t){.size = 5, .env = REPRODUCIBLE}, check_worked_order);
}

static void run_any_cases(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    run_random_cases(comm, 10, 16 * TT_KIB, 1);
}

static void other_types_and_collectives_still_work(void)
{
    run_in_mode(MODE_MAPPED, (job_t){.size = 5, .env = REPRODUCIBLE}, run_any_cases);
}

TEST_MAIN(TEST(with_each_rank_count), TEST(on_every_link), TEST(on_uneven_hosts),
          TEST(a_forced_way_keeps_the_tree_or_is_refused), TEST(a_worked_example),
          TEST(other_types_and_collectives_still_work))
