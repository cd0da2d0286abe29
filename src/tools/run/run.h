/* tutti-run is two processes. The one that the user starts relays output and signals. Its child,
 * the supervisor, starts the ranks and watches them. Each cleans up if the other is killed, and a
 * reader that stalls the output cannot keep the supervisor from ending the job. */
#ifndef TT_TOOLS_RUN_RUN_H
#define TT_TOOLS_RUN_RUN_H

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "util/error.h"

enum {
    RUN_MAX_RANKS = 4096,
    RUN_MAX_RESPAWNS = 1000000,
    RUN_EXIT_USAGE = 2,
    RUN_EXIT_SYSTEM = 125,
    RUN_EXIT_CANNOT_RUN = 126,
    RUN_EXIT_NOT_FOUND = 127,
    RUN_EXIT_SIGNAL = 128
};

typedef struct {
    int size;
    bool bind;
    bool prefix;
    bool keep_going;
    int respawns;
    double grace;
    char **command;
} run_options_t;

typedef struct {
    int read_end;
    int write_end;
} run_pipe_t;

typedef struct {
    run_options_t options;
    char *directory;
    run_pipe_t *pipes; /* each rank's standard output and error, then the supervisor's messages */
    int pipe_count;
    pid_t relay;
    sigset_t forwarded;
    sigset_t original_mask;
    struct rlimit original_files;
} run_job_t;

/* options.c. Exits after --help, --version or a mistake. */
run_options_t run_parse_options(int argc, char **argv);

/* binding.c. An array of `size` CPU sets of *set_bytes each; NULL if the ranks stay unbound. */
char *run_plan_binding(int size, size_t *set_bytes);

/* spawn.c. What it keeps for starting a rank. The caller frees `cpu_sets`. */
typedef struct {
    const run_job_t *job;
    pid_t group; /* the user's process group */
    char *cpu_sets;
    size_t set_bytes;
} run_spawner_t;

/* Fills pids, and moves the caller to a process group of its own. */
tutti_status_t run_spawn_ranks(run_spawner_t *spawner, pid_t *pids);
tutti_status_t run_respawn_rank(const run_spawner_t *spawner, int rank, pid_t *pid);
/* Tells replacements that the job can never be whole again, so that they do not wait for that. */
void run_call_off_replacements(const run_job_t *job);

/* supervisor.c. Returns the job's exit status. */
int run_supervise(const run_job_t *job);

/* relay.c */
typedef struct run_relay run_relay_t;
tutti_status_t run_relay_create(const run_job_t *job, run_relay_t **relay);
void run_relay_until_supervisor_ends(run_relay_t *relay);
/* Passes on what is left and frees the relay. False if output was lost. */
bool run_relay_finish(run_relay_t *relay);

/* cleanup.c. Kills every descendant of the caller, a subreaper, and removes the directory. */
void run_clean_up(const char *directory);

/* Whether a forwarded signal ends the job even if the ranks ignore it. */
static inline bool run_signal_ends_job(int number)
{
    return number != SIGUSR1 && number != SIGUSR2;
}

#endif
