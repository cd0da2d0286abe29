/* perf/compare, at the smallest size and for the shortest time. */
#include "tools/shell.h"

/* MPI libraries do not free all that they allocate. */
#define COMPARE                                                                                    \
    "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 \"$source/perf/compare\" --build \"$build\" "       \
    "--no-make --output . --seconds 1e-6 -z 64 "

static bool lacks(const char *probe, const char *reason)
{
    if (shell("%s", probe) == 0)
        return false;
    skip_test(reason);
    return true;
}

static bool lacks_python(void)
{
    return lacks("python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'",
                 "there is no Python 3.10");
}

static bool lacks_mpi(void)
{
    return lacks("command -v mpicc && test $(nproc) -ge 2", "needs MPI and 2 cores");
}

static void ratios_follow_the_rules(void)
{
    if (!lacks_python())
        EXPECT(shell("PYTHONPATH=$source/perf python3 -B \"$source/tests/tools/ratio_rules.py\""),
               0, "OK");
}

static void the_floors_compute_right_results(void)
{
    EXPECT(
        shell("for operation in allreduce allgather reduce_scatter; do for size in 32 600000; do "
              "echo $operation,shm:$size:float32,ucp:$size:float32; done; done |"
              "xargs tutti-run -n 2 \"$build/perf/side-by-side\" -b 600000 -s 1e-6 >out &&"
              "grep -c shm.*ucp out"),
        0, "6\n");
}

static void checks_print_their_figures(void)
{
    if (!lacks_python())
        EXPECT(shell(COMPARE "-c bare,half,overlap,alloc >out && grep -c ' against ' results.md"),
               0, "5\n");
}

static void a_named_mpi_is_a_peer(void)
{
    if (lacks_python() || lacks_mpi())
        return;
    EXPECT(shell(COMPARE "--mpicc mpicc -s ordinary --no-floors >out &&"
                         "grep -c '^| .ordinary.*[0-9] |$' results.md &&"
                         "{ ! command -v gnuplot || grep -q allgather chart.svg; }"),
           0, "7\n");
}

static void habits_and_splits_run_beside_mpi(void)
{
    if (lacks_python() || lacks_mpi())
        return;
    EXPECT(shell(COMPARE "--mpicc mpicc -s applications >out && grep -c '[0-9]) |$' results.md"), 0,
           "11\n");
    EXPECT(shell("tutti-run --no-bind -n 3 \"$build/perf/side-by-side\" -s 1e-6 "
                 "split,alone split,destroy split,use | grep -c seconds"),
           0, "3\n");
}

static void a_wrong_result_in_a_habit_fails_the_run(void)
{
    EXPECT(shell("tutti-run --no-bind -n 2 faulty-side-by-side -b 9000 -s 1e-6 habit,alternating"),
           1, "Tutti got 4 elements of alternating wrong");
    EXPECT(shell("tutti-run --no-bind -n 2 faulty-side-by-side -s 1e-6 habit,conjugate_gradient"),
           1, "Tutti got the solution of conjugate_gradient wrong");
}

/* A copy of this build's library stands in for another version. */
static void another_tutti_is_a_peer(void)
{
    if (lacks_python() ||
        lacks("test -z \"$SANITIZER_CFLAGS\"", "the sanitizers do not allow RTLD_DEEPBIND"))
        return;
    EXPECT(shell("mkdir lib && cp \"$build/.libs/libtutti.so.1\" lib &&" COMPARE
                 "--tutti . -s registered >out && grep -c '^| .registered.*[0-9] |$' results.md"),
           0, "3\n");
}

static void mistakes_are_explained(void)
{
    if (lacks_python())
        return;
    EXPECT(shell(COMPARE "-s tpc"), 2, "'tpc' is none of applications, ordinary");
    EXPECT(shell(COMPARE "--mpicc absent"), 1, "there is no absent");
    EXPECT(shell(COMPARE "--tutti absent"), 1, "absent has no lib/libtutti.so.1");
}

TEST_MAIN(TEST(ratios_follow_the_rules), TEST(the_floors_compute_right_results),
          TEST(checks_print_their_figures), TEST(a_named_mpi_is_a_peer),
          TEST(habits_and_splits_run_beside_mpi), TEST(a_wrong_result_in_a_habit_fails_the_run),
          TEST(another_tutti_is_a_peer), TEST(mistakes_are_explained))
