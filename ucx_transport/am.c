#include <stdlib.h>

#include "ucx_transport/matching.h"
#include "ucx_transport/state.h"
#include "ucx_transport/window.h"

static void hear_layer(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                       size_t bytes)
{
    const tt_transport_params_t *params = &peer->transport->params;

    params->on_am(params->context, peer->rank, header->tag, payload, bytes);
}

static void hear_link(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                      size_t bytes)
{
    peer->link->hear(peer, header, payload, bytes);
}

/* A handler that neither takes the job's lock nor runs a user's code can run while the link still
 * holds the payload, which saves a copy. */
static const struct {
    tt_am_handler_fn hear;
    bool runs_in_place;
} kinds[] = {
    [TT_AM_EAGER] = {tt_message_hear, true}, [TT_AM_RTS] = {tt_message_hear, true},
    [TT_AM_CREDIT] = {tt_flow_hear, true},   [TT_AM_STALLED] = {tt_flow_hear, true},
    [TT_AM_WANT] = {tt_flow_hear, true},     [TT_AM_ATS] = {tt_exposure_hear, false},
    [TT_AM_GET] = {tt_exposure_hear, true},  [TT_AM_GET_REPLY] = {tt_access_hear, true},
    [TT_AM_PUT] = {tt_exposure_hear, true},  [TT_AM_PUT_ACK] = {tt_access_hear, true},
    [TT_AM_NOTIFY] = {tt_window_hear, true}, [TT_AM_NOTIFY_ACK] = {tt_window_hear, true},
    [TT_AM_LAYER] = {hear_layer, false},     [TT_AM_READY] = {hear_link, true},
    [TT_AM_TAG_CREDIT] = {hear_link, true},  [TT_AM_ABANDONED] = {hear_link, true},
    [TT_AM_ACCESSING] = {hear_link, true},
};

void tt_am_send(tt_peer_t *peer, tt_am_t *am)
{
    am->header.address = peer->address;
    am->header.sequence = peer->ams.sent++;
    STAILQ_INSERT_TAIL(&peer->ams.out, am, link);
    tt_peer_mark_busy(peer);
}

static void free_am(tt_peer_t *peer, tt_am_t *am)
{
    (void)peer;
    free(am);
}

static tt_am_t *send_new(tt_peer_t *peer, tt_am_header_t header, size_t extra_bytes)
{
    tt_am_t *am = malloc(sizeof *am + extra_bytes);

    if (!am) {
        tt_failed_here(peer->transport, tt_no_memory("an active message"));
        return NULL;
    }
    *am = (tt_am_t){.header = header, .on_sent = free_am};
    tt_am_send(peer, am);
    return am;
}

bool tt_am_send_copy(tt_peer_t *peer, tt_am_header_t header, const void *payload, size_t bytes)
{
    tt_am_t *am = send_new(peer, header, bytes);

    if (am && bytes) {
        am->payload = memcpy(am + 1, payload, bytes);
        am->bytes = bytes;
    }
    return am != NULL;
}

bool tt_am_send_from(tt_peer_t *peer, tt_am_header_t header, const void *payload, size_t bytes)
{
    tt_am_t *am = send_new(peer, header, 0);

    if (am) {
        am->payload = payload;
        am->bytes = bytes;
    }
    return am != NULL;
}

static tt_progress_t post_to_self(tt_peer_t *peer, const tt_am_t *am)
{
    tt_job_transport_t *job = peer->transport->job;

    pthread_mutex_lock(&job->lock);
    job->polling = peer->transport;
    tt_am_arrive(job, &am->header, am->payload, am->bytes);
    job->polling = NULL;
    pthread_mutex_unlock(&job->lock);
    return TT_DONE;
}

bool tt_am_push(tt_peer_t *peer)
{
    bool is_self = peer->rank == peer->transport->params.rank;
    bool moved = false;
    tt_am_t *am;

    while ((am = STAILQ_FIRST(&peer->ams.out))) {
        tt_progress_t progress = is_self ? post_to_self(peer, am) : peer->link->post(peer, am);

        if (progress != TT_DONE && progress != TT_FAILED)
            break;
        STAILQ_REMOVE_HEAD(&peer->ams.out, link);
        /* Whoever waits for one that failed goes on waiting, until the fault has been explained. */
        if (progress == TT_DONE || am->on_sent == free_am)
            am->on_sent(peer, am);
        moved = true;
    }
    return moved;
}

void tt_am_drop_queue(tt_peer_t *peer)
{
    for (tt_am_t *am = STAILQ_FIRST(&peer->ams.out), *next; am; am = next) {
        next = STAILQ_NEXT(am, link);
        if (am->on_sent == free_am)
            free(am);
    }
    STAILQ_INIT(&peer->ams.out);
}

tt_packet_t *tt_packet_new(int rank, const tt_am_header_t *header, const void *payload,
                           size_t bytes)
{
    tt_packet_t *packet = malloc(sizeof *packet + bytes);

    if (!packet)
        return NULL;
    packet->rank = rank;
    packet->bytes = bytes;
    packet->header = *header;
    if (bytes)
        memcpy(packet->payload, payload, bytes);
    return packet;
}

tt_packet_t *tt_am_keep(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                        size_t bytes)
{
    tt_inbox_t *inbox = &peer->transport->inbox;
    tt_packet_t *packet = inbox->current;

    if (!packet || header != &packet->header)
        return tt_packet_new(peer->rank, header, payload, bytes);
    inbox->current = NULL;
    return packet;
}

static void handle(tt_transport_t *transport, int rank, const tt_am_header_t *header,
                   const void *payload, size_t bytes)
{
    tt_peer_t *peer = tt_peer_of(transport, rank);

    if (TT_UNLIKELY(!peer))
        return;
    /* A peer that abandons the communicator drops what it had queued. */
    if (TT_UNLIKELY(header->sequence != peer->ams.received && header->kind != TT_AM_ABANDONED)) {
        if (atomic_load(&transport->inbox.overflowed))
            tt_failed_here(transport, tt_no_memory("a message that has arrived"));
        else
            tt_failed(transport, TUTTI_ERR_PEER_FAILED, rank, "a message from %s to %s was lost",
                      tt_who_is(transport, rank).text, tt_who_am_i(transport).text);
        return;
    }
    peer->ams.received++;
    kinds[header->kind].hear(peer, header, payload, bytes);
}

static void announce(tt_transport_t *transport, tt_packet_t *packet)
{
    if (packet)
        TAILQ_INSERT_TAIL(&transport->inbox.packets, packet, link);
    else
        atomic_store(&transport->inbox.overflowed, true);
    atomic_store(&transport->inbox.has_news, true);
    tt_transport_wake(transport);
}

void tt_am_lose(tt_job_transport_t *job, const tt_am_header_t *header)
{
    tt_transport_t *transport = tt_transport_at(job, header->address);

    if (transport)
        announce(transport, NULL);
}

void tt_am_arrive(tt_job_transport_t *job, const tt_am_header_t *header, const void *payload,
                  size_t bytes)
{
    tt_transport_t *transport = job->polling;

    if (!transport || header->address - transport->address->start >= transport->address->length)
        transport = tt_transport_at(job, header->address);
    if (TT_UNLIKELY(!transport || header->kind >= TT_COUNT(kinds)))
        return;

    tt_inbox_t *inbox = &transport->inbox;
    int rank = (int)(header->address - transport->address->start);
    if (TT_UNLIKELY(rank >= transport->params.size))
        return;
    if (transport == job->polling && kinds[header->kind].runs_in_place && !inbox->is_in_use &&
        TAILQ_EMPTY(&inbox->packets) && transport->reducing_accesses == 0) {
        handle(transport, rank, header, payload, bytes);
        return;
    }
    announce(transport, tt_packet_new(rank, header, payload, bytes));
}

bool tt_am_deliver(tt_transport_t *transport)
{
    tt_inbox_t *inbox = &transport->inbox;

    if (TT_LIKELY(!atomic_load_explicit(&inbox->has_news, memory_order_acquire)) ||
        inbox->is_in_use)
        return false;
    pthread_mutex_lock(&transport->job->lock);

    tt_packet_t *packet = TAILQ_FIRST(&inbox->packets);
    TAILQ_INIT(&inbox->packets);
    atomic_store(&inbox->has_news, false);
    pthread_mutex_unlock(&transport->job->lock);

    inbox->is_in_use = true;
    for (tt_packet_t *next; packet; packet = next) {
        next = TAILQ_NEXT(packet, link);
        inbox->current = packet;
        handle(transport, packet->rank, &packet->header, packet->payload, packet->bytes);
        free(inbox->current);
    }
    inbox->current = NULL;
    inbox->is_in_use = false;
    if (atomic_load(&inbox->overflowed))
        tt_failed_here(transport, tt_no_memory("a message that has arrived"));
    return true;
}

tutti_status_t tt_transport_send_am(tt_transport_t *transport, int rank, int layer,
                                    const void *data, size_t bytes)
{
    tt_peer_t *peer = tt_peer_of(transport, rank);

    TT_ASSERT(bytes <= TT_AM_LIMIT);
    if (!peer ||
        !tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_LAYER, .tag = layer}, data, bytes))
        return tt_fail(transport->error.status, "%s", transport->error.text);
    tt_am_push(peer);
    return TUTTI_OK;
}
