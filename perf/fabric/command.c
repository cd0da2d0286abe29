#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>

#include "perf/common/fields.h"
#include "perf/fabric/fabric.h"
#include "perf/sweep/flags.h"
#include "perf/sweep/sweep.h"

#define LEAST_BYTES (128 * PERF_KIB)

bool perf_is_fabric_command(const char *word)
{
    return word && (perf_same_name("calibrate", word) || perf_same_name("selfcheck", word));
}

void perf_say(tutti_comm_t *world, const char *format, ...)
{
    va_list values;

    if (tutti_comm_rank(world) != 0)
        return;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    perf_flush_outputs();
}

static perf_options_t parse(int argc, char **argv)
{
    static const struct option names[] = {{"maxbytes", required_argument, NULL, 'e'},
                                          {"timeout", required_argument, NULL, 'T'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    perf_options_t options = {.max_bytes = 4 * PERF_MIB};
    int letter;

    while ((letter = getopt_long(argc, argv, "e:T:h", names, NULL)) != -1 && letter != '?')
        for (const perf_flag_t *flag = perf_flags; flag < perf_flags + perf_flag_count; flag++)
            if (flag->letter == letter)
                flag->take(flag, optarg, (char *)&options + flag->offset);
    if (letter == '?' || optind < argc)
        perf_exit(PERF_EXIT_USAGE, "%s takes only -e SIZE and -T TIME", argv[0]);
    if (options.max_bytes < LEAST_BYTES)
        perf_exit(PERF_EXIT_USAGE, "%s takes an -e of at least 128K", argv[0]);
    return options;
}

int perf_fabric_main(int argc, char **argv)
{
    perf_options_t options = parse(argc, argv);
    tutti_comm_t *world;
    int status = 0;

    /* The calibration compares an exchange in which all send to all with one round a ring. */
    perf_must(
        perf_comm_create(&options, "TUTTI_ALGO=reduce_scatter=direct,allgather:64k-=ring", &world));
    if (perf_same_name("selfcheck", argv[0]))
        status = perf_selfcheck(&options, world);
    else if (perf_count_hosts(world) > 1)
        perf_calibrate(world, options.max_bytes);
    else
        perf_exit(PERF_EXIT_USAGE,
                  "calibrate measures the network, and this job has only one host");
    perf_must(tutti_barrier(world, NULL));
    perf_must(tutti_comm_destroy(world));
    return status;
}
