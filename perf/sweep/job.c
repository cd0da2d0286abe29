#include "perf/sweep/job.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Rank 0's value without the blanks around it, to be freed. A variable that is not set gives "". */
static char *read_variable(tutti_comm_t *world, const char *name)
{
    const char *value = getenv(name);
    uint64_t length;
    char *text;

    for (value = value ? value : ""; isspace((unsigned char)*value);)
        value++;
    for (length = strlen(value); length > 0 && isspace((unsigned char)value[length - 1]);)
        length--;
    perf_must(tutti_broadcast(world, &length, &length, 1, TUTTI_UINT64, 0, NULL));
    text = perf_allocate(length + 1, 1);
    perf_must(tutti_broadcast(world, value, text, length, TUTTI_UINT8, 0, NULL));
    return text;
}

/* With a base of 0, the prefixes are C's and "0b". */
static bool parse_operand(const char *text, int base, uint32_t *operand)
{
    unsigned long long value;
    char *end;

    text += strspn(text, " \t");
    if (base == 0 && strncasecmp(text, "0b", 2) == 0) {
        text += 2;
        base = 2;
    }
    value = strtoull(text, &end, base);
    *operand = (uint32_t)value;
    return isxdigit((unsigned char)*text) && !*end && value <= UINT32_MAX;
}

static uint32_t color_by_rule(const char *rule, uint32_t rank)
{
    static const char *const words[] = {"AND", "OR", "MOD", "DIV"};
    static const char symbols[] = "&|%/";
    const char *rest = rule + 1;
    char symbol = *rule;
    uint32_t operand;

    for (size_t i = 0; i < PERF_COUNT(words); i++) {
        if (strncasecmp(rule, words[i], strlen(words[i])) == 0) {
            symbol = symbols[i];
            rest = rule + strlen(words[i]);
        }
    }
    if (parse_operand(rest, 0, &operand)) {
        if (symbol == '&' || symbol == '|')
            return symbol == '&' ? rank & operand : rank | operand;
        if ((symbol == '%' || symbol == '/') && operand > 0)
            return symbol == '%' ? rank % operand : rank / operand;
    }
    perf_exit(PERF_EXIT_USAGE,
              "NCCL_TESTS_SPLIT is \"%s\"; it takes AND, OR, MOD or DIV and a number, such as "
              "\"AND 0x7\" or \"DIV 8\", and cannot divide by 0",
              rule);
}

/* TUTTI_NO_COLOR if neither variable is set. */
static int read_color(tutti_comm_t *world)
{
    char *mask = read_variable(world, "NCCL_TESTS_SPLIT_MASK");
    char *rule = read_variable(world, "NCCL_TESTS_SPLIT");
    uint32_t rank = tutti_comm_rank(world);
    int color = TUTTI_NO_COLOR;
    uint32_t bits;

    if (*mask && !parse_operand(mask, 16, &bits))
        perf_exit(PERF_EXIT_USAGE,
                  "NCCL_TESTS_SPLIT_MASK is \"%s\"; it takes a hexadecimal mask, such as 0x7",
                  mask);
    if (*mask)
        color = (int)(rank & bits);
    else if (*rule)
        color = (int)(color_by_rule(rule, rank) & INT_MAX);
    free(mask);
    free(rule);
    return color;
}

static double read_min_bus_rate(tutti_comm_t *world)
{
    char *text = read_variable(world, "NCCL_TESTS_MIN_BW");
    char *end = text;
    double rate = *text ? strtod(text, &end) : -1;

    if (*end || !isfinite(rate))
        perf_exit(PERF_EXIT_USAGE, "NCCL_TESTS_MIN_BW is \"%s\"; it takes GB/s, such as 12.5",
                  text);
    free(text);
    return rate;
}

static void check_options(const perf_options_t *options, const perf_job_t *job)
{
    int size = tutti_comm_size(job->group);
    int odd_size = (int)perf_allreduce(job->world, size % 2 ? size : 0, TUTTI_MAX);

    if (options->root >= job->smallest_group)
        perf_exit(PERF_EXIT_USAGE, "-r is %d; it takes a rank from 0 to %d, or all", options->root,
                  job->smallest_group - 1);
    if (perf_has(options->operation, PERF_ROUND_TRIP) && odd_size)
        perf_exit(PERF_EXIT_USAGE, "pingpong pairs the ranks, so it needs an even number, not %d",
                  odd_size);
    if (job->group != job->world && (options->tune || options->api != PERF_API_NATIVE))
        perf_exit(PERF_EXIT_USAGE, "--tune and --api hccl run on the whole job; unset "
                                   "NCCL_TESTS_SPLIT and NCCL_TESTS_SPLIT_MASK");
    if (job->min_bus_rate >= 0 && options->tune)
        perf_exit(PERF_EXIT_USAGE, "--tune has no mean bandwidth; unset NCCL_TESTS_MIN_BW");
}

perf_job_t perf_job_create(const perf_options_t *options, tutti_comm_t *world)
{
    perf_job_t job = {.world = world, .group = world};
    int color = read_color(world);

    job.min_bus_rate = read_min_bus_rate(world);
    if (color != TUTTI_NO_COLOR) {
        job.color = color;
        perf_must(tutti_comm_split(world, color, 0, &job.group));
    }
    job.smallest_group = (int)perf_allreduce(world, tutti_comm_size(job.group), TUTTI_MIN);
    check_options(options, &job);
    return job;
}

void perf_job_destroy(const perf_job_t *job)
{
    if (job->group != job->world)
        perf_must(tutti_comm_destroy(job->group));
}
