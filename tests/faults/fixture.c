#include "faults/fixture.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    job_t job;
    faulty_body_t body;
    fixture_t *fixture;
} script_t;

static bool next_child_fails(void)
{
    int status;

    return wait(&status) < 0 || status != 0;
}

int run_side_by_side(int count, int width, bool (*job)(int index, void *argument), void *argument)
{
    int failures = 0;

    for (int index = 0; index < count + width; index++) {
        if (index >= width)
            failures += next_child_fails();
        if (index >= count)
            continue;
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            _exit(!job(index, argument));
        }
    }
    return failures;
}

int count_lines(const char *path, const char *words)
{
    FILE *file = fopen(path, "r");
    char line[2048];
    int count = 0;

    CHECK_THAT(file, "cannot read %s", path);
    while (fgets(line, sizeof line, file))
        count += strstr(line, words) != NULL;
    fclose(file);
    return count;
}

static void show(const char *path)
{
    FILE *file = fopen(path, "r");
    char line[2048];

    CHECK(file);
    while (fgets(line, sizeof line, file))
        fputs(line, stderr);
    fclose(file);
}

static void run_body(const tutti_comm_params_t *params, void *argument)
{
    const script_t *script = argument;

    setvbuf(stdout, NULL, _IONBF, 0);
    script->fixture->pids[params->rank] = getpid();
    script->body(params, script->fixture);
}

bool run_faulty_job(link_mode_t mode, job_t job, faulty_body_t body)
{
    script_t script = {.body = body, .fixture = shared_memory(sizeof(fixture_t))};
    char output[PATH_MAX];
    char env[2048];

    snprintf(output, sizeof output, "%s/output-%d", scratch_directory(), (int)getpid());
    snprintf(env, sizeof env, "%s %s", mode < MODE_COUNT ? mode_env(mode) : "",
             job.env ? job.env : "");
    script.fixture->mode = mode;
    script.fixture->memory = mode == MODE_MAPPED ? MEMORY_ALLOCATED : MEMORY_ORDINARY;
    script.fixture->argument = job.argument;
    script.fixture->output = job.output = output;
    job.env = env;
    job.argument = &script;
    if (job.seconds == 0)
        job.seconds = 60;

    bool passed = run_ranks(job, run_body) && count_lines(output, " UCX  ") == 0;
    if (!passed)
        show(output);
    remove(output);
    CU_ASSERT(passed);
    return passed;
}

static bool run_one_mode(int mode, void *argument)
{
    const script_t *script = argument;

    return run_faulty_job((link_mode_t)mode, script->job, script->body);
}

void run_in_every_mode(job_t job, faulty_body_t body)
{
    script_t script = {job, body, NULL};

    CU_ASSERT_EQUAL(run_side_by_side(MODE_COUNT, MODE_COUNT, run_one_mode, &script), 0);
}

tutti_comm_t *join(const tutti_comm_params_t *params)
{
    tutti_comm_t *comm;

    CHECK_OK(tutti_comm_create(params, &comm));
    return comm;
}

void *fixture_buffer(const fixture_t *fixture, tutti_comm_t *comm, size_t bytes)
{
    void *buffer = NULL;

    if (fixture->memory == MEMORY_ALLOCATED)
        CHECK_OK(tutti_mem_alloc(comm, bytes, &buffer));
    else
        buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED);
    return buffer;
}

double strike_after(double seconds, int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    double moment = tt_now() + seconds;
    struct itimerspec when = {.it_value = tt_timespec(moment)};
    timer_t timer;

    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, TIMER_ABSTIME, &when, NULL) == 0);
    return moment;
}

double processor_seconds(void)
{
    struct timespec used;

    CHECK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;

    return (difference > 0) - (difference < 0);
}

void sort_times(double *seconds, size_t count)
{
    qsort(seconds, count, sizeof *seconds, compare_times);
}

void await_death(const fixture_t *fixture, int process)
{
    while (!fixture->pids[process] || kill(fixture->pids[process], 0) == 0)
        sleep_seconds(0.002);
}

void await_stop(const fixture_t *fixture, int rank)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/status", (int)fixture->pids[rank]);
    while (!count_lines(path, "(stopped)"))
        sleep_seconds(0.002);
}

void resume(const fixture_t *fixture, int rank)
{
    CHECK(fixture->pids[rank] > 0 && kill(fixture->pids[rank], SIGCONT) == 0);
}

void check_error_has(const char *format, ...)
{
    char words[256];
    va_list values;

    va_start(values, format);
    vsnprintf(words, sizeof words, format, values);
    va_end(values);
    CHECK_THAT(strstr(tutti_last_error(), words), "no \"%s\" in: %s", words, tutti_last_error());
}

void check_within(const fixture_t *fixture, double promised_seconds)
{
    double taken = tt_now() - fixture->struck_at;

    CHECK_THAT(taken < promised_seconds + SLACK_SECONDS, "it took %.1f s", taken);
}
