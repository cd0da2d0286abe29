/* What happens inside MPI_Init and MPI_Finalize. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/layer/comm.h"
#include "mpi/layer/datatype.h"

layer_t layer;

static bool may_pass_gpu_pointers(void)
{
    static const char *const queries[] = {"MPIX_Query_cuda_support", "MPIX_Query_rocm_support",
                                          "MPIX_Query_hip_support", "MPIX_Query_ze_support"};
    const char *cray = getenv("MPICH_GPU_SUPPORT_ENABLED");

    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        int (*query)(void) = dlsym(RTLD_DEFAULT, queries[i]);

        if (query && query())
            return true;
    }
    /* Cray's MPICH has a switch instead, and Open MPI 4 takes AMD's pointers without saying so. */
    return (cray && strtol(cray, NULL, 10)) || dlsym(RTLD_DEFAULT, "hipMalloc");
}

/* What holds for one rank holds for all. */
static void agree_on_options(void)
{
    enum { HAS_THREADS = 1 << 16, HAS_GPU = 1 << 17 };
    const char *given = getenv(OPTIONS_VARIABLE);
    int flags = given ? (int)strtol(given, NULL, 10) : 0;
    int level;

    PMPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE)
        flags |= HAS_THREADS;
    if (!(flags & OPTION_HOST_MEMORY) && may_pass_gpu_pointers())
        flags |= HAS_GPU;
    PMPI_Allreduce(MPI_IN_PLACE, &flags, 1, MPI_INT, MPI_BOR, layer.world);
    layer.options = flags & (OPTION_REPORT | OPTION_VERIFY);
    layer.threads = flags & HAS_THREADS;
    layer.reason = flags & HAS_GPU ? LEFT_GPU : SERVED;
}

static int gather_with_mpi(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, layer.world);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && value[strspn(value, " \t\r\n")];
}

/* An MPI program may wait, or sit in a debugger, for any time. */
static tutti_status_t create_job(void)
{
    const char *settings[3] = {NULL};
    size_t count = 0;
    tutti_comm_params_t params = {.struct_size = sizeof params,
                                  .rank = layer.rank,
                                  .allgather = gather_with_mpi,
                                  .name = "MPI_COMM_WORLD",
                                  .settings = settings};

    if (!is_set("TUTTI_TIMEOUT"))
        settings[count++] = "TUTTI_TIMEOUT=off";
    if (!is_set("TUTTI_SILENCE"))
        settings[count++] = "TUTTI_SILENCE=off";
    PMPI_Comm_size(layer.world, &params.size);
    return tutti_comm_create(&params, &layer.job);
}

/* A bad setting is the user's to mend. After any other failure the program can do without Tutti. */
static void start_tutti(void)
{
    tutti_status_t status = create_job();
    int size;

    if (status == TUTTI_ERR_INVALID || status == TUTTI_ERR_MISMATCH)
        error_raise(MPI_COMM_WORLD, "MPI_Init", error_from_tutti(status));
    PMPI_Comm_size(layer.world, &size);
    int first_failed = status == TUTTI_OK ? size : layer.rank;
    PMPI_Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, layer.world);
    if (first_failed == layer.rank)
        fprintf(stderr, "tutti-mpi: leaving every call to MPI, because Tutti did not start: %s\n",
                tutti_last_error());
    if (first_failed < size)
        layer.reason = LEFT_NO_JOB;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this runs after
 * other libraries' last calls, in every language, and while MPI still works. */
static int finalize(MPI_Comm self, int keyval, void *value, void *context)
{
    (void)self, (void)keyval, (void)value, (void)context;
    layer.reason = LEFT_NO_JOB;
    int class = comm_stop();
    if (class != MPI_SUCCESS)
        error_raise(MPI_COMM_WORLD, "MPI_Finalize", class);
    tutti_comm_destroy(layer.job);
    report_print();
    layer.options = 0;
    return PMPI_Comm_free(&layer.world);
}

void layer_start(void *fortran_in_place, void *fortran_bottom)
{
    int keyval;

    layer.fortran_in_place = fortran_in_place;
    layer.fortran_bottom = fortran_bottom;
    PMPI_Comm_dup(MPI_COMM_WORLD, &layer.world);
    PMPI_Comm_rank(layer.world, &layer.rank);
    agree_on_options();
    if (layer.reason == SERVED)
        start_tutti();
    else if (layer.rank == 0)
        fputs("tutti-mpi: leaving every call to MPI, because the program may pass GPU pointers; "
              "if it passes none, add --host-memory\n",
              stderr);
    if (layer.reason == SERVED)
        memory_start();
    datatype_start();
    int class = comm_start();
    if (class != MPI_SUCCESS)
        error_raise(MPI_COMM_WORLD, "MPI_Init", class);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finalize, &keyval, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    PMPI_Comm_set_errhandler(layer.world, MPI_ERRORS_RETURN);
}
