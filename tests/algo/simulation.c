/* The simulator against known times, and the cost model against the simulator. No clock is read. */
#include <stdio.h>

#include "algo/simulator.h"
#include "support/harness.h"
#include "util/names.h"

static double time_of(const cluster_t *cluster, const tt_algorithm_t *algorithm, bool enumerate,
                      size_t bytes)
{
    machine_t machine = simulator_build(cluster, algorithm, TUTTI_ALLREDUCE, enumerate);
    double time = simulate(&machine, algorithm, &survey_fabrics[0], bytes).simulated;

    machine_free(&machine);
    return time;
}

static void ring_takes_the_textbook_time(void)
{
    cluster_t cluster = cluster_create(16, 1);
    tt_model_t model = tt_model(&cluster.topology, &survey_fabrics[0]);
    double block = 64 * TT_KIB;
    double wire =
        fmax(block * model.adapter_per_byte, model.far.overhead + block * model.far.per_byte);
    double expected = 15 * (2 * (model.far.rendezvous + model.far.latency + wire) +
                            block * model.reduce_per_byte);

    CU_ASSERT_DOUBLE_EQUAL(time_of(&cluster, &tt_ring_allreduce, true, TT_MIB), expected, 1e-12);
    cluster_destroy(&cluster);
}

static void a_sample_stands_for_all_ranks(void)
{
    cluster_t cluster = cluster_create(32, 4);

    for (const tt_algorithm_t *const *each = tt_algorithms(TUTTI_ALLREDUCE); *each; each++) {
        for (size_t bytes = TT_KIB; bytes <= TT_MIB; bytes *= 1024) {
            double all = time_of(&cluster, *each, true, bytes);

            CU_ASSERT_DOUBLE_EQUAL(time_of(&cluster, *each, false, bytes), all, 0.15 * all);
        }
    }
    cluster_destroy(&cluster);
}

/* Every algorithm is simulated, whatever the model thinks of it. */
static void check_choices(const cluster_t *cluster, tutti_collective_t collective)
{
    survey_t survey = survey_collective(cluster, collective, INFINITY);
    double worst = 0, mean = 0;

    for (int i = 0; i < SURVEY_FABRICS; i++) {
        for (int j = 0; j < SURVEY_SIZES; j++) {
            double regret = survey.points[i][j].timing.simulated / survey.points[i][j].best_time;

            worst = fmax(worst, regret);
            mean += regret / (SURVEY_FABRICS * SURVEY_SIZES);
        }
    }
    bool passed = worst < 1.15 && mean >= 0.999 && mean < 1.05 && survey.lowest_ratio > 0.5 &&
                  survey.highest_ratio < 2;
    if (!passed)
        printf("\n%s on %d ranks: auto / best is up to %.2f, mean %.2f; model / simulated is %.2f "
               "to %.2f\n",
               tutti_collective_name(collective), cluster->topology.size, worst, mean,
               survey.lowest_ratio, survey.highest_ratio);
    CU_ASSERT(passed);
}

static void auto_is_near_the_best(void)
{
    cluster_t clusters[] = {cluster_create(32, 8), cluster_create(64, 4)};

    for (size_t i = 0; i < TT_COUNT(clusters); i++) {
        for (int collective = 0; collective < TT_COLLECTIVE_COUNT; collective++)
            if (tutti_algorithm_name((tutti_collective_t)collective, 1)) /* there is a choice */
                check_choices(&clusters[i], (tutti_collective_t)collective);
        cluster_destroy(&clusters[i]);
    }
}

TEST_MAIN(TEST(ring_takes_the_textbook_time), TEST(a_sample_stands_for_all_ranks),
          TEST(auto_is_near_the_best))
