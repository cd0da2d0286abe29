/* An MPI program makes a Tutti communicator from one of its own, and uses both:
 *
 *     mpicc inside_mpi.c $(pkg-config --cflags --libs tutti) -o inside_mpi
 *     mpirun -n 3 ./inside_mpi
 */
#include <mpi.h>

#include "check.h"

#define UNUSED_TAG 32767

static int gather_with_mpi(const void *mine, void *all, size_t bytes, void *context)
{
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE,
                         *(MPI_Comm *)context);
}

/* Keeps MPI's own messages moving while Tutti waits. Without it, an MPI_Isend that is in flight
 * across a Tutti call can deadlock the program. A probe that finds nothing advances them. */
static void progress_mpi(void *context)
{
    int found;

    (void)context;
    MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

/* Collective over `mpi`. The ranks keep their numbers. */
static tutti_status_t comm_from_mpi(MPI_Comm mpi, tutti_comm_t **comm)
{
    tutti_comm_params_t params = {
        .struct_size = sizeof params, .allgather = gather_with_mpi, .allgather_context = &mpi};

    MPI_Comm_rank(mpi, &params.rank);
    MPI_Comm_size(mpi, &params.size);
    tutti_status_t status = tutti_comm_create(&params, comm);
    return status == TUTTI_OK ? tutti_comm_set_idle(*comm, progress_mpi, NULL) : status;
}

int main(int argc, char **argv)
{
    tutti_comm_t *comm;
    int by_tutti;
    int by_mpi;

    MPI_Init(&argc, &argv);
    check(comm_from_mpi(MPI_COMM_WORLD, &comm));

    int mine = tutti_comm_rank(comm) + 1;
    check(tutti_allreduce(comm, &mine, &by_tutti, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    MPI_Allreduce(&mine, &by_mpi, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (tutti_comm_rank(comm) == 0)
        printf("Tutti: %d, MPI: %d\n", by_tutti, by_mpi);

    check(tutti_comm_destroy(comm));
    MPI_Finalize();
    return by_tutti == by_mpi ? EXIT_SUCCESS : EXIT_FAILURE;
}
