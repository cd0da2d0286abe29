/* Preloaded beside the layer, to make one rank's MPI look different. FAULT says how. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAULT");
    int rank;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 1 && fault && strcmp(fault, name) == 0;
}

int MPIX_Query_cuda_support(void)
{
    return has_fault("gpu");
}

/* Takes floats. */
int PMPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm)
{
    __typeof__(PMPI_Scan) *scan = dlsym(RTLD_NEXT, "PMPI_Scan");
    int code = scan(sendbuf, recvbuf, count, datatype, op, comm);

    if (has_fault("wrong"))
        ((float *)recvbuf)[7] *= 1.001F;
    return code;
}
