/* CSV and JSON: the same fields, one record for each measurement. No text needs escaping. */
#include <inttypes.h>
#include <stdarg.h>

#include "perf/sweep/report.h"

typedef enum { CSV_NAMES, CSV_VALUES, JSON_MEMBERS } style_t;
typedef enum { BARE, QUOTED, MISSING } quoting_t;

typedef struct {
    FILE *file;
    style_t style;
    int fields;
} writer_t;

PERF_PRINTF(4, 5)
static void field(writer_t *writer, const char *name, quoting_t quoting, const char *format, ...)
{
    char text[64] = "";
    va_list values;

    va_start(values, format);
    if (quoting != MISSING)
        vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (writer->fields++)
        fputs(writer->style == JSON_MEMBERS ? ", " : ",", writer->file);
    if (writer->style != JSON_MEMBERS)
        fputs(writer->style == CSV_NAMES ? name : text, writer->file);
    else
        fprintf(writer->file, quoting == QUOTED ? "\"%s\": \"%s\"" : "\"%s\": %s", name,
                quoting == MISSING ? "null" : text);
}

static void write_fields(writer_t out, const perf_report_t *report, const perf_result_t *result)
{
    const perf_options_t *options = report->options;
    quoting_t sampled = options->percentiles || options->spread ? BARE : MISSING;

    field(&out, "operation", QUOTED, "%s", options->operation->name);
    field(&out, "ranks", BARE, "%d", report->ranks);
    field(&out, "size", BARE, "%zu", result->bytes);
    field(&out, "count", BARE, "%zu", result->count);
    field(&out, "type", QUOTED, "%s", tutti_type_name(result->type));
    field(&out, "redop", QUOTED, "%s", result->op);
    field(&out, "root", BARE, "%d", result->root);
    field(&out, "in_place", BARE, "%s", result->in_place ? "true" : "false");
    field(&out, "time_us", BARE, "%.4f", result->microseconds);
    field(&out, "algbw_gbs", BARE, "%.6g", result->algorithm_rate);
    field(&out, "busbw_gbs", BARE, "%.6g", result->bus_rate);
    field(&out, "wrong", result->wrong < 0 ? MISSING : BARE, "%" PRId64, result->wrong);
    field(&out, "algorithm", QUOTED, "%s", result->algorithm);
    field(&out, "forced", BARE, "%s", result->forced ? "true" : "false");
    field(&out, "link", QUOTED, "%s", result->link);
    field(&out, "min_us", sampled, "%.4f", result->single.min);
    field(&out, "p50_us", sampled, "%.4f", result->single.p50);
    field(&out, "p99_us", sampled, "%.4f", result->single.p99);
    field(&out, "max_us", sampled, "%.4f", result->single.max);
    field(&out, "cv_percent", sampled, "%.2f", result->single.variation);
    field(&out, "timestamp", QUOTED, "%s", perf_timestamp());
}

void perf_csv_record(const perf_report_t *report, const perf_result_t *result)
{
    for (style_t style = report->results ? CSV_VALUES : CSV_NAMES; style <= CSV_VALUES; style++) {
        write_fields((writer_t){.file = report->csv, .style = style}, report, result);
        fputc('\n', report->csv);
    }
}

void perf_json_begin(const perf_report_t *report, FILE *file, int hosts)
{
    const perf_options_t *options = report->options;
    writer_t out = {.file = file, .style = JSON_MEMBERS};

    fputc('{', file);
    field(&out, "version", QUOTED, "%s", tutti_version());
    field(&out, "hosts", BARE, "%d", hosts);
    field(&out, "api", QUOTED, "%s", options->api == PERF_API_HCCL ? "hccl" : "native");
    field(&out, "registered", BARE, "%s", options->registered ? "true" : "false");
    field(&out, "rewrite", BARE, "%s", options->rewrite ? "true" : "false");
    field(&out, "blocking", BARE, "%d", options->pacing);
    field(&out, "agg_iters", BARE, "%d", options->in_flight);
    field(&out, "clock", QUOTED, "%s", options->cpu_time ? "cpu" : "wall");
    fputs(",\n \"results\": [", file);
}

void perf_json_record(const perf_report_t *report, FILE *file, const perf_result_t *result)
{
    fputs(report->results ? ",\n  {" : "\n  {", file);
    write_fields((writer_t){.file = file, .style = JSON_MEMBERS}, report, result);
    fputc('}', file);
}

void perf_json_end(const perf_report_t *report, FILE *file)
{
    bool checked = report->options->checks || report->options->tune;
    writer_t out = {.file = file, .style = JSON_MEMBERS};

    fputs("\n ],\n ", file);
    field(&out, "wrong", checked ? BARE : MISSING, "%" PRIu64, report->wrong);
    field(&out, "avg_busbw_gbs", BARE, "%.6g", perf_mean_bus_rate(report));
    field(&out, "peak_resident_mib", BARE, "%.1f", report->peak_mib);
    if (report->tutti_algo)
        fprintf(file, ", \"tutti_algo\": \"%s\"", report->tutti_algo);
    fputs("}\n", file);
}
