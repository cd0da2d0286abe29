/* The mapped link. The sender publishes a transfer as cells, and says in each how that fragment
 * travels: in the cell itself, through the channel's ring or its own pool, or by reference to its
 * own memory. The receiver copies or reduces straight out of that place. */
#include <errno.h>

#include "ucx_transport/shm/host.h"
#include "util/system.h"

#define REFERENCE_LIMIT (8 * TT_MIB)
/* Above this, a rendezvous and one copy by the kernel are faster than two copies. */
#define EAGER_BYTES (10 * TT_KIB)

TT_INLINE bool prefers_non_temporal(const tt_shm_peer_t *shm)
{
    return atomic_load_explicit(&shm->end.out->non_temporal, memory_order_relaxed);
}

/* A core that shares no cache with this one gets dirty lines sooner by way of memory, and is slow
 * to give lines back. */
static bool is_better_staged(const tt_channels_t *channels, const tt_transfer_t *transfer,
                             size_t bytes)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);

    return transfer->is_hot &&
           (prefers_non_temporal(shm) ||
            !tt_store_mode_skip(&shm->trial, tt_divide_up(bytes, channels->pool.fragment_bytes)));
}

/* All slices of a send take the route of the first. */
static bool goes_through_kernel(const tt_transport_t *transport, tt_transfer_t *transfer,
                                size_t bytes)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    bool begins_send = transfer->is_first_slice && !transfer->begun && bytes == transfer->iter.left;
    /* A trial adds up the time of both ends. That would be unfair to staging where the two copies
     * overlap, where one copy serves several readers, or where waiting for the reader costs a core.
     */
    bool is_fair =
        transfer->is_exchanged && transfer->readers <= 1 && !transport->facts.oversubscribed;

    if (!transport->job->host->kernel_copy)
        return false;
    if (transport->job->params.settings->copy == TT_COPY_KERNEL)
        return true;
    if (!is_fair || transfer->is_hot || bytes < TT_ROUTE_FROM)
        return false;
    if (begins_send) {
        unsigned class = tt_route_class(bytes);
        tt_route_timing_t timing;

        transfer->through_kernel = tt_route_next(
            &shm->routes[class],
            atomic_load_explicit(&shm->end.out->through_kernel[class], memory_order_relaxed),
            &timing);
        transfer->route_timing = (uint8_t)timing;
    }
    return transfer->through_kernel;
}

/* The kernel cannot read every mapping, and a heap takes a descriptor and mappings that the reader
 * may not have to spare. The sender then waits to hear what is left to be staged. */
static bool may_stay_unread(const tt_reference_t *reference)
{
    return !reference->extent || reference->extent >= TT_ARENA_BYTES;
}

static bool publish_reference(tt_transport_t *transport, tt_transfer_t *transfer, tt_cell_t *cell)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    size_t bytes =
        tt_fragment(tt_iter_contiguous(&transfer->iter), REFERENCE_LIMIT, transfer->unit);

    if (bytes < TT_SHORT_BYTES)
        return false;

    if (transfer->may_be_rewritten && transfer->is_first_slice && !transfer->begun)
        transfer->is_hot = tt_rewrites_note(&shm->rewrites, tt_iter_data(&transfer->iter), bytes);

    tt_reference_t reference = tt_place_for(transfer->peer, tt_iter_data(&transfer->iter), bytes);
    if (shm->has_left_unread && may_stay_unread(&reference))
        return false;
    if (reference.extent ? is_better_staged(transport->channels, transfer, bytes)
                         : !goes_through_kernel(transport, transfer, bytes))
        return false;
    cell->reference = reference;
    cell->route_timed = transfer->route_timing;
    tt_cell_publish(&shm->end, cell, NULL, 0, transfer->signature);
    transfer->exposed = true;
    transfer->awaiting = shm->end.published;
    if (may_stay_unread(&reference))
        shm->offered = bytes;
    else
        tt_iter_skip(&transfer->iter, bytes);
    return true;
}

static bool is_offer_answered(tt_shm_peer_t *shm, tt_transfer_t *transfer)
{
    if (!tt_cell_is_consumed(&shm->end, transfer->awaiting))
        return false;
    shm->has_left_unread = shm->end.out->unread > 0;
    tt_iter_skip(&transfer->iter, shm->offered - shm->end.out->unread);
    shm->offered = 0;
    return true;
}

static void stage(tt_transfer_t *transfer, tt_cell_t *cell, char *room, size_t bytes)
{
    tt_shm_peer_t *shm = tt_shm_peer(transfer->peer);
    tt_route_timing_t timing = transfer->route_timing;
    tt_store_mode_t timed = timing ? TT_STORE_UNTIMED : tt_store_mode_to_time(&shm->trial);
    bool non_temporal = timed ? timed == TT_STORE_NON_TEMPORAL : prefers_non_temporal(shm);
    double begin = timed || timing ? tt_now() : 0;

    tt_iter_pack(&transfer->iter, non_temporal, room, bytes);
    cell->sender_seconds = timed || timing ? (float)(tt_now() - begin) : 0;
    cell->timed = timed;
    cell->route_timed = timing;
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
        cell->route_timed = TT_ROUTE_UNTIMED;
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

static bool publish(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_cell_t *cell = tt_cell_to_fill(&tt_shm_peer(transfer->peer)->end);

    if (!cell)
        return false;
    if (!transfer->begun) {
        transfer->route_timing = TT_ROUTE_UNTIMED;
        transfer->through_kernel = !transfer->is_first_slice && transfer->through_kernel;
    }

    bool is_published = publish_reference(transport, transfer, cell) ||
                        publish_copy(transport->channels, transfer, cell);
    transfer->begun = true;
    return is_published;
}

static tt_progress_t send_transfer(tt_transport_t *transport, tt_transfer_t *transfer)
{
    tt_peer_t *peer = transfer->peer;
    tt_shm_peer_t *shm = tt_shm_peer(peer);
    tt_progress_t progress = TT_IDLE;

    if (transfer->turn != peer->sends.serving)
        return TT_IDLE;
    do {
        if (!(shm->offered ? is_offer_answered(shm, transfer) : publish(transport, transfer)))
            return progress;
        progress = TT_MOVED;
    } while (transfer->iter.left);
    peer->sends.serving++;
    if (!transfer->exposed)
        return TT_DONE;
    transfer->advance = await_reader;
    return TT_MOVED;
}

/* The writer reads the advice often, so it is stored only when it changes. */
static void advise(_Atomic bool *advice, bool value)
{
    if (value != atomic_load_explicit(advice, memory_order_relaxed))
        atomic_store_explicit(advice, value, memory_order_relaxed);
}

/* `left` is what the transfer still lacked before this cell. */
static void note_time(tt_shm_peer_t *shm, const tt_cell_t *cell, size_t left, double seconds)
{
    bool refers = cell->bytes == TT_CELL_REFERS;

    seconds += refers ? 0 : cell->sender_seconds;
    if (!cell->route_timed)
        advise(&shm->end.in->non_temporal,
               tt_store_mode_judge(&shm->trial, cell->timed, seconds / cell->bytes));
    else if (shm->sample.timing)
        shm->sample.seconds += seconds;
    else
        shm->sample = (tt_route_sample_t){cell->route_timed, refers, left, seconds};
}

static void judge_route(tt_shm_peer_t *shm)
{
    tt_route_sample_t *sample = &shm->sample;
    unsigned class = tt_route_class(sample->bytes);

    advise(&shm->end.in->through_kernel[class],
           tt_route_judge(&shm->routes[class], sample->timing, sample->through_kernel,
                          sample->seconds / (double)sample->bytes));
    sample->timing = TT_ROUTE_UNTIMED;
}

static tt_progress_t pull(tt_transfer_t *transfer, const tt_reference_t *reference)
{
    tt_peer_t *peer = transfer->peer;
    size_t left_after = transfer->iter.left - reference->bytes;
    tt_progress_t progress = tt_reference_pull(peer, reference, transfer);

    if (may_stay_unread(reference))
        tt_shm_peer(peer)->end.in->unread = transfer->iter.left - left_after;
    else if (TT_UNLIKELY(progress == TT_IDLE))
        return tt_failed_here(peer->transport,
                              errno == ENOMEM ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM);
    return progress;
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

    bool is_timed =
        cell->bytes >= TT_SHORT_BYTES && (cell->route_timed || (!refers && cell->timed));
    size_t left = transfer->iter.left;
    double begin = is_timed ? tt_now() : 0;
    if (!refers)
        tt_transfer_absorb(transfer, tt_cell_data(end, cell), cell->bytes);
    else if (TT_UNLIKELY(pull(transfer, &cell->reference) == TT_FAILED))
        return TT_FAILED;
    if (is_timed)
        note_time(tt_shm_peer(peer), cell, left, tt_now() - begin);
    tt_cell_consume(end);
    if (transfer->iter.left)
        return TT_MOVED;
    if (TT_UNLIKELY(tt_shm_peer(peer)->sample.timing))
        judge_route(tt_shm_peer(peer));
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
