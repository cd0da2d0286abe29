/* The address ranges that a communicator knows: its device memory, and its peers' buffers. */
#ifndef TT_HCCL_MEMORY_H
#define TT_HCCL_MEMORY_H

#include "hccl/comm.h"

typedef enum { TT_HCCL_ALLOCATION, TT_HCCL_OWN_BUFFER, TT_HCCL_PEER_BUFFER } tt_hccl_region_kind_t;

struct tt_hccl_region {
    tt_hccl_region_kind_t kind;
    HcclComm comm;
    void *base;
    size_t size;
    size_t holders;    /* the tasks that use it, and the tree */
    uint64_t *written; /* under TUTTI_HCCL_CHECK, a bit for each byte */
};

/* Needs the lock, once the communicator is shared. */
HcclResult tt_hccl_add_region(HcclComm comm, tt_hccl_region_kind_t kind, void *base, size_t size,
                              tt_hccl_region_t **region);
void tt_hccl_free_regions(HcclComm comm);

/* Checks that a range lies in one region of device memory. An empty range always passes. */
HcclResult tt_hccl_check_device(HcclComm comm, const char *name, const void *address, size_t size);
HcclResult tt_hccl_check_host(HcclComm comm, const char *name, const void *address, size_t size);

/* Checks a device range, and keeps its region alive until the release. An empty one gives NULL. */
HcclResult tt_hccl_hold(HcclComm comm, const char *name, const void *address, size_t size,
                        tt_hccl_region_t **region);
void tt_hccl_release(HcclComm comm, tt_hccl_region_t *region);

#endif
