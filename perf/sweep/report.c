#include "perf/sweep/report.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "perf/common/fields.h"

const char *perf_timestamp(void)
{
    static char text[32];
    time_t now = time(NULL);
    struct tm parts;

    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts));
    return text;
}

static void begin_nccl_table(perf_report_t *report)
{
    perf_process_t process = perf_this_process(report->job->world);
    perf_process_t *processes;

    process.group = report->job->color;
    processes = perf_gather(report->job->world, &process, 1, sizeof process);
    report->as_nccl_tests = processes != NULL;
    if (processes)
        perf_nccl_begin(report, processes);
    free(processes);
}

perf_report_t perf_report_begin(const perf_options_t *options, const perf_job_t *job)
{
    perf_report_t report = {.options = options, .job = job, .ranks = tutti_comm_size(job->group)};

    if (options->format == PERF_NCCL_TESTS)
        begin_nccl_table(&report);
    if (tutti_comm_rank(job->world) != 0)
        return report;
    report.table = options->format == PERF_TABLE ? stdout : NULL;
    report.csv = options->format == PERF_CSV ? stdout : NULL;
    report.json[0] = options->format == PERF_JSON ? stdout : NULL;
    report.json[1] = perf_open_output(options->json_path);
    if (report.table)
        perf_table_begin(&report, perf_count_hosts(job->group));
    for (size_t i = 0; i < PERF_COUNT(report.json); i++)
        if (report.json[i])
            perf_json_begin(&report, report.json[i], perf_count_hosts(job->group));
    return report;
}

void perf_report_line(perf_report_t *report, const perf_result_t *results, size_t count)
{
    if (report->table)
        perf_table_line(report, results, count);
    if (report->as_nccl_tests)
        perf_nccl_line(report, results);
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
    perf_flush_outputs();
}

/* Groups of different sizes have different bandwidths, so all ranks take rank 0's verdict. */
static int judge(const perf_report_t *report)
{
    bool reports = tutti_comm_rank(report->job->world) == 0;
    bool failed = reports && (report->wrong || perf_is_too_slow(report));

    if (reports && report->wrong)
        fprintf(stderr, "tutti-perf: %ju elements were wrong\n", (uintmax_t)report->wrong);
    if (reports && perf_is_too_slow(report))
        fprintf(
            stderr,
            "tutti-perf: the mean bus bandwidth, %g GB/s, is under 90%% of NCCL_TESTS_MIN_BW, %g\n",
            perf_mean_bus_rate(report), report->job->min_bus_rate);
    return perf_allreduce(report->job->world, failed, TUTTI_MAX) > 0 ? PERF_EXIT_WRONG : 0;
}

int perf_report_end(perf_report_t *report)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_SELF, &usage);
    report->peak_mib =
        perf_allreduce(report->job->world, (double)usage.ru_maxrss / 1024, TUTTI_MAX);
    if (report->table)
        perf_table_end(report);
    if (report->as_nccl_tests)
        perf_nccl_end(report);
    for (size_t i = 0; i < PERF_COUNT(report->json); i++)
        if (report->json[i])
            perf_json_end(report, report->json[i]);
    if (report->csv && report->tutti_algo)
        fprintf(stderr, "TUTTI_ALGO=%s\n", report->tutti_algo);
    perf_flush_outputs();
    if (report->json[1])
        fclose(report->json[1]);
    return judge(report);
}
