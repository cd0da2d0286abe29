/* The default table: nccl-tests' columns, and then Tutti's own. */
#include <inttypes.h>

#include "perf/sweep/report.h"

static int halves_of(const perf_report_t *report)
{
    return report->options->tune ? 1 : 2;
}

static void print_titles(const perf_report_t *report, bool units)
{
    const perf_options_t *options = report->options;
    const char *time = options->cpu_time ? "cputime" : "time";
    FILE *out = report->table;

    fputs(units ? "#        (B)  (elements)                      "
                : "#       size       count      type  redop root",
          out);
    for (int half = 0; half < halves_of(report); half++) {
        fprintf(out, " %10s%s", units ? "(us)" : time,
                units ? "  (GB/s)  (GB/s)       " : "   algbw   busbw #wrong");
        if (options->spread)
            fputs(units ? "      (us)      (us)      (us)    (%)"
                        : "     i_min     i_max     i_p99  i_cv%",
                  out);
        if (options->percentiles)
            fputs(units ? "      (us)      (us)" : "       p50       p99", out);
    }
    if (!units)
        fprintf(out, "  %-18s %s%s", "algorithm", "link", options->timestamps ? "  timestamp" : "");
    fputc('\n', out);
}

void perf_table_begin(const perf_report_t *report, int hosts)
{
    const perf_options_t *options = report->options;
    int half_width = 34 + 37 * options->spread + 20 * options->percentiles;

    fprintf(report->table, "# tutti-perf %s: %s, %d rank%s on %d host%s, %s buffers, input %s\n",
            tutti_version(), options->operation->name, report->ranks, report->ranks > 1 ? "s" : "",
            hosts, hosts > 1 ? "s" : "",
            options->api == PERF_API_HCCL ? "device"
            : options->registered         ? "tutti_mem_alloc"
            : options->fresh              ? "fresh"
                                          : "ordinary",
            options->rewrite || options->fresh ? "rewritten" : "unchanged");
    if (report->job->group != report->job->world)
        fprintf(report->table, "# That is rank 0's group; all %d ranks run their groups at once\n",
                tutti_comm_size(report->job->world));
    fputs("#\n", report->table);
    if (!options->tune)
        fprintf(report->table, "#%*s%*s\n", 54 + half_width / 2, "out-of-place", half_width - 2,
                "in-place");
    print_titles(report, false);
    print_titles(report, true);
}

static void print_half(const perf_report_t *report, const perf_result_t *result)
{
    FILE *out = report->table;

    fprintf(out, " %10.2f %7.2f %7.2f", result->microseconds, result->algorithm_rate,
            result->bus_rate);
    if (result->wrong < 0)
        fprintf(out, " %6s", "N/A");
    else
        fprintf(out, " %6" PRId64, result->wrong);
    if (report->options->spread)
        fprintf(out, " %9.2f %9.2f %9.2f %6.1f", result->single.min, result->single.max,
                result->single.p99, result->single.variation);
    if (report->options->percentiles)
        fprintf(out, " %9.2f %9.2f", result->single.p50, result->single.p99);
}

static void print_missing_half(const perf_report_t *report)
{
    fputs("        N/A     N/A     N/A    N/A", report->table);
    if (report->options->spread)
        fputs("       N/A       N/A       N/A    N/A", report->table);
    if (report->options->percentiles)
        fputs("       N/A       N/A", report->table);
}

void perf_table_line(const perf_report_t *report, const perf_result_t *results, size_t count)
{
    char algorithm[64];

    fprintf(report->table, "%12zu %11zu %9s %6s %4d", results->bytes, results->count,
            tutti_type_name(results->type), results->op, results->root);
    for (int half = 0; half < halves_of(report); half++) {
        if ((size_t)half < count)
            print_half(report, &results[half]);
        else
            print_missing_half(report);
    }
    snprintf(algorithm, sizeof algorithm, "%s%s",
             report->options->tune && !results->forced ? "auto:" : "", results->algorithm);
    fprintf(report->table, "  %-18s %s", algorithm, results->link);
    if (report->options->timestamps)
        fprintf(report->table, "  %s", perf_timestamp());
    fputc('\n', report->table);
}

void perf_table_end(const perf_report_t *report)
{
    const char *verdict = perf_bus_rate_verdict(report);
    FILE *out = report->table;

    if (report->options->checks || report->options->tune)
        fprintf(out, "# Out of bounds values : %" PRIu64 " %s\n", report->wrong,
                report->wrong ? "FAILED" : "OK");
    else
        fputs("# Out of bounds values : N/A\n", out);
    if (!report->tutti_algo)
        fprintf(out, "# Avg bus bandwidth    : %g%s%s\n", perf_mean_bus_rate(report),
                *verdict ? " " : "", verdict);
    if (report->options->memory)
        fprintf(out, "# Peak resident memory : %.1f MiB\n", report->peak_mib);
    if (report->tutti_algo)
        fprintf(out, "TUTTI_ALGO=%s\n", report->tutti_algo);
}
