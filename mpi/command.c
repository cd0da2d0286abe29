/* tutti-mpi: runs a program with libtutti-mpi.so preloaded. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/options.h"

/* As env(1) and the shells use them. */
enum { EXIT_USAGE = 2, EXIT_OWN_FAILURE = 125, EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127 };

static const char usage[] =
    "Usage: mpirun -n N tutti-mpi [OPTION]... PROGRAM [ARGUMENT]...\n"
    "Run the blocking collectives of an unmodified MPI program on Tutti.\n"
    "\n"
    "      --report       print calls, bytes and time for each collective, and why any\n"
    "                     call was left to MPI\n"
    "      --verify       run each call on MPI too, and report differences beyond rounding\n"
    "      --share-heap   let peers read the program's large allocations in place\n"
    "      --host-memory  promise that no collective gets a GPU pointer\n"
    "  -h, --help         print this text\n"
    "      --version      print the version\n";

static int parse_options(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"report", no_argument, NULL, OPTION_REPORT},
        {"verify", no_argument, NULL, OPTION_VERIFY},
        {"share-heap", no_argument, NULL, OPTION_SHARE_HEAP},
        {"host-memory", no_argument, NULL, OPTION_HOST_MEMORY},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    int options = 0;

    for (int option; (option = getopt_long(argc, argv, "+h", long_options, NULL)) != -1;) {
        if (option == '?')
            errx(EXIT_USAGE, "see tutti-mpi --help");
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "tutti-mpi " PACKAGE_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
        options |= option;
    }
    if (optind == argc)
        errx(EXIT_USAGE, "the program is missing; usage: tutti-mpi [OPTION]... PROGRAM");
    return options;
}

/* The path is relative to this program, so that an installation can be moved. */
static void find_library(const char *name, char library[PATH_MAX])
{
    static const char *const places[] = {".libs" /* in the build tree */, MPI_LAYER_DIRECTORY};
    char self[PATH_MAX];
    char path[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", self))
        err(EXIT_OWN_FAILURE, "cannot read /proc/self/exe");
    const char *directory = dirname(self);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        snprintf(path, sizeof path, "%s/%s/%s", directory, places[i], name);
        if (realpath(path, library))
            return;
    }
    err(EXIT_OWN_FAILURE, "cannot find %s", path);
}

/* It goes before a profiler, which would call MPI directly and leave nothing to serve. */
static void preload(const char *name)
{
    const char *others = getenv("LD_PRELOAD");
    char library[PATH_MAX];
    char *all;

    find_library(name, library);
    if (strpbrk(library, " :"))
        errx(EXIT_OWN_FAILURE, "cannot preload \"%s\": LD_PRELOAD takes no blank or colon",
             library);
    if (asprintf(&all, "%s%s%s", library, others ? ":" : "", others ? others : "") < 0 ||
        setenv("LD_PRELOAD", all, 1))
        err(EXIT_OWN_FAILURE, "cannot set the environment");
    free(all);
}

int main(int argc, char **argv)
{
    int options = parse_options(argc, argv);
    char text[16];

    if (options & OPTION_SHARE_HEAP)
        preload("libtutti-mpi-heap.so");
    preload("libtutti-mpi.so");
    snprintf(text, sizeof text, "%d", options);
    if (setenv(OPTIONS_VARIABLE, text, 1))
        err(EXIT_OWN_FAILURE, "cannot set the environment");
    execvp(argv[optind], argv + optind);
    err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s", argv[optind]);
}
