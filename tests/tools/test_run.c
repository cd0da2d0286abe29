/* tutti-run, with shell scripts as ranks. */
#include <sched.h>
#include <string.h>

#include "tools/shell.h"

/* Ranks that each leave a grandchild in a session of its own, and write down what to look for. */
#define LITTER                                                                                     \
    "setsid sleep 600 & echo $! >child$TUTTI_RANK; echo $PPID >supervisor; "                       \
    "dirname $TUTTI_ADDRESS >directory; touch $TUTTI_ADDRESS; echo $$ >rank$TUTTI_RANK; "
#define NOTHING_LEFT "gone rank0 rank1 child0 child1; soon test ! -e \"$(cat directory)\"; "

static void ranks_learn_their_rank_and_size(void)
{
    EXPECT(shell("tutti-run -n 3 sh -c 'echo $TUTTI_RANK/$TUTTI_SIZE' | sort | xargs"), 0,
           "0/3 1/3 2/3\n");
    EXPECT(shell("tutti-run -n 1 sh -c 'stat -c %%a $(dirname $TUTTI_ADDRESS)'"), 0, "700\n");
    EXPECT(shell("tutti-run -n 1 printf '%%s|' -n 'a b' --help"), 0, "-n|a b|--help|");
}

static void each_job_has_its_own_secret_and_address(void)
{
    EXPECT(shell("for job in 1 2; do tutti-run -n 2 printenv TUTTI_SECRET TUTTI_ADDRESS; done |"
                 "sort -u >all; echo $(wc -l <all) $(grep -cE '^[0-9a-f]{64}$' all)"),
           0, "4 2\n");
}

static void lines_do_not_mix(void)
{
    EXPECT(shell("tutti-run -n 3 sh -c 'for i in 1 2 3; do printf $TUTTI_RANK; sleep 0.01; done' |"
                 "sort | xargs"),
           0, "000 111 222\n");
    EXPECT(shell("tutti-run -n 2 sh -c 'head -c 300000 /dev/zero | tr \"\\0\" $TUTTI_RANK; echo' |"
                 "tr -s 01 | sort | xargs"),
           0, "0 1\n");
    EXPECT(shell("tutti-run -p -n 2 sh -c 'echo a; echo b; echo c >&2' 2>errors | sort | xargs;"
                 "sort errors | xargs"),
           0, "[0] a [0] b [1] a [1] b\n[0] c [1] c\n");
}

static void input_goes_to_rank_0_and_bytes_pass_unchanged(void)
{
    EXPECT(shell("head -c 3000000 /dev/urandom >in; tutti-run -n 2 cat <in | cmp - in"), 0, "");
    EXPECT(shell("echo word | tutti-run -p -n 2 cat"), 0, "[0] word\n");
}

static void lost_output_is_an_error(void)
{
    EXPECT(shell("tutti-run -n 1 echo a >/dev/full"), 125, "cannot write");
    EXPECT(shell("tutti-run -n 2 yes | head -n 1"), 0, "y\n");
}

static void a_failure_ends_the_job(void)
{
    EXPECT(shell("tutti-run --grace 0 -n 3 sh -c '[ $TUTTI_RANK = 1 ] && exit 7; sleep 600'"), 7,
           "rank 1 exited with status 7");
    EXPECT(shell("tutti-run --grace 0 -n 2 sh -c '[ $TUTTI_RANK = 1 ] && kill -9 $$; sleep 600'"),
           137, "rank 1 was killed by signal 9");
}

static void survivors_may_report_first(void)
{
    EXPECT(shell("tutti-run --grace 10m -n 2 sh -c 'echo $$ >rank$TUTTI_RANK; "
                 "[ $TUTTI_RANK = 1 ] && exit 7; until [ -s rank1 ] && [ ! -e /proc/$(cat rank1) ];"
                 "do sleep 0.01; done; echo last words; exit 1'"),
           7, "last words");
}

static void stubborn_and_stopped_ranks_are_killed(void)
{
    EXPECT(shell("tutti-run --grace 50ms -n 2 sh -c 'trap \"\" TERM; " LITTER "sleep 600' &"
                 "await rank0 rank1; kill -STOP $(cat rank0); kill $!; wait $!;"
                 "echo status $?;" NOTHING_LEFT),
           0, "status 143");
}

static void signals_reach_the_ranks(void)
{
    EXPECT(shell("tutti-run --grace 10m -n 2 sh -c 'trap \"echo >user$TUTTI_RANK\" USR1;"
                 "trap \"echo saved; exit 0\" TERM; echo >ready$TUTTI_RANK;"
                 "while :; do sleep 0.02; done' &"
                 "await ready0 ready1; kill -USR1 $!; await user0 user1; kill $!; wait $!"),
           0, "saved\nsaved\n");
}

static void nothing_outlives_a_job_that_ends_well(void)
{
    EXPECT(shell("tutti-run -n 2 sh -c '" LITTER "' || exit;"
                 "dead $(cat child0) && dead $(cat child1) && test ! -e $(cat directory)"),
           0, "");
}

static void nothing_outlives_sigkill(void)
{
    static const char *const victims[] = {"$!", "-$!", "$(cat supervisor)"};

    for (size_t i = 0; i < TT_COUNT(victims); i++)
        EXPECT(shell("setsid tutti-run -n 2 sh -c '" LITTER "sleep 600' &"
                     "await rank0 rank1; kill -9 %s; wait $!; echo status $?;" NOTHING_LEFT,
                     victims[i]),
               0, "status 137");
}

static void a_stalled_reader_does_not_keep_the_ranks(void)
{
    EXPECT(shell("mkfifo pipe; exec 3<>pipe; tutti-run -n 2 sh -c '" LITTER "yes' >pipe &"
                 "await rank0 rank1; kill $!;" NOTHING_LEFT "kill -9 $!"),
           0, "");
}

static void keep_going_tolerates_only_lost_ranks(void)
{
    static const char job[] = "tutti-run --keep-going --grace 0 -n 2 sh -c";

    EXPECT(shell("%s '[ $TUTTI_RANK = 0 ] && kill -9 $$; sleep 0.2; echo finished'", job), 0,
           "finished");
    CU_ASSERT_PTR_NOT_NULL(strstr(shell_output(), "rank 0 was killed"));
    EXPECT(shell("%s '[ $TUTTI_RANK = 0 ] && kill -9 $$; exit 5'", job), 5, "rank 1 exited");
    EXPECT(shell("%s 'exit $TUTTI_RANK'", job), 1, "rank 1 exited");
    EXPECT(shell("%s 'kill -9 $$'", job), 137, "");
}

/* Rank 1 is killed in its first run, and fails in its second. */
#define FLAKY                                                                                      \
    "sh -c 'echo $TUTTI_RANK:$TUTTI_RESPAWNED; [ $TUTTI_RANK = 0 ] && exit; echo >>runs;"          \
    "case $(wc -l <runs) in 1) kill -9 $$;; 2) exit 7;; esac'"

static void respawn_replaces_so_many_ranks(void)
{
    EXPECT(shell("TUTTI_RESPAWNED=1 tutti-run --respawn 2 -n 2 " FLAKY " >out && sort out | xargs"),
           0, "0: 1: 1:1 1:1\n");
    CU_ASSERT_PTR_NOT_NULL(strstr(shell_output(), "replacing rank 1 (2 of 2)"));
    EXPECT(shell("tutti-run --respawn 1 -n 2 " FLAKY), 7, "replacing rank 1 (1 of 1)");
    EXPECT(shell("tutti-run --respawn 0 -n 2 " FLAKY), 137, "");
    EXPECT(shell("tutti-run --respawn 9 -n 1 ./absent"), 127, "cannot run ./absent");
    CU_ASSERT_PTR_NULL(strstr(shell_output(), "replacing"));
}

/* The survivors of this example shrink. */
static void a_replacement_does_not_outwait_its_job(void)
{
    EXPECT(shell("UCX_NET_DEVICES=lo tutti-run --respawn 1 -n 3 $build/examples/survive"), 1,
           "the replacement for rank 2 has no job to join");
}

/* script(1) gives it a terminal, and sh -m a process group of its own. */
static void a_replacement_has_its_predecessors_group_and_cores(void)
{
    EXPECT(shell("echo 'echo $TUTTI_RANK $(cut -d\" \" -f5 /proc/$$/stat)"
                 " $(grep Cpus_allowed: /proc/$$/status); [ $TUTTI_RESPAWNED ]' >rank.sh;"
                 "SHELL=/bin/sh script -qc \"sh -mc 'tutti-run --respawn 2 -n 2 sh rank.sh >out "
                 "2>errors; true'\" /dev/null </dev/null;"
                 "sort out | uniq -c | awk '{ print $1 }' | xargs"),
           0, "2 2\n");
}

static void respawning_in_a_batch_script_hangs_nobody_up(void)
{
    EXPECT(shell("setsid -w sh -c 'sleep 600 & kill -STOP $!; sleep 0.1; tutti-run --respawn 1 -n "
                 "1 true;"
                 "sleep 0.1; echo state $(cut -d\" \" -f3 /proc/$!/stat); kill -9 $!'"),
           0, "state T");
}

static void ranks_are_bound_within_the_mask(void)
{
    static const char show[] = "grep Cpus_allowed_list /proc/self/status | cut -f 2 | sort -u";
    cpu_set_t own;
    int cpus[2];
    int found = 0;

    CU_ASSERT_FATAL(sched_getaffinity(0, sizeof own, &own) == 0);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && found < 2; cpu--)
        if (CPU_ISSET(cpu, &own))
            cpus[found++] = cpu;
    if (found < 2) {
        skip_test("binding needs two CPUs");
        return;
    }
    EXPECT(shell("test \"$(taskset -c %d,%d tutti-run -n 2 %s | sort -n | xargs)\" = '%d %d'",
                 cpus[0], cpus[1], show, cpus[1], cpus[0]),
           0, "");
    EXPECT(shell("test \"$(taskset -c %d tutti-run -n 1 %s)\" = %d", cpus[0], show, cpus[0]), 0,
           "");
    EXPECT(shell("for flags in '-n 3' '-n 2 --no-bind'; do taskset -c %d,%d tutti-run $flags %s;"
                 "done | grep -c '[,-]'",
                 cpus[0], cpus[1], show),
           0, "2\n");
}

static void mistakes_are_explained(void)
{
    EXPECT(shell("tutti-run true"), 2, "-n is missing");
    EXPECT(shell("tutti-run -n 2"), 2, "the program is missing");
    EXPECT(shell("tutti-run -n 0 true"), 2, "\"0\"; it takes 1 to 4096");
    EXPECT(shell("tutti-run -n 1 --grace soon true"), 2, "\"soon\"");
    EXPECT(shell("tutti-run -n 1 --respawn -1 true"), 2, "\"-1\"; it takes 0 to 1000000");
    EXPECT(shell("tutti-run -n 2 ./absent"), 127, "cannot run ./absent");
    EXPECT(shell("touch plain; tutti-run -n 1 ./plain"), 126, "cannot run ./plain");
    EXPECT(shell("TMPDIR=$PWD/absent tutti-run -n 1 true"), 125, "TMPDIR");
    EXPECT(shell("ulimit -n 32; tutti-run -n 32 true"), 125, "ulimit -n");
}

static void ucx_is_not_loaded(void)
{
    EXPECT(shell("tutti-run -n 1 sh -c 'cat /proc/$PPID/maps' >maps;"
                 "grep -q libhwloc maps && ! grep libuc[pst] maps"),
           0, "");
}

TEST_MAIN(TEST(ranks_learn_their_rank_and_size), TEST(each_job_has_its_own_secret_and_address),
          TEST(lines_do_not_mix), TEST(input_goes_to_rank_0_and_bytes_pass_unchanged),
          TEST(lost_output_is_an_error), TEST(a_failure_ends_the_job),
          TEST(survivors_may_report_first), TEST(stubborn_and_stopped_ranks_are_killed),
          TEST(signals_reach_the_ranks), TEST(nothing_outlives_a_job_that_ends_well),
          TEST(nothing_outlives_sigkill), TEST(a_stalled_reader_does_not_keep_the_ranks),
          TEST(keep_going_tolerates_only_lost_ranks), TEST(respawn_replaces_so_many_ranks),
          TEST(respawning_in_a_batch_script_hangs_nobody_up),
          TEST(a_replacement_does_not_outwait_its_job),
          TEST(a_replacement_has_its_predecessors_group_and_cores),
          TEST(ranks_are_bound_within_the_mask), TEST(mistakes_are_explained),
          TEST(ucx_is_not_loaded))
