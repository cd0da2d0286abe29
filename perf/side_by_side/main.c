#include <dlfcn.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/side_by_side/bench.h"

static const char usage[] = "perf/compare runs this program as: side-by-side -b BYTES -s SECONDS "
                            "[-p PLUG-IN] [-R] [-w] TASK...";

tutti_comm_t *perf_bench_comm_create(const perf_bench_t *bench, const char *setting)
{
    const char *const settings[] = {setting, NULL};
    tutti_comm_params_t params = bench->bootstrap;
    tutti_comm_t *comm;

    params.settings = settings;
    perf_must(tutti_comm_create(&params, &comm));
    return comm;
}

void perf_bench_print(const perf_bench_t *bench, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    if (tutti_comm_rank(bench->comm) == 0)
        vprintf(format, values);
    va_end(values);
}

/* Global, because MPI libraries load components that need their symbols. */
static const perf_peer_t *load_peer(const char *path)
{
    void *plug_in = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const perf_peer_t *peer = plug_in ? dlsym(plug_in, "perf_peer") : NULL;

    if (!peer)
        perf_exit(PERF_EXIT_FAILED, "%s", dlerror());
    return peer;
}

static void set_up(perf_bench_t *bench, int argc, char **argv)
{
    bool registered = false;
    int option;

    while ((option = getopt(argc, argv, "b:s:p:Rw")) != -1) {
        if (option == 'b')
            bench->bytes = strtoull(optarg, NULL, 10);
        else if (option == 's')
            bench->timing.seconds = strtod(optarg, NULL);
        else if (option == 'p')
            bench->peer = load_peer(optarg);
        else if (option == 'R')
            registered = true;
        else if (option == 'w')
            bench->timing.rewrite = true;
        else
            perf_exit(PERF_EXIT_USAGE, "%s", usage);
    }
    if (!(bench->timing.seconds > 0) || bench->bytes / sizeof(float) > INT_MAX)
        perf_exit(PERF_EXIT_USAGE, "%s", usage);
    if (bench->peer)
        bench->peer->init(&bench->bootstrap);
    bench->comm = bench->timing.comm = perf_bench_comm_create(bench, NULL);
    bench->buffers = perf_buffers_create(bench->comm, bench->bytes, registered);
}

static const perf_operation_t *operation_named(const char *name)
{
    const perf_operation_t *operation = name ? perf_find_operation(name) : NULL;

    if (!operation)
        perf_exit(PERF_EXIT_USAGE, "\"%s\" is no operation", name ? name : "");
    return operation;
}

static void run_task(perf_bench_t *bench, char *task)
{
    const char *first = strsep(&task, ",");

    if (strcmp(first, "overlap") == 0)
        perf_time_overlap(bench);
    else if (strcmp(first, "thresholds") == 0)
        perf_find_thresholds(bench, operation_named(task));
    else if (strcmp(first, "ucx") == 0)
        perf_bench_print(bench, "[\"%s\"]\n", perf_ucx_version());
    else
        perf_compare_variants(bench, operation_named(first), task);
    fflush(stdout);
}

static void tear_down(perf_bench_t *bench)
{
    if (bench->shm_floor)
        perf_shm_floor_destroy(bench->shm_floor);
    if (bench->ucp_floor)
        perf_ucp_floor_destroy(bench->ucp_floor);
    perf_buffers_destroy(&bench->buffers);
    perf_must(tutti_comm_destroy(bench->comm));
    if (bench->peer)
        bench->peer->finalize();
}

int main(int argc, char **argv)
{
    perf_bench_t bench = {.bootstrap = {.struct_size = sizeof bench.bootstrap}};

    /* Under a launcher's terminal, pieces of an answer must not go out between log lines. */
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    set_up(&bench, argc, argv);
    for (int i = optind; i < argc; i++)
        run_task(&bench, argv[i]);
    tear_down(&bench);
    return 0;
}
