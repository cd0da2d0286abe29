/* Reading and writing a peer's memory in place: mapped if it lies in the host's shared memory, and
 * otherwise through the kernel. */
#include <stdlib.h>
#include <sys/uio.h>

#include "ucx_transport/shm/host.h"

#define BOUNCE_BYTES (128 * TT_KIB)
/* An owner that abandons its communicator waits for one such write at most. */
#define WRITE_PIECE (4 * TT_MIB)

static bool kernel_copy(__typeof__(process_vm_readv) *copy, int64_t pid, const void *here,
                        uint64_t there, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct iovec local = {(char *)here + done, bytes - done};
        struct iovec remote = {(void *)(uintptr_t)(there + done), bytes - done};
        ssize_t copied = copy((pid_t)pid, &local, 1, &remote, 1, 0);

        if (copied <= 0)
            return false;
        done += (size_t)copied;
    }
    return true;
}

bool tt_kernel_read(int64_t pid, void *to, uint64_t from, size_t bytes)
{
    return kernel_copy(process_vm_readv, pid, to, from, bytes);
}

static bool pull_through_kernel(tt_peer_t *peer, const tt_reference_t *reference,
                                tt_transfer_t *transfer)
{
    tt_channels_t *channels = peer->transport->channels;

    for (size_t done = 0, part; done < reference->bytes; done += part) {
        size_t left = reference->bytes - done;
        size_t contiguous = tt_min(left, tt_iter_contiguous(&transfer->iter));
        bool straight = !transfer->reducer && contiguous >= tt_min(left, BOUNCE_BYTES);

        if (!straight && !channels->bounce &&
            !(channels->bounce = aligned_alloc(TT_CACHE_LINE, BOUNCE_BYTES)))
            return false;
        part = straight ? contiguous : tt_fragment(left, BOUNCE_BYTES, transfer->unit);
        if (!tt_kernel_read(tt_shm_peer(peer)->local->contact.pid,
                            straight ? tt_iter_data(&transfer->iter) : channels->bounce,
                            reference->address + done, part))
            return false;
        if (straight)
            tt_iter_skip(&transfer->iter, part);
        else
            tt_transfer_absorb(transfer, channels->bounce, part);
    }
    return true;
}

tt_progress_t tt_reference_pull(tt_peer_t *peer, const tt_reference_t *reference,
                                tt_transfer_t *transfer)
{
    tt_transport_t *transport = peer->transport;
    const char *data = reference->extent ? tt_mapping_of(transport->channels, reference) : NULL;
    bool is_read = data != NULL;

    if (data)
        tt_transfer_absorb(transfer, data, reference->bytes);
    else if (!reference->extent && !(is_read = pull_through_kernel(peer, reference, transfer)))
        tt_set_system_error("cannot read the memory of %s", tt_who_is(transport, peer->rank).text);
    tt_fence(memory_order_acquire);
    if (atomic_load_explicit(&tt_shm_peer(peer)->end.presence->abandoned, memory_order_relaxed))
        return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                         "%s abandoned the call while %s read its data",
                         tt_who_is(transport, peer->rank).text, tt_who_am_i(transport).text);
    return is_read ? TT_DONE : TT_IDLE;
}

/* Gives TT_IDLE if the kernel cannot reach the memory. */
static tt_progress_t write_piece(tt_peer_t *peer, tt_access_t *access)
{
    tt_shm_peer_t *shm = tt_shm_peer(peer);
    tt_iov_iter_t *iter = &access->local->iter;
    size_t bytes = tt_min(access->bytes - access->finished, WRITE_PIECE);

    atomic_fetch_add(&shm->end.presence->writers, 1);

    bool abandoned = atomic_load(&shm->end.presence->abandoned);
    bool written = !abandoned &&
                   kernel_copy(process_vm_writev, shm->local->contact.pid, tt_iter_data(iter),
                               access->remote->address + access->offset + access->finished, bytes);
    atomic_fetch_sub(&shm->end.presence->writers, 1);
    if (abandoned)
        return tt_failed(peer->transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                         "%s gave up its communicator before %s wrote to its window",
                         tt_who_is(peer->transport, peer->rank).text,
                         tt_who_am_i(peer->transport).text);
    if (!written)
        return TT_IDLE;
    tt_iter_skip(iter, bytes);
    access->finished += bytes;
    return access->finished == access->bytes ? TT_DONE : TT_MOVED;
}

static tt_progress_t read_in_place(tt_peer_t *peer, tt_access_t *access)
{
    tt_reference_t reference = access->remote->reference;
    size_t left = access->local->iter.left;

    reference.address += access->offset;
    reference.bytes = access->bytes;

    tt_progress_t progress = tt_reference_pull(peer, &reference, access->local);
    access->finished = left - access->local->iter.left;
    return progress;
}

/* What the kernel cannot reach, such as a driver's mapping, the owner can still copy. */
tt_progress_t tt_mapped_access(tt_peer_t *peer, tt_access_t *access)
{
    bool kernel_copy = peer->transport->job->host->kernel_copy;
    tt_progress_t progress = TT_IDLE;

    if (access->is_write && kernel_copy)
        progress = write_piece(peer, access);
    else if (!access->is_write && (kernel_copy || access->remote->reference.extent))
        progress = read_in_place(peer, access);
    return progress == TT_IDLE ? tt_access_emulate(peer, access) : progress;
}
