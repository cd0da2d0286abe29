/* Pairs receives with messages, in a time that does not grow with the number that wait. Only a
 * receive from any peer or with any tag has to search, through the unexpected messages. */
#include "ucx_transport/matching.h"

#include <stdlib.h>

/* Programs use the same few tags over and over, so this many bins stay when they are empty. */
#define KEPT_BINS 256

static uint64_t key_of(int peer, int tag)
{
    return (uint64_t)(uint32_t)peer << 32 | (uint32_t)tag;
}

void tt_matching_init(tt_matching_t *matching)
{
    TAILQ_INIT(&matching->posted);
    TAILQ_INIT(&matching->unexpected);
}

void tt_matching_abandon(tt_transport_t *transport)
{
    tt_peer_t *peer;

    /* A receive in mid-rendezvous holds the sender's descriptor. */
    SLIST_FOREACH(peer, &transport->open_peers, open_link)
        tt_message_drop_accesses(peer);
    TAILQ_INIT(&transport->matching.posted);
}

void tt_matching_free(tt_matching_t *matching)
{
    for (tt_packet_t *packet = TAILQ_FIRST(&matching->unexpected), *next; packet; packet = next) {
        next = TAILQ_NEXT(packet, link);
        free(packet);
    }
    for (tt_range_t *key; (key = tt_map_any(&matching->bins));) {
        tt_map_remove(&matching->bins, key);
        free(TT_CONTAINER(key, tt_bin_t, key));
    }
}

tt_bin_t *tt_bin_find(const tt_matching_t *matching, int peer, int tag)
{
    tt_range_t *key = tt_map_find(&matching->bins, key_of(peer, tag), 1);

    return key ? TT_CONTAINER(key, tt_bin_t, key) : NULL;
}

tt_bin_t *tt_bin_open(tt_transport_t *transport, int peer, int tag)
{
    tt_bin_t *bin = tt_bin_find(&transport->matching, peer, tag);

    if (TT_LIKELY(bin))
        return bin;
    bin = calloc(1, sizeof *bin);
    if (bin) {
        bin->key = (tt_range_t){key_of(peer, tag), 1};
        TAILQ_INIT(&bin->posted);
        TAILQ_INIT(&bin->unexpected);
        TAILQ_INIT(&bin->blocked);
    }
    if (bin && tt_map_add(&transport->matching.bins, &bin->key))
        return bin;
    free(bin);
    tt_failed_here(transport, tt_no_memory("the queues of messages"));
    return NULL;
}

void tt_bin_close(tt_matching_t *matching, tt_bin_t *bin)
{
    if (matching->bins.count <= KEPT_BINS || !TAILQ_EMPTY(&bin->posted) ||
        !TAILQ_EMPTY(&bin->unexpected) || !TAILQ_EMPTY(&bin->blocked) || bin->wants)
        return;
    tt_map_remove(&matching->bins, &bin->key);
    free(bin);
}

static bool is_wildcard(int peer, int tag)
{
    return peer == TT_ANY || tag == TT_ANY;
}

bool tt_post_receive(tt_transport_t *transport, tt_message_t *message)
{
    tt_matching_t *matching = &transport->matching;

    message->bin = tt_bin_open(transport, message->envelope.peer, message->envelope.tag);
    if (TT_UNLIKELY(!message->bin))
        return false;
    message->recv.order = matching->posted_count++;
    matching->wildcard_count += is_wildcard(message->envelope.peer, message->envelope.tag);
    TAILQ_INSERT_TAIL(&message->bin->posted, message, bin_link);
    TAILQ_INSERT_TAIL(&matching->posted, message, link);
    return true;
}

void tt_unpost_receive(tt_matching_t *matching, tt_message_t *message)
{
    matching->wildcard_count -= is_wildcard(message->envelope.peer, message->envelope.tag);
    TAILQ_REMOVE(&matching->posted, message, link);
    TAILQ_REMOVE(&message->bin->posted, message, bin_link);
    tt_bin_close(matching, message->bin);
    message->bin = NULL;
}

static tt_message_t *older(tt_message_t *message, const tt_bin_t *bin)
{
    tt_message_t *other = bin ? TAILQ_FIRST(&bin->posted) : NULL;

    return !message || (other && other->recv.order < message->recv.order) ? other : message;
}

tt_message_t *tt_find_receive(const tt_matching_t *matching, int peer, int tag)
{
    tt_message_t *message = older(NULL, tt_bin_find(matching, peer, tag));

    if (TT_LIKELY(matching->wildcard_count == 0))
        return message;
    message = older(message, tt_bin_find(matching, TT_ANY, tag));
    message = older(message, tt_bin_find(matching, peer, TT_ANY));
    return older(message, tt_bin_find(matching, TT_ANY, TT_ANY));
}

void tt_keep_unexpected(tt_transport_t *transport, tt_packet_t *packet)
{
    tt_bin_t *bin = tt_bin_open(transport, packet->rank, packet->header.tag);

    if (TT_UNLIKELY(!bin)) {
        free(packet);
        return;
    }
    TAILQ_INSERT_TAIL(&bin->unexpected, packet, bin_link);
    TAILQ_INSERT_TAIL(&transport->matching.unexpected, packet, link);
}

tt_packet_t *tt_find_unexpected(const tt_matching_t *matching, int peer, int tag)
{
    tt_packet_t *packet = TAILQ_FIRST(&matching->unexpected);

    if (packet && !is_wildcard(peer, tag)) {
        const tt_bin_t *bin = tt_bin_find(matching, peer, tag);

        return bin ? TAILQ_FIRST(&bin->unexpected) : NULL;
    }
    while (packet && ((peer != TT_ANY && packet->rank != peer) ||
                      (tag != TT_ANY && packet->header.tag != tag)))
        packet = TAILQ_NEXT(packet, link);
    return packet;
}

void tt_take_unexpected(tt_matching_t *matching, tt_packet_t *packet)
{
    tt_bin_t *bin = tt_bin_find(matching, packet->rank, packet->header.tag);

    TAILQ_REMOVE(&matching->unexpected, packet, link);
    TAILQ_REMOVE(&bin->unexpected, packet, bin_link);
    tt_bin_close(matching, bin);
}
