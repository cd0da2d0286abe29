#include "perf/sweep/report.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

const char *perf_timestamp(void)
{
    static char text[32];
    time_t now = time(NULL);
    struct tm parts;

    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts));
    return text;
}

static int count_hosts(tutti_comm_t *comm)
{
    tutti_peer_info_t info = {.struct_size = sizeof info};
    int hosts = 1;

    for (int peer = 1; peer < tutti_comm_size(comm); peer++) {
        perf_must(tutti_comm_peer_info(comm, peer, &info));
        hosts += info.host == hosts;
    }
    return hosts;
}

perf_report_t perf_report_begin(const perf_options_t *options, tutti_comm_t *comm)
{
    perf_report_t report = {.options = options, .ranks = tutti_comm_size(comm)};

    if (tutti_comm_rank(comm) != 0)
        return report;
    report.table = options->format == PERF_TABLE ? stdout : NULL;
    report.csv = options->format == PERF_CSV ? stdout : NULL;
    report.json[0] = options->format == PERF_JSON ? stdout : NULL;
    report.json[1] = options->json_path ? fopen(options->json_path, "we") : NULL;
    if (options->json_path && !report.json[1])
        perf_exit(PERF_EXIT_FAILED, "cannot write %s: %s", options->json_path, strerror(errno));
    if (report.table)
        perf_table_begin(&report, count_hosts(comm));
    for (size_t i = 0; i < PERF_COUNT(report.json); i++)
        if (report.json[i])
            perf_json_begin(&report, report.json[i], count_hosts(comm));
    return report;
}

static void flush_output(void)
{
    if (fflush(NULL) != 0)
        perf_exit(PERF_EXIT_FAILED, "cannot write the results: %s", strerror(errno));
}

void perf_report_line(perf_report_t *report, const perf_result_t *results, size_t count)
{
    if (report->table)
        perf_table_line(report, results, count);
    for (const perf_result_t *result = results; result < results + count; result++) {
        if (report->csv)
            perf_csv_record(report, result);
        for (size_t i = 0; i < PERF_COUNT(report->json); i++)
            if (report->json[i])
                perf_json_record(report, report->json[i], result);
        report->results++;
        report->bus_rates += result->bus_rate;
        report->wrong += result->wrong > 0 ? result->wrong : 0;
    }
    flush_output();
}

int perf_report_end(perf_report_t *report, tutti_comm_t *comm)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_SELF, &usage);
    report->peak_mib = perf_allreduce(comm, (double)usage.ru_maxrss / 1024, TUTTI_MAX);
    if (report->table)
        perf_table_end(report);
    for (size_t i = 0; i < PERF_COUNT(report->json); i++)
        if (report->json[i])
            perf_json_end(report, report->json[i]);
    if (report->csv && report->tutti_algo)
        fprintf(stderr, "TUTTI_ALGO=%s\n", report->tutti_algo);
    flush_output();
    if (report->json[1])
        fclose(report->json[1]);
    if (report->wrong && tutti_comm_rank(comm) == 0)
        fprintf(stderr, "tutti-perf: %ju elements were wrong\n", (uintmax_t)report->wrong);
    return report->wrong ? PERF_EXIT_WRONG : 0;
}
