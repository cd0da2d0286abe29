#include "perf/common/fields.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void perf_field(perf_writer_t *writer, const char *name, perf_quoting_t quoting, const char *format,
                ...)
{
    bool is_json = writer->style == PERF_JSON_MEMBERS;
    const char *quote = is_json && quoting == PERF_QUOTED ? "\"" : "";
    va_list values;

    if (writer->fields++)
        fputs(is_json ? ", " : ",", writer->file);
    if (is_json)
        fprintf(writer->file, "\"%s\": %s", name, quoting == PERF_MISSING ? "null" : quote);
    va_start(values, format);
    if (writer->style == PERF_CSV_NAMES)
        fputs(name, writer->file);
    else if (quoting != PERF_MISSING)
        vfprintf(writer->file, format, values);
    va_end(values);
    fputs(quote, writer->file);
}

FILE *perf_open_output(const char *path)
{
    FILE *file = path ? fopen(path, "we") : NULL;

    if (path && !file)
        perf_exit(PERF_EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
    return file;
}

void perf_flush_outputs(void)
{
    if (fflush(NULL) != 0)
        perf_exit(PERF_EXIT_FAILED, "cannot write the results: %s", strerror(errno));
}
