/* Starts the ranks. They stay in the user's process group, so that the terminal works for them as
 * for any program. The supervisor leaves it, so that it outlives a SIGKILL sent to the group. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bootstrap/root.h"
#include "tools/run/run.h"
#include "util/system.h"

#define ADDRESS_FORMAT "%s/bootstrap"
#define NO_GATE (-1)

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
    unsetenv("TUTTI_RESPAWNED");
    TT_TRY(export_text("TUTTI_SECRET", secret));
    TT_TRY(export_number("TUTTI_SIZE", job->options.size));
    if (asprintf(&address, ADDRESS_FORMAT, job->directory) < 0)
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

static void bind_rank(const run_spawner_t *spawner, int rank)
{
    size_t bytes = spawner->set_bytes;

    if (spawner->cpu_sets &&
        sched_setaffinity(0, bytes, (cpu_set_t *)(spawner->cpu_sets + rank * bytes)) != 0)
        warn("rank %d runs unbound", rank);
}

static _Noreturn void become_rank(const run_spawner_t *spawner, int rank, pid_t supervisor,
                                  int gate)
{
    const run_job_t *job = spawner->job;
    char **command = job->options.command;
    char nothing;
    bool missing;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if ((gate != NO_GATE && read(gate, &nothing, 1) != 0) || getppid() != supervisor)
        _exit(RUN_EXIT_SYSTEM);
    bind_rank(spawner, rank);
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

static tutti_status_t fork_ranks(const run_spawner_t *spawner, const int gate[2], pid_t *pids)
{
    pid_t supervisor = getpid();

    for (int rank = 0; rank < spawner->job->options.size; rank++) {
        pids[rank] = fork();
        if (pids[rank] == 0) {
            close(gate[1]);
            become_rank(spawner, rank, supervisor, gate[0]);
        }
        if (pids[rank] < 0)
            return tt_fail_errno("cannot start rank %d", rank);
    }
    return TUTTI_OK;
}

/* Whether a shell at a terminal has made the user's process group. Any other group may have no
 * parent in its session. Giving it one is dangerous: when that ends, the kernel hangs up a group in
 * which a process is stopped. */
static bool is_under_job_control(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);

    if (terminal < 0)
        return false;
    close(terminal);
    return getpgrp() != getsid(0);
}

/* The ranks wait at a gate until the directory exists, which it does only once the supervisor is
 * sure to be there to remove it. After a failure the gate stays shut. */
tutti_status_t run_spawn_ranks(run_spawner_t *spawner, pid_t *pids)
{
    const run_job_t *job = spawner->job;
    int gate[2];

    spawner->group = getpgrp();
    if (job->options.bind)
        spawner->cpu_sets = run_plan_binding(job->options.size, &spawner->set_bytes);
    TT_TRY(export_job(job));
    if (pipe2(gate, O_CLOEXEC) != 0)
        return tt_fail_errno("cannot make a pipe");
    TT_TRY(fork_ranks(spawner, gate, pids));
    /* A replacement can get back into the user's process group only from the same session. */
    if (job->options.respawns > 0 && is_under_job_control())
        setpgid(0, 0);
    else
        setsid();
    if (mkdir(job->directory, S_IRWXU) != 0)
        return tt_fail_errno("cannot make %s (set TMPDIR to a writable directory)", job->directory);
    close(gate[0]);
    close(gate[1]);
    return TUTTI_OK;
}

tutti_status_t run_respawn_rank(const run_spawner_t *spawner, int rank, pid_t *pid)
{
    pid_t supervisor = getpid();

    TT_TRY(export_text("TUTTI_RESPAWNED", "1"));

    pid_t child = fork();
    if (child < 0)
        return tt_fail_errno("cannot start a replacement for rank %d", rank);
    if (child == 0) {
        setpgid(0, spawner->group);
        become_rank(spawner, rank, supervisor, NO_GATE);
    }
    *pid = child;
    return TUTTI_OK;
}

void run_call_off_replacements(const run_job_t *job)
{
    char path[PATH_MAX + 64];

    snprintf(path, sizeof(path), ADDRESS_FORMAT TT_ENDED_SUFFIX, job->directory);

    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0)
        close(file);
}
