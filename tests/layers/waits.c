/* Each wait in the layers warns once of what it waits for, and ends if that fails. Whatever is
 * awaited comes only after the warning has been written, so no test depends on timing. */
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "layers/registries.h"

/* Ranks write their warnings here. */
static char output[PATH_MAX];

static int count_in_output(const char *words)
{
    FILE *file = fopen(output, "r");
    char line[2048];
    int count = 0;

    CHECK(file);
    while (fgets(line, sizeof line, file))
        count += strstr(line, "has waited") && strstr(line, words);
    fclose(file);
    return count;
}

static void await_warning(const char *words)
{
    while (count_in_output(words) == 0)
        sleep_seconds(0.005);
}

static job_t impatient_job(int size, void *argument)
{
    static int jobs;

    snprintf(output, sizeof output, "%s/output%d", scratch_directory(), jobs++);
    return (job_t){.size = size,
                   .env = "TUTTI_INTERFACE=lo TUTTI_WARN_AFTER=50ms",
                   .output = output,
                   .argument = argument};
}

static void come_late_to_groups(const tutti_comm_params_t *params, void *site)
{
    static const char *const ids[] = {"member"};
    bool is_late = params->rank == 0;

    if (is_late && ((site_t *)site)->address[0] != '/')
        await_warning("the host of the registry at 127.0.0.1");

    tutti_registry_t *registry = open_registry(site, is_late, is_late ? NULL : ids[0]);
    if (is_late) {
        await_warning("a driver to create the group");
        CHECK_OK(tutti_group_create(registry, GROUP(.name = "driven", .size = 1), ids, 1,
                                    (int[]){0}, 1));
        await_warning("rank 0 to come to the group");
    } else {
        CHECK_OK(tutti_group_accept(registry, GROUP(.name = "driven"), NULL));
    }
    CHECK_OK(tutti_group_join(registry, GROUP(.size = 2), params->rank, NULL));
    finish_step(site, 1, 2);
    CHECK_OK(tutti_registry_close(registry));
}

static void members_say_whom_they_wait_for(void)
{
    for (site_kind_t kind = IN_DIRECTORY; kind < SITE_KINDS; kind++) {
        run_ranks(impatient_job(2, new_site(kind)), come_late_to_groups);
        CU_ASSERT_EQUAL(count_in_output("a driver to create"), 1);
        CU_ASSERT_EQUAL(count_in_output("rank 0 to come"), 1);
    }
}

static void stop_the_host(const tutti_comm_params_t *params, void *argument)
{
    static const char *const settings[] = {"TUTTI_SILENCE=100ms", NULL};
    site_t *site = argument;
    tutti_registry_t *registry;
    tutti_status_t status;

    CHECK_OK(tutti_registry_open(
        REGISTRY(.address = site->address, .host = params->rank == 0, .settings = settings),
        &registry));
    finish_step(site, 1, 2);
    if (params->rank == 0)
        raise(SIGSTOP);
    do /* until the host has stopped */
        status = tutti_group_join(registry, GROUP(.size = 2, .timeout = 0.01), 1, NULL);
    while (status == TUTTI_ERR_TIMEOUT);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "has been silent for 0.1 s");
    CHECK_OK(tutti_registry_close(registry));
}

static void a_stopped_host_is_a_fault(void)
{
    run_ranks((job_t){.size = 2, .doomed = 1, .argument = new_site(AT_ADDRESS)}, stop_the_host);
}

static tutti_status_t return_late(const tutti_action_run_t *run, void *started)
{
    (void)run;
    *(_Atomic int *)started = 1;
    await_warning("waiting for");
    await_warning("action \"slow\" to return");
    return TUTTI_OK;
}

static void destroy_under_a_slow_action(tutti_comm_t *comm, void *started)
{
    tutti_action_call_t call = {
        .struct_size = sizeof call, .name = "slow", .ranks = (int[]){1}, .rank_count = 1};

    CHECK_OK(tutti_action_register(comm, "slow", return_late, started));
    if (tutti_comm_rank(comm) == 0)
        CHECK_OK(tutti_action_broadcast(comm, &call, NULL));
    await_counter(started, 1);
}

static void a_slow_action_is_named(void)
{
    run_job(impatient_job(2, shared_memory(sizeof(int))), destroy_under_a_slow_action);
    CU_ASSERT_EQUAL(count_in_output("action \"slow\" to return"), 1);
}

static tutti_status_t linger_in_image_1(tutti_comm_t *comm, void *context)
{
    (void)context;
    if (tutti_comm_rank(comm) == 1)
        await_warning("image 1 to return");
    return TUTTI_OK;
}

static void run_uneven_block(const tutti_comm_params_t *params, void *argument)
{
    tutti_spmd_params_t block = {.struct_size = sizeof block, .images = 2};

    (void)params, (void)argument;
    CHECK_OK(tutti_spmd_run(&block, linger_in_image_1, NULL));
}

static void a_late_image_is_named(void)
{
    run_ranks(impatient_job(1, NULL), run_uneven_block);
    CU_ASSERT_EQUAL(count_in_output("image 1 to return"), 1);
}

static tutti_status_t die_in_image_5(tutti_comm_t *comm, void *context)
{
    (void)context;
    TT_TRY(tutti_barrier(comm, NULL));
    if (tutti_comm_rank(comm) == 5)
        raise(SIGKILL);
    return tutti_barrier(comm, NULL);
}

static void lose_a_rank_in_a_block(const tutti_comm_params_t *params, void *argument)
{
    tutti_spmd_params_t block = {.struct_size = sizeof block, .images = 2};

    (void)argument;
    CHECK_OK(tutti_comm_create(params, &block.comm));
    CHECK_ERROR(tutti_spmd_run(&block, die_in_image_5, NULL), TUTTI_ERR_PEER_FAILED, "rank 2");
    (void)tutti_comm_destroy(block.comm);
}

static void a_block_names_the_dead_rank_and_not_its_image(void)
{
    run_ranks((job_t){.size = 3, .doomed = 1 << 2}, lose_a_rank_in_a_block);
}

TEST_MAIN(TEST(members_say_whom_they_wait_for), TEST(a_stopped_host_is_a_fault),
          TEST(a_slow_action_is_named), TEST(a_late_image_is_named),
          TEST(a_block_names_the_dead_rank_and_not_its_image))
