/* Launchers inside each other, played by shells that have their variables. check_cluster.sh nests
 * the real ones. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/launcher.h"
#include "tools/shell.h"

/* The variables take the rank from $r and the size from $n. */
#define TUTTI "TUTTI_RANK=$r TUTTI_SIZE=$n TUTTI_ADDRESS=/tmp/outer"
#define BARE "RANK=$r WORLD_SIZE=$n MASTER_ADDR=localhost"
#define TORCHRUN BARE " TORCHELASTIC_RUN_ID=none"
#define MPIRUN "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=$n"
#define MPIEXEC "PMI_RANK=$r PMI_SIZE=$n PMI_FD=9 MPI_LOCALNRANKS=$n"
#define SRUN "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=$n SLURM_STEP_ID=0"
#define SRUN_PMI2 SRUN " PMI_RANK=$r PMI_SIZE=$n PMI_FD=8 PMI_JOBID=7.0 MPI_LOCALNRANKS="

static const struct {
    const char *name;
    const char *variables;
} launchers[] = {{"TUTTI_RANK and TUTTI_SIZE", TUTTI},
                 {"torchrun", TORCHRUN},
                 {"torchrun", BARE},
                 {"mpirun", MPIRUN},
                 {"mpiexec", MPIEXEC},
                 {"srun", SRUN},
                 {"srun", SRUN_PMI2}};

typedef struct {
    const char *variables;
    int rank;
    int size;
} level_t;

static char self[PATH_MAX];

/* `between` is "exec" if one process gets both sets of variables, and "" if a child gets the inner.
 */
static int detect(level_t outer, const char *between, level_t inner)
{
    return shell("r=%d n=%d; env %s sh -c 'r=%d n=%d; %s env %s \"$0\" --detect; exit $?' '%s'",
                 outer.rank, outer.size, outer.variables, inner.rank, inner.size, between,
                 inner.variables, self);
}

static int nested(level_t outer, level_t inner)
{
    return detect(outer, "", inner);
}

static int tied(level_t one, level_t other)
{
    return detect(one, "exec", other);
}

static void the_inner_launcher_of_every_pair_is_taken(void)
{
    char expected[128];

    for (size_t outer = 0; outer < TT_COUNT(launchers); outer++) {
        for (size_t inner = 0; inner < TT_COUNT(launchers); inner++) {
            bool has_address = inner == 0;

            snprintf(expected, sizeof expected, "%s: rank 0 of 2 at \"%s\"", launchers[inner].name,
                     has_address ? "/tmp/outer" : "");
            for (int size = 1; size <= 3 && outer != inner; size += 2)
                EXPECT(nested((level_t){launchers[outer].variables, 0, size},
                              (level_t){launchers[inner].variables, 0, 2}),
                       0, expected);
        }
    }
}

static void an_address_of_the_users_is_kept(void)
{
    EXPECT(nested((level_t){TUTTI, 0, 1}, (level_t){MPIRUN " TUTTI_ADDRESS=a:1", 1, 2}), 0,
           "mpirun: rank 1 of 2 at \"a:1\"");
    EXPECT(nested((level_t){SRUN " TUTTI_ADDRESS=a:1", 0, 1}, (level_t){MPIRUN, 1, 2}), 0,
           "mpirun: rank 1 of 2 at \"a:1\"");
}

static void a_job_of_one_is_never_silent(void)
{
    EXPECT(nested((level_t){SRUN, 1, 2}, (level_t){TUTTI, 0, 1}), 0,
           "warning: this is a job of one");
    EXPECT(nested((level_t){SRUN, 1, 2}, (level_t){BARE, 0, 1}), 1,
           "torchrun (RANK=0 WORLD_SIZE=1) or srun (SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2)");
    EXPECT(nested((level_t){BARE, 0, 1}, (level_t){"PMIX_RANK=$r", 1, 2}), 1, "PMIX_RANK=1");
    EXPECT(nested((level_t){BARE, 0, 1}, (level_t){"PMI_ID=$r PMI_PORT=a:1", 0, 2}), 1, "PMI_PORT");
    for (size_t first = 0; first < 5; first++)
        EXPECT(tied((level_t){launchers[first].variables, 0, 1}, (level_t){SRUN, 0, 2}), 1,
               "or srun (SLURM_PROCID=0");
}

static void a_script_may_compute_ranks_from_a_launchers(void)
{
    EXPECT(tied((level_t){SRUN, 1, 2}, (level_t){BARE, 1, 2}), 0, "torchrun: rank 1 of 2");
    EXPECT(tied((level_t){SRUN, 1, 2}, (level_t){BARE, 5, 8}), 0, "torchrun: rank 5 of 8");
    EXPECT(tied((level_t){MPIRUN, 5, 8}, (level_t){TUTTI, 1, 2}), 0, "TUTTI_SIZE: rank 1 of 2");
    EXPECT(tied((level_t){SRUN, 1, 2}, (level_t){BARE, 0, 2}), 1, "cannot tell whether");
}

static void srun_is_inside_a_launcher_whose_variables_it_brought(void)
{
    EXPECT(tied((level_t){MPIRUN, 3, 4}, (level_t){SRUN " SLURM_TASK_PID=$$", 1, 2}), 0,
           "srun: rank 1 of 2");
}

static void blanks_around_values_are_dropped(void)
{
    char expected[128];

    for (size_t i = 0; i < TT_COUNT(launchers); i++) {
        snprintf(expected, sizeof expected, "%s: rank 1 of 2", launchers[i].name);
        EXPECT(
            shell(
                "r=1 n=2; set --; for each in %s; do"
                " set -- \"$@\" \"$(printf '%%s= %%s\\t\\r' ${each%%%%=*} \"${each#*=}\")\"; done;"
                " env \"$@\" '%s' --detect",
                launchers[i].variables, self),
            0, expected);
    }
    EXPECT(shell("r=0 n=2; env %s MASTER_ADDR=\"$(printf 'node7\\r')\" '%s' --detect", BARE, self),
           0, "on \"node7\"");
    EXPECT(shell("TUTTI_RANK=' ' RANK=\"$(printf '\\r')\" WORLD_SIZE=2 '%s' --detect", self), 0,
           "none: rank 0 of 1");
}

static int print_launcher(void)
{
    tt_settings_t settings;
    tt_launcher_t launcher;

    if (tt_settings_load(NULL, &settings) || tt_detect_launcher(&settings, &launcher)) {
        puts(tutti_last_error());
        return EXIT_FAILURE;
    }
    printf("%s: rank %d of %d at \"%s\" on \"%s\"\n", launcher.name ? launcher.name : "none",
           launcher.rank, launcher.size, launcher.address, launcher.root_host);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const test_t tests[] = {TEST(the_inner_launcher_of_every_pair_is_taken),
                            TEST(an_address_of_the_users_is_kept),
                            TEST(a_job_of_one_is_never_silent),
                            TEST(a_script_may_compute_ranks_from_a_launchers),
                            TEST(srun_is_inside_a_launcher_whose_variables_it_brought),
                            TEST(blanks_around_values_are_dropped)};

    if (argc == 2 && strcmp(argv[1], "--detect") == 0)
        return print_launcher();
    CHECK(realpath("/proc/self/exe", self));
    return run_tests(argc, argv, tests, TT_COUNT(tests));
}
