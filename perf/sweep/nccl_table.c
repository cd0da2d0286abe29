/* --format nccl-tests: the output of nccl-tests 2.19, for the scripts that read it. They count
 * columns from either end and match whole phrases, so every width and word is theirs. */
#include <inttypes.h>
#include <string.h>

#include "perf/sweep/report.h"

enum { TIME_WIDTH = 7, RATE_WIDTH = 6, TIMESTAMP_WIDTH = 19 };

#define TIMESTAMP_FORMAT "%Y-%m-%d %H:%M:%S"

static void print_program(const perf_report_t *report, const char *event)
{
    const perf_operation_t *operation = report->options->operation;
    const char *name = operation->collective == TUTTI_ALLREDUCE   ? "all_reduce"
                       : operation->collective == TUTTI_ALLGATHER ? "all_gather"
                                                                  : operation->name;

    printf("# Collective test %s: %s_perf\n", event, name);
}

static void print_titles(const perf_options_t *options, bool units)
{
    static const struct {
        const char *text[2];
        int width;
    } columns[] = {{{"algbw", "(GB/s)"}, RATE_WIDTH}, {{"busbw", "(GB/s)"}, RATE_WIDTH},
                   {{"#wrong", ""}, RATE_WIDTH},      {{"i_min", "(us)"}, TIME_WIDTH},
                   {{"i_max", "(us)"}, TIME_WIDTH},   {{"i_p99", "(us)"}, TIME_WIDTH},
                   {{"i_cv%", "(%)"}, TIME_WIDTH}};
    const char *time = options->cpu_time ? "cputime" : "time";

    printf("%-52s", units ? "#        (B)    (elements)"
                          : "#       size         count      type   redop    root");
    for (int half = 0; half < 2; half++) {
        printf("  %*s", TIME_WIDTH, units ? "(us)" : time);
        for (size_t i = 0; i < (options->spread ? PERF_COUNT(columns) : 3); i++)
            printf("  %*s", columns[i].width, columns[i].text[units]);
    }
    if (options->timestamps)
        printf(" %*s\n", TIMESTAMP_WIDTH, units ? TIMESTAMP_FORMAT : "timestamp");
    else
        puts(" ");
}

void perf_nccl_begin(const perf_report_t *report, const perf_process_t *processes)
{
    const perf_options_t *options = report->options;
    bool by_factor = options->step_factor > 1;

    printf("# tutti-perf version %s\n", tutti_version());
    print_program(report, "starting");
    printf("# nThread 1 nGpus 1 minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
           "agg iters: %d validation: %d graph: 0 unalign: %d\n",
           options->min_bytes, options->max_bytes,
           by_factor ? (size_t)options->step_factor : options->step_bytes,
           by_factor ? "factor" : "bytes", options->warmups, options->iterations,
           options->in_flight, options->checks, options->unalign);
    puts("#\n# Using devices");
    for (const perf_process_t *p = processes; p < processes + tutti_comm_size(report->job->world);
         p++)
        printf("#  Rank %2d Group %2d Pid %6d on %10.*s device %2d [0000:00:00] CPU\n", p->rank,
               p->group, p->pid, (int)strcspn(p->host, "."), p->host, p->cpu);
    if (options->spread)
        printf("#\n#%95s%58s\n", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)");
    else
        printf("#\n#%74s%31s%10s\n", "out-of-place", "in-place", "");
    print_titles(options, false);
    print_titles(options, true);
}

/* A number that is too wide loses its decimals, and then takes an exponent. */
static void print_number(double value, int width)
{
    int decimals = 2;

    while (decimals >= 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    if (decimals >= 0)
        printf("  %*.*f", width, decimals, value);
    else
        printf("  %*.*e", width, width - RATE_WIDTH, value);
}

static void print_half(const perf_options_t *options, const perf_result_t *result)
{
    print_number(result->microseconds, TIME_WIDTH);
    print_number(result->algorithm_rate, RATE_WIDTH);
    print_number(result->bus_rate, RATE_WIDTH);
    if (result->wrong < 0)
        fputs("    N/A", stdout);
    else
        printf("  %6g", (double)result->wrong);
    if (options->spread) {
        print_number(result->single.min, TIME_WIDTH);
        print_number(result->single.max, TIME_WIDTH);
        print_number(result->single.p99, TIME_WIDTH);
        print_number(result->single.variation, TIME_WIDTH);
    }
}

void perf_nccl_line(const perf_report_t *report, const perf_result_t results[2])
{
    bool is_sendrecv = report->options->operation == perf_find_operation("sendrecv");

    /* nccl-tests prints its default reduction for sendrecv, although there is none. */
    printf("%12zu  %12zu  %8s  %6s  %6d", results->bytes, results->count,
           perf_nccl_type_name(results->type), is_sendrecv ? "sum" : results->op, results->root);
    print_half(report->options, &results[0]);
    print_half(report->options, &results[1]);
    if (report->options->timestamps) {
        char text[TIMESTAMP_WIDTH + 1] = "";
        time_t now = time(NULL);
        struct tm parts;

        strftime(text, sizeof text, TIMESTAMP_FORMAT, localtime_r(&now, &parts));
        printf("  %s", text);
    }
    putchar('\n');
}

void perf_nccl_end(const perf_report_t *report)
{
    printf("# Out of bounds values : %" PRIu64 " %s\n", report->wrong,
           report->wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g %s\n#\n", perf_mean_bus_rate(report),
           perf_bus_rate_verdict(report));
    print_program(report, "concluded");
    if (report->options->memory)
        printf("# Peak resident memory : %.1f MiB\n", report->peak_mib);
    puts("#");
}
