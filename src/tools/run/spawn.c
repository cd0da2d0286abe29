/* Starts the ranks. They stay in the user's process group, so that the terminal works for them as
 * for any program. The supervisor leaves it, so that it outlives a SIGKILL sent to the group. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/run/run.h"
#include "util/system.h"

static tutti_status_t export_text(const char *name, const char *value)
{
    return setenv(name, value, 1) == 0 ? TUTTI_OK : tt_no_memory(name);
}

static tutti_status_t export_number(const char *name, int value)
{
    char text[16];

    snprintf(text, sizeof(text), "%d", value);
    return export_text(name, text);
}

static tutti_status_t export_job(const run_job_t *job)
{
    unsigned char random[32];
    char secret[2 * sizeof(random) + 1];
    char *address;
    tutti_status_t status;

    TT_TRY(tt_random(random, sizeof(random)));
    for (size_t i = 0; i < sizeof(random); i++)
        snprintf(secret + 2 * i, 3, "%02x", random[i]);
    TT_TRY(export_text("TUTTI_SECRET", secret));
    TT_TRY(export_number("TUTTI_SIZE", job->options.size));
    if (asprintf(&address, "%s/bootstrap", job->directory) < 0)
        return tt_no_memory("the address");
    status = export_text("TUTTI_ADDRESS", address);
    free(address);
    return status;
}

static bool redirect(const run_job_t *job, int rank)
{
    const run_pipe_t *pipes = job->pipes + 2 * (size_t)rank;

    return dup2(pipes[0].write_end, STDOUT_FILENO) >= 0 &&
           dup2(pipes[1].write_end, STDERR_FILENO) >= 0 &&
           (rank == 0 || dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0);
}

static _Noreturn void become_rank(const run_job_t *job, int rank, pid_t supervisor, int gate)
{
    char **command = job->options.command;
    char nothing;
    bool missing;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (read(gate, &nothing, 1) != 0 || getppid() != supervisor)
        _exit(RUN_EXIT_SYSTEM);
    if (!redirect(job, rank) || export_number("TUTTI_RANK", rank) != TUTTI_OK) {
        warn("cannot set up rank %d", rank);
        _exit(RUN_EXIT_SYSTEM);
    }
    setrlimit(RLIMIT_NOFILE, &job->original_files);
    sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
    execvp(command[0], command);
    missing = errno == ENOENT;
    warn("cannot run %s", command[0]);
    _exit(missing ? RUN_EXIT_NOT_FOUND : RUN_EXIT_CANNOT_RUN);
}

static tutti_status_t fork_ranks(const run_job_t *job, const int gate[2], pid_t *pids)
{
    size_t set_bytes = 0;
    char *sets = job->options.bind ? run_plan_binding(job->options.size, &set_bytes) : NULL;
    pid_t supervisor = getpid();
    tutti_status_t status = TUTTI_OK;

    for (int rank = 0; rank < job->options.size && status == TUTTI_OK; rank++) {
        pids[rank] = fork();
        if (pids[rank] == 0) {
            close(gate[1]);
            become_rank(job, rank, supervisor, gate[0]);
        }
        if (pids[rank] < 0)
            status = tt_fail_errno("cannot start rank %d", rank);
        else if (sets && sched_setaffinity(pids[rank], set_bytes,
                                           (cpu_set_t *)(sets + rank * set_bytes)) != 0)
            warn("rank %d runs unbound", rank);
    }
    free(sets);
    return status;
}

/* The ranks wait at a gate until the directory exists, which it does only once the supervisor is
 * sure to be there to remove it. After a failure the gate stays shut. */
tutti_status_t run_spawn_ranks(const run_job_t *job, pid_t *pids)
{
    int gate[2];

    TT_TRY(export_job(job));
    if (pipe2(gate, O_CLOEXEC) != 0)
        return tt_fail_errno("cannot make a pipe");
    TT_TRY(fork_ranks(job, gate, pids));
    setsid();
    if (mkdir(job->directory, S_IRWXU) != 0)
        return tt_fail_errno("cannot make %s (set TMPDIR to a writable directory)", job->directory);
    close(gate[0]);
    close(gate[1]);
    return TUTTI_OK;
}
