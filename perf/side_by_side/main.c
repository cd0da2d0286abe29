#include <dlfcn.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/side_by_side/bench.h"

static const char usage[] = "perf/compare runs this program as: side-by-side -b BYTES -s SECONDS "
                            "[-p PLUG-IN [-l PLUG-IN] | -t LIBTUTTI] [-R] [-w] TASK...";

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

void perf_print_library_times(const perf_bench_t *bench, const perf_variant_t *variants,
                              size_t calls)
{
    for (size_t i = 0; i < bench->library_count; i++)
        perf_bench_print(bench, "%s{\"seconds\": %.6g}", i == 0 ? "[" : ", ",
                         variants[i].seconds / (double)calls);
    perf_bench_print(bench, "]\n");
}

/* Global, because MPI libraries load components that need their symbols. */
static const perf_mpi_t *load_mpi(const char *path)
{
    void *plug_in = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const perf_mpi_t *mpi = plug_in ? dlsym(plug_in, "perf_mpi") : NULL;

    if (!mpi)
        perf_exit(PERF_EXIT_FAILED, "%s", dlerror());
    return mpi;
}

/* Destroying the peer's world frees it. */
static char *allocate_from_peer(const perf_library_t *peer, size_t bytes)
{
    void *memory;

    perf_library_must(peer, peer->mem_alloc(peer->world, MAX(bytes, 1), &memory));
    return memset(memory, 1, bytes);
}

/* tutti-mpi --share-heap leaves memory of this alignment to the C library. The peer so gets what
 * the program would have had without Tutti. */
static char *allocate_unshared(size_t bytes)
{
    void *memory;

    if (posix_memalign(&memory, 4 * PERF_KIB, MAX(bytes, 1)) != 0)
        perf_exit(PERF_EXIT_FAILED, "out of memory for a buffer of %zu bytes", bytes);
    return memset(memory, 1, bytes);
}

/* Under tutti-mpi, `layer` makes MPI's calls in place of Tutti's own, and the peer bypasses it. */
static void start_libraries(perf_bench_t *bench, const perf_mpi_t *layer, const char *other_tutti,
                            bool registered)
{
    perf_library_t *peer = &bench->libraries[PERF_PEER];

    if (bench->mpi)
        *peer = bench->mpi->init(&bench->bootstrap);
    bench->comm = bench->timing.comm = perf_bench_comm_create(bench, NULL);
    bench->libraries[PERF_OWN] =
        layer ? layer->init(&bench->bootstrap) : perf_own_library(bench->comm);
    if (other_tutti)
        *peer = perf_load_tutti(other_tutti, bench->comm);
    bench->library_count = peer->world ? 2 : 1;
    bench->buffers = perf_buffers_create(bench->comm, bench->bytes, registered);
    bench->peer_buffers = bench->buffers;
    if (registered && peer->mem_alloc) {
        bench->peer_buffers.send = allocate_from_peer(peer, bench->bytes);
        bench->peer_buffers.recv = allocate_from_peer(peer, bench->bytes);
    } else if (layer && tutti_alloc_size(bench->buffers.send)) {
        bench->peer_buffers.send = allocate_unshared(bench->bytes);
        bench->peer_buffers.recv = allocate_unshared(bench->bytes);
    }
}

static void set_up(perf_bench_t *bench, int argc, char **argv)
{
    const perf_mpi_t *layer = NULL;
    const char *other_tutti = NULL;
    bool registered = false;
    int option;

    while ((option = getopt(argc, argv, "b:s:p:l:t:Rw")) != -1) {
        if (option == 'b')
            bench->bytes = strtoull(optarg, NULL, 10);
        else if (option == 's')
            bench->timing.seconds = strtod(optarg, NULL);
        else if (option == 'p')
            bench->mpi = load_mpi(optarg);
        else if (option == 'l')
            layer = load_mpi(optarg);
        else if (option == 't')
            other_tutti = optarg;
        else if (option == 'R')
            registered = true;
        else if (option == 'w')
            bench->timing.rewrite = true;
        else
            perf_exit(PERF_EXIT_USAGE, "%s", usage);
    }
    if (!(bench->timing.seconds > 0) || bench->bytes / sizeof(float) > INT_MAX ||
        (bench->mpi && other_tutti) || (layer && !bench->mpi))
        perf_exit(PERF_EXIT_USAGE, "%s", usage);
    start_libraries(bench, layer, other_tutti, registered);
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
    else if (strcmp(first, "alloc") == 0 && task)
        perf_time_allocation(bench, strtoull(task, NULL, 10));
    else if (strcmp(first, "habit") == 0 && task && strcmp(task, "conjugate_gradient") == 0)
        perf_time_solver(bench);
    else if (strcmp(first, "habit") == 0 && task)
        perf_time_habit(bench, task);
    else if (strcmp(first, "split") == 0 && task)
        perf_time_split(bench, task);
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
    const perf_library_t *peer = &bench->libraries[PERF_PEER];

    if (peer->world && !bench->mpi)
        perf_library_must(peer, peer->comm_destroy(peer->world));
    if (bench->shm_floor)
        perf_shm_floor_destroy(bench->shm_floor);
    if (bench->ucp_floor)
        perf_ucp_floor_destroy(bench->ucp_floor);
    perf_buffers_destroy(&bench->buffers);
    perf_must(tutti_comm_destroy(bench->comm));
    if (bench->mpi)
        bench->mpi->finalize();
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
