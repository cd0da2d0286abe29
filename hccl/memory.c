#include "hccl/memory.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "hccl/arguments.h"
#include "hccl/check/check.h"

#define ALIGNMENT 64

/* Regions never overlap, so a range that compares equal to one touches it. */
static int compare(const void *left, const void *right)
{
    const tt_hccl_region_t *a = left;
    const tt_hccl_region_t *b = right;

    if (tt_hccl_overlap(a->base, a->size, b->base, b->size))
        return 0;
    return (uintptr_t)a->base < (uintptr_t)b->base ? -1 : 1;
}

static tt_hccl_region_t *find(HcclComm comm, const void *address, size_t size)
{
    tt_hccl_region_t range = {.base = (void *)address, .size = size};
    tt_hccl_region_t **node = tfind(&range, &comm->regions, compare);

    return node ? *node : NULL;
}

HcclResult tt_hccl_add_region(HcclComm comm, tt_hccl_region_kind_t kind, void *base, size_t size,
                              tt_hccl_region_t **region)
{
    tt_hccl_region_t *made = malloc(sizeof *made);

    if (made)
        *made = (tt_hccl_region_t){kind, comm, base, size, .holders = 1};
    if (!made || !tsearch(made, &comm->regions, compare)) {
        free(made);
        return tt_hccl_no_memory("the table of device memory");
    }
    *region = made;
    return HCCL_SUCCESS;
}

static void free_region(void *node)
{
    tt_hccl_region_t *region = node;

    if (region->kind == TT_HCCL_ALLOCATION) {
        if (region->comm->checker)
            tt_hccl_check_freed(region);
        tutti_mem_deregister(region->comm->core, region->base);
        free(region->base);
    }
    free(region->written);
    free(region);
}

void tt_hccl_free_regions(HcclComm comm)
{
    tdestroy(comm->regions, free_region);
}

static HcclResult find_device(HcclComm comm, const char *name, const void *address, size_t size,
                              tt_hccl_region_t **found)
{
    tt_hccl_region_t *region = find(comm, address, 1);

    if (!region)
        return tt_hccl_refuse("%s is %p, which is not device memory of this communicator; allowed: "
                              "memory from HcclMemAlloc, not yet freed, and the HCCL buffer",
                              name, address);
    if (region->kind == TT_HCCL_PEER_BUFFER)
        return tt_hccl_refuse("%s is %p, in a peer's buffer; it must be local device memory", name,
                              address);

    size_t offset = (uintptr_t)address - (uintptr_t)region->base;
    if (size > region->size - offset)
        return tt_hccl_refuse(
            "%s needs %zu bytes at offset %zu, outside %s of %zu bytes", name, size, offset,
            region->kind == TT_HCCL_OWN_BUFFER ? "the HCCL buffer" : "an allocation", region->size);
    *found = region;
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_hold(HcclComm comm, const char *name, const void *address, size_t size,
                        tt_hccl_region_t **region)
{
    *region = NULL;
    if (size == 0)
        return HCCL_SUCCESS;
    pthread_mutex_lock(&comm->lock);
    HcclResult result = find_device(comm, name, address, size, region);
    if (result == HCCL_SUCCESS)
        (*region)->holders++;
    pthread_mutex_unlock(&comm->lock);
    return result;
}

void tt_hccl_release(HcclComm comm, tt_hccl_region_t *region)
{
    if (!region)
        return;
    pthread_mutex_lock(&comm->lock);
    bool last = --region->holders == 0;
    pthread_mutex_unlock(&comm->lock);
    if (last)
        free_region(region);
}

HcclResult tt_hccl_check_device(HcclComm comm, const char *name, const void *address, size_t size)
{
    tt_hccl_region_t *region;

    TT_HCCL_TRY(tt_hccl_hold(comm, name, address, size, &region));
    tt_hccl_release(comm, region);
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_host(HcclComm comm, const char *name, const void *address, size_t size)
{
    if (size == 0)
        return HCCL_SUCCESS;
    pthread_mutex_lock(&comm->lock);
    bool on_device = find(comm, address, size) != NULL;
    pthread_mutex_unlock(&comm->lock);
    if (!address || on_device)
        return tt_hccl_refuse("%s is %p; for this kind of copy it must be %zu bytes of host memory",
                              name, address, size);
    return HCCL_SUCCESS;
}

static HcclResult add_allocation(HcclComm comm, void *memory, size_t size,
                                 tt_hccl_region_t **region)
{
    TT_HCCL_TRY(tt_hccl_result(tutti_mem_register(comm->core, memory, size)));
    pthread_mutex_lock(&comm->lock);
    HcclResult result = tt_hccl_add_region(comm, TT_HCCL_ALLOCATION, memory, size, region);
    pthread_mutex_unlock(&comm->lock);
    if (result != HCCL_SUCCESS)
        tutti_mem_deregister(comm->core, memory);
    return result;
}

HcclResult HcclMemAlloc(HcclComm comm, uint64_t size, void **memory)
{
    tt_hccl_region_t *region;
    void *made;

    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(memory);
    *memory = NULL;
    if (size == 0)
        return HCCL_SUCCESS;
    if (size > PTRDIFF_MAX || posix_memalign(&made, ALIGNMENT, size) != 0)
        return tt_hccl_fail(HCCL_E_NO_MEMORY, "cannot get %" PRIu64 " bytes of device memory",
                            size);

    HcclResult result = add_allocation(comm, made, size, &region);
    if (result != HCCL_SUCCESS) {
        free(made);
        return result;
    }
    if (comm->checker)
        result = tt_hccl_check_allocated(region);
    if (result == HCCL_SUCCESS)
        *memory = made;
    else
        HcclMemFree(comm, made);
    return result;
}

HcclResult HcclMemFree(HcclComm comm, void *memory)
{
    TT_HCCL_NEED(comm);
    if (!memory)
        return HCCL_SUCCESS;

    pthread_mutex_lock(&comm->lock);
    tt_hccl_region_t *region = find(comm, memory, 1);
    bool allocated = region && region->kind == TT_HCCL_ALLOCATION && region->base == memory;
    if (allocated)
        tdelete(region, &comm->regions, compare);
    pthread_mutex_unlock(&comm->lock);

    if (!allocated)
        return tt_hccl_refuse("memory is %p; allowed: an address from this communicator's "
                              "HcclMemAlloc, not yet freed",
                              memory);
    tt_hccl_release(comm, region);
    return HCCL_SUCCESS;
}
