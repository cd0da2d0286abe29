#include "ucx_transport/shm/reference.h"

#include <errno.h>

#include "ucx_transport/memory_state.h"

bool tt_reference_make(const tt_transport_t *transport, const void *data, size_t bytes,
                       tt_reference_t *reference)
{
    const tt_memory_t *memory = tt_memory_holding(transport, data, bytes);
    bool shared = memory && memory->shared;

    reference->memory = shared ? memory->id : 0;
    reference->address = (uintptr_t)data - (shared ? (uintptr_t)memory->segment.base : 0);
    reference->bytes = bytes;
    return shared;
}

tt_progress_t tt_failed_kernel_copy(tt_transport_t *transport, int peer)
{
    bool denied = errno == EPERM || errno == ENOSYS;

    tt_set_system_error("rank %d cannot reach the memory of rank %d", transport->params.rank, peer);
    return tt_failed(transport, denied ? TUTTI_ERR_SYSTEM : TUTTI_ERR_PEER_FAILED, peer, "%s%s",
                     tutti_last_error(), denied ? "; set TUTTI_COPY=staged" : "");
}

static bool pull_through_kernel(const tt_host_t *host, const tt_reference_t *reference,
                                tt_transfer_t *transfer)
{
    int pid = transfer->peer->neighbour->pid;

    for (size_t done = 0, part; done < reference->bytes; done += part) {
        size_t left = reference->bytes - done;
        size_t contiguous = tt_min(left, tt_iter_contiguous(&transfer->iter));
        bool straight = !transfer->reducer && contiguous >= tt_min(left, TT_BOUNCE_BYTES);

        part = straight ? contiguous : tt_fragment(left, TT_BOUNCE_BYTES, transfer->unit);
        if (!tt_kernel_read(pid, straight ? tt_iter_data(&transfer->iter) : host->bounce,
                            reference->address + done, part))
            return false;
        if (straight)
            tt_iter_skip(&transfer->iter, part);
        else
            tt_transfer_absorb(transfer, host->bounce, part);
    }
    return true;
}

tt_progress_t tt_reference_pull(tt_transport_t *transport, const tt_reference_t *reference,
                                tt_transfer_t *transfer)
{
    const tt_peer_t *peer = transfer->peer;

    if (reference->bytes > transfer->iter.left)
        return tt_failed_signature(transport, peer->rank);
    if (reference->memory) {
        const tt_memory_t *memory = tt_memory_by_id(transport, reference->memory);

        if (!memory)
            return tt_failed(transport, TUTTI_ERR_MISMATCH, peer->rank,
                             "rank %d sent from memory that rank %d has freed", peer->rank,
                             transport->params.rank);
        tt_transfer_absorb(transfer, memory->segment.base + reference->address, reference->bytes);
    } else if (!pull_through_kernel(&transport->host, reference, transfer)) {
        return tt_failed_kernel_copy(transport, peer->rank);
    }
    tt_fence(memory_order_acquire);
    if (atomic_load_explicit(&peer->neighbour->presence->abandoned, memory_order_relaxed))
        return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                         "rank %d abandoned the call while rank %d read its data", peer->rank,
                         transport->params.rank);
    return TT_DONE;
}
