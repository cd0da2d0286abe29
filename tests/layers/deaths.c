/* A rank dies once it knows the root address, but before it has contacted anyone there. Only the
 * layer above the bootstrap can tell it from a rank that is late. */
#include <signal.h>

#include "layers/registries.h"

static enum { NOT_AT_ALL, AFTER_THE_ALLGATHER, ONCE_A_MEMBER_HAS_THE_ID } dies;
static site_t *group_site;
static tutti_allgather_fn true_allgather;

static int allgather_and_die(const void *mine, void *all, size_t bytes, void *context)
{
    CHECK(true_allgather(mine, all, bytes, context) == 0);
    return raise(SIGKILL);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
tutti_status_t __real_tutti_comm_create(const tutti_comm_params_t *params, tutti_comm_t **comm);

tutti_status_t __wrap_tutti_comm_create(const tutti_comm_params_t *given, tutti_comm_t **comm)
{
    tutti_comm_params_t params = *given;

    if (group_site)
        finish_step(group_site, 1, 2);
    if (dies == ONCE_A_MEMBER_HAS_THE_ID)
        raise(SIGKILL);
    if (dies == AFTER_THE_ALLGATHER) {
        true_allgather = params.allgather;
        params.allgather = allgather_and_die;
    }
    return __real_tutti_comm_create(&params, comm);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static tutti_status_t never_runs(tutti_comm_t *comm, void *context)
{
    (void)comm, (void)context;
    fail_rank(__FILE__, __LINE__, "an image ran without the others");
}

static void start_a_block(const tutti_comm_params_t *params, void *victim)
{
    tutti_spmd_params_t block = {.struct_size = sizeof block, .images = 1};
    char words[16];

    snprintf(words, sizeof words, "rank %d", *(int *)victim);
    CHECK_OK(tutti_comm_create(params, &block.comm));
    dies = params->rank == *(int *)victim ? AFTER_THE_ALLGATHER : NOT_AT_ALL;
    CHECK_ERROR(tutti_spmd_run(&block, never_runs, NULL), TUTTI_ERR_PEER_FAILED, words);
    (void)tutti_comm_destroy(block.comm);
}

static void a_death_ends_the_bootstrap_of_a_block(void)
{
    for (int victim = 0; victim < 3; victim += 2)
        run_ranks((job_t){.size = 3, .doomed = 1U << victim, .seconds = 30, .argument = &victim},
                  start_a_block);
}

static void form_a_group(const tutti_comm_params_t *params, void *site)
{
    tutti_registry_t *registry = open_registry(site, params->rank == 1, NULL);

    group_site = site;
    dies = params->rank == 0 ? ONCE_A_MEMBER_HAS_THE_ID : NOT_AT_ALL;
    CHECK_ERROR(tutti_group_join(registry, GROUP(.size = 2), params->rank, NULL),
                TUTTI_ERR_PEER_FAILED, "rank 0 of group \"default\" died");
    CHECK_OK(tutti_registry_close(registry));
}

static void the_death_of_rank_0_ends_the_bootstrap_of_a_group(void)
{
    job_t job = setup(0, 2);

    job.doomed = 1;
    run_with_both_registries(job, form_a_group);
}

TEST_MAIN(TEST(a_death_ends_the_bootstrap_of_a_block),
          TEST(the_death_of_rank_0_ends_the_bootstrap_of_a_group))
