/* tutti-info: devices, transports and settings. */
#include <err.h>
#include <getopt.h>
#include <stdlib.h>

#include "tools/info/info.h"
#include "util/process.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: tutti-info [--check]\n"
    "List this host's RDMA ports, what UCX offers, and Tutti's settings.\n"
    "\n"
    "  -c, --check     diagnose the usual troubles instead; fail if there is one\n"
    "  -h, --help      print this text\n"
    "      --version   print the version\n";

enum { OPTION_VERSION = 256 };

static const struct option long_options[] = {
    {"check", no_argument, NULL, 'c'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {NULL, 0, NULL, 0},
};

static int finish(bool success)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    return success ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static info_host_t host;
    bool check = false;
    int option;

    while ((option = getopt_long(argc, argv, "ch", long_options, NULL)) != -1) {
        if (option == 'h')
            return finish(fputs(usage, stdout) >= 0);
        if (option == OPTION_VERSION)
            return finish(puts("tutti-info " PACKAGE_VERSION) >= 0);
        if (option != 'c')
            errx(EXIT_USAGE, "see tutti-info --help");
        check = true;
    }
    if (optind < argc)
        errx(EXIT_USAGE, "\"%s\" is no option; usage: tutti-info [--check]", argv[optind]);

    tt_reserve_standard_streams();
    info_gather(&host);
    if (check) {
        if (!host.is_starved)
            info_try_communicator(&host);
        return finish(info_diagnose(&host, stdout) == 0);
    }
    info_describe(&host, stdout);
    int status = finish(true);
    if (host.settings_error[0])
        errx(EXIT_FAILURE, "%s", host.settings_error);
    return status;
}
