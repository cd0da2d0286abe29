/* The mapped link. The sender publishes a transfer as cells, and says in each how that fragment
 * travels: in the cell itself, through the channel's ring or its own pool, or by reference to its
 * own memory. The receiver copies or reduces straight out of that place. */
#include <errno.h>
#include <unistd.h>

#include "ucx_transport/shm/host.h"
#include "util/system.h"

#define REFERENCE_LIMIT (8 * TT_MIB)
/* Above this, a rendezvous and one copy by the kernel are faster than two copies. */
#define EAGER_BYTES (10 * TT_KIB)

TT_INLINE bool prefers_non_temporal(const tt_shm_peer_t *shm)
{
    return atomic_load_explicit(&shm->end.out->non_temporal, memory_order_relaxed);
}

/* A core that shares no cache with this one gets dirty lines sooner by way of memory. */
static bool is_better_staged(const tt_channels_t *channels, const tt_transfer_t *transfer,
                             size_t bytes)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);

    return transfer->fresh &&
           (prefers_non_temporal(shm) ||
            !tt_store_mode_skip(&shm->trial, tt_divide_up(bytes, channels->pool.fragment_bytes)));
}

/* The kernel cannot read every mapping, and the reader would have no other way to get the data. */
static bool goes_through_kernel(const tt_transport_t *transport, const tt_reference_t *reference)
{
    char byte;

    return transport->job->params.settings->copy == TT_COPY_KERNEL &&
           tt_kernel_read(getpid(), &byte, reference->address, 1) &&
           tt_kernel_read(getpid(), &byte, reference->address + reference->bytes - 1, 1);
}

static bool publish_reference(tt_transport_t *transport, tt_transfer_t *transfer, tt_cell_t *cell)
{
    tt_channel_end_t *end = &tt_shm_peer(transfer->peer)->end;
    size_t bytes =
        tt_fragment(tt_iter_contiguous(&transfer->iter), REFERENCE_LIMIT, transfer->unit);

    if (bytes < TT_SHORT_BYTES)
        return false;

    tt_reference_t reference = tt_place_for(transfer->peer, tt_iter_data(&transfer->iter), bytes);
    if (reference.extent ? is_better_staged(transport->channels, transfer, bytes)
                         : !goes_through_kernel(transport, &reference))
        return false;
    cell->reference = reference;
    tt_cell_publish(end, cell, NULL, 0, transfer->signature);
    tt_iter_skip(&transfer->iter, bytes);
    transfer->exposed = true;
    transfer->awaiting = end->published;
    return true;
}

static void stage(tt_transfer_t *transfer, tt_cell_t *cell, char *room, size_t bytes)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    tt_store_mode_t timed = tt_store_mode_to_time(&shm->trial);
    bool non_temporal = timed ? timed == TT_STORE_NON_TEMPORAL : prefers_non_temporal(shm);
    double begin = timed ? tt_now() : 0;

    tt_iter_pack(&transfer->iter, non_temporal, room, bytes);
    cell->sender_seconds = timed ? (float)(tt_now() - begin) : 0;
    cell->timed = timed;
}

static bool publish_copy(tt_channels_t *channels, tt_transfer_t *transfer, tt_cell_t *cell)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    tt_pool_t *pool = &channels->pool;
    size_t bytes = tt_fragment(transfer->iter.left, pool->fragment_bytes, transfer->unit);
    bool is_filled = false;
    char *room = bytes < TT_SHORT_BYTES
                     ? tt_cell_make_room(&shm->end, cell, bytes)
                     : tt_pool_take(pool, &shm->holding, &shm->end, transfer, bytes, &is_filled);

    if (!room)
        return false;
    if (is_filled) {
        tt_iter_skip(&transfer->iter, bytes);
        cell->timed = TT_STORE_UNTIMED;
    } else if (bytes < TT_SHORT_BYTES) {
        tt_iter_pack(&transfer->iter, false, room, bytes);
    } else {
        stage(transfer, cell, room, bytes);
    }
    tt_cell_publish(&shm->end, cell, room, bytes, transfer->signature);
    return true;
}

static tt_progress_t await_reader(tt_transport_t *transport, tt_transfer_t *transfer)
{
    (void)transport;
    return tt_cell_is_consumed(&tt_shm_peer(transfer->peer)->end, transfer->awaiting) ? TT_DONE
                                                                                      : TT_IDLE;
}

static tt_progress_t send_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_progress_t progress = TT_IDLE;

    if (transfer->turn != peer->sends.serving)
        return TT_IDLE;
    do {
        tt_cell_t *cell = tt_cell_to_fill(&tt_shm_peer(peer)->end);

        if (!cell || !(publish_reference(transport, transfer, cell) ||
                       publish_copy(transport->channels, transfer, cell)))
            return progress;
        progress = TT_MOVED;
    } while (transfer->iter.left);
    peer->sends.serving++;
    if (!transfer->exposed)
        return TT_DONE;
    transfer->advance = await_reader;
    return TT_MOVED;
}

static void absorb_copy(tt_transfer_t *transfer, const tt_cell_t *cell)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    _Atomic bool *advice = &shm->end.in->non_temporal;
    bool timed = cell->bytes >= TT_SHORT_BYTES && cell->timed;
    double begin = timed ? tt_now() : 0;

    tt_transfer_absorb(transfer, tt_cell_data(&shm->end, cell), cell->bytes);
    if (!timed)
        return;

    double cost = (tt_now() - begin + cell->sender_seconds) / cell->bytes;
    bool non_temporal = tt_store_mode_judge(&shm->trial, cell->timed, cost);
    if (non_temporal != atomic_load_explicit(advice, memory_order_relaxed))
        atomic_store_explicit(advice, non_temporal, memory_order_relaxed);
}

static TT_COLD tt_progress_t unreadable(tt_peer_t *peer)
{
    tt_transport_t *transport = peer->transport;
    int error = errno;

    if (error == ENOMEM || error == EMFILE)
        return tt_failed_here(transport, error == ENOMEM ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM);
    if (error == EPERM || error == ENOSYS)
        return tt_failed(transport, TUTTI_ERR_SYSTEM, peer->rank, "%s %s; set TUTTI_COPY=staged",
                         tt_who_am_i(transport).text, tutti_last_error());
    return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank, "%s %s",
                     tt_who_am_i(transport).text, tutti_last_error());
}

static tt_progress_t recv_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_channel_end_t *end = &tt_shm_peer(peer)->end;
    const tt_cell_t *cell = tt_cell_arrived(end);

    if (transfer->turn != peer->receives.serving)
        return TT_IDLE;
    if (!cell) {
        if (transfer->iter.left >= TT_SHORT_BYTES)
            tt_cell_want(end);
        return TT_IDLE;
    }

    bool refers = cell->bytes == TT_CELL_REFERS;
    if (TT_UNLIKELY(cell->signature != transfer->signature ||
                    (refers ? cell->reference.bytes : cell->bytes) > transfer->iter.left))
        return tt_failed_signature(transport, peer->rank);
    if (refers) {
        tt_progress_t progress = tt_reference_pull(peer, &cell->reference, transfer);

        if (TT_UNLIKELY(progress != TT_DONE))
            return progress == TT_IDLE ? unreadable(peer) : TT_FAILED;
    } else {
        absorb_copy(transfer, cell);
    }
    tt_cell_consume(end);
    if (transfer->iter.left)
        return TT_MOVED;
    peer->receives.serving++;
    return TT_DONE;
}

static bool fast_send(tt_peer_t *peer, const void *data, size_t bytes, uint64_t signature)
{
    tt_channel_end_t *end = &tt_shm_peer(peer)->end;
    tt_cell_t *cell = tt_cell_to_fill(end);
    char *room = cell ? tt_cell_make_room(end, cell, bytes) : NULL;

    TT_ASSERT(bytes < TT_SHORT_BYTES && peer->sends.issued == peer->sends.serving);
    if (TT_UNLIKELY(!room))
        return false;
    if (bytes)
        memcpy(room, data, bytes);
    tt_cell_publish(end, cell, room, bytes, signature);
    return true;
}

static const char *fast_recv(tt_peer_t *peer, size_t bytes, uint64_t signature, unsigned spins)
{
    /* A look at a cell is this many times quicker than a poll of the engine. */
    enum { LOOKS_PER_POLL = 16 };
    const tt_channel_end_t *end = &tt_shm_peer(peer)->end;
    const tt_cell_t *cell;

    TT_ASSERT(bytes < TT_SHORT_BYTES && peer->receives.issued == peer->receives.serving);
    tt_cell_prefetch(end, bytes);
    for (spins *= LOOKS_PER_POLL; !(cell = tt_cell_arrived(end));) {
        if (TT_UNLIKELY(spins-- == 0))
            return NULL;
        tt_cell_prefetch(end, bytes);
    }
    return TT_LIKELY(cell->signature == signature && cell->bytes == bytes) ? tt_cell_data(end, cell)
                                                                           : NULL;
}

static void fast_release(tt_peer_t *peer)
{
    tt_cell_consume(&tt_shm_peer(peer)->end);
}

static size_t eager_limit(tt_peer_t *peer)
{
    return peer->transport->job->host->kernel_copy ? EAGER_BYTES - 1 : TT_AM_LIMIT;
}

static void describe(tt_peer_t *peer, tt_exposure_t *exposure, tt_descriptor_t *descriptor)
{
    if (!descriptor->reference.extent)
        descriptor->reference = tt_place_for(peer, exposure->data, exposure->bytes);
}

static void wake(tt_peer_t *peer)
{
    tt_channel_wake(&tt_shm_peer(peer)->end);
}

const tt_link_t tt_mapped_link = {
    .name = TUTTI_LINK_MAPPED,
    .peer_bytes = sizeof(tt_shm_peer_t),
    .open = tt_mapped_open,
    .send = send_transfer,
    .recv = recv_transfer,
    .fast_send = fast_send,
    .fast_recv = fast_recv,
    .fast_release = fast_release,
    .post = tt_mapped_post,
    .eager_limit = eager_limit,
    .am_bytes = TT_AM_LIMIT,
    .describe = describe,
    .access = tt_mapped_access,
    .pin = tt_mapped_pin,
    .unpin = tt_mapped_unpin,
    .wake = wake,
};
