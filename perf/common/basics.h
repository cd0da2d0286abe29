/* What all the benchmarks share. They use Tutti's public interface alone. A benchmark cannot go on
 * after an error, so these helpers print its text and exit. */
#ifndef PERF_BASICS_H
#define PERF_BASICS_H

#include <sys/param.h>
#include <time.h>
#include <tutti.h>

#define PERF_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#define PERF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PERF_KIB ((size_t)1024)
#define PERF_MIB (1024 * PERF_KIB)
#define PERF_CACHE_LINE 64

/* The built-in types and reductions. */
#define PERF_TYPE_COUNT (TUTTI_FLOAT64 + 1)
#define PERF_OP_COUNT (TUTTI_LOR + 1)

enum { PERF_EXIT_WRONG = 1, PERF_EXIT_USAGE = 2, PERF_EXIT_FAILED = 3 };

_Noreturn void perf_exit(int status, const char *format, ...) PERF_PRINTF(2, 3);

static inline void perf_must(tutti_status_t status)
{
    if (status != TUTTI_OK)
        perf_exit(PERF_EXIT_FAILED, "%s: %s", tutti_status_string(status), tutti_last_error());
}

static inline double perf_read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Not tutti_run_time, which would take a call of over a second for a stop and leave it out. */
static inline double perf_now(void)
{
    return perf_read_clock(CLOCK_MONOTONIC);
}

static inline bool perf_is_float(tutti_type_t type)
{
    return type >= TUTTI_FLOAT16;
}

/* The memory is zeroed. */
void *perf_allocate(size_t count, size_t bytes);

/* Like sprintf, into memory that the caller frees. */
char *perf_format(const char *format, ...) PERF_PRINTF(1, 2);

/* Collective: the reduction of every rank's value. */
double perf_allreduce(tutti_comm_t *comm, double value, tutti_op_t op);

/* Sorts the values and gives their percentile by nearest rank. */
double perf_percentile(double *values, size_t count, int percent);

/* Whether two names are equal apart from case, '-' and '_'. */
bool perf_same_name(const char *name, const char *typed);

bool perf_find_type(const char *typed, tutti_type_t *type);
bool perf_find_op(const char *typed, tutti_op_t *op);

/* The name that nccl-tests has for a type, such as "float". */
const char *perf_nccl_type_name(tutti_type_t type);

#endif
