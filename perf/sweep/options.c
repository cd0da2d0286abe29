#include "perf/sweep/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "perf/sweep/flags.h"

#define UNSET SIZE_MAX
#define FIRST_WITHOUT_LETTER 256

static int code_of(size_t flag)
{
    return perf_flags[flag].letter ? perf_flags[flag].letter : FIRST_WITHOUT_LETTER + (int)flag;
}

/* The long name of a flag that was given and that links, or an operation, does not take. */
typedef struct {
    const char *for_links;
    const char *for_operation;
} misplaced_t;

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    const char *found = strstr(list, name);

    return found && found[-1] == ' ' && found[length] == ' ';
}

static void note_flag(const perf_flag_t *flag, misplaced_t *misplaced)
{
    if (is_listed(" pairs sample heat-map ", flag->name))
        misplaced->for_operation = flag->name;
    else if (!is_listed(" maxbytes timeout output_file format ", flag->name))
        misplaced->for_links = flag->name;
}

static misplaced_t take_flags(int argc, char **argv, perf_options_t *options)
{
    misplaced_t misplaced = {0};
    struct option *names = perf_allocate(perf_flag_count + 1, sizeof *names);
    char *letters = perf_allocate(2 * perf_flag_count + 1, 1);
    char *end = letters;
    int code;

    for (size_t i = 0; i < perf_flag_count; i++) {
        const perf_flag_t *flag = &perf_flags[i];

        names[i] = (struct option){flag->name, flag->value != NULL, NULL, code_of(i)};
        if (flag->letter)
            *end++ = flag->letter;
        if (flag->letter && flag->value)
            *end++ = ':';
    }
    while ((code = getopt_long(argc, argv, letters, names, NULL)) != -1) {
        if (code == '?')
            perf_exit(PERF_EXIT_USAGE, "see tutti-perf --help");
        for (size_t i = 0; i < perf_flag_count; i++) {
            if (code_of(i) == code) {
                perf_flags[i].take(&perf_flags[i], optarg, (char *)options + perf_flags[i].offset);
                note_flag(&perf_flags[i], &misplaced);
            }
        }
    }
    free(names);
    free(letters);
    return misplaced;
}

/* NULL for links. */
static const perf_operation_t *take_operation(int count, char **words)
{
    const perf_operation_t *operation = count > 0 ? perf_find_operation(words[0]) : NULL;

    if (count == 0)
        perf_exit(PERF_EXIT_USAGE, "name an operation, or links:\n  %s", perf_operation_names());
    if (!operation && !perf_same_name("links", words[0]))
        perf_exit(PERF_EXIT_USAGE, "\"%s\" is no operation; there are links and:\n  %s", words[0],
                  perf_operation_names());
    if (count > 1)
        perf_exit(PERF_EXIT_USAGE, "\"%s\" is one word too many; name one operation", words[1]);
    return operation;
}

static void settle_sizes(perf_options_t *options)
{
    if (options->max_bytes == UNSET)
        options->max_bytes =
            options->min_bytes == UNSET ? 128 * PERF_MIB : MAX(options->min_bytes, 128 * PERF_MIB);
    if (options->min_bytes == UNSET)
        options->min_bytes = MIN(8, options->max_bytes);
    if (options->min_bytes > options->max_bytes)
        perf_exit(PERF_EXIT_USAGE, "-b is %zu, which is more than -e, %zu", options->min_bytes,
                  options->max_bytes);
    if (options->step_factor == 0 && options->step_bytes == 0)
        options->step_factor = 2;
    if (options->step_bytes == 0)
        options->step_bytes = PERF_MIB;
    if (options->operation->origin == PERF_FROM_NOBODY)
        options->min_bytes = options->max_bytes = 0;
}

static void refuse_if(bool mistaken, const char *why)
{
    if (mistaken)
        perf_exit(PERF_EXIT_USAGE, "%s", why);
}

static void check_tuning(const perf_options_t *options)
{
    refuse_if(options->operation->collective == PERF_NO_COLLECTIVE,
              "--tune takes a collective; this operation has no algorithms");
    refuse_if(options->api != PERF_API_NATIVE, "--tune takes only --api native");
    refuse_if(options->type == PERF_EVERY || options->op == PERF_EVERY ||
                  options->root == PERF_EVERY,
              "--tune takes one type, reduction and root, not all");
    refuse_if(options->iterations || options->in_flight > 1 || options->pacing ||
                  options->percentiles || options->spread || options->cpu_time ||
                  options->cycles != 1,
              "--tune does its own timing, so it takes none of -n, -m, -N, -z, -I, -C, --osu and "
              "--percentiles");
}

static void check_fresh_buffers(const perf_options_t *options)
{
    refuse_if(options->registered || options->tune || options->api != PERF_API_NATIVE,
              "--fresh allocates ordinary memory, so it takes none of -R, --tune and --api hccl");
    refuse_if(perf_has(options->operation, PERF_ONE_SIDED),
              "a window keeps its memory, so this operation takes no --fresh");
}

static void settle_links(perf_options_t *options, const char *misplaced_flag)
{
    if (misplaced_flag)
        perf_exit(
            PERF_EXIT_USAGE,
            "links takes no --%s; it takes -e, -T, -J, --format, --pairs, --sample and --heat-map",
            misplaced_flag);
    refuse_if(options->format == PERF_NCCL_TESTS, "links takes --format table, csv or json");
    refuse_if(options->max_bytes < 8, "links takes an -e of at least 8 bytes");
    if (options->max_bytes == UNSET)
        options->max_bytes = 4 * PERF_MIB;
}

perf_options_t perf_parse_options(int argc, char **argv)
{
    perf_options_t options = {.min_bytes = UNSET,
                              .max_bytes = UNSET,
                              .type = TUTTI_FLOAT32,
                              .op = TUTTI_SUM,
                              .warmups = 1,
                              .in_flight = 1,
                              .cycles = 1,
                              .checks = 1,
                              .average = PERF_OF_MEAN};
    misplaced_t misplaced = take_flags(argc, argv, &options);

    options.operation = take_operation(argc - optind, argv + optind);
    if (!options.operation) {
        settle_links(&options, misplaced.for_links);
        return options;
    }
    if (misplaced.for_operation)
        perf_exit(PERF_EXIT_USAGE, "only links takes --%s", misplaced.for_operation);
    settle_sizes(&options);
    if (options.iterations && options.skipped >= options.iterations)
        perf_exit(PERF_EXIT_USAGE, "-K is %d; it must be less than -n, %d", options.skipped,
                  options.iterations);
    refuse_if(perf_has(options.operation, PERF_ROUND_TRIP) && options.in_flight > 1,
              "pingpong has one message in flight, so it takes no -m; try sendrecv");
    refuse_if(options.format == PERF_NCCL_TESTS && (options.tune || options.percentiles),
              "nccl-tests' table has no columns for --tune or --percentiles; try -I 1");
    if (options.fresh)
        check_fresh_buffers(&options);
    if (options.tune)
        check_tuning(&options);
    if (!perf_has(options.operation, PERF_REDUCES))
        options.op = TUTTI_SUM;
    if (!perf_has(options.operation, PERF_ROOTED))
        options.root = 0;
    return options;
}

bool perf_next_size(const perf_options_t *options, size_t *bytes)
{
    if (options->step_factor < 2)
        *bytes += options->step_bytes;
    else if (__builtin_mul_overflow(*bytes, options->step_factor, bytes))
        return false;
    *bytes = MAX(*bytes, 1);
    return *bytes <= options->max_bytes;
}
