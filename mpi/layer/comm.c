#include "mpi/layer/comm.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static int keyval;
static LIST_HEAD(, comm) comms;
static pthread_mutex_t comms_lock = PTHREAD_MUTEX_INITIALIZER;

/* Looking up an attribute would take most of the time that the layer adds to a call, so each thread
 * remembers its last few. MPI reuses handles: freeing any communicator outdates all entries. */
#define RECENT_BITS 4
static _Atomic uint64_t epoch = 1;
static struct recent {
    MPI_Comm mpi;
    comm_t *comm;
    uint64_t epoch;
} of_process[1 << RECENT_BITS]; /* quicker to reach, if threads take turns */
static _Thread_local struct recent of_thread[1 << RECENT_BITS];

static _Thread_local bool in_idle_hook;

/* MPI promises that the program's messages move while it waits in a collective. A probe that finds
 * nothing makes both families advance them. */
static void progress_mpi(void *context)
{
    comm_t *comm = context;
    int found;

    if (comm && pthread_mutex_trylock(&comm->reducer.mpi_lock))
        return;
    in_idle_hook = true;
    PMPI_Iprobe(MPI_ANY_SOURCE, IDLE_TAG, layer.world, &found, MPI_STATUS_IGNORE);
    in_idle_hook = false;
    if (comm)
        pthread_mutex_unlock(&comm->reducer.mpi_lock);
}

/* Fails for a rank that is not in MPI_COMM_WORLD. Then every rank sees one, as they do not all
 * share a world. */
static bool find_world_ranks(MPI_Comm mpi, int size, int *own_ranks, int *world_ranks)
{
    MPI_Group group;
    MPI_Group world;

    for (int r = 0; r < size; r++)
        own_ranks[r] = r;
    PMPI_Comm_group(mpi, &group);
    PMPI_Comm_group(layer.world, &world);
    PMPI_Group_translate_ranks(group, size, own_ranks, world, world_ranks);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    for (int r = 0; r < size; r++)
        if (world_ranks[r] == MPI_UNDEFINED)
            return false;
    return true;
}

/* Tutti pairs subsets with the same ranks by their order, which threads do not keep: one rank's
 * twin of A can meet another's twin of B. So the ranks name the MPI communicator by a ticket, and
 * try again until all that met hold the same one. Agreeing on the ticket also shows that every rank
 * has come, so that no attempt waits for a call that the program has yet to make. */
static tutti_status_t subset_among_threads(MPI_Comm mpi, comm_t *comm, const int *ranks)
{
    static _Atomic int64_t tickets;
    int64_t ticket = comm->rank == 0 ? ++tickets : 0;

    PMPI_Allreduce(MPI_IN_PLACE, &ticket, 1, MPI_INT64_T, MPI_MAX, mpi);
    for (;;) {
        int64_t range[] = {ticket, -ticket};
        tutti_status_t status = tutti_comm_subset(layer.job, ranks, comm->size, &comm->tutti);

        if (status == TUTTI_OK)
            status = tutti_allreduce(comm->tutti, range, range, 2, TUTTI_INT64, TUTTI_MAX, NULL);
        if (status != TUTTI_OK || range[0] == -range[1])
            return status;
        tutti_comm_destroy(comm->tutti);
    }
}

static int make_twin(MPI_Comm mpi, comm_t *comm, const int *ranks)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;

    TRY(error_from_tutti(layer.threads
                             ? subset_among_threads(mpi, comm, ranks)
                             : tutti_comm_subset(layer.job, ranks, comm->size, &comm->tutti)));
    PMPI_Comm_get_name(mpi, name, &length);
    if (length == 0)
        snprintf(name, sizeof name, "an MPI communicator of %d ranks", comm->size);
    TRY(error_from_tutti(tutti_comm_set_name(comm->tutti, name)));
    TRY(error_from_tutti(tutti_comm_set_idle(comm->tutti, progress_mpi, comm)));
    return reducer_attach(&comm->reducer, comm->tutti);
}

static int fill(MPI_Comm mpi, comm_t *comm)
{
    int class = MPI_SUCCESS;
    int is_inter;

    PMPI_Comm_test_inter(mpi, &is_inter);
    if (is_inter) {
        comm->reason = LEFT_INTERCOMM;
        return MPI_SUCCESS;
    }
    PMPI_Comm_rank(mpi, &comm->rank);
    PMPI_Comm_size(mpi, &comm->size);
    int *ranks = malloc(2 * (size_t)comm->size * sizeof *ranks);
    if (!ranks)
        return NO_MEMORY("a communicator");
    if (find_world_ranks(mpi, comm->size, ranks + comm->size, ranks))
        class = make_twin(mpi, comm, ranks);
    else
        comm->reason = LEFT_OTHER_WORLD;
    free(ranks);
    return class;
}

static int destroy(comm_t *comm)
{
    int class = error_from_tutti(tutti_comm_destroy(comm->tutti));

    reducer_free(&comm->reducer);
    free(comm);
    return class;
}

static COLD int create(MPI_Comm mpi, comm_t **result)
{
    comm_t *comm = calloc(1, sizeof *comm);

    if (!comm)
        return NO_MEMORY("a communicator");
    reducer_init(&comm->reducer);
    int class = fill(mpi, comm);
    if (class != MPI_SUCCESS) {
        tutti_comm_destroy(comm->tutti);
        comm->tutti = NULL;
        destroy(comm);
        return class;
    }
    pthread_mutex_lock(&comms_lock);
    LIST_INSERT_HEAD(&comms, comm, link);
    pthread_mutex_unlock(&comms_lock);
    PMPI_Comm_set_attr(mpi, keyval, comm);
    *result = comm;
    return MPI_SUCCESS;
}

static int remove_and_destroy(comm_t *comm)
{
    pthread_mutex_lock(&comms_lock);
    LIST_REMOVE(comm, link);
    pthread_mutex_unlock(&comms_lock);
    return destroy(comm);
}

static int on_free(MPI_Comm mpi, int key, void *comm, void *context)
{
    (void)key, (void)context;
    epoch++;
    /* comm_stop may have run. Or MPICH has just ended the last message on a freed communicator,
     * inside the hook, which must not call Tutti: that twin stays until comm_stop. */
    if (layer.reason != SERVED || in_idle_hook)
        return MPI_SUCCESS;
    int class = remove_and_destroy(comm);
    if (class != MPI_SUCCESS)
        error_raise(mpi, "MPI_Comm_free", class);
    return MPI_SUCCESS;
}

static __attribute__((noinline)) int look_up(MPI_Comm mpi, struct recent *entry)
{
    uint64_t now = epoch;
    comm_t *comm;
    int found;

    if (PMPI_Comm_get_attr(mpi, keyval, &comm, &found) != MPI_SUCCESS)
        return FAIL(MPI_ERR_COMM, "the communicator is not valid");
    if (!found)
        TRY(create(mpi, &comm));
    *entry = (struct recent){mpi, comm, now};
    return MPI_SUCCESS;
}

int comm_find(MPI_Comm mpi, comm_t **comm)
{
    struct recent *entry =
        (UNLIKELY(layer.threads) ? of_thread : of_process) + HASH_HANDLE(mpi, RECENT_BITS);

    if (UNLIKELY(entry->mpi != mpi ||
                 entry->epoch != atomic_load_explicit(&epoch, memory_order_relaxed)))
        TRY(look_up(mpi, entry));
    *comm = entry->comm;
    return MPI_SUCCESS;
}

int comm_start(void)
{
    comm_t *world;

    if (layer.reason != SERVED)
        return MPI_SUCCESS;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &keyval, NULL);
    TRY(error_from_tutti(tutti_comm_set_idle(layer.job, progress_mpi, NULL)));
    return comm_find(MPI_COMM_WORLD, &world);
}

int comm_stop(void)
{
    int result = MPI_SUCCESS;

    for (comm_t *comm = LIST_FIRST(&comms), *next; comm; comm = next) {
        next = LIST_NEXT(comm, link);
        int class = remove_and_destroy(comm);
        if (class != MPI_SUCCESS)
            result = class;
    }
    return result;
}
