/* TUTTI_ALGO, TUTTI_HIERARCHY, the slice, and the size of the smallest schedules. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "algo/machine.h"
#include "support/harness.h"
#include "util/names.h"

typedef struct {
    const char *algo;
    int size, per_host;
    int hierarchy;
    bool ordered;
    size_t slice;
} setup_t;

static const setup_t one_host = {"auto", 8, 8, .hierarchy = TT_HIERARCHY_AUTO};
static const setup_t four_hosts = {"auto", 32, 8, .hierarchy = TT_HIERARCHY_AUTO};

/* For float32. If the call is refused, there is no algorithm. */
static tt_choice_t choose(setup_t setup, tutti_collective_t collective, size_t count)
{
    tt_topology_t topology =
        make_topology(setup.size, (int[]){setup.per_host, 0}, false, setup.hierarchy);
    tt_selector_t *selector = make_selector(
        &topology, &(tt_fabric_t){.mapped = true, .net_rate = 12.5e9}, setup.algo, setup.slice);
    tt_shape_t shape = {.collective = collective, .ordered = setup.ordered};
    tt_choice_t choice = {0};
    tutti_status_t status = tt_select(selector, &shape, count, sizeof(float), &choice);

    CU_ASSERT_EQUAL(status, choice.algorithm ? TUTTI_OK : TUTTI_ERR_UNSUPPORTED);
    tt_selector_destroy(selector);
    free((void *)topology.host_of);
    return choice;
}

static const char *name_for(setup_t setup, const char *algo, tutti_collective_t collective,
                            size_t count)
{
    setup.algo = algo;
    tt_choice_t choice = choose(setup, collective, count);

    return choice.algorithm ? tt_algorithm_name(choice.algorithm) : "refused";
}

static void every_name_can_be_forced(void)
{
    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++) {
        tutti_collective_t collective = (tutti_collective_t)i;
        const char *name;

        CU_ASSERT_PTR_NOT_NULL(tutti_algorithm_name(collective, 0));
        CU_ASSERT_PTR_NULL(tutti_algorithm_name(collective, -1));
        for (int index = 0; (name = tutti_algorithm_name(collective, index)); index++)
            CU_ASSERT_STRING_EQUAL(name_for(one_host, name, collective, 100), name);
    }
    CU_ASSERT_PTR_NULL(tutti_algorithm_name(TUTTI_COLLECTIVE_LIMIT, 0));
}

static void the_most_specific_rule_wins(void)
{
    const char *rules = " RING, allreduce=tree ,Allreduce : 0 - 4k = doubling,allreduce:1M-=direct,"
                        "reduce-scatter:-1k=tree,allgatherv=direct,allgather=tree,";

    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_ALLREDUCE, 1024), "doubling");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_ALLREDUCE, 1025), "tree");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_ALLREDUCE, SIZE_MAX / 2), "direct");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_REDUCE_SCATTER, 32), "tree");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_REDUCE_SCATTER, 33), "ring");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_REDUCE_SCATTERV, 32), "tree");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_ALLGATHERV, 1), "direct");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, rules, TUTTI_PERMUTE, 1), "direct");
    CU_ASSERT_STRING_EQUAL(name_for(one_host, "ring,allreduce=auto", TUTTI_ALLREDUCE, 1),
                           name_for(one_host, "auto", TUTTI_ALLREDUCE, 1));
}

static void expect_invalid(const char *algo, int hierarchy, const char *words)
{
    tt_settings_t settings = {.hierarchy = hierarchy};

    snprintf(settings.algo, sizeof settings.algo, "%s", algo);
    CU_ASSERT_EQUAL(tt_selector_check(&settings), TUTTI_ERR_INVALID);
    CU_ASSERT_PTR_NOT_NULL(strstr(tutti_last_error(), "TUTTI_ALGO"));
    CU_ASSERT_PTR_NOT_NULL(strstr(tutti_last_error(), words));
}

static void bad_rules_are_explained(void)
{
    static const char *const cases[][2] = {
        {"rnig", "\"rnig\" is no algorithm; allowed: auto, doubling,"},
        {"scan=tree", "\"tree\" is no algorithm of scan; allowed: auto, doubling, ring"},
        {"allreduce=", "\"\" is no algorithm of allreduce"},
        {"alreduce=ring", "\"alreduce\" is no collective; allowed: allreduce, allgather"},
        {"=ring", "\"\" is no collective"},
        {"allreduce:4k=ring", "\"4k\" is no range"},
        {"allreduce:4k-1k=ring", "\"4k-1k\" is no range"},
        {"allreduce:1x-2x=ring", "\"1x-2x\" is no range"},
        {"barrier:0-1k=tree", "barrier has no size"},
    };
    char many[TT_TEXT_BYTES] = "";

    for (size_t i = 0; i < TT_COUNT(cases); i++)
        expect_invalid(cases[i][0], TT_HIERARCHY_AUTO, cases[i][1]);
    for (size_t i = 0; i < 129; i++)
        memcpy(many + 5 * i, "ring,", 6);
    expect_invalid(many, TT_HIERARCHY_AUTO, "at most 128 rules");
    expect_invalid("hier-ring", TT_HIERARCHY_OFF, "TUTTI_HIERARCHY=off");
}

static void hierarchy_follows_its_setting(void)
{
    setup_t off = four_hosts, forced = one_host;

    off.hierarchy = TT_HIERARCHY_OFF;
    forced.hierarchy = 3;
    CU_ASSERT_PTR_NOT_NULL(choose(four_hosts, TUTTI_ALLREDUCE, 1 << 12).algorithm->across);
    CU_ASSERT_PTR_NULL(choose(off, TUTTI_ALLREDUCE, 1 << 12).algorithm->across);
    CU_ASSERT_PTR_NULL(choose(one_host, TUTTI_ALLREDUCE, 1 << 12).algorithm->across);
    CU_ASSERT_PTR_NOT_NULL(choose(forced, TUTTI_ALLREDUCE, 1).algorithm->across);
    CU_ASSERT_STRING_EQUAL(name_for(four_hosts, "ring", TUTTI_ALLREDUCE, 1), "ring");
    CU_ASSERT_STRING_EQUAL(name_for(forced, "ring", TUTTI_ALLREDUCE, 1), "hier-ring");
    CU_ASSERT_STRING_EQUAL(name_for(forced, "oneshot", TUTTI_ALLREDUCE, 1), "oneshot");
}

static void order_is_kept_or_refused(void)
{
    setup_t setup = one_host;

    setup.ordered = true;
    CU_ASSERT_STRING_EQUAL(name_for(setup, "ring", TUTTI_ALLREDUCE, 1), "refused");
    CU_ASSERT_PTR_NOT_NULL(strstr(tutti_last_error(), "ring for allreduce, which cannot keep"));
    CU_ASSERT_STRING_EQUAL(name_for(setup, "ring", TUTTI_ALLGATHER, 1), "ring");
    CU_ASSERT_STRING_EQUAL(name_for(setup, "auto", TUTTI_ALLREDUCE, 1 << 24), "direct");
    setup.hierarchy = 4;
    CU_ASSERT_STRING_EQUAL(name_for(setup, "direct", TUTTI_ALLREDUCE, 1), "hier-direct");
    setup.hierarchy = 3;
    CU_ASSERT_STRING_EQUAL(name_for(setup, "direct", TUTTI_ALLREDUCE, 1), "direct");
    CU_ASSERT_STRING_EQUAL(name_for(setup, "hier-direct", TUTTI_ALLREDUCE, 1), "refused");
}

static void slices_keep_their_bounds(void)
{
    setup_t capped = one_host;

    capped.slice = 1000;
    CU_ASSERT_EQUAL(choose(capped, TUTTI_ALLGATHER, 1 << 20).slice, 250);
    capped.slice = 1;
    CU_ASSERT_EQUAL(choose(capped, TUTTI_ALLGATHER, 1 << 20).slice, 1);
    CU_ASSERT_EQUAL(choose(capped, TUTTI_ALLTOALLV, 0).slice, SIZE_MAX);
    CU_ASSERT_EQUAL(choose(one_host, TUTTI_ALLREDUCE, 0).slice, 1);
    CU_ASSERT_EQUAL(choose(one_host, TUTTI_ALLGATHER, 7).slice, 7);
}

static void any_job_gets_an_algorithm(void)
{
    static const int sizes[] = {1, 2, 1025, TUTTI_MAX_RANKS};

    for (size_t i = 0; i < TT_COUNT(sizes); i++) {
        for (int hierarchy = TT_HIERARCHY_AUTO; hierarchy <= 2; hierarchy++) {
            tt_topology_t topology = make_topology(sizes[i], (int[]){1, 100, 0}, false, hierarchy);
            tt_selector_t *selector = make_selector(&topology, &(tt_fabric_t){0}, "auto", 0);

            for (int j = 0; j < 2 * TT_COLLECTIVE_COUNT; j++) {
                tt_shape_t shape = {.collective = (tutti_collective_t)(j / 2), .ordered = j % 2};
                tt_choice_t choice = {0};

                CU_ASSERT_EQUAL(tt_select(selector, &shape, 1 << 30, 8, &choice), TUTTI_OK);
                CU_ASSERT_TRUE(choice.slice >= 1);
            }
            tt_selector_destroy(selector);
            free((void *)topology.host_of);
        }
    }
}

static void expect_actions(tutti_collective_t collective, size_t count, bool in_place, int actions)
{
    setup_t pair = {"auto", 2, 2, .hierarchy = TT_HIERARCHY_AUTO};
    tt_topology_t topology = {2, 1, (int[]){0, 0}, .hierarchy = TT_HIERARCHY_AUTO};
    tt_shape_t shape = {.collective = collective, .rank = 1, .in_place = in_place};
    tt_schedule_t schedule;

    CU_ASSERT_EQUAL_FATAL(
        tt_schedule_build(choose(pair, collective, count).algorithm, &topology, &shape, &schedule),
        TUTTI_OK);
    CU_ASSERT_EQUAL(schedule.action_count, actions);
    CU_ASSERT_EQUAL(schedule.scratch_slots, 0);
    tt_schedule_free(&schedule);
}

static void two_ranks_do_nothing_needless(void)
{
    expect_actions(TUTTI_ALLREDUCE, 8, false, 2);
    expect_actions(TUTTI_ALLREDUCE, 1 << 24, true, 4);
    expect_actions(TUTTI_REDUCE_SCATTER, 8, false, 2);
    expect_actions(TUTTI_ALLGATHER, 8, true, 2);
    expect_actions(TUTTI_ALLGATHER, 8, false, 3);
    expect_actions(TUTTI_BROADCAST, 8, false, 1);
    expect_actions(TUTTI_SCAN, 8, false, 1);
    expect_actions(TUTTI_BARRIER, 0, false, 2);
}

TEST_MAIN(TEST(every_name_can_be_forced), TEST(the_most_specific_rule_wins),
          TEST(bad_rules_are_explained), TEST(hierarchy_follows_its_setting),
          TEST(order_is_kept_or_refused), TEST(slices_keep_their_bounds),
          TEST(any_job_gets_an_algorithm), TEST(two_ranks_do_nothing_needless))
