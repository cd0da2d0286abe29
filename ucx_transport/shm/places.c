/* A reference names a place in the host's shared memory. The places from TT_ARENA_BYTES on are
 * those of the neighbours' heaps, one after the other. A rank passes its heap's descriptor to a
 * neighbour just before it first refers to it there, so only ranks that read a heap hold it. */
#include <errno.h>

#include "ucx_transport/heap.h"
#include "ucx_transport/memory.h"
#include "ucx_transport/shm/host.h"

/* The neighbour's socket may be full. The data then travels as an ordinary buffer does. */
static bool pass_heap(const tt_host_t *host, tt_local_t *to, int fd)
{
    if (TT_UNLIKELY(!to->was_sent_our_heap) &&
        tt_doorbell_pass(&host->mailbox, to->contact.mailbox,
                         (tt_label_t){to->contact.cookie, (uint64_t)host->index}, fd))
        to->was_sent_our_heap = true;
    return to->was_sent_our_heap;
}

tt_reference_t tt_place_for(tt_peer_t *peer, const void *data, size_t bytes)
{
    const tt_host_t *host = peer->transport->job->host;
    tt_reference_t reference;
    int fd;

    if (!tt_heap_locate(data, bytes, &reference, &fd) ||
        !pass_heap(host, tt_shm_peer(peer)->local, fd))
        return tt_memory_reference(peer->transport, data, bytes);
    reference.extent += TT_ARENA_BYTES + (uint64_t)host->index * TT_HEAP_BYTES;
    return reference;
}

/* Called with the job's lock. Two threads of a neighbour may both have passed the descriptor. */
static void take_heaps(tt_host_t *host, const tt_local_t *wanted)
{
    tt_label_t label = {host->locals[host->index].contact.cookie, 0};
    int fd;

    while (wanted->heap_fd < 0 && (fd = tt_doorbell_take(&host->mailbox, &label)) >= 0) {
        if (label.sender < (uint64_t)host->count && host->locals[label.sender].heap_fd < 0)
            host->locals[label.sender].heap_fd = fd;
        else
            close(fd);
    }
}

int tt_place_file(tt_host_t *host, uint64_t place, uint64_t *offset)
{
    *offset = place;
    if (place < TT_ARENA_BYTES)
        return host->arena.fd;
    *offset = place % TT_HEAP_BYTES;

    const tt_local_t *owner = &host->locals[(place - TT_ARENA_BYTES) / TT_HEAP_BYTES];
    pthread_mutex_lock(&host->job->lock);
    take_heaps(host, owner);

    int fd = owner->heap_fd;
    pthread_mutex_unlock(&host->job->lock);
    if (fd < 0)
        errno = EMFILE; /* which is why the kernel would have dropped it, now or earlier */
    return fd;
}
