/* Jobs in which something goes wrong. They mostly sleep, so several run side by side. */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include <sys/types.h>

#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"

#define FIXTURE_MAX_RANKS 12
/* Added to each promised time, for a busy machine. check-faults reports the real times. */
#define SLACK_SECONDS 8.0

/* What the ranks of one job share. */
typedef struct {
    link_mode_t mode;
    memory_t memory; /* allocated on MODE_MAPPED, so that peers read it in place */
    const char *output;
    void *argument;
    gate_t gate;
    _Atomic pid_t pids[FIXTURE_MAX_RANKS];
    _Atomic double struck_at;
} fixture_t;

typedef void (*faulty_body_t)(const tutti_comm_params_t *params, fixture_t *fixture);

/* Runs job(0) to job(count - 1), each in a process of its own and `width` at a time. Returns how
 * many failed. */
int run_side_by_side(int count, int width, bool (*job)(int index, void *argument), void *argument);

/* Runs the job in one mode, or with MODE_COUNT in the default one. It also fails if UCX prints
 * anything. */
bool run_faulty_job(link_mode_t mode, job_t job, faulty_body_t body);
void run_in_every_mode(job_t job, faulty_body_t body);

tutti_comm_t *join(const tutti_comm_params_t *params);

/* Zeroed memory of the fixture's kind. Collective. */
void *fixture_buffer(const fixture_t *fixture, tutti_comm_t *comm, size_t bytes);

/* The kernel sends this process the signal that much later, whatever it is doing. Gives the time.
 */
double strike_after(double seconds, int signal);

/* That this process has used. */
double processor_seconds(void);

void sort_times(double *seconds, size_t count);

/* Returns once the job's process with that number has ended. */
void await_death(const fixture_t *fixture, int process);
void await_stop(const fixture_t *fixture, int rank);
/* Once for each stop: a second SIGCONT could cancel LeakSanitizer's stop at that rank's exit. */
void resume(const fixture_t *fixture, int rank);

void check_error_has(const char *format, ...) TT_PRINTF(1, 2);
void check_within(const fixture_t *fixture, double promised_seconds);

/* How many lines of the file contain the words. */
int count_lines(const char *path, const char *words);

#endif
