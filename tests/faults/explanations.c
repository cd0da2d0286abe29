/* An error tells each rank what that rank needs to know. */
#include "engine/engine.h"
#include "faults/fixture.h"

/* Rank 0 sends with the wrong tag, and then waits for an answer. Rank 2 is in a collective. */
static void wait_for_different_things(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int value = 0;

    if (params->rank == 0)
        CHECK_OK(tutti_send(comm, &value, 1, TUTTI_INT32, 1, 4, NULL));
    gate_meet(&fixture->gate, params->size);
    CHECK_OK(tutti_comm_set_timeout(comm, params->rank == *(int *)fixture->argument ? 1.5 : 60));
    if (params->rank == 0)
        CHECK_ERROR(tutti_recv(comm, &value, 1, TUTTI_INT32, 1, 9, NULL), TUTTI_ERR_TIMEOUT,
                    "a receive from rank 1 with tag 9");
    if (params->rank == 1)
        CHECK_ERROR(tutti_recv(comm, &value, 1, TUTTI_INT32, 0, 5, NULL), TUTTI_ERR_TIMEOUT,
                    "a receive from rank 0 with tag 5 (a message from rank 0 with tag 4 is");
    if (params->rank == 2)
        CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_TIMEOUT, "call 1, barrier");
    gate_meet(&fixture->gate, params->size);
    CHECK_OK(tutti_comm_destroy(comm));
}

static bool let_one_time_out(int rank, void *unused)
{
    (void)unused;
    return run_faulty_job(MODE_COUNT, (job_t){.size = 3, .argument = &rank},
                          wait_for_different_things);
}

static void a_timeout_says_what_each_rank_was_doing(void)
{
    CU_ASSERT_EQUAL(run_side_by_side(3, 3, let_one_time_out, NULL), 0);
}

static void keep_left(void *out, const void *left, const void *right, size_t count,
                      tutti_type_t type, void *context)
{
    (void)right, (void)context;
    memmove(out, left, count * tutti_type_size(type));
}

static void differ_in_commutative(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static int32_t data[100000];
    tutti_comm_t *comm = join(params);
    tutti_op_t op;

    CHECK_OK(tutti_op_create(comm, keep_left, NULL, params->rank == 1, &op));
    CHECK_ERROR(
        tutti_allreduce(comm, data, data, *(size_t *)fixture->argument, TUTTI_INT32, op, NULL),
        TUTTI_ERR_MISMATCH, "commutative");
    check_error_has("rank 1 ");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_different_commutative_flag_is_a_mismatch(void)
{
    run_in_every_mode((job_t){.size = 3, .argument = &(size_t){1}}, differ_in_commutative);
    run_in_every_mode((job_t){.size = 3, .argument = &(size_t){100000}}, differ_in_commutative);
}

static bool thinks_otherwise;

// NOLINTBEGIN(bugprone-reserved-identifier)
tutti_status_t __real_tt_selector_create(const tt_settings_t *, const tt_topology_t *,
                                         const tt_fabric_t *, tt_selector_t **);
tutti_status_t __wrap_tt_selector_create(const tt_settings_t *settings,
                                         const tt_topology_t *topology, const tt_fabric_t *fabric,
                                         tt_selector_t **selector);

/* Stands in for a build whose model prefers another algorithm. */
tutti_status_t __wrap_tt_selector_create(const tt_settings_t *settings,
                                         const tt_topology_t *topology, const tt_fabric_t *fabric,
                                         tt_selector_t **selector)
{
    static tt_settings_t own;

    CHECK_OK(tt_settings_load((const char *const[]){"TUTTI_ALGO=allreduce=ring", NULL}, &own));
    return __real_tt_selector_create(thinks_otherwise ? &own : settings, topology, fabric,
                                     selector);
}
// NOLINTEND(bugprone-reserved-identifier)

static void choose_differently(const tutti_comm_params_t *params, fixture_t *fixture)
{
    int32_t data[6] = {0};

    (void)fixture;
    thinks_otherwise = params->rank == 1;

    tutti_comm_t *comm = join(params);
    CHECK_ERROR(tutti_allreduce(comm, data, data, TT_COUNT(data), TUTTI_INT32, TUTTI_SUM, NULL),
                TUTTI_ERR_MISMATCH, "a build of Tutti that chose");
    check_error_has("rank 1 ");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void builds_that_choose_differently_are_a_mismatch(void)
{
    run_in_every_mode((job_t){.size = 3}, choose_differently);
}

TEST_MAIN(TEST(a_timeout_says_what_each_rank_was_doing),
          TEST(a_different_commutative_flag_is_a_mismatch),
          TEST(builds_that_choose_differently_are_a_mismatch))
