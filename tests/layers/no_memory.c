/* Any allocation of a layer may fail: the call says so, and nothing hangs. */
#include "layers/registries.h"
#include "support/scarcity.h"

#define JUDGE(status, starved) CHECK_ERROR(status, (starved) ? TUTTI_ERR_NO_MEMORY : TUTTI_OK, "")

static void form_groups(const tutti_comm_params_t *params, void *argument)
{
    const site_t *site = argument;
    const char *const ids[] = {"a"}, *const settings[] = {"TUTTI_LOG=error", NULL};
    tutti_registry_t *driver = open_registry(site, true, NULL), *member;
    tutti_comm_t *comm;

    (void)params;
    STARVE(JUDGE, tutti_registry_open(
                      REGISTRY(.address = site->address, .member_id = "a", .settings = settings),
                      &member));
    STARVE(JUDGE, tutti_group_create(driver, GROUP(.size = 1), ids, 1, (int[]){0}, 1));
    STARVE(JUDGE, tutti_group_join(member, GROUP(.name = "joined", .size = 1), 0, &comm));
    CHECK_OK(tutti_barrier(comm, NULL));
    STARVE(JUDGE, tutti_group_accept(member, GROUP(.size = 1), &comm));
    CHECK_OK(tutti_registry_close(member));
    CHECK_OK(tutti_registry_close(driver));
}

static void groups(void)
{
    run_with_both_registries(setup(0, 1), form_groups);
}

static tutti_status_t give_seven(const tutti_action_run_t *run, void *context)
{
    (void)context;
    *(int32_t *)run->result = 7;
    return TUTTI_OK;
}

static tutti_status_t do_nothing(tutti_comm_t *comm, void *context)
{
    (void)context;
    return tutti_barrier(comm, NULL);
}

/* Each stops at its first failure. */
typedef tutti_status_t (*use_t)(tutti_comm_t *comm);

static tutti_status_t use_values(tutti_comm_t *comm)
{
    long double sum = tutti_value_reduce_all(comm, 2.0L, TUTTI_SUM);
    TT_TRY(tutti_value_status());
    int moved = tutti_value_permute(comm, 3, 0);
    TT_TRY(tutti_value_status());
    CHECK(sum == 2 && moved == 3);
    tutti_value_gather_all(comm, 4, NULL);
    return tutti_value_status();
}

static tutti_status_t use_latch(tutti_comm_t *comm)
{
    tutti_latch_t *latch;

    TT_TRY(tutti_latch_create(comm, 1, &latch));
    TT_TRY(tutti_latch_count_down(latch, 1));
    return tutti_latch_wait(latch);
}

static tutti_status_t use_actions(tutti_comm_t *comm)
{
    tutti_action_call_t call = {
        .struct_size = sizeof call, .name = "seven", .count = 1, .type = TUTTI_INT32};
    int32_t each = 0, sum = 0;

    TT_TRY(tutti_action_register(comm, "seven", give_seven, NULL));
    TT_TRY(tutti_action_broadcast(comm, &call, &each));
    TT_TRY(tutti_action_reduce(comm, &call, TUTTI_SUM, &sum));
    CHECK(each == 7 && sum == 7);
    return TUTTI_OK;
}

static tutti_status_t use_block(tutti_comm_t *comm)
{
    tutti_spmd_params_t block = {.struct_size = sizeof block, .images = 1, .comm = comm};

    return tutti_spmd_run(&block, do_nothing, NULL);
}

/* A failure may end the communicator, so each trial has its own. */
static tutti_status_t try_anew(const tutti_comm_params_t *params, use_t use)
{
    tutti_comm_t *comm;

    CHECK_OK(tutti_comm_create(params, &comm));
    tutti_status_t status = use(comm);
    (void)tutti_comm_destroy(comm);
    return status;
}

static void use_communicators(const tutti_comm_params_t *params, void *argument)
{
    (void)argument;
    STARVE(JUDGE, try_anew(params, use_values));
    STARVE(JUDGE, try_anew(params, use_latch));
    STARVE(JUDGE, try_anew(params, use_actions));
    STARVE(JUDGE, try_anew(params, use_block));
}

static void values_latches_actions_and_blocks(void)
{
    run_ranks(setup(0, 1), use_communicators);
}

TEST_MAIN(TEST(groups), TEST(values_latches_actions_and_blocks))
