/* The origin's side of one-sided access. */
#include "ucx_transport/state.h"

/* Pieces of one emulated access that are on their way at once. */
#define EMULATED_DEPTH 4
/* So that a target that is slow to answer has a bounded backlog. */
#define UNACKNOWLEDGED_NOTIFIES 256

void tt_access_start(tt_peer_t *peer, tt_access_t *access)
{
    TT_ASSERT(!access->remote || access->offset + access->bytes <= access->remote->reference.bytes);
    access->is_emulated = false;
    access->requested = access->finished = 0;
    STAILQ_INSERT_TAIL(&peer->accesses.waiting, access, link);
    tt_peer_mark_busy(peer);
}

static bool reduces(const tt_access_t *access)
{
    return access->local->reducer != NULL;
}

static bool request_piece(tt_peer_t *peer, tt_access_t *access)
{
    tt_iov_iter_t *iter = &access->local->iter;
    size_t bytes =
        tt_fragment(access->bytes - access->requested, peer->link->am_bytes, access->local->unit);
    tt_am_header_t header = {.kind = access->is_write ? TT_AM_PUT : TT_AM_GET,
                             .bytes = (uint32_t)bytes,
                             .tag = access->slot,
                             .id = access->remote->id,
                             .value = access->offset + access->requested};

    access->requested += bytes;
    if (!access->is_write)
        return tt_am_send_copy(peer, header, NULL, 0);

    const char *data = tt_iter_data(iter);
    TT_ASSERT(tt_iter_contiguous(iter) >= bytes);
    tt_iter_skip(iter, bytes);
    return tt_am_send_from(peer, header, data, bytes);
}

tt_progress_t tt_access_emulate(tt_peer_t *peer, tt_access_t *access)
{
    tt_progress_t progress = TT_IDLE;

    if (!access->is_emulated) {
        access->is_emulated = true;
        access->requested = access->finished;
        peer->transport->reducing_accesses += reduces(access);
    }
    while (access->requested < access->bytes &&
           access->requested - access->finished < EMULATED_DEPTH * peer->link->am_bytes) {
        if (!request_piece(peer, access))
            return TT_FAILED;
        progress = TT_MOVED;
    }
    if (access->finished < access->bytes)
        return progress;
    peer->transport->reducing_accesses -= reduces(access);
    return TT_DONE;
}

void tt_access_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                    size_t bytes)
{
    tt_access_t *access = peer->accesses.slots[(unsigned)header->tag % TT_ACCESS_SLOTS];

    if (!access || header->bytes > access->requested - access->finished ||
        bytes != (access->is_write ? 0 : header->bytes)) {
        tt_failed_signature(peer->transport, peer->rank);
        return;
    }
    tt_transfer_absorb(access->local, payload, bytes);
    access->finished += header->bytes;
    if (access->completion)
        access->completion->moved = true;
}

static tt_progress_t advance(tt_peer_t *peer, tt_access_t *access)
{
    if (access->is_emulated || !access->bytes)
        return tt_access_emulate(peer, access);
    if (peer->rank != peer->transport->params.rank)
        return peer->link->access(peer, access);
    /* A rank's own windows are mapped, so this is a message to itself. */
    tt_transfer_absorb(access->local, (const char *)(uintptr_t)access->remote->address,
                       access->bytes);
    return TT_DONE;
}

static bool advance_slot(tt_peer_t *peer, tt_access_t *access)
{
    tt_progress_t progress = advance(peer, access);

    if (progress == TT_MOVED && access->completion)
        access->completion->moved = true;
    if (progress != TT_DONE)
        return progress == TT_MOVED;
    peer->accesses.slots[access->slot] = NULL;
    peer->accesses.active--;
    if (access->acknowledges)
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_ATS, .id = access->remote->id}, NULL,
                        0);
    access->on_end(peer, access);
    return true;
}

static bool may_begin(const tt_access_queue_t *queue, const tt_access_t *access)
{
    if (access->remote)
        return queue->active < TT_ACCESS_SLOTS;
    return queue->active == 0 && queue->notify_count < UNACKNOWLEDGED_NOTIFIES;
}

bool tt_access_push(tt_peer_t *peer)
{
    tt_access_queue_t *queue = &peer->accesses;
    const bool *failed = &peer->transport->has_failed;
    tt_access_t *access;
    bool moved = false;

    for (int slot = 0; queue->active && slot < TT_ACCESS_SLOTS && !*failed; slot++)
        if (queue->slots[slot])
            moved |= advance_slot(peer, queue->slots[slot]);
    while ((access = STAILQ_FIRST(&queue->waiting)) && may_begin(queue, access) && !*failed) {
        STAILQ_REMOVE_HEAD(&queue->waiting, link);
        moved = true;
        if (!access->remote) {
            access->on_end(peer, access);
            continue;
        }
        for (access->slot = 0; queue->slots[access->slot];)
            access->slot++;
        queue->slots[access->slot] = access;
        queue->active++;
        advance_slot(peer, access);
    }
    return moved;
}
