/* tutti-top: what a running job's ranks are doing, and why it hangs or is slow. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/top/top.h"
#include "util/parse.h"

#define EXIT_USAGE 2
#define BASELINES 16

static const char usage[] =
    "Usage: tutti-top [--once] [--json] [PID]\n"
    "Show what the ranks of a running job are doing, why it hangs, and who is slow.\n"
    "PID is that of any rank on this host. Without it, all your jobs here are shown.\n"
    "\n"
    "  -1, --once          print once; this is the default unless the output is a terminal\n"
    "  -j, --json          print once, as JSON\n"
    "  -a, --all           cut no list short\n"
    "  -d, --delay TIME    refresh this often (default: 1s)\n"
    "  -h, --help          print this text\n"
    "      --version       print the version\n";

enum { OPTION_VERSION = 256 };

static const struct option long_options[] = {
    {"once", no_argument, NULL, '1'},
    {"json", no_argument, NULL, 'j'},
    {"all", no_argument, NULL, 'a'},
    {"delay", required_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {NULL, 0, NULL, 0},
};

typedef struct {
    bool once, json, all;
    double delay;
    int pid;
} options_t;

typedef struct {
    unsigned long long job;
    tt_stream_t stream;
    tt_snapshot_t snapshot;
} answer_t;

/* Each job's first answer, so that the display shows who is slow now, and not who once was. */
static answer_t baselines[BASELINES];
static size_t baseline_count;

static const tt_snapshot_t *find_baseline(unsigned long long job)
{
    for (size_t i = 0; i < baseline_count; i++)
        if (baselines[i].job == job)
            return &baselines[i].snapshot;
    return NULL;
}

/* `separator` goes before the job. If it returns false, tutti_last_error() says why. */
static bool show_job(FILE *file, const top_job_t *job, const options_t *options,
                     const char *separator)
{
    answer_t answer = {.job = job->names->job};
    const tt_snapshot_t *baseline = find_baseline(answer.job);
    top_outcome_t outcome = top_ask(job, &answer.stream);
    top_view_t view;

    if (outcome == TOP_ANSWERED && tt_snapshot_decode(&answer.stream, &answer.snapshot) != TUTTI_OK)
        outcome = TOP_FAILED;
    if (outcome != TOP_FAILED) {
        top_make_view(job, outcome == TOP_ANSWERED ? &answer.snapshot : NULL, baseline, &view);
        fputs(separator, file);
        if (options->json)
            top_print_json(file, &view);
        else
            top_print_table(file, &view, options->all);
        top_free_view(&view);
    }
    if (outcome == TOP_ANSWERED && !baseline && baseline_count < BASELINES) {
        baselines[baseline_count++] = answer;
    } else {
        tt_snapshot_free(&answer.snapshot);
        tt_stream_free(&answer.stream);
    }
    return outcome != TOP_FAILED;
}

/* Returns whether all could be shown. */
static bool show_jobs(FILE *file, FILE *errors, const top_jobs_t *jobs, const options_t *options)
{
    size_t shown = 0;

    fputs(options->json ? "{\"jobs\": [\n" : "", file);
    for (size_t i = 0; i < jobs->count; i++) {
        if (show_job(file, &jobs->jobs[i], options, shown == 0 ? "" : options->json ? ",\n" : "\n"))
            shown++;
        else
            fprintf(errors, "tutti-top: %s\n", tutti_last_error());
    }
    fputs(options->json ? "]}\n" : "", file);
    return shown == jobs->count;
}

/* Until the user quits or no job is left. */
static void refresh(top_jobs_t *jobs, const options_t *options)
{
    top_open_screen();
    while (jobs->count > 0) {
        char *text = NULL;
        size_t length;
        FILE *file = open_memstream(&text, &length);

        if (file)
            show_jobs(file, file, jobs, options);
        top_draw(file && fclose(file) == 0 ? text : "tutti-top: out of memory\n");
        free(text);
        if (!top_pause(options->delay))
            break;
        top_free_jobs(jobs);
        *jobs = top_find_jobs(options->pid);
    }
    top_close_screen();
    if (jobs->count == 0)
        puts(options->pid ? "That rank has left its job." : "No job is left.");
}

static _Noreturn void explain_no_job(int pid)
{
    if (pid == 0)
        errx(EXIT_FAILURE, "no job of yours with two or more ranks is running on this host");
    if (kill(pid, 0) != 0 && errno == ESRCH)
        errx(EXIT_FAILURE, "there is no process %d", pid);
    errx(EXIT_FAILURE,
         "process %d is no rank of a running job of two or more ranks; if it is in a container, "
         "run tutti-top in there",
         pid);
}

static int finish(bool success)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    return success ? EXIT_SUCCESS : EXIT_FAILURE;
}

static options_t read_options(int argc, char **argv)
{
    options_t options = {.once = !isatty(STDOUT_FILENO), .delay = 1};
    int option;

    while ((option = getopt_long(argc, argv, "1jad:h", long_options, NULL)) != -1) {
        if (option == 'h' || option == OPTION_VERSION)
            exit(finish(fputs(option == 'h' ? usage : "tutti-top " PACKAGE_VERSION "\n", stdout) >=
                        0));
        if (option == '?')
            errx(EXIT_USAGE, "see tutti-top --help");
        if (option == 'd' && (!tt_parse_seconds(optarg, &options.delay) || options.delay < 0.2 ||
                              options.delay > 3600))
            errx(EXIT_USAGE, "--delay %s is not valid; allowed: a time from 200ms to 1h", optarg);
        options.json |= option == 'j';
        options.once |= option == '1' || option == 'j';
        options.all |= option == 'a';
    }
    if (optind < argc && !tt_parse_int(argv[optind], 1, INT32_MAX, &options.pid))
        errx(EXIT_USAGE, "\"%s\" is no process id; see tutti-top --help", argv[optind]);
    if (optind + 1 < argc)
        errx(EXIT_USAGE, "\"%s\" is one argument too many; see tutti-top --help", argv[optind + 1]);
    return options;
}

int main(int argc, char **argv)
{
    options_t options = read_options(argc, argv);
    top_jobs_t jobs = top_find_jobs(options.pid);
    bool success = true;

    if (jobs.count == 0) {
        top_free_jobs(&jobs);
        explain_no_job(options.pid);
    }
    if (options.once)
        success = show_jobs(stdout, stderr, &jobs, &options);
    else
        refresh(&jobs, &options);
    top_free_jobs(&jobs);
    return finish(success);
}
