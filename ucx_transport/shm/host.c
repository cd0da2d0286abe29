#include "ucx_transport/shm/host.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* The staging of all the channels that leave one rank. */
#define STAGING_BUDGET (8 * TT_MIB)
/* Ranks that share a core share its cache, and a long ring is evicted before its reader runs. */
#define OVERSUBSCRIBED_STAGING (64 * TT_KIB)

static size_t channel_bytes(const tt_host_t *host)
{
    return sizeof(tt_channel_t) + host->staging_bytes;
}

static tt_channel_t *channel(const tt_host_t *host, int from, int to)
{
    size_t count = (size_t)host->count;
    size_t index = (size_t)from * count + (size_t)to;

    return (tt_channel_t *)(host->segment.base + count * sizeof(tt_presence_t) +
                            index * channel_bytes(host));
}

size_t tt_host_plan(tt_host_t *host, int rank, int size, const int *host_of)
{
    for (int r = size - 1; r >= 0; r--) {
        if (host_of[r] != host_of[rank])
            continue;
        host->count++;
        host->index += r < rank;
        host->leader = r;
    }
    size_t count = (size_t)host->count;

    host->staging_bytes = 512 * TT_KIB;
    while (host->staging_bytes * count > STAGING_BUDGET && host->staging_bytes > 16 * TT_KIB)
        host->staging_bytes /= 2;
    return count * sizeof(tt_presence_t) + count * count * channel_bytes(host);
}

tutti_status_t tt_host_open(tt_host_t *host, bool oversubscribed)
{
    tt_presence_t *presences = (tt_presence_t *)host->segment.base;

    if (oversubscribed)
        host->staging_bytes = tt_min(host->staging_bytes, OVERSUBSCRIBED_STAGING);
    host->fragment_bytes = tt_min(64 * TT_KIB, host->staging_bytes / 4);

    host->neighbours = calloc((size_t)host->count, sizeof *host->neighbours);
    host->bounce = aligned_alloc(TT_CACHE_LINE, TT_BOUNCE_BYTES);
    if (!host->neighbours || !host->bounce)
        return tt_no_memory("the mapped link");
    /* A forked child must not keep the segment alive, and a core dump would touch all of it. */
    madvise(host->segment.base, host->segment.bytes, MADV_DONTFORK);
    madvise(host->segment.base, host->segment.bytes, MADV_DONTDUMP);
    host->presence = &presences[host->index];
    for (int i = 0; i < host->count; i++) {
        host->neighbours[i].out = channel(host, host->index, i);
        host->neighbours[i].in = channel(host, i, host->index);
        host->neighbours[i].presence = &presences[i];
        host->neighbours[i].staging_bytes = host->staging_bytes;
    }
    return TUTTI_OK;
}

void tt_host_close(tt_host_t *host)
{
    tt_segment_unmap(&host->segment);
    free(host->neighbours);
    free(host->bounce);
}

static bool kernel_copy(__typeof__(process_vm_readv) *copy, int pid, const void *here,
                        uint64_t there, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct iovec local = {(char *)here + done, bytes - done};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
        struct iovec remote = {(void *)(uintptr_t)(there + done), bytes - done};
        ssize_t copied = copy(pid, &local, 1, &remote, 1, 0);

        if (copied <= 0)
            return false;
        done += (size_t)copied;
    }
    return true;
}

bool tt_kernel_read(int pid, void *to, uint64_t from, size_t bytes)
{
    return kernel_copy(process_vm_readv, pid, to, from, bytes);
}

bool tt_kernel_write(int pid, uint64_t to, const void *from, size_t bytes)
{
    return kernel_copy(process_vm_writev, pid, from, to, bytes);
}
