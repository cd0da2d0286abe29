/* The mapped link. The sender publishes a transfer as cells, and says in each how that fragment
 * travels: in the cell itself, through the channel's staging ring, or by reference to its own
 * memory. The receiver copies or reduces straight out of that place. */
#include "ucx_transport/shm/channel.h"
#include "ucx_transport/shm/reference.h"
#include "util/system.h"

#define REFERENCE_LIMIT (8 * TT_MIB)

TT_INLINE bool prefers_streaming(const tt_shm_peer_t *neighbour)
{
    return atomic_load_explicit(&neighbour->out->stream, memory_order_relaxed);
}

/* A core that shares no cache with this one gets dirty lines sooner by way of memory. */
static bool is_better_staged(const tt_host_t *host, const tt_transfer_t *transfer, size_t bytes)
{
    tt_shm_peer_t *neighbour = transfer->peer->neighbour;

    return transfer->fresh &&
           (prefers_streaming(neighbour) ||
            !tt_route_skip(&neighbour->trial, tt_divide_up(bytes, host->fragment_bytes)));
}

static bool publish_reference(const tt_transport_t *transport, tt_transfer_t *transfer,
                              tt_cell_t *cell)
{
    tt_shm_peer_t *neighbour = transfer->peer->neighbour;
    size_t bytes =
        tt_fragment(tt_iter_contiguous(&transfer->iter), REFERENCE_LIMIT, transfer->unit);
    tt_reference_t reference;

    if (bytes < TT_SHORT_BYTES)
        return false;
    bool shared = tt_reference_make(transport, tt_iter_data(&transfer->iter), bytes, &reference);
    if (shared ? is_better_staged(&transport->host, transfer, bytes)
               : bytes < transport->host.kernel_copy_from)
        return false;
    cell->reference = reference;
    tt_cell_publish(neighbour, cell, NULL, 0, transfer->signature);
    tt_iter_skip(&transfer->iter, bytes);
    transfer->exposed = true;
    transfer->awaiting = neighbour->published;
    return true;
}

static void stage(tt_transfer_t *transfer, tt_cell_t *cell, char *room, size_t bytes)
{
    tt_shm_peer_t *neighbour = transfer->peer->neighbour;
    tt_route_t timed = tt_route_to_time(&neighbour->trial);
    bool streaming = timed ? timed == TT_ROUTE_STREAMED : prefers_streaming(neighbour);
    double begin = timed ? tt_now() : 0;

    tt_iter_pack(&transfer->iter, streaming, room, bytes);
    cell->sender_seconds = timed ? (float)(tt_now() - begin) : 0;
    cell->timed = timed;
}

static bool publish_copy(const tt_host_t *host, tt_transfer_t *transfer, tt_cell_t *cell)
{
    tt_shm_peer_t *neighbour = transfer->peer->neighbour;
    size_t bytes = tt_fragment(transfer->iter.left, host->fragment_bytes, transfer->unit);
    char *room = tt_cell_make_room(neighbour, cell, bytes);

    if (!room)
        return false;
    if (bytes < TT_SHORT_BYTES)
        tt_iter_pack(&transfer->iter, false, room, bytes);
    else
        stage(transfer, cell, room, bytes);
    tt_cell_publish(neighbour, cell, room, bytes, transfer->signature);
    return true;
}

static tt_progress_t await_reader(tt_transport_t *transport, tt_transfer_t *transfer)
{
    (void)transport;
    return tt_cell_is_consumed(transfer->peer->neighbour, transfer->awaiting) ? TT_DONE : TT_IDLE;
}

tt_progress_t tt_mapped_send(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_progress_t step = TT_IDLE;

    if (transfer->turn != peer->sends.serving)
        return TT_IDLE;
    do {
        tt_cell_t *cell = tt_cell_to_fill(peer->neighbour);

        if (!cell || !(publish_reference(transport, transfer, cell) ||
                       publish_copy(&transport->host, transfer, cell)))
            return step;
        step = TT_MOVED;
    } while (transfer->iter.left);
    peer->sends.serving++;
    if (!transfer->exposed)
        return TT_DONE;
    transfer->advance = await_reader;
    return TT_MOVED;
}

static void absorb_copy(tt_transfer_t *transfer, const tt_cell_t *cell)
{
    tt_shm_peer_t *neighbour = transfer->peer->neighbour;
    bool timed = cell->bytes >= TT_SHORT_BYTES && cell->timed;
    double begin = timed ? tt_now() : 0;

    tt_transfer_absorb(transfer, tt_cell_data(neighbour, cell), cell->bytes);
    if (!timed)
        return;
    double cost = (tt_now() - begin + cell->sender_seconds) / cell->bytes;
    bool stream = tt_route_judge(&neighbour->trial, cell->timed, cost);
    if (stream != atomic_load_explicit(&neighbour->in->stream, memory_order_relaxed))
        atomic_store_explicit(&neighbour->in->stream, stream, memory_order_relaxed);
}

tt_progress_t tt_mapped_recv(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    const tt_cell_t *cell = tt_cell_arrived(peer->neighbour);

    if (!cell || transfer->turn != peer->receives.serving)
        return TT_IDLE;
    if (TT_UNLIKELY(cell->signature != transfer->signature))
        return tt_failed_signature(transport, peer->rank);
    if (cell->bytes == TT_CELL_REFERS) {
        if (tt_reference_pull(transport, &cell->reference, transfer) == TT_FAILED)
            return TT_FAILED;
    } else if (TT_LIKELY(cell->bytes <= transfer->iter.left)) {
        absorb_copy(transfer, cell);
    } else {
        return tt_failed_signature(transport, peer->rank);
    }
    tt_cell_consume(peer->neighbour);
    if (transfer->iter.left)
        return TT_MOVED;
    peer->receives.serving++;
    return TT_DONE;
}
