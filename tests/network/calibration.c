/* TUTTI_FABRIC, what the cost model makes of it, and the commands that measure it. */
#include <stdlib.h>
#include <string.h>

#include "algo/machine.h"
#include "tools/shell.h"

#define GIGABIT "latency=10us,overhead=5us,rank_rate=124MB/s,host_rate=124MB/s"

static void the_setting_has_one_spelling(void)
{
    tt_calibration_t parsed, again;
    char text[256];

    CU_ASSERT(
        tt_calibration_parse(" incast = 5%, Latency=1500.00001ns,host_rate=125MB/s", &parsed));
    tt_calibration_format(&parsed, text, sizeof text);
    CU_ASSERT_STRING_EQUAL(text, "latency=1.5us,host_rate=0.125GB/s,incast=5%");
    CU_ASSERT(tt_calibration_parse(text, &again));
    for (int i = 0; i < TT_FIGURES; i++)
        CU_ASSERT(parsed.is_given[i] == again.is_given[i] && parsed.values[i] == again.values[i]);
}

static void bad_figures_are_refused(void)
{
    static const char *const texts[] = {
        "latency",         "latency=5",         "latency=-5us", "latency=1001ms",
        "latency=5us,",    "speed=1GB/s",       "=5us",         "latency=5us,latency=6us",
        "host_rate=0GB/s", "host_rate=100Gb/s", "incast=0.1",   "incast=1001%"};
    tt_calibration_t parsed;

    for (size_t i = 0; i < TT_COUNT(texts); i++)
        CU_ASSERT_FALSE(tt_calibration_parse(texts[i], &parsed));
}

static tt_choice_t choose(tutti_collective_t collective, int size, const int *host_sizes,
                          const char *setting, size_t bytes)
{
    tt_topology_t topology = make_topology(size, host_sizes, false, TT_HIERARCHY_AUTO);
    tt_fabric_t fabric = {.mapped = true};
    tt_choice_t choice = {0};

    CU_ASSERT(tt_calibration_parse(setting, &fabric.measured));

    tt_selector_t *selector = make_selector(&topology, &fabric, "auto", 0);
    CU_ASSERT_EQUAL_FATAL(tt_select(selector, &(tt_shape_t){.collective = collective},
                                    bytes / sizeof(float), sizeof(float), &choice),
                          TUTTI_OK);
    tt_selector_destroy(selector);
    free((void *)topology.host_of);
    return choice;
}

static bool chooses(const char *name, int per_host, const char *setting, size_t bytes)
{
    return strcmp(choose(TUTTI_ALLREDUCE, 4 * per_host, (int[]){per_host, 0}, setting, bytes)
                      .algorithm->name,
                  name) == 0;
}

static void the_figures_decide(void)
{
    CU_ASSERT(chooses("direct", 1, GIGABIT ",incast=0%", 8 * TT_MIB));
    CU_ASSERT(chooses("ring", 1, GIGABIT ",incast=10%", 8 * TT_MIB));
    CU_ASSERT(chooses("hier-ring", 2, GIGABIT, 8 * TT_MIB));
    CU_ASSERT(!chooses("direct", 1, GIGABIT ",incast=10%", 256 * TT_KIB));
    CU_ASSERT(chooses("direct", 1, GIGABIT ",incast=10%,rendezvous=200us", 256 * TT_KIB));
}

static const char *on_uneven_hosts(tutti_collective_t collective)
{
    return choose(collective, 8, (int[]){1, 2, 2, 3, 0}, GIGABIT ",local_rate=900MB/s,incast=8%",
                  8 * TT_MIB)
        .algorithm->name;
}

static void uneven_hosts_send_no_more_than_they_must(void)
{
    CU_ASSERT_STRING_EQUAL(on_uneven_hosts(TUTTI_ALLREDUCE), "hier-ring");
    CU_ASSERT_STRING_EQUAL(on_uneven_hosts(TUTTI_ALLGATHER), "ring");
}

static void an_alltoall_keeps_the_queues_short(void)
{
    const int pairs[] = {2, 0};

    CU_ASSERT_EQUAL(choose(TUTTI_ALLTOALL, 8, pairs, GIGABIT ",incast=0%", TT_MIB).slice *
                        sizeof(float),
                    TT_MIB);
    CU_ASSERT(choose(TUTTI_ALLTOALL, 8, pairs, GIGABIT ",incast=8%", TT_MIB).slice *
                  sizeof(float) <=
              64 * TT_KIB);
}

static void one_host_ignores_them(void)
{
    for (size_t bytes = 4; bytes <= 64 * TT_MIB; bytes *= 4) {
        tt_choice_t plain = choose(TUTTI_ALLREDUCE, 8, (int[]){8, 0}, "", bytes);
        tt_choice_t told = choose(TUTTI_ALLREDUCE, 8, (int[]){8, 0},
                                  "latency=1ns,overhead=1ms,local_rate=1MB/s", bytes);

        CU_ASSERT(plain.algorithm == told.algorithm && plain.slice == told.slice);
    }
}

static void the_self_check_finds_wrong_results(void)
{
    EXPECT(shell("tutti-run --no-bind -n 2 faulty-perf selfcheck -e 128K"), 1,
           "alltoall          direct WRONG, bruck WRONG");
    CU_ASSERT_PTR_NOT_NULL(strstr(shell_output(), "allgather         direct ok, tree ok"));
    CU_ASSERT_PTR_NOT_NULL(strstr(shell_output(), "\nread              WRONG"));
}

static void mistakes_are_explained(void)
{
    EXPECT(shell("tutti-perf calibrate"), 2, "this job has only one host");
    EXPECT(shell("tutti-perf selfcheck"), 2, "2 ranks or more");
    EXPECT(shell("tutti-perf selfcheck -n 3"), 2, "takes only -e SIZE and -T TIME");
    EXPECT(shell("tutti-perf calibrate -e 1K"), 2, "at least 128K");
}

TEST_MAIN(TEST(the_setting_has_one_spelling), TEST(bad_figures_are_refused),
          TEST(the_figures_decide), TEST(an_alltoall_keeps_the_queues_short),
          TEST(uneven_hosts_send_no_more_than_they_must), TEST(one_host_ignores_them),
          TEST(the_self_check_finds_wrong_results), TEST(mistakes_are_explained))
