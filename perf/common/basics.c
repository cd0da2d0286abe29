#include "perf/common/basics.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void perf_exit(int status, const char *format, ...)
{
    char text[2048];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fflush(NULL);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
    _exit(status);
}

void *perf_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(MAX(count, 1), bytes);

    if (!memory)
        perf_exit(PERF_EXIT_FAILED, "out of memory for %zu items of %zu bytes", count, bytes);
    return memory;
}

char *perf_format(const char *format, ...)
{
    va_list values;
    char *text;

    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        perf_exit(PERF_EXIT_FAILED, "out of memory");
    va_end(values);
    return text;
}

double perf_allreduce(tutti_comm_t *comm, double value, tutti_op_t op)
{
    perf_must(tutti_allreduce(comm, &value, &value, 1, TUTTI_FLOAT64, op, NULL));
    return value;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

double perf_percentile(double *values, size_t count, int percent)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[MAX(howmany(count * percent, 100), 1) - 1];
}

bool perf_same_name(const char *name, const char *typed)
{
    for (;; name++, typed++) {
        name += strspn(name, "-_");
        typed += strspn(typed, "-_");
        if (*name != tolower((unsigned char)*typed))
            return false;
        if (!*name)
            return true;
    }
}

const char *perf_nccl_type_name(tutti_type_t type)
{
    static const char *const names[PERF_TYPE_COUNT] = {
        [TUTTI_FLOAT16] = "half", [TUTTI_FLOAT32] = "float", [TUTTI_FLOAT64] = "double"};

    return names[type] ? names[type] : tutti_type_name(type);
}

bool perf_find_type(const char *typed, tutti_type_t *type)
{
    for (*type = 0; *type < PERF_TYPE_COUNT; ++*type)
        if (perf_same_name(tutti_type_name(*type), typed) ||
            perf_same_name(perf_nccl_type_name(*type), typed))
            return true;
    return false;
}

bool perf_find_op(const char *typed, tutti_op_t *op)
{
    for (*op = 0; *op < PERF_OP_COUNT; ++*op)
        if (perf_same_name(tutti_op_name(*op), typed))
            return true;
    return false;
}
