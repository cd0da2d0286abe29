#include "perf/sweep/flags.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_BYTES 0x1p40

static _Noreturn void refuse(const perf_flag_t *flag, const char *text, const char *allowed)
{
    const char letter[] = {'-', flag->letter, '/', '\0'};

    perf_exit(PERF_EXIT_USAGE, "%s--%s is \"%s\"; it takes %s", flag->letter ? letter : "",
              flag->name, text, allowed);
}

static bool parse_int(const char *text, int low, int high, int *value)
{
    char *end;
    long long number = strtoll(text, &end, 10);

    *value = (int)number;
    return end > text && !*end && number >= low && number <= high;
}

/* A decimal number, and the unit after it. Gives NaN if the text begins with no such number. */
static double parse_amount(const char *text, const char **unit)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double amount = strtod(text, &end);

    *unit = end + strspn(end, " ");
    return digits > 0 && end == text + digits ? amount : NAN;
}

static void take_number(const perf_flag_t *flag, const char *text, void *field)
{
    char allowed[64];

    snprintf(allowed, sizeof allowed, "a whole number from %d to %d", flag->low, flag->high);
    if (!parse_int(text, flag->low, flag->high, field))
        refuse(flag, text, allowed);
}

static void take_bytes(const perf_flag_t *flag, const char *text, void *field)
{
    static const char prefixes[] = "kKmMgG";
    const char *unit;
    double bytes = parse_amount(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

    if (prefix) {
        bytes = ldexp(bytes, 10 * (1 + (int)(prefix - prefixes) / 2));
        unit += strcasecmp(unit + 1, "ib") == 0 ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "b") != 0) || bytes != floor(bytes) || bytes < flag->low ||
        bytes > MOST_BYTES)
        refuse(flag, text,
               flag->low ? "a size from 1 to 1024G, such as 64K"
                         : "a size up to 1024G, such as 64K");
    *(size_t *)field = (size_t)bytes;
}

static void take_seconds(const perf_flag_t *flag, const char *text, void *field)
{
    static const char *const units[] = {"ms", "", "s", "m", "min", "h"};
    static const double lengths[] = {0.001, 1, 1, 60, 60, 3600};
    const char *unit;
    double amount = parse_amount(text, &unit);
    double *seconds = field;

    *seconds = strcasecmp(text, "off") == 0 ? INFINITY : NAN;
    for (size_t i = 0; i < PERF_COUNT(units); i++)
        if (strcasecmp(unit, units[i]) == 0)
            *seconds = amount * lengths[i];
    if (isnan(*seconds))
        refuse(flag, text, "a time such as 90, 500ms or 2m");
}

static bool take_every(const char *text, void *field)
{
    *(int *)field = PERF_EVERY;
    return perf_same_name("all", text);
}

static void take_type(const perf_flag_t *flag, const char *text, void *field)
{
    tutti_type_t type;

    if (perf_find_type(text, &type))
        *(int *)field = type;
    else if (!take_every(text, field))
        refuse(flag, text,
               "int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16 (half), "
               "bfloat16, float32 (float), float64 (double) or all");
}

static void take_op(const perf_flag_t *flag, const char *text, void *field)
{
    tutti_op_t op;

    if (perf_find_op(text, &op))
        *(int *)field = op;
    else if (!take_every(text, field))
        refuse(flag, text, "sum, prod, min, max, avg, band, bor, bxor, land, lor or all");
}

static void take_root(const perf_flag_t *flag, const char *text, void *field)
{
    if (!parse_int(text, PERF_EVERY, TUTTI_MAX_RANKS, field) && !take_every(text, field))
        refuse(flag, text, "a rank or all");
}

static void take_choice(const perf_flag_t *flag, const char *text, void *field)
{
    const char *word = flag->value;

    for (int choice = 0; *word; choice++) {
        size_t length = strcspn(word, "|");

        *(int *)field = choice;
        if (length == strlen(text) && strncmp(word, text, length) == 0)
            return;
        word += length + (word[length] == '|');
    }
    refuse(flag, text, flag->value);
}

static void take_path(const perf_flag_t *flag, const char *text, void *field)
{
    (void)flag;
    *(const char **)field = text;
}

/* A switch stores the flag's `low`. */
static void take_switch(const perf_flag_t *flag, const char *text, void *field)
{
    (void)text;
    *(int *)field = flag->low;
}

/* Accepts the values that change nothing, so that a command line of nccl-tests still runs. */
static void take_gpu_flag(const perf_flag_t *flag, const char *text, void *field)
{
    int value;

    (void)field;
    if (!parse_int(text, flag->low, flag->high, &value))
        perf_exit(PERF_EXIT_USAGE, "-%c %s has no meaning here: %s", flag->letter, text,
                  flag->help);
}

static void take_question(const perf_flag_t *flag, const char *text, void *field)
{
    (void)text, (void)field;
    if (flag->letter == 'h')
        perf_print_help();
    else
        printf("tutti-perf %s\n", tutti_version());
    exit(EXIT_SUCCESS);
}

#define INTO(kind, field, low, high) take_##kind, offsetof(perf_options_t, field), low, high
#define GPU(low, high) "N", take_gpu_flag, 0, low, high
#define ONE_RANK "each process is one rank on a CPU; start more with tutti-run -n"
#define NO_CUDA "Tutti runs on CPUs, with no CUDA graphs, streams or kernels"

const perf_flag_t perf_flags[] = {
    {'b', "minbytes", "SIZE", INTO(bytes, min_bytes, 0, 0), "first size (8)"},
    {'e', "maxbytes", "SIZE", INTO(bytes, max_bytes, 0, 0),
     "last size (128M); links: the size (4M)"},
    {'f', "stepfactor", "N", INTO(number, step_factor, 1, INT_MAX), "multiply sizes by N (2)"},
    {'i', "stepbytes", "SIZE", INTO(bytes, step_bytes, 1, 0), "add SIZE instead"},
    {'d', "datatype", "TYPE", INTO(type, type, 0, 0), "int8 ... float64, or all (float32)"},
    {'o', "op", "OP", INTO(op, op, 0, 0), "sum, prod, min, max, avg ..., or all (sum)"},
    {'r', "root", "RANK", INTO(root, root, 0, 0), "a rank, or all (0)"},
    {'n', "iters", "N", INTO(number, iterations, 1, 100000000), "timed iterations (20 ms worth)"},
    {'w', "warmup_iters", "N", INTO(number, warmups, 0, INT_MAX), "iterations before those (1)"},
    {'m', "agg_iters", "N", INTO(number, in_flight, 1, 1024), "calls in flight at once (1)"},
    {'N', "run_cycles", "N", INTO(number, cycles, 0, INT_MAX), "sweeps; 0 never ends (1)"},
    {'c', "check", "N", INTO(number, checks, 0, INT_MAX), "checked calls at each size (1)"},
    {'a', "average", "0-3", INTO(number, average, 0, 3), "rank 0's time, mean, min or max (1)"},
    {'z', "blocking", "0-3", INTO(number, pacing, 0, 3),
     "1 barrier after calls, 2 wait, 3 OSU (0)"},
    {'R', "local_register", "0-2", INTO(number, registered, 0, 2), "1, 2: use tutti_mem_alloc (0)"},
    {'u', "unalign", "N", INTO(number, unalign, 0, 1 << 20), "shift buffers by N elements (0)"},
    {'T', "timeout", "TIME", INTO(seconds, timeout, 0, 0), "longest wait for a rank"},
    {'I', "per_iter_timing", "0|1", INTO(choice, spread, 0, 0), "add min, max, p99 and cv% (0)"},
    {'K', "per_iter_skip", "N", INTO(number, skipped, 0, INT_MAX), "leave N iterations out (0)"},
    {'C', "report_cputime", "0|1", INTO(choice, cpu_time, 0, 0), "report CPU time used (0)"},
    {'S', "report_timestamps", "0|1", INTO(choice, timestamps, 0, 0), "add the time of day (0)"},
    {'M', "memory", "0|1", INTO(choice, memory, 0, 0), "report peak resident memory (0)"},
    {'J', "output_file", "FILE", INTO(path, json_path, 0, 0), "also write JSON to FILE"},
    {0, "format", "table|csv|json|nccl-tests", INTO(choice, format, 0, 0),
     "of standard output (table)"},
    {0, "percentiles", NULL, INTO(switch, percentiles, 1, 0), "add p50 and p99"},
    {0, "rewrite", NULL, INTO(switch, rewrite, 1, 0), "rewrite the input before each call"},
    {0, "fresh", NULL, INTO(switch, fresh, 1, 0),
     "new buffers for each call, to time registration"},
    {0, "osu", NULL, INTO(switch, pacing, PERF_BARRIER_UNTIMED, 0),
     "an untimed barrier between calls: -z 3"},
    {0, "tune", NULL, INTO(switch, tune, 1, 0), "try each algorithm, print TUTTI_ALGO"},
    {0, "api", "native|hccl", INTO(choice, api, 0, 0), "hccl: the orchestrated operators"},
    {0, "pairs", "auto|hosts|ranks", INTO(choice, pairs, 0, 0),
     "links: hosts, if there are several (auto)"},
    {0, "sample", "N", INTO(number, sample, 1, TUTTI_MAX_RANKS),
     "links: only N partners for each (all)"},
    {0, "heat-map", "FILE", INTO(path, heat_map_path, 0, 0), "links: also draw an SVG picture"},
    {'h', "help", NULL, take_question, 0, 0, 0, "print this text"},
    {0, "version", NULL, take_question, 0, 0, 0, "print the version"},
    {'t', "nthreads", GPU(1, 1), ONE_RANK},
    {'g', "ngpus", GPU(1, 1), ONE_RANK},
    {'p', "parallel_init", GPU(0, 1), ONE_RANK},
    {'G', "cudagraph", GPU(0, 0), NO_CUDA},
    {'y', "stream_null", GPU(0, 0), NO_CUDA},
    {'D', "device_implementation", GPU(0, 0), NO_CUDA},
    {'V', "device_cta_count", GPU(16, 16), NO_CUDA},
    {'x', "cta_policy", GPU(0, 0), NO_CUDA},
};

const size_t perf_flag_count = PERF_COUNT(perf_flags);

const char *perf_operation_names(void)
{
    static char names[512];
    int length = 0;

    for (size_t i = 0; i < perf_operation_count; i++)
        length += snprintf(names + length, sizeof names - length, "%s%s",
                           i == 0  ? ""
                           : i % 6 ? ", "
                                   : ",\n  ",
                           perf_operations[i].name);
    return names;
}

void perf_print_help(void)
{
    printf("Usage: tutti-run -n N tutti-perf OPERATION [FLAG]...\n"
           "   or: LAUNCHER tutti-perf links [FLAG]...\n"
           "   or: LAUNCHER tutti-perf calibrate|selfcheck [-e SIZE] [-T TIME]\n"
           "Time an operation over a range of sizes, and check its results.\n"
           "Or measure all pairs of hosts or ranks, and name the slow ones.\n"
           "Or measure the network for TUTTI_FABRIC, or check all that crosses it.\n\n"
           "Operations:\n  %s\n\nFlags, with their defaults:\n",
           perf_operation_names());
    for (size_t i = 0; i < perf_flag_count; i++) {
        const perf_flag_t *flag = &perf_flags[i];
        const char letter[] = {'-', flag->letter, ',', '\0'};
        char spelling[64];

        snprintf(spelling, sizeof spelling, "%s %s", flag->name, flag->value ? flag->value : "");
        if (flag->take == take_gpu_flag)
            continue;
        printf("  %3s --%-23s", flag->letter ? letter : "", spelling);
        if (strlen(spelling) >= 23)
            printf("\n%31s", "");
        puts(flag->help);
    }
}
