/* tutti-perf: what it prints and what it catches, never how fast anything is. */
#include <string.h>

#include "perf/common/call.h"
#include "perf/common/pattern.h"
#include "tools/shell.h"

#define PERF(ranks) "tutti-run --no-bind -n " #ranks " tutti-perf -n 2 "
#define FAULTY "tutti-run --no-bind -n 2 faulty-perf -n 1 "
#define ALL_RIGHT "# Out of bounds values : 0 OK"
#define ROWS " | grep -v '^#'"

static void every_operation_runs_and_is_right(void)
{
    bool covered[TUTTI_SCATTERV + 1] = {false};

    for (size_t i = 0; i < perf_operation_count; i++) {
        const perf_operation_t *operation = &perf_operations[i];

        EXPECT(shell("tutti-run --no-bind -n %d tutti-perf %s -n 2 -b 0 -e 300K -f 60 -r all",
                     perf_has(operation, PERF_ROUND_TRIP) ? 2 : 3, operation->name),
               0, ALL_RIGHT);
        if (operation->collective != PERF_NO_COLLECTIVE)
            covered[operation->collective] = true;
    }
    CU_ASSERT_PTR_NULL(memchr(covered, false, sizeof covered));
}

static void every_type_and_reduction_is_right(void)
{
    /* 8 integer types without avg, and 4 float types without the bitwise three. */
    EXPECT(shell(PERF(3) "allreduce -b 2K -e 2K -d all -o all >out &&"
                         "grep -vc '^#' out"),
           0, "100\n");
    EXPECT(shell(PERF(3) "exscan -b 2K -e 2K -d half -o all"), 0, ALL_RIGHT);
}

static void wrong_results_fail_the_run(void)
{
    EXPECT(shell(FAULTY "reduce_scatter -b 64K -e 64K"), 1, "# Out of bounds values : 1 FAILED");
    EXPECT(shell(FAULTY "alltoall -b 64K -e 64K"), 1, "# Out of bounds values : 1024 FAILED");
    EXPECT(shell(FAULTY "read -b 64 -e 64 --format json"), 1, "\"wrong\": 32,");
    EXPECT(shell(FAULTY "read -b 64 -e 64 -c 0"), 0, "# Out of bounds values : N/A");
}

/* Sums backwards in the type's own precision, at rank counts that no test can start. */
static void patterns_are_exact_for_many_ranks(void)
{
    enum { COUNT = 64 };
    static const int rank_counts[] = {128, 129, 300, 2100};

    for (tutti_type_t type = TUTTI_FLOAT16; type <= TUTTI_FLOAT32; type++) {
        for (size_t i = 0; i < TT_COUNT(rank_counts); i++) {
            perf_pattern_t pattern = {type, TUTTI_SUM, true, rank_counts[i], 1};
            float sum[COUNT] = {0};
            float values[COUNT];

            for (int rank = pattern.ranks - 1; rank >= 0; rank--) {
                perf_pattern_store(&pattern, rank, 1, 0, COUNT, values);
                CHECK_OK(tutti_reduce_local(sum, sum, values, COUNT, type, TUTTI_SUM));
            }
            perf_pattern_store(&pattern, 0, pattern.ranks, 0, COUNT, values);
            CU_ASSERT(memcmp(sum, values, COUNT * tutti_type_size(type)) == 0);
        }
    }
}

static void columns_are_those_of_nccl_tests(void)
{
    EXPECT(shell("TUTTI_ALGO=ring TUTTI_LINK=tag " PERF(
               2) "all_gather -b 1K -e 3K -i 1K -g 1" ROWS
                  " | awk '{ print NF, $1, $2, $3, $4, $5, $9, $13, $14, $15 }'"),
           0,
           "15 1024 128 float32 none -1 0 0 ring tag\n15 2048 256 float32 none -1 0 0 ring tag\n"
           "15 3072 384 float32 none -1 0 0 ring tag\n");
}

static void bus_factors_are_those_of_nccl_tests(void)
{
    static const struct {
        const char *name;
        double factor;
    } expected[] = {{"all_reduce", 1.5}, {"AllGather", 0.75}, {"reduce-scatter", 0.75},
                    {"alltoall", 0.75},  {"gather", 0.75},    {"scatter", 0.75},
                    {"broadcast", 1},    {"reduce", 1},       {"sendrecv", 1}};

    for (size_t i = 0; i < TT_COUNT(expected); i++)
        CU_ASSERT(perf_bus_factor(perf_find_operation(expected[i].name), 4) == expected[i].factor);
}

static void csv_holds_consistent_figures(void)
{
    EXPECT(shell(PERF(4) "allreduce -b 64K -e 64K -n 9 -K 2 --percentiles --format csv | awk -F, '"
                         "function near(a, b) { return a > 0.999 * b && a < 1.001 * b }"
                         "NR == 1 { print $3, $9, $10, $11, $17, $18 }"
                         "NR > 1 { print $8, near($10, $3 / $9 / 1000), near($11, 1.5 * $10),"
                         "    0 < $16 && $16 <= $17 && $17 <= $18 && $18 <= $19 }'"),
           0, "size time_us algbw_gbs busbw_gbs p50_us p99_us\nfalse 1 1 1\ntrue 1 1 1\n");
}

static void json_parses(void)
{
    if (shell("command -v python3") != 0) {
        skip_test("there is no python3");
        return;
    }
    EXPECT(shell(PERF(2) "reduce -e 16 -c 0 -J out.json >table && python3 -c 'import json;"
                         "print([(r[\"size\"], r[\"wrong\"]) for r in "
                         "json.load(open(\"out.json\"))[\"results\"]])'"),
           0, "[(8, None), (8, None), (16, None), (16, None)]");
}

static void every_way_of_timing_is_right(void)
{
    static const char *const ways[] = {
        "allreduce -R 1 --rewrite -I 1 -S 1 -M 1 -a 3", "reduce_scatter -m 3 -c 3 -u 1 -C 1",
        "allgather --osu -N 2 -a 0", "write -R 2 -m 2 -z 1 -u 3 -c 2",
        "scatter_buffers --fresh -m 2 -u 5 -c 2"};

    for (size_t i = 0; i < TT_COUNT(ways); i++)
        EXPECT(shell(PERF(2) "%s -e 64K -f 64", ways[i]), 0, ALL_RIGHT);
    EXPECT(shell("tutti-perf scan -b 1K -e 1K"), 0, "1 rank on 1 host");
}

static void fresh_buffers_change_at_each_call(void)
{
    EXPECT(shell("faulty-perf scan -e 8 -n 4 -c 0"), 3, "the buffer is not fresh");
    EXPECT(shell("faulty-perf scan -e 8 -n 4 -c 0 --fresh"), 0, "fresh buffers");
}

static void the_orchestrated_operators_are_right(void)
{
    static const char *const names[] = {"allreduce", "allgather", "reduce_scatter",
                                        "reduce_scatterv"};

    for (size_t i = 0; i < TT_COUNT(names); i++)
        EXPECT(shell(PERF(2) "%s --api hccl -b 64K -e 64K", names[i]), 0, "orchestrated");
    EXPECT(shell(PERF(1) "scan --api hccl"), 2, "not scan");
}

static void the_library_accepts_what_tuning_prints(void)
{
    static const char *const runs[] = {"allreduce -b 64 -e 256K -f 4096", "barrier -R 1"};

    for (size_t i = 0; i < TT_COUNT(runs); i++)
        EXPECT(shell("tutti-run --no-bind -n 2 tutti-perf %s --tune >out && grep auto: out &&"
                     "rules=$(grep ^TUTTI_ALGO=.*= out) && export \"$rules\" &&" PERF(2) "%s",
                     runs[i], runs[i]),
               0, ALL_RIGHT);
}

static void sizes_and_times_take_units(void)
{
    EXPECT(shell("tutti-perf scan -n 1 -b 1.5k -e '2 KiB' -i 512B -T 1.5min" ROWS
                 " | awk '{ print $1 }'"),
           0, "1536\n2048\n");
    EXPECT(shell("tutti-perf barrier -n 1 -T off"), 0, ALL_RIGHT);
}

static void mistakes_are_explained(void)
{
    static const char *const cases[][2] = {
        {"", "name an operation"},
        {"allreduc", "\"allreduc\" is no operation"},
        {"allreduce -b 8X", "-b/--minbytes is \"8X\""},
        {"allreduce -b 0.3K", "a size up to"},
        {"allreduce -b 0x10", "a size up to"},
        {"allreduce -b 1iB", "a size up to"},
        {"allreduce -T soon", "a time such as"},
        {"allreduce -b 2M -e 1M", "more than -e"},
        {"allreduce -d fp8", "bfloat16"},
        {"allreduce -n 0", "from 1 to"},
        {"allreduce -n 2 -K 2", "less than -n"},
        {"allreduce -g 8", "tutti-run -n"},
        {"allreduce -G 1", "no CUDA graphs"},
        {"allreduce --format xml", "table|csv|json"},
        {"allreduce --fresh -R 1", "ordinary memory"},
        {"read --fresh", "a window keeps its memory"},
        {"sendrecv --tune", "has no algorithms"},
        {"broadcast -r 1", "from 0 to 0"},
        {"pingpong", "even number"},
    };

    for (size_t i = 0; i < TT_COUNT(cases); i++)
        EXPECT(shell("tutti-perf %s", cases[i][0]), 2, cases[i][1]);
    EXPECT(shell("tutti-perf allreduce -e 8 -d int32 -o avg"), 3, "avg");
    EXPECT(shell("tutti-perf barrier -J absent/out.json"), 3, "absent/out.json");
}

static void the_manual_has_every_flag(void)
{
    EXPECT(shell("for pair in tutti-perf:perf tutti-run:src/tools/run; do name=${pair%%:*};"
                 "tr -d '\\\\' <\"$source/${pair#*:}/$name.1\" >page;"
                 "$name --help | grep -oE -- '--[a-z_-]+' >flags || exit;"
                 "for flag in $(cat flags); do grep -q -- $flag page || ! echo $flag || exit; done;"
                 "done"),
           0, "");
}

TEST_MAIN(TEST(every_operation_runs_and_is_right), TEST(every_type_and_reduction_is_right),
          TEST(wrong_results_fail_the_run), TEST(patterns_are_exact_for_many_ranks),
          TEST(columns_are_those_of_nccl_tests), TEST(bus_factors_are_those_of_nccl_tests),
          TEST(csv_holds_consistent_figures), TEST(json_parses), TEST(every_way_of_timing_is_right),
          TEST(fresh_buffers_change_at_each_call), TEST(the_orchestrated_operators_are_right),
          TEST(the_library_accepts_what_tuning_prints), TEST(sizes_and_times_take_units),
          TEST(mistakes_are_explained), TEST(the_manual_has_every_flag))
