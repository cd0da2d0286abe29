/* Real launchers where they are installed, and their variables everywhere. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bootstrap/launcher.h"
#include "control/member.h"

#define NOT_FOUND 127

static const tutti_comm_params_t launched = {.struct_size = sizeof launched};
static char self[PATH_MAX];

static void bootstrap_twice(int size)
{
    member_t *first = join(&launched);
    member_t *second = join(&launched);

    CHECK(first->size == size && second->rank == first->rank);
    check_allgather(first, 4);
    check_allgather(second, 4);
    leave(second);
    leave(first);
}

/* Gives the exit status, or -1. */
static int run(const char *const *arguments, bool quietly)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
        setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
        setenv("OMP_NUM_THREADS", "1", 1);
        setenv("TUTTI_TIMEOUT", "60", 1);
        /* libpmix keeps some memory to the end. */
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
        CHECK(!quietly || (freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr)));
        execvp(arguments[0], (char *const *)arguments);
        _exit(NOT_FOUND);
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void launch(const char *const *arguments)
{
    int status = run(arguments, false);

    if (status == NOT_FOUND)
        skip_test("the launcher is not on PATH");
    else
        CU_ASSERT_EQUAL(status, 0);
}

static void open_mpi_starts_a_job(void)
{
    if (run(ARGUMENTS("sh", "-c", "mpirun --version | grep -q 'Open MPI'"), true) != 0) {
        skip_test("Open MPI's mpirun is not on PATH");
        return;
    }
    launch(ARGUMENTS("mpirun", "--oversubscribe", "-n", "3", self, "--as-rank"));
}

static void mpich_starts_a_job(void)
{
    launch(ARGUMENTS("mpiexec.hydra", "-n", "3", self, "--as-rank"));
}

static void torchrun_starts_a_job(void)
{
    char port[32];

    snprintf(port, sizeof port, "--master-port=%d", free_port());
    launch(ARGUMENTS("torchrun", "--nproc-per-node=3", "--master-addr=127.0.0.1", port,
                     "--no-python", self, "--as-rank"));
}

static void forget_the_harness(void)
{
    unsetenv("TUTTI_RANK");
    unsetenv("TUTTI_SIZE");
    unsetenv("TUTTI_ADDRESS");
}

/* Two jobs of three ranks run side by side, and differ only in their id. */
static void play_launcher(const tutti_comm_params_t *params, void *argument)
{
    const char *const *names = argument;
    char text[32];

    forget_the_harness();
    snprintf(text, sizeof text, "%d", params->rank / 2);
    setenv(names[0], text, 1);
    snprintf(text, sizeof text, "%d", 2 * getppid() + params->rank % 2);
    setenv(names[1], text, 1);
    bootstrap_twice(3);
    if (getenv("PMIX_NAMESPACE"))
        _exit(EXIT_SUCCESS); /* before the leak check: a failed PMIx_Init leaks */
}

static void jobs_find_their_own_root_address(void)
{
    const char *torchrun[] = {"RANK", "TORCHELASTIC_RESTART_COUNT"};
    const char *srun[] = {"SLURM_PROCID", "SLURM_JOB_ID"};

    run_ranks((job_t){.size = 6,
                      .argument = torchrun,
                      .env = "WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 MASTER_ADDR=localhost"},
              play_launcher);
    run_ranks((job_t){.size = 6,
                      .argument = srun,
                      .env = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=2 "
                             "SLURM_STEP_NODELIST=127.0.0.[1-2] TUTTI_INTERFACE=lo"},
              play_launcher);
    /* As in a container that cannot reach srun's PMIx server. */
    run_ranks((job_t){.size = 6,
                      .argument = srun,
                      .env = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=1 "
                             "PMIX_NAMESPACE=slurm.pmix.1.0 PMIX_RANK=0"},
              play_launcher);
}

typedef struct {
    const char *env;
    tutti_status_t status;
    const char *words;
} case_t;

static void create_alone(const tutti_comm_params_t *params, void *argument)
{
    const case_t *expected = argument;
    char variable[128];
    int length;

    (void)params;
    forget_the_harness();
    for (const char *rest = expected->env; sscanf(rest, "%127s%n", variable, &length) == 1;
         rest += length) {
        char *equals = strchr(variable, '=');

        *equals = '\0';
        setenv(variable, equals + 1, 1);
    }

    member_t *member = new_member(NULL);
    CHECK_ERROR(try_join(member, &launched), expected->status, expected->words);
    CHECK(expected->status != TUTTI_OK || member->size == 1);
    free_member(member);
}

static void an_unusable_launcher_is_an_error(void)
{
    static case_t cases[] = {
        {"", TUTTI_OK, ""},
        {"SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=7", TUTTI_OK, ""},
        {"TUTTI_RANK=1", TUTTI_ERR_INVALID, "TUTTI_SIZE must be"},
        {"TUTTI_RANK=2 TUTTI_SIZE=2", TUTTI_ERR_INVALID, "TUTTI_RANK=2"},
        {"TUTTI_RANK=0 TUTTI_SIZE=2", TUTTI_ERR_UNSUPPORTED, "set TUTTI_ADDRESS"},
        {"TUTTI_ADDRESS=localhost:1", TUTTI_ERR_INVALID, "no launcher"},
        {"RANK=x WORLD_SIZE=2", TUTTI_ERR_INVALID, "RANK=x"},
        {"RANK=0 WORLD_SIZE=2", TUTTI_ERR_UNSUPPORTED, "MASTER_ADDR"},
        {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", TUTTI_ERR_UNSUPPORTED, "PMIx"},
        {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=host:29500", TUTTI_ERR_INVALID, "host:29500"},
        {"PMI_RANK=0 PMI_SIZE=2", TUTTI_ERR_UNSUPPORTED, "PMI_FD"},
        {"PMI_RANK=1 PMI_SIZE=2 PMI_FD=999", TUTTI_ERR_SYSTEM, "PMI_FD=999"},
    };

    for (size_t i = 0; i < TT_COUNT(cases); i++)
        run_ranks((job_t){.size = 1, .argument = &cases[i]}, create_alone);
}

static void slurm_host_lists_are_read(void)
{
    static const char *const lists[][2] = {{"a", "a"},
                                           {"a,b", "a"},
                                           {" n[1-2]\r", "n1"},
                                           {"node[03-05,9],login", "node03"},
                                           {"r[2,4]n[07-09]-ib", "r2n07-ib"},
                                           {"", NULL},
                                           {"n[1", NULL},
                                           {"n[]", NULL},
                                           {"a-name-that-is-too-long", NULL}};
    char host[16];

    for (size_t i = 0; i < TT_COUNT(lists); i++) {
        bool found = tt_first_slurm_host(lists[i][0], host, sizeof host);

        CU_ASSERT(lists[i][1] ? found && strcmp(host, lists[i][1]) == 0 : !found);
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {TEST(open_mpi_starts_a_job),
                            TEST(mpich_starts_a_job),
                            TEST(torchrun_starts_a_job),
                            TEST(jobs_find_their_own_root_address),
                            TEST(an_unusable_launcher_is_an_error),
                            TEST(slurm_host_lists_are_read)};

    if (argc == 2 && strcmp(argv[1], "--as-rank") == 0) {
        bootstrap_twice(3);
        return EXIT_SUCCESS;
    }
    CHECK(realpath("/proc/self/exe", self));
    return run_tests(argc, argv, tests, TT_COUNT(tests));
}
