/* tutti-perf's output. Every rank makes these calls, and rank 0 prints. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <stdio.h>

#include "perf/sweep/result.h"

typedef struct {
    const perf_options_t *options;
    const perf_job_t *job;
    int ranks;          /* of this rank's group */
    bool as_nccl_tests; /* whether this rank prints that table */
    FILE *table;        /* each is NULL unless this rank writes that format */
    FILE *csv;
    FILE *json[2];
    size_t results;
    double bus_rates; /* their sum */
    uint64_t wrong;
    double peak_mib;
    const char *tutti_algo; /* what --tune found, or NULL */
} perf_report_t;

perf_report_t perf_report_begin(const perf_options_t *options, const perf_job_t *job);

/* One line of the table: out of place and in place, or with --tune one algorithm. */
void perf_report_line(perf_report_t *report, const perf_result_t *results, size_t count);

/* Returns the exit status. */
int perf_report_end(perf_report_t *report);

/* The formats, in table.c, nccl_table.c and records.c. */
void perf_table_begin(const perf_report_t *report, int hosts);
void perf_table_line(const perf_report_t *report, const perf_result_t *results, size_t count);
void perf_table_end(const perf_report_t *report);
void perf_nccl_begin(const perf_report_t *report, const perf_process_t *processes);
void perf_nccl_line(const perf_report_t *report, const perf_result_t results[2]);
void perf_nccl_end(const perf_report_t *report);
void perf_csv_record(const perf_report_t *report, const perf_result_t *result);
void perf_json_begin(const perf_report_t *report, FILE *file, int hosts);
void perf_json_record(const perf_report_t *report, FILE *file, const perf_result_t *result);
void perf_json_end(const perf_report_t *report, FILE *file);

/* The time of day in ISO 8601, until the next call. */
const char *perf_timestamp(void);

static inline double perf_mean_bus_rate(const perf_report_t *report)
{
    return report->results ? report->bus_rates / (double)report->results : 0;
}

/* nccl-tests lets the mean fall a tenth short of NCCL_TESTS_MIN_BW. */
static inline bool perf_is_too_slow(const perf_report_t *report)
{
    return perf_mean_bus_rate(report) < 0.9 * report->job->min_bus_rate;
}

static inline const char *perf_bus_rate_verdict(const perf_report_t *report)
{
    return report->job->min_bus_rate < 0 ? "" : perf_is_too_slow(report) ? "FAILED" : "OK";
}

#endif
