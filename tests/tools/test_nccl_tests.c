/* tutti-perf as the scripts that were written for nccl-tests use it. */
#include "tools/shell.h"

#define RUN(ranks) "tutti-run --no-bind -n " #ranks " "
#define NCCL(ranks) RUN(ranks) "tutti-perf --format nccl-tests -n 2 "
#define GROUPS " | awk '$2 == \"Rank\" { print $5 }' | xargs"

/* Figures become 9s in their columns, so that the widths are compared too. */
static void the_output_is_that_of_nccl_tests(void)
{
    EXPECT(shell(NCCL(2) "allreduce -b 64 -e 64 -c 0 | sed -E '1d; s/Pid.*device +[0-9]+/Pid .../;"
                         "s/^( .{51}) {2}[ 0-9.]{7} {2}[ 0-9.]{6} {2}[ 0-9.]{6}(.{7})"
                         " {2}[ 0-9.]{7} {2}[ 0-9.]{6} {2}[ 0-9.]{6}/\\1 999\\2 999/;"
                         "s/(bandwidth +: )[0-9.e-]+/\\19/'"),
           0,
           "# Collective test starting: all_reduce_perf\n"
           "# nThread 1 nGpus 1 minBytes 64 maxBytes 64 step: 2(factor) warmup iters: 1 iters: 2 "
           "agg iters: 1 validation: 0 graph: 0 unalign: 0\n"
           "#\n"
           "# Using devices\n"
           "#  Rank  0 Group  0 Pid ... [0000:00:00] CPU\n"
           "#  Rank  1 Group  0 Pid ... [0000:00:00] CPU\n"
           "#\n"
           "#                                                              out-of-place"
           "                       in-place          \n"
           "#       size         count      type   redop    root     time   algbw   busbw  #wrong"
           "     time   algbw   busbw  #wrong \n"
           "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)        "
           "     (us)  (GB/s)  (GB/s)         \n"
           "          64            16     float     sum      -1 999    N/A 999    N/A\n"
           "# Out of bounds values : 0 OK\n"
           "# Avg bus bandwidth    : 9 \n"
           "#\n"
           "# Collective test concluded: all_reduce_perf\n"
           "#\n");
}

static void blocks_are_rounded_and_both_halves_have_figures(void)
{
    EXPECT(shell(NCCL(3) "alltoall -b 8 -e 1K -f 128 -d half |"
                         "awk '!/^#/ { print NF, $1, $2, $3, $9, ($10 > 0), $NF }'"),
           0, "13 0 0 half 0 1 N/A\n13 1008 168 half 0 1 N/A\n");
    EXPECT(shell(NCCL(1) "broadcast -e 8 -I 1 -S 1 | awk '!/^#/ { print NF }'"), 0, "23\n");
}

static void the_job_splits_by_each_rule(void)
{
    static const char *const cases[][2] = {
        {"SPLIT='AND 0x2'", "0 0 2\n"},
        {"SPLIT='|0b1'", "1 1 3\n"},
        {"SPLIT=' mod 2\r'", "0 1 0\n"},
        {"SPLIT=/2", "0 0 1\n"},
        {"SPLIT_MASK=b NCCL_TESTS_SPLIT=/8", "0 1 2\n"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT(shell("NCCL_TESTS_%s " NCCL(3) "barrier" GROUPS, cases[i][0]), 0, cases[i][1]);
}

/* The groups have 3 and 2 ranks, and only rank 0 has the variable. */
static void the_calls_run_in_the_groups(void)
{
    EXPECT(shell(RUN(5) "sh -c 'test $TUTTI_RANK = 0 && export NCCL_TESTS_SPLIT=%%2;"
                        "exec tutti-perf gather -b 96 -e 96 -n 2 -r all --format csv' |"
                        "cut -d, -f2,4,7,12 | uniq | xargs"),
           0, "ranks,count,root,wrong 3,8,0,0 3,8,1,0\n");
    EXPECT(shell("NCCL_TESTS_SPLIT=/1 " RUN(2) "faulty-perf reduce_scatter -n 1 -e 8"), 1,
           "# Out of bounds values : 2 FAILED");
}

static void the_least_bandwidth_is_enforced(void)
{
    EXPECT(shell("NCCL_TESTS_MIN_BW=1e9 " NCCL(
               2) "allreduce -e 8 >out; status=$?; grep Avg out; exit $status"),
           1, " FAILED\n");
    EXPECT(shell("NCCL_TESTS_MIN_BW=1e9 tutti-perf reduce -e 8 -n 2"), 1,
           "under 90% of NCCL_TESTS_MIN_BW");
    EXPECT(shell("NCCL_TESTS_MIN_BW=' 0 ' " NCCL(1) "reduce -e 8 >out && grep Avg out"), 0,
           " OK\n");
}

static void mistakes_are_explained(void)
{
    static const char *const cases[][3] = {
        {"SPLIT='XOR 1'", "", "it takes AND, OR, MOD or DIV"},
        {"SPLIT='MOD 0'", "", "cannot divide by 0"},
        {"SPLIT='DIV -1'", "", "is \"DIV -1\""},
        {"SPLIT_MASK=seven", "", "a hexadecimal mask"},
        {"MIN_BW=fast", "", "it takes GB/s"},
        {"SPLIT=/2", "--tune", "unset NCCL_TESTS_SPLIT"},
        {"SPLIT=", "--format nccl-tests --percentiles", "no columns for"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT(shell("NCCL_TESTS_%s tutti-perf allreduce -e 8 %s", cases[i][0], cases[i][1]), 2,
               cases[i][2]);
}

TEST_MAIN(TEST(the_output_is_that_of_nccl_tests),
          TEST(blocks_are_rounded_and_both_halves_have_figures), TEST(the_job_splits_by_each_rule),
          TEST(the_calls_run_in_the_groups), TEST(the_least_bandwidth_is_enforced),
          TEST(mistakes_are_explained))
