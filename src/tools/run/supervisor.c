/* Watches the ranks, and ends the job in three steps: wait, SIGTERM, SIGKILL. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/run/run.h"
#include "util/system.h"

typedef enum { JOB_RUNNING, JOB_ENDING, JOB_TERMINATED, JOB_OVER } stage_t;

typedef struct {
    const run_job_t *job;
    run_spawner_t spawner;
    int respawned;
    pid_t *pids; /* 0 once the rank has ended */
    int alive;
    int succeeded;
    stage_t stage;
    double deadline;   /* of this stage */
    int first_failure; /* exit statuses; 0 if there has been none */
    int first_error;   /* of a rank that exited, as opposed to one that was killed */
    int ending_signal;
    bool cut_short; /* a rank was still there when the job had to be terminated */
} supervisor_t;

static void signal_ranks(const supervisor_t *self, int number)
{
    for (int rank = 0; rank < self->job->options.size; rank++)
        if (self->pids[rank] > 0)
            kill(self->pids[rank], number);
}

static void next_stage(supervisor_t *self)
{
    self->stage++;
    self->deadline = tt_now() + self->job->options.grace;
    if (self->stage == JOB_TERMINATED) {
        warnx("ending the %d remaining rank%s", self->alive, self->alive == 1 ? "" : "s");
        self->cut_short = true;
        signal_ranks(self, SIGTERM);
        signal_ranks(self, SIGCONT);
    }
}

static int exit_status(int how)
{
    return WIFEXITED(how) ? WEXITSTATUS(how) : RUN_EXIT_SIGNAL + WTERMSIG(how);
}

static void report_failure(const supervisor_t *self, int rank, int how)
{
    if (WIFEXITED(how))
        warnx("rank %d exited with status %d", rank, WEXITSTATUS(how));
    else if (WTERMSIG(how) != self->ending_signal)
        warnx("rank %d was killed by signal %d (%s)", rank, WTERMSIG(how),
              strsignal(WTERMSIG(how)));
}

static void note_failure(supervisor_t *self, int how)
{
    if (!self->first_failure)
        self->first_failure = exit_status(how);
    if (!self->first_error && WIFEXITED(how))
        self->first_error = exit_status(how);
    if (self->stage == JOB_RUNNING && !self->job->options.keep_going)
        next_stage(self);
}

/* A program that could not be run would fail in the same way again. A signal from the terminal may
 * reach the ranks before it reaches the supervisor. */
static bool respawn(supervisor_t *self, int rank, int how)
{
    int limit = self->job->options.respawns;

    if (self->stage != JOB_RUNNING || self->respawned == limit ||
        (WIFSIGNALED(how) && (WTERMSIG(how) == SIGINT || WTERMSIG(how) == SIGQUIT)) ||
        exit_status(how) == RUN_EXIT_CANNOT_RUN || exit_status(how) == RUN_EXIT_NOT_FOUND)
        return false;
    warnx("replacing rank %d (%d of %d)", rank, ++self->respawned, limit);
    if (run_respawn_rank(&self->spawner, rank, &self->pids[rank]) == TUTTI_OK)
        return true;
    warnx("%s", tutti_last_error());
    return false;
}

static void note_end(supervisor_t *self, int rank, int how)
{
    self->pids[rank] = 0;
    if (how != 0 && self->stage < JOB_TERMINATED) {
        report_failure(self, rank, how);
        if (respawn(self, rank, how))
            return;
        note_failure(self, how);
    }
    self->succeeded += how == 0;
    if (self->alive-- == self->job->options.size && self->job->options.respawns > 0)
        run_call_off_replacements(self->job);
}

/* Takes one ended child, which may be an orphan of a rank. False if there is none. */
static bool reap(supervisor_t *self, pid_t wanted)
{
    int how;
    pid_t pid = waitpid(wanted, &how, WNOHANG);

    for (int rank = 0; pid > 0 && rank < self->job->options.size; rank++)
        if (self->pids[rank] == pid)
            note_end(self, rank, how);
    return pid > 0;
}

static void take_signal(supervisor_t *self, const siginfo_t *info)
{
    /* The relay marks a signal from the terminal, which the ranks have received themselves,
     * except for replacements that have had to stay in this process group. */
    bool delivered = info->si_code == SI_QUEUE && info->si_value.sival_int;

    for (int rank = 0; rank < self->job->options.size; rank++)
        if (self->pids[rank] > 0 && (!delivered || getpgid(self->pids[rank]) == getpgrp()))
            kill(self->pids[rank], info->si_signo);
    if (run_signal_ends_job(info->si_signo) && self->stage == JOB_RUNNING) {
        self->ending_signal = info->si_signo;
        next_stage(self);
    }
}

static void watch(supervisor_t *self)
{
    sigset_t awaited = self->job->forwarded;

    sigaddset(&awaited, SIGCHLD);
    while (self->alive > 0 && self->stage != JOB_OVER && getppid() == self->job->relay) {
        struct timespec patience = tt_timespec(self->deadline - tt_now());
        siginfo_t info;
        int number = sigtimedwait(&awaited, &info, &patience);

        if (number == SIGCHLD) {
            /* The signal names the first child to end, whose failure may have caused the rest. */
            reap(self, info.si_pid > 0 ? info.si_pid : -1);
            while (reap(self, -1))
                continue;
        } else if (number > 0) {
            take_signal(self, &info);
        } else if (tt_now() >= self->deadline) {
            next_stage(self);
        }
    }
}

static int job_status(const supervisor_t *self)
{
    if (self->ending_signal && (self->cut_short || self->first_failure))
        return self->first_error ? self->first_error : RUN_EXIT_SIGNAL + self->ending_signal;
    if (self->job->options.keep_going && (self->succeeded > 0 || self->first_error))
        return self->first_error;
    return self->first_failure;
}

int run_supervise(const run_job_t *job)
{
    supervisor_t self = {
        .job = job, .spawner.job = job, .alive = job->options.size, .deadline = INFINITY};
    bool started;

    prctl(PR_SET_NAME, "tutti-supervise");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    dup2(job->pipes[job->pipe_count - 1].write_end, STDERR_FILENO);
    setvbuf(stderr, NULL, _IOLBF, 0);
    for (int i = 0; i < job->pipe_count; i++)
        close(job->pipes[i].read_end);

    self.pids = calloc(job->options.size, sizeof(pid_t));
    started = self.pids && run_spawn_ranks(&self.spawner, self.pids) == TUTTI_OK;
    /* A replacement writes to the pipes of its rank. */
    for (int i = 0; i < job->pipe_count && job->options.respawns == 0; i++)
        close(job->pipes[i].write_end);
    if (started)
        watch(&self);
    else
        warnx("%s", self.pids ? tutti_last_error() : "out of memory");
    run_clean_up(job->directory);
    free(self.spawner.cpu_sets);
    free(self.pids);
    return started ? job_status(&self) : RUN_EXIT_SYSTEM;
}
