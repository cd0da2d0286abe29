/* Runs CUnit tests whose ranks are real processes or threads. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <CUnit/CUnit.h>
#include <tutti.h>

#include "util/base.h"
#include "util/system.h"

typedef struct {
    const char *name;
    void (*run)(void);
} test_t;

#define TEST(function) ((test_t){#function, function})

/* Runs the tests whose names contain argv[1], or all. Returns Automake's exit status. */
int run_tests(int argc, char **argv, const test_t *tests, size_t count);

#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const test_t tests[] = {__VA_ARGS__};                                                      \
        return run_tests(argc, argv, tests, TT_COUNT(tests));                                      \
    }

/* Says that the running test, or a part of it, is skipped, and why. A test counts once. */
void skip_test(const char *reason);

typedef struct {
    int size;
    const char *env;    /* "NAME=value NAME=value", set in every rank */
    bool threads;       /* ranks are threads of one child process */
    int ranks_per_host; /* if not 0, hosts are named "host0", "host1", ...; see can_fake_hosts */
    uint64_t doomed;    /* bit r: rank r may die; it is killed once the others have ended */
    double seconds;     /* the job fails after this long; 0 means 120 */
    const char *output; /* if not NULL, a file that takes the ranks' standard output and error */
    void *argument;
} job_t;

#define OVER_TCP "UCX_TLS=tcp"

/* Each rank creates a communicator, runs `body` and destroys it. Fails the test unless all succeed.
 */
bool run_job(job_t job, void (*body)(tutti_comm_t *comm, void *argument));

/* The same, for ranks that make their own communicators. `params` leads to the job's root address,
 * and for processes so do TUTTI_RANK, TUTTI_SIZE and TUTTI_ADDRESS. */
bool run_ranks(job_t job, void (*body)(const tutti_comm_params_t *params, void *argument));

/* Whether this process may give its children host names of their own. If not, it calls
 * skip_test, so that no case is left out in silence. */
bool can_fake_hosts(void);

/* Zeroed memory that the test shares with its ranks, until the program ends. */
void *shared_memory(size_t bytes);

/* A directory that is removed with its contents when the program ends. */
const char *scratch_directory(void);

void sleep_seconds(double seconds);

/* Checks for use inside ranks, where CUnit cannot see: a failure ends the rank, and so the job. */
_Noreturn void fail_rank(const char *file, int line, const char *format, ...) TT_PRINTF(3, 4);
void check_status(const char *file, int line, tutti_status_t got, tutti_status_t expected,
                  const char *words);

#define CHECK_THAT(condition, ...)                                                                 \
    ((condition) ? (void)0 : fail_rank(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_OK(call) check_status(__FILE__, __LINE__, call, TUTTI_OK, "")
/* tutti_last_error() must contain `words`. */
#define CHECK_ERROR(call, status, words) check_status(__FILE__, __LINE__, call, status, words)

#endif
