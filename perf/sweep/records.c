/* CSV and JSON: the same fields, one record for each measurement. */
#include <inttypes.h>

#include "perf/common/fields.h"
#include "perf/sweep/report.h"

static void write_fields(perf_writer_t out, const perf_report_t *report,
                         const perf_result_t *result)
{
    const perf_options_t *options = report->options;
    perf_quoting_t sampled = options->percentiles || options->spread ? PERF_BARE : PERF_MISSING;

    perf_field(&out, "operation", PERF_QUOTED, "%s", options->operation->name);
    perf_field(&out, "ranks", PERF_BARE, "%d", report->ranks);
    perf_field(&out, "size", PERF_BARE, "%zu", result->bytes);
    perf_field(&out, "count", PERF_BARE, "%zu", result->count);
    perf_field(&out, "type", PERF_QUOTED, "%s", tutti_type_name(result->type));
    perf_field(&out, "redop", PERF_QUOTED, "%s", result->op);
    perf_field(&out, "root", PERF_BARE, "%d", result->root);
    perf_field(&out, "in_place", PERF_BARE, "%s", result->in_place ? "true" : "false");
    perf_field(&out, "time_us", PERF_BARE, "%.4f", result->microseconds);
    perf_field(&out, "algbw_gbs", PERF_BARE, "%.6g", result->algorithm_rate);
    perf_field(&out, "busbw_gbs", PERF_BARE, "%.6g", result->bus_rate);
    perf_field(&out, "wrong", result->wrong < 0 ? PERF_MISSING : PERF_BARE, "%" PRId64,
               result->wrong);
    perf_field(&out, "algorithm", PERF_QUOTED, "%s", result->algorithm);
    perf_field(&out, "forced", PERF_BARE, "%s", result->forced ? "true" : "false");
    perf_field(&out, "link", PERF_QUOTED, "%s", result->link);
    perf_field(&out, "min_us", sampled, "%.4f", result->single.min);
    perf_field(&out, "p50_us", sampled, "%.4f", result->single.p50);
    perf_field(&out, "p99_us", sampled, "%.4f", result->single.p99);
    perf_field(&out, "max_us", sampled, "%.4f", result->single.max);
    perf_field(&out, "cv_percent", sampled, "%.2f", result->single.variation);
    perf_field(&out, "timestamp", PERF_QUOTED, "%s", perf_timestamp());
}

void perf_csv_record(const perf_report_t *report, const perf_result_t *result)
{
    for (perf_style_t style = report->results ? PERF_CSV_VALUES : PERF_CSV_NAMES;
         style <= PERF_CSV_VALUES; style++) {
        write_fields((perf_writer_t){.file = report->csv, .style = style}, report, result);
        fputc('\n', report->csv);
    }
}

void perf_json_begin(const perf_report_t *report, FILE *file, int hosts)
{
    const perf_options_t *options = report->options;
    perf_writer_t out = {.file = file, .style = PERF_JSON_MEMBERS};

    fputc('{', file);
    perf_field(&out, "version", PERF_QUOTED, "%s", tutti_version());
    perf_field(&out, "hosts", PERF_BARE, "%d", hosts);
    perf_field(&out, "api", PERF_QUOTED, "%s", options->api == PERF_API_HCCL ? "hccl" : "native");
    perf_field(&out, "registered", PERF_BARE, "%s", options->registered ? "true" : "false");
    perf_field(&out, "rewrite", PERF_BARE, "%s", options->rewrite ? "true" : "false");
    perf_field(&out, "fresh", PERF_BARE, "%s", options->fresh ? "true" : "false");
    perf_field(&out, "blocking", PERF_BARE, "%d", options->pacing);
    perf_field(&out, "agg_iters", PERF_BARE, "%d", options->in_flight);
    perf_field(&out, "clock", PERF_QUOTED, "%s", options->cpu_time ? "cpu" : "wall");
    fputs(",\n \"results\": [", file);
}

void perf_json_record(const perf_report_t *report, FILE *file, const perf_result_t *result)
{
    fputs(report->results ? ",\n  {" : "\n  {", file);
    write_fields((perf_writer_t){.file = file, .style = PERF_JSON_MEMBERS}, report, result);
    fputc('}', file);
}

void perf_json_end(const perf_report_t *report, FILE *file)
{
    bool checked = report->options->checks || report->options->tune;
    perf_writer_t out = {.file = file, .style = PERF_JSON_MEMBERS};

    fputs("\n ],\n ", file);
    perf_field(&out, "wrong", checked ? PERF_BARE : PERF_MISSING, "%" PRIu64, report->wrong);
    perf_field(&out, "avg_busbw_gbs", PERF_BARE, "%.6g", perf_mean_bus_rate(report));
    perf_field(&out, "peak_resident_mib", PERF_BARE, "%.1f", report->peak_mib);
    if (report->tutti_algo)
        fprintf(file, ", \"tutti_algo\": \"%s\"", report->tutti_algo);
    fputs("}\n", file);
}
