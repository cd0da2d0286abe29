/* The command line. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/run/run.h"
#include "util/parse.h"

static const char usage[] =
    "Usage: tutti-run -n N [OPTION]... PROGRAM [ARGUMENT]...\n"
    "Start N ranks of PROGRAM on this host.\n"
    "\n"
    "  -n, --ranks N      the number of ranks, 1 to 4096\n"
    "  -k, --keep-going   let the survivors go on when a rank fails\n"
    "      --respawn N    start up to N replacements for ranks that fail\n"
    "  -p, --prefix       begin each line of output with its rank\n"
    "      --no-bind      do not bind ranks to cores\n"
    "      --grace TIME   how long ranks have to end by themselves, and again after\n"
    "                     SIGTERM, such as 500ms, 30 or off (default 1s)\n"
    "  -h, --help         print this text\n"
    "      --version      print the version\n";

enum { OPTION_NO_BIND = 256, OPTION_RESPAWN, OPTION_GRACE, OPTION_VERSION };

static const struct option long_options[] = {
    {"ranks", required_argument, NULL, 'n'},
    {"keep-going", no_argument, NULL, 'k'},
    {"respawn", required_argument, NULL, OPTION_RESPAWN},
    {"prefix", no_argument, NULL, 'p'},
    {"no-bind", no_argument, NULL, OPTION_NO_BIND},
    {"grace", required_argument, NULL, OPTION_GRACE},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {NULL, 0, NULL, 0},
};

static void take_option(run_options_t *options, int option, const char *value)
{
    switch (option) {
    case 'n':
        if (!tt_parse_int(value, 1, RUN_MAX_RANKS, &options->size))
            errx(RUN_EXIT_USAGE, "-n is \"%s\"; it takes 1 to %d ranks", value, RUN_MAX_RANKS);
        break;
    case 'k':
        options->keep_going = true;
        break;
    case OPTION_RESPAWN:
        if (!tt_parse_int(value, 0, RUN_MAX_RESPAWNS, &options->respawns))
            errx(RUN_EXIT_USAGE, "--respawn is \"%s\"; it takes 0 to %d replacements", value,
                 RUN_MAX_RESPAWNS);
        break;
    case 'p':
        options->prefix = true;
        break;
    case OPTION_NO_BIND:
        options->bind = false;
        break;
    case OPTION_GRACE:
        if (!tt_parse_seconds(value, &options->grace))
            errx(RUN_EXIT_USAGE, "--grace is \"%s\"; it takes a time such as 500ms, 30 or off",
                 value);
        break;
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    case OPTION_VERSION:
        puts("tutti-run " PACKAGE_VERSION);
        exit(EXIT_SUCCESS);
    default:
        errx(RUN_EXIT_USAGE, "see tutti-run --help");
    }
}

run_options_t run_parse_options(int argc, char **argv)
{
    run_options_t options = {.bind = true, .grace = 1};
    int option;

    while ((option = getopt_long(argc, argv, "+n:kph", long_options, NULL)) != -1)
        take_option(&options, option, optarg);
    if (options.size == 0 || optind == argc)
        errx(RUN_EXIT_USAGE, "%s is missing; usage: tutti-run -n N PROGRAM [ARGUMENT]...",
             options.size == 0 ? "-n" : "the program");
    options.command = argv + optind;
    return options;
}
