/* Fails each allocation in turn. */
#include "algo/machine.h"
#include "support/harness.h"
#include "support/scarcity.h"
#include "util/names.h"

static const int host_of[] = {0, 0, 0, 1, 1};
static const tt_topology_t topology = {5, 2, host_of, .hierarchy = TT_HIERARCHY_AUTO};

/* Gives whether an allocation failed, which the status must report. */
static bool ran_out(tutti_status_t status)
{
    bool failed = allocation_failed();

    CU_ASSERT_EQUAL(status, failed ? TUTTI_ERR_NO_MEMORY : TUTTI_OK);
    return failed;
}

static void starve(const tt_algorithm_t *algorithm, tutti_collective_t collective)
{
    tt_shape_t shape = {.collective = collective};
    tt_schedule_t schedule;
    int attempts = 0;

    do
        fail_allocation_of_process(attempts++);
    while (ran_out(tt_schedule_build(algorithm, &topology, &shape, &schedule)));
    CU_ASSERT_TRUE(attempts > 1);
    tt_schedule_free(&schedule);
}

static void building_a_schedule(void)
{
    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++)
        for (const tt_algorithm_t *const *each = tt_algorithms((tutti_collective_t)i); *each;
             each++)
            starve(*each, (tutti_collective_t)i);
}

static void making_a_selector(void)
{
    tt_settings_t settings = {.algo = "auto"};
    tt_selector_t *selector;
    int attempts = 0;

    do
        fail_allocation_of_process(attempts++);
    while (ran_out(tt_selector_create(&settings, &topology, &(tt_fabric_t){0}, &selector)));
    CU_ASSERT_TRUE(attempts > 1);
    tt_selector_destroy(selector);
}

TEST_MAIN(TEST(building_a_schedule), TEST(making_a_selector))
