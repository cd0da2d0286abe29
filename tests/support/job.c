/* Starts the ranks of a test, and leaves none behind. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"

typedef void (*rank_body_t)(const tutti_comm_params_t *params, void *argument);

typedef struct {
    tutti_comm_params_t params;
    rank_body_t body;
    void *argument;
    pthread_t thread;
} rank_t;

static bool take_host_name(int host)
{
    char name[32];

    snprintf(name, sizeof name, "host%d", host);
    return unshare(CLONE_NEWUTS) == 0 && sethostname(name, strlen(name)) == 0;
}

bool can_fake_hosts(void)
{
    int status;
    pid_t child = fork();

    if (child == 0)
        _exit(!take_host_name(0));
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        return true;
    skip_test("no permission to name hosts");
    return false;
}

static void set_number(const char *name, int value)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static void prepare_child(const job_t *job)
{
    char variables[2048];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    snprintf(variables, sizeof variables, "%s", job->env ? job->env : "");
    for (char *name = strtok(variables, " "); name; name = strtok(NULL, " ")) {
        char *equals = strchr(name, '=');

        CHECK(equals);
        *equals = '\0';
        setenv(name, equals + 1, 1);
    }
    if (job->output) {
        int file = open(job->output, O_WRONLY | O_CREAT | O_APPEND, 0600);

        CHECK(file >= 0 && dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);
        close(file);
    }
}

static void *run_rank(void *argument)
{
    rank_t *rank = argument;

    rank->body(&rank->params, rank->argument);
    return NULL;
}

static void run_as_threads(rank_t first)
{
    rank_t *ranks = calloc((size_t)first.params.size, sizeof *ranks);

    CHECK(ranks);
    for (int r = 0; r < first.params.size; r++) {
        ranks[r] = first;
        ranks[r].params.rank = r;
        CHECK(pthread_create(&ranks[r].thread, NULL, run_rank, &ranks[r]) == 0);
    }
    for (int r = 0; r < first.params.size; r++)
        pthread_join(ranks[r].thread, NULL);
    free(ranks);
}

static void run_as_process(const job_t *job, rank_t rank)
{
    set_number("TUTTI_RANK", rank.params.rank);
    set_number("TUTTI_SIZE", rank.params.size);
    setenv("TUTTI_ADDRESS", rank.params.address, 1);
    if (job->ranks_per_host) {
        CHECK(take_host_name(rank.params.rank / job->ranks_per_host));
        setenv("TUTTI_INTERFACE", "lo", 0);
    }
    run_rank(&rank);
}

static bool is_doomed(const job_t *job, int rank)
{
    return rank < 64 && (job->doomed >> rank & 1);
}

/* Sets the id of each child that has ended to 0. */
static bool await_children(const job_t *job, pid_t *children, int count)
{
    double deadline = tt_now() + (job->seconds > 0 ? job->seconds : 120);

    for (bool waiting = true; waiting; sleep_seconds(0.002)) {
        waiting = false;
        for (int r = 0; r < count; r++) {
            int status = 0;

            if (children[r] && waitpid(children[r], &status, WNOHANG) == children[r])
                children[r] = 0;
            if (is_doomed(job, r))
                continue;
            if (status != 0) {
                fprintf(stderr, "rank %d ended with wait status %#x\n", r, (unsigned)status);
                return false;
            }
            waiting |= children[r] != 0;
        }
        if (waiting && tt_now() > deadline) {
            fprintf(stderr, "the job did not end in time\n");
            return false;
        }
    }
    return true;
}

bool run_ranks(job_t job, rank_body_t body)
{
    static int jobs;
    static pid_t children[1024];
    int count = job.threads ? 1 : job.size;
    char address[PATH_MAX];

    CHECK((size_t)count <= TT_COUNT(children));
    snprintf(address, sizeof address, "%s/job%d-%d", scratch_directory(), (int)getpid(), jobs++);
    for (int r = 0; r < count; r++) {
        children[r] = fork();
        CHECK(children[r] >= 0);
        if (children[r] > 0)
            continue;

        rank_t rank = {.params = {.struct_size = sizeof(tutti_comm_params_t),
                                  .rank = r,
                                  .size = job.size,
                                  .address = address},
                       .body = body,
                       .argument = job.argument};
        prepare_child(&job);
        if (job.threads)
            run_as_threads(rank);
        else
            run_as_process(&job, rank);
        exit(EXIT_SUCCESS);
    }

    bool passed = await_children(&job, children, count);
    for (int r = 0; r < count; r++)
        if (children[r] && kill(children[r], SIGKILL) == 0)
            waitpid(children[r], NULL, 0);
    if (!passed)
        fprintf(stderr, "failed: %d ranks, %s\n", job.size, job.env ? job.env : "defaults");
    CU_ASSERT(passed);
    return passed;
}
