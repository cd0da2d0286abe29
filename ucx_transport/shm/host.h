/* The ranks of this host, and the one segment through which they talk: a presence line for each
 * rank, and a channel for each ordered pair. A channel costs memory only once it is used. */
#ifndef TT_TRANSPORT_SHM_HOST_H
#define TT_TRANSPORT_SHM_HOST_H

#include <stdatomic.h>

#include "ucx_transport/shm/doorbell.h"
#include "ucx_transport/shm/segment.h"
#include "ucx_transport/shm/store_mode.h"

#define TT_CELLS 64
#define TT_INLINE_BYTES 48
/* Two cache lines: CPUs fetch them in pairs. */
#define TT_APART _Alignas(2 * TT_CACHE_LINE)

/* Where a neighbour finds data that is not copied for it. */
typedef struct {
    uint64_t memory;  /* the id of a shared allocation, or 0 to ask the kernel */
    uint64_t address; /* an offset in that allocation, or an address in the owner's process */
    uint64_t bytes;
} tt_reference_t;

#define TT_CELL_REFERS UINT32_MAX

/* One fragment of a transfer. A small payload shares the line with its ticket and signature. */
typedef struct {
    _Alignas(TT_CACHE_LINE) _Atomic uint32_t ticket; /* counts the channel's cells from 1 */
    uint32_t bytes; /* or TT_CELL_REFERS; staged if they do not fit */
    uint64_t signature;
    union {
        char payload[TT_INLINE_BYTES];
        struct {
            uint64_t staged_at;
            tt_route_t timed; /* this and the next only in a fragment of TT_SHORT_BYTES or more */
            float sender_seconds;
        };
        tt_reference_t reference;
    };
} tt_cell_t;

typedef struct {
    TT_APART _Atomic uint32_t consumed;
    TT_APART _Atomic bool stream; /* the route that the reader has found faster */
    TT_APART tt_cell_t cells[TT_CELLS];
    char staging[];
} tt_channel_t;

typedef struct {
    TT_APART _Atomic bool expects_ring;
    _Atomic bool abandoned;
    _Atomic int writers; /* neighbours inside a kernel copy to this rank */
} tt_presence_t;

typedef struct {
    tt_channel_t *out, *in;
    tt_presence_t *presence;
    uint32_t published;     /* cells of `out` */
    uint32_t seen_consumed; /* cells of `out`, when last looked at */
    uint32_t consumed;      /* cells of `in` */
    int pid;
    uint64_t doorbell;
    const tt_doorbell_t *own_doorbell;
    uint64_t fast_path_bytes; /* sent outside transfers */
    size_t staging_bytes;
    tt_route_trial_t trial;
    uint64_t staged;                 /* bytes of out's staging ever taken */
    uint64_t staged_after[TT_CELLS]; /* the same, after each cell */
} tt_shm_peer_t;

typedef struct {
    int count;  /* ranks on this host */
    int index;  /* this rank's place among them */
    int leader; /* their lowest rank */
    bool kernel_copy;
    size_t staging_bytes; /* a power of two */
    size_t fragment_bytes;
    size_t kernel_copy_from; /* runs this long are read with process_vm_readv */
    tt_segment_t segment;
    tt_presence_t *presence;   /* this rank's; NULL without the mapped link */
    tt_shm_peer_t *neighbours; /* this rank too */
    char *bounce;
} tt_host_t;

#define TT_BOUNCE_BYTES (128 * TT_KIB)

/* Finds this rank's place on its host, and returns the size of the host's segment. */
size_t tt_host_plan(tt_host_t *host, int rank, int size, const int *host_of);

/* Lays the mapped segment out. The caller then fills each neighbour's pid and doorbells. */
tutti_status_t tt_host_open(tt_host_t *host, bool oversubscribed);
void tt_host_close(tt_host_t *host);

/* One copy between this process and another. False, with errno, unless all of it was made. */
bool tt_kernel_read(int pid, void *to, uint64_t from, size_t bytes);
bool tt_kernel_write(int pid, uint64_t to, const void *from, size_t bytes);

TT_INLINE void tt_shm_peer_wake(const tt_shm_peer_t *neighbour)
{
    _Atomic bool *expects_ring = &neighbour->presence->expects_ring;

    if (TT_UNLIKELY(atomic_load_explicit(expects_ring, memory_order_relaxed)) &&
        atomic_exchange(expects_ring, false))
        tt_doorbell_ring(neighbour->own_doorbell, neighbour->doorbell);
}

#endif
