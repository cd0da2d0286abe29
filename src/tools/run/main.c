/* tutti-run: starts the ranks of a job on this host. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/run/run.h"
#include "util/system.h"

static const int forwarded_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* What the signal handler needs. */
static volatile sig_atomic_t supervisor;
static volatile sig_atomic_t seconds_to_end;

static void forward(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool from_terminal = info->si_code == SI_KERNEL && number != SIGHUP;

    (void)context;
    sigqueue(supervisor, number, (union sigval){.sival_int = from_terminal});
    /* Nobody may be reading the output any more. */
    if (run_signal_ends_job(number))
        alarm(seconds_to_end);
    errno = saved_errno;
}

static void start_forwarding(const run_job_t *job)
{
    const struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};

    seconds_to_end = job->options.grace < 1e6 ? (int)(2 * job->options.grace) + 10 : 0;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < TT_COUNT(forwarded_signals); i++)
        if (sigismember(&job->forwarded, forwarded_signals[i]))
            sigaction(forwarded_signals[i], &action, NULL);
    sigprocmask(SIG_UNBLOCK, &job->forwarded, NULL);
}

/* A signal that comes ignored, as under nohup, stays ignored. */
static void block_signals(run_job_t *job)
{
    sigset_t blocked;

    sigemptyset(&job->forwarded);
    for (size_t i = 0; i < TT_COUNT(forwarded_signals); i++) {
        struct sigaction action;

        if (sigaction(forwarded_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&job->forwarded, forwarded_signals[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    blocked = job->forwarded;
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &job->original_mask);
}

static tutti_status_t name_directory(run_job_t *job)
{
    const char *chosen = getenv("TMPDIR");
    const char *parent = chosen && *chosen ? chosen : "/tmp";
    uint64_t random;
    char *absolute;
    int length;

    TT_TRY(tt_random(&random, sizeof(random)));
    absolute = realpath(parent, NULL);
    if (!absolute)
        return tt_fail_errno("cannot use %s (set TMPDIR to a writable directory)", parent);
    length = asprintf(&job->directory, "%s/tutti-%016" PRIx64, absolute, random);
    free(absolute);
    return length < 0 ? tt_no_memory("a path") : TUTTI_OK;
}

static tutti_status_t give_up_pipes(const run_job_t *job, int made)
{
    tutti_status_t status = tt_fail_errno("cannot make pipes for %d ranks", job->options.size);

    for (int i = 0; i < made; i++) {
        close(job->pipes[i].read_end);
        close(job->pipes[i].write_end);
    }
    return status;
}

static tutti_status_t make_pipes(run_job_t *job)
{
    /* A pipe must not take the number of a closed standard stream. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return tt_fail_errno("cannot open /dev/null");
    getrlimit(RLIMIT_NOFILE, &job->original_files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){job->original_files.rlim_max, job->original_files.rlim_max});
    job->pipe_count = 2 * job->options.size + 1;
    job->pipes = calloc(job->pipe_count, sizeof(*job->pipes));
    if (!job->pipes)
        return tt_no_memory("pipes");
    for (int i = 0; i < job->pipe_count; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) != 0)
            return give_up_pipes(job, i);
        job->pipes[i] = (run_pipe_t){.read_end = ends[0], .write_end = ends[1]};
    }
    return TUTTI_OK;
}

static int await_supervisor(const run_job_t *job)
{
    siginfo_t end = {0};

    /* It stays a zombie, so that its number stays safe for the signal handler. */
    waitid(P_PID, supervisor, &end, WEXITED | WNOWAIT);
    if (end.si_code == CLD_EXITED)
        return end.si_status;
    sigprocmask(SIG_BLOCK, &job->forwarded, NULL);
    warnx("the job's supervisor was killed by signal %d", end.si_status);
    run_clean_up(job->directory);
    return RUN_EXIT_SIGNAL + end.si_status;
}

static int relay_job(const run_job_t *job)
{
    run_relay_t *relay;
    int status;

    for (int i = 0; i < job->pipe_count; i++)
        close(job->pipes[i].write_end);
    if (run_relay_create(job, &relay) != TUTTI_OK)
        errx(RUN_EXIT_SYSTEM, "%s", tutti_last_error());
    start_forwarding(job);
    run_relay_until_supervisor_ends(relay);
    status = await_supervisor(job);
    if (!run_relay_finish(relay) && status == 0)
        status = RUN_EXIT_SYSTEM;
    sigprocmask(SIG_BLOCK, &job->forwarded, NULL);
    waitpid(supervisor, NULL, 0);
    return status;
}

int main(int argc, char **argv)
{
    run_job_t job = {.options = run_parse_options(argc, argv), .relay = getpid()};
    int status;

    if (name_directory(&job) != TUTTI_OK || make_pipes(&job) != TUTTI_OK)
        errx(RUN_EXIT_SYSTEM, "%s", tutti_last_error());
    block_signals(&job);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervisor = fork();
    if (supervisor < 0)
        err(RUN_EXIT_SYSTEM, "cannot start the job");
    status = supervisor == 0 ? run_supervise(&job) : relay_job(&job);
    free(job.pipes);
    free(job.directory);
    return status;
}
