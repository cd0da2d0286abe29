/* tutti-trace: merges the files of TUTTI_TRACE into one timeline. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tools/trace/merge.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: tutti-trace [-o OUTPUT] FILE...\n"
    "Merge the ranks' files of TUTTI_TRACE into one timeline, with their clocks aligned.\n"
    "\n"
    "  -o, --output FILE   write there, and not to standard output\n"
    "  -h, --help          print this text\n"
    "      --version       print the version\n";

enum { OPTION_VERSION = 256 };

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {NULL, 0, NULL, 0},
};

static void copy_events(const trace_input_t *input, const char **separator)
{
    trace_reader_t reader;

    trace_open(&reader, input->path);
    for (const char *event; (event = trace_next(&reader)); *separator = ",\n") {
        const char *field = trace_field(event, "ts");
        int64_t time;
        const char *rest = trace_time(field, &time);

        /* The merged file has one clock, and must not be shifted again if it is merged in turn. */
        if (trace_field(event, "wall_ahead_ns"))
            continue;
        fputs(*separator, stdout);
        if (!rest) {
            fputs(event, stdout);
            continue;
        }
        time += input->shift;
        printf("%.*s%s%lld.%03lld%s", (int)(field - event), event, time < 0 ? "-" : "",
               llabs(time) / 1000, llabs(time) % 1000, rest);
    }
    if (reader.broken > 0)
        warnx("%s: left out %zu events that are cut off", input->label, reader.broken);
    trace_close(&reader);
}

static void open_output(const char *path, const trace_input_t *inputs, size_t count)
{
    struct stat output;
    struct stat input;

    for (size_t i = 0; i < count && stat(path, &output) == 0; i++)
        if (stat(inputs[i].path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            errx(EXIT_USAGE, "the output %s is also an input", path);
    if (!freopen(path, "w", stdout))
        err(EXIT_FAILURE, "cannot create %s", path);
}

static int finish(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static trace_input_t *inputs;
    const char *output = NULL;
    const char *separator = "";
    int option;

    while ((option = getopt_long(argc, argv, "o:h", long_options, NULL)) != -1) {
        if (option == 'h' || option == OPTION_VERSION) {
            fputs(option == 'h' ? usage : "tutti-trace " PACKAGE_VERSION "\n", stdout);
            return finish();
        }
        if (option != 'o')
            errx(EXIT_USAGE, "see tutti-trace --help");
        output = optarg;
    }
    if (optind == argc)
        errx(EXIT_USAGE, "no file is named; usage: tutti-trace [-o OUTPUT] PREFIX.*.json");

    size_t count = (size_t)(argc - optind);
    inputs = calloc(count, sizeof *inputs);
    if (!inputs)
        errx(EXIT_FAILURE, "out of memory");
    for (size_t i = 0; i < count; i++)
        inputs[i].path = argv[(size_t)optind + i];
    trace_align(inputs, count);
    if (output)
        open_output(output, inputs, count);
    fputs("{\"traceEvents\":[\n", stdout);
    for (size_t i = 0; i < count; i++)
        copy_events(&inputs[i], &separator);
    fputs("\n]}\n", stdout);
    return finish();
}
