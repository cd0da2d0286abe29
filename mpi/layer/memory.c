/* MPI_Alloc_mem and --share-heap, which give the program memory that its peers read in place. */
#include <dlfcn.h>
#include <stdlib.h>

#include "mpi/heap.h"
#include "mpi/layer/layer.h"

void memory_start(void)
{
    static const heap_calls_t calls = {tutti_alloc, tutti_free, tutti_alloc_size};
    __typeof__(tutti_mpi_share_heap) *share = dlsym(RTLD_DEFAULT, "tutti_mpi_share_heap");

    if (share)
        share(&calls);
}

/* A hint may ask for an alignment or a kind of memory that only the MPI can give. */
static bool has_hints(MPI_Info info)
{
    int keys = 0;

    return info != MPI_INFO_NULL && (PMPI_Info_get_nkeys(info, &keys) != MPI_SUCCESS || keys > 0);
}

/* Bad arguments and want of memory are the MPI's to report. */
static int allocate(MPI_Aint size, MPI_Info info, void *baseptr)
{
    if (layer.reason == SERVED && size > 0 && baseptr && !has_hints(info) &&
        tutti_alloc((size_t)size, baseptr) == TUTTI_OK)
        return MPI_SUCCESS;
    return PMPI_Alloc_mem(size, info, baseptr);
}

/* Under --share-heap, the MPI's own memory can come from tutti_alloc too, by way of malloc. Since
 * MPI_Free_mem would only free that, it makes no difference who does. */
static int release(void *base)
{
    return tutti_alloc_size(base) ? error_from_tutti(tutti_free(base)) : PMPI_Free_mem(base);
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    return allocate(size, info, baseptr);
}

int MPI_Free_mem(void *base)
{
    return release(base);
}

/* The Fortran subroutines that would bypass those two; see fortran_binding.c. */

void mpi_alloc_mem_f08_(const MPI_Aint *size, const MPI_Fint *info, void *baseptr, MPI_Fint *ierror)
{
    give(ierror, allocate(*size, PMPI_Info_f2c(*info), baseptr));
}

#ifdef OPEN_MPI

void mpi_free_mem_f08_(void *base, MPI_Fint *ierror)
{
    give(ierror, release(base));
}

__typeof__(mpi_alloc_mem_f08_) mpi_alloc_mem_ __attribute__((alias("mpi_alloc_mem_f08_")));
__typeof__(mpi_alloc_mem_f08_) mpi_alloc_mem_cptr_ __attribute__((alias("mpi_alloc_mem_f08_")));
__typeof__(mpi_free_mem_f08_) mpi_free_mem_ __attribute__((alias("mpi_free_mem_f08_")));

#endif
