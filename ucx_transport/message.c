#include <stdlib.h>

#include "ucx_transport/matching.h"
#include "util/names.h"

static void end(tt_transport_t *transport, tt_message_t *message)
{
    message->has_ended = true;
    tt_complete(transport, message->completion);
}

static void end_step(tt_transport_t *transport, tt_message_t *message)
{
    if (--message->send.steps_left == 0)
        end(transport, message);
}

static void on_sent(tt_peer_t *peer, tt_am_t *am)
{
    end_step(peer->transport, TT_CONTAINER(am, tt_message_t, send.am));
}

static void on_read(tt_peer_t *peer, tt_exposure_t *exposure)
{
    end_step(peer->transport, TT_CONTAINER(exposure, tt_message_t, send.exposure));
}

static bool offer(tt_peer_t *peer, tt_message_t *message)
{
    tt_exposure_t *exposure = &message->send.exposure;
    tt_descriptor_t descriptor;

    *exposure = (tt_exposure_t){.data = message->buffer,
                                .bytes = message->envelope.bytes,
                                .completion = message->completion,
                                .on_read = on_read};
    if (!tt_expose(peer->transport, peer, exposure, &descriptor))
        return false;
    message->send.steps_left++;
    message->send.am.header.kind = TT_AM_RTS;
    message->send.am.bytes = tt_descriptor_bytes(&descriptor);
    exposure->descriptor = malloc(message->send.am.bytes);
    if (exposure->descriptor)
        message->send.am.payload =
            memcpy(exposure->descriptor, &descriptor, message->send.am.bytes);
    return exposure->descriptor != NULL;
}

static void start_send(tt_transport_t *transport, tt_message_t *message)
{
    const tt_envelope_t *envelope = &message->envelope;
    tt_peer_t *peer = tt_peer_of(transport, envelope->peer);

    if (TT_UNLIKELY(!peer))
        return;
    message->send.steps_left = 1;
    message->send.am =
        (tt_am_t){.header = {.kind = TT_AM_EAGER, .tag = envelope->tag, .value = envelope->type},
                  .payload = message->buffer,
                  .bytes = envelope->bytes,
                  .on_sent = on_sent};
    if ((transport->job->params.settings->sync_send ||
         envelope->bytes > peer->link->eager_limit(peer)) &&
        !offer(peer, message))
        tt_failed_here(transport, tt_no_memory("a message"));
    else
        tt_flow_send(peer, message);
}

static tt_envelope_t envelope_of(int peer, const tt_am_header_t *header, const void *payload,
                                 size_t bytes)
{
    uint64_t length = bytes;

    if (header->kind == TT_AM_RTS)
        memcpy(&length, (const char *)payload + offsetof(tt_descriptor_t, reference.bytes),
               sizeof length);
    return (tt_envelope_t){peer, header->tag, (tutti_type_t)header->value, length};
}

static TT_COLD void mismatch(tt_transport_t *transport, const tt_message_t *message,
                             const tt_envelope_t *sent)
{
    const tt_envelope_t *expected = &message->envelope;

    transport->error.is_certain = !transport->has_failed;
    tt_failed(transport, TUTTI_ERR_MISMATCH, sent->peer,
              "%s expects %s%zu %s with tag %d, but %s sent another count or type: %zu %s",
              tt_who_am_i(transport).text, message->may_be_shorter ? "up to " : "",
              expected->bytes / tt_max(tt_type_size(expected->type), 1),
              tutti_type_name(expected->type), sent->tag, tt_who_is(transport, sent->peer).text,
              sent->bytes / tt_max(tt_type_size(sent->type), 1), tutti_type_name(sent->type));
}

static void on_pulled(tt_peer_t *peer, tt_access_t *access)
{
    tt_message_t *message = TT_CONTAINER(access, tt_message_t, recv.access);

    free(message->recv.rts);
    end(peer->transport, message);
}

static void drop_access(tt_access_t *access)
{
    if (access && access->on_end == on_pulled)
        free(TT_CONTAINER(access, tt_message_t, recv.access)->recv.rts);
}

void tt_message_drop_accesses(tt_peer_t *peer)
{
    tt_access_t *access;

    for (int slot = 0; slot < TT_ACCESS_SLOTS; slot++)
        drop_access(peer->accesses.slots[slot]);
    STAILQ_FOREACH(access, &peer->accesses.waiting, link)
        drop_access(access);
}

static void pull(tt_peer_t *peer, tt_message_t *message, const tt_am_header_t *header,
                 const void *payload, size_t bytes)
{
    size_t length = message->envelope.bytes;

    message->recv.rts = tt_am_keep(peer, header, payload, bytes);
    if (!message->recv.rts) {
        tt_failed_here(peer->transport, tt_no_memory("a message"));
        return;
    }
    message->recv.iov = (tt_iov_t){message->buffer, message->buffer, length};
    message->recv.transfer =
        (tt_transfer_t){.iter = {&message->recv.iov, 0, length}, .unit = 1, .peer = peer};
    message->recv.access = (tt_access_t){.remote = (const void *)message->recv.rts->payload,
                                         .bytes = length,
                                         .local = &message->recv.transfer,
                                         .acknowledges = true,
                                         .completion = message->completion,
                                         .on_end = on_pulled};
    tt_access_start(peer, &message->recv.access);
}

static void receive(tt_peer_t *peer, tt_message_t *message, const tt_am_header_t *header,
                    const void *payload, size_t bytes)
{
    tt_envelope_t sent = envelope_of(peer->rank, header, payload, bytes);

    if (TT_UNLIKELY(sent.type != message->envelope.type || sent.bytes > message->envelope.bytes ||
                    (sent.bytes < message->envelope.bytes && !message->may_be_shorter))) {
        mismatch(peer->transport, message, &sent);
        return;
    }
    message->envelope = sent;
    tt_flow_note_taken(peer, bytes);
    if (header->kind == TT_AM_RTS) {
        pull(peer, message, header, payload, bytes);
        return;
    }
    if (bytes)
        memcpy(message->buffer, payload, bytes);
    end(peer->transport, message);
}

void tt_message_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                     size_t bytes)
{
    tt_transport_t *transport = peer->transport;
    tt_message_t *message = tt_find_receive(&transport->matching, peer->rank, header->tag);

    /* The failure may have been a message, whose place no later one may take. */
    if (TT_UNLIKELY(transport->has_failed))
        return;
    if (message) {
        tt_unpost_receive(&transport->matching, message);
        receive(peer, message, header, payload, bytes);
        return;
    }

    tt_packet_t *packet = tt_am_keep(peer, header, payload, bytes);
    if (packet)
        tt_keep_unexpected(transport, packet);
    else
        tt_failed_here(transport, tt_no_memory("a message that has arrived"));
}

static void start_receive(tt_transport_t *transport, tt_message_t *message)
{
    int peer = message->envelope.peer;
    int tag = message->envelope.tag;
    tt_packet_t *packet = tt_find_unexpected(&transport->matching, peer, tag);

    if (TT_UNLIKELY(transport->has_failed))
        return;
    if (packet) {
        tt_take_unexpected(&transport->matching, packet);
        receive(transport->peers[packet->rank], message, &packet->header, packet->payload,
                packet->bytes);
        free(packet);
    } else if (tt_post_receive(transport, message)) {
        tt_flow_note_waiting(transport, peer, tag, false);
    }
}

void tt_message_start(tt_transport_t *transport, tt_message_t *message)
{
    message->has_ended = false;
    message->bin = NULL;
    if (message->is_send)
        start_send(transport, message);
    else
        start_receive(transport, message);
}

bool tt_message_cancel(tt_transport_t *transport, tt_message_t *message)
{
    if (message->is_send || !message->bin)
        return false;
    tt_unpost_receive(&transport->matching, message);
    return true;
}

bool tt_message_peek(const tt_transport_t *transport, int peer, int tag, tt_envelope_t *envelope)
{
    const tt_packet_t *packet = tt_find_unexpected(&transport->matching, peer, tag);

    if (packet)
        *envelope = envelope_of(packet->rank, &packet->header, packet->payload, packet->bytes);
    return packet != NULL;
}

bool tt_message_probe(tt_transport_t *transport, int peer, int tag, tt_envelope_t *envelope)
{
    if (tt_message_peek(transport, peer, tag, envelope))
        return true;
    tt_flow_note_waiting(transport, peer, tag, true);
    return false;
}
