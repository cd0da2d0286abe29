/* What the files of the shared-memory transport share. */
#ifndef TT_TRANSPORT_SHM_HOST_H
#define TT_TRANSPORT_SHM_HOST_H

#include <sched.h>
#include <unistd.h>

#include "ucx_transport/shm/pool.h"
#include "ucx_transport/shm/rewrites.h"
#include "ucx_transport/shm/shm.h"

/* Only touched pages count, so the file is so large that no place is reused for a long time. */
#define TT_ARENA_BYTES ((uint64_t)1 << 60)

/* The job's shared memory on a host is one memfd, so any rank can map any part of it without
 * asking. The job's own part comes first. The rest is divided among the ranks, and each cuts
 * extents from its own share. */
typedef struct {
    int fd;
    uint64_t share_start;
    uint64_t share_bytes;
    tt_map_t extents;                   /* in this rank's share; guarded by the job's lock */
    STAILQ_HEAD(, tt_lent_extent) lent; /* released here, but perhaps not by every holder */
} tt_arena_t;

/* A process of this host. */
typedef struct {
    int job_rank;
    tt_host_contact_t contact;
    tt_channel_end_t *ams; /* NULL until an active message has gone either way */
    _Atomic bool was_sent_our_heap;
    int heap_fd; /* of its heap, or -1; guarded by the job's lock */
} tt_local_t;

/* Where a rank runs. It writes the cores, and the host's lowest rank the domains. */
typedef struct {
    cpu_set_t cores;
    tt_domains_t domains;
} tt_seat_t;

struct tt_host {
    tt_job_transport_t *job;
    int count;
    int index; /* of this rank in `locals` */
    tt_local_t *locals;
    bool kernel_copy;
    tt_arena_t arena;
    tt_doorbell_t mailbox; /* where descriptors arrive; nobody rings it */

    /* The start of the job's part. */
    tt_presence_t *presences;
    tt_seat_t *seats;
    _Atomic bool *has_sent; /* by receiver, then sender */
    size_t table_bytes;

    int *senders; /* those whose channels this rank polls */
    int sender_count;
};

/* A communicator's ranks on this host have a presence and a pool each, and a channel for each
 * ordered pair. A channel costs memory only once it is used. */
struct tt_channels {
    tt_host_t *host;
    int count;
    int index;
    int leader;   /* the lowest rank */
    int *indexes; /* by rank */
    size_t staging_bytes;
    tt_pool_t pool; /* this rank's */
    tt_extent_t extent;
    tt_presence_t *presence; /* this rank's; NULL until the memory is mapped */
    tt_map_t mappings;       /* of the peers' extents */
    size_t sweep_at;
    char *bounce; /* for kernel copies */
};

typedef struct {
    tt_peer_t peer;
    tt_channel_end_t end;
    tt_holding_t holding;
    tt_store_trial_t trial;
    tt_route_trial_t routes[TT_ROUTE_CLASSES];
    tt_route_sample_t sample;
    tt_rewrites_t rewrites;
    size_t offered; /* bytes of a reference that may stay unread, until the peer has consumed it */
    bool has_left_unread; /* so it gets no more of those */
    tt_local_t *local;
} tt_shm_peer_t;

TT_INLINE tt_shm_peer_t *tt_shm_peer(tt_peer_t *peer)
{
    return (tt_shm_peer_t *)peer;
}

static inline size_t tt_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* ---- memfd.c ---- */

/* *bytes is `most_bytes`, or the file size limit if that is less. */
tutti_status_t tt_memfd_create(const char *name, uint64_t least_bytes, uint64_t most_bytes, int *fd,
                               uint64_t *bytes);
tutti_status_t tt_memfd_map(int fd, uint64_t offset, size_t bytes, char **base);
/* Whether no page of the range is in use. */
bool tt_memfd_is_hole(int fd, uint64_t offset, size_t bytes);

/* ---- arena.c ---- */

/* Each rank divides it once it has the descriptor. */
tutti_status_t tt_arena_divide(tt_arena_t *arena, size_t job_bytes, int index, int count);
void tt_arena_close(tt_arena_t *arena);

/* For an extent that is mapped here, and that its owner still holds. */
void tt_extent_hold(const tt_extent_t *extent);
void tt_extent_let_go(const tt_arena_t *arena, const tt_extent_t *extent);

/* ---- am.c ---- */

size_t tt_host_am_bytes(const tt_host_t *host); /* of all the channels for active messages */
tt_progress_t tt_mapped_post(tt_peer_t *peer, tt_am_t *am);
void tt_host_close_ams(tt_host_t *host);

/* ---- channels.c ---- */

size_t tt_channels_bytes(int count, bool oversubscribed);
void tt_mapped_open(tt_peer_t *peer);

/* ---- reference.c: reading a peer's memory in place, mapped or through the kernel ---- */

/* One copy from another process. False, with errno, unless all of it was made. */
bool tt_kernel_read(int64_t pid, void *to, uint64_t from, size_t bytes);

/* Absorbs the data into the transfer, then confirms that its owner has not abandoned it meanwhile.
 * Gives TT_IDLE, with the last error set, if it cannot reach all of it. */
tt_progress_t tt_reference_pull(tt_peer_t *peer, const tt_reference_t *reference,
                                tt_transfer_t *transfer);
tt_progress_t tt_mapped_access(tt_peer_t *peer, tt_access_t *access);

/* ---- places.c ---- */

/* Where that peer finds a range of this process's memory. */
tt_reference_t tt_place_for(tt_peer_t *peer, const void *data, size_t bytes);
/* The file that holds an extent, and its offset there. -1, with errno, on failure. */
int tt_place_file(tt_host_t *host, uint64_t place, uint64_t *offset);

/* ---- mappings.c ---- */

/* The reference's address in this process. NULL, with the last error set, on failure. */
char *tt_mapping_of(tt_channels_t *channels, const tt_reference_t *reference);
char *tt_mapped_pin(tt_transport_t *transport, const tt_reference_t *reference);
void tt_mapped_unpin(tt_transport_t *transport, const tt_reference_t *reference);
void tt_mappings_free(tt_channels_t *channels);

#endif
