/* Flow control for the user's messages.
 *
 * A sender may have only so much on its way or unreceived at one peer, and gets credit as receives
 * take it. Without credit, it holds its messages back and says that it has stalled. The receiver
 * may be waiting for a tag that is stuck behind the backlog, so it then names the tag of each
 * receive that waits, and one such message passes for each. New credit ends the stall. */
#include "ucx_transport/matching.h"
#include "util/system.h"

#define BACKLOG_IN_ALL (256 * TT_MIB)
#define MOST_FOR_A_PEER (32 * TT_MIB)
#define LEAST_FOR_A_PEER (4 * TT_MIB)
/* What a kept message costs beyond its payload. */
#define OVERHEAD 256
#define PROBE_SECONDS 0.001

static size_t backlog_limit(const tt_peer_t *peer)
{
    return tt_clamp(BACKLOG_IN_ALL / (size_t)peer->transport->params.size, LEAST_FOR_A_PEER,
                    MOST_FOR_A_PEER);
}

static bool has_credit(const tt_peer_t *peer, const tt_message_t *message)
{
    size_t backlog = peer->flow.sent - peer->flow.credited + message->send.am.bytes + OVERHEAD;

    return TT_LIKELY(backlog <= LEAST_FOR_A_PEER) || backlog <= backlog_limit(peer);
}

static void let_pass(tt_peer_t *peer, tt_message_t *message)
{
    peer->flow.sent += message->send.am.bytes + OVERHEAD;
    tt_am_send(peer, &message->send.am);
}

static void unblock(tt_peer_t *peer, tt_message_t *message)
{
    TAILQ_REMOVE(&peer->flow.blocked, message, link);
    TAILQ_REMOVE(&message->bin->blocked, message, bin_link);
    tt_bin_close(&peer->transport->matching, message->bin);
    message->bin = NULL;
    let_pass(peer, message);
}

static void stall(tt_peer_t *peer)
{
    if (!peer->flow.stalled)
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_STALLED}, NULL, 0);
    peer->flow.stalled = true;
}

void tt_flow_send(tt_peer_t *peer, tt_message_t *message)
{
    tt_flow_t *flow = &peer->flow;

    if (TT_LIKELY(!flow->stalled && has_credit(peer, message))) {
        let_pass(peer, message);
        return;
    }
    message->bin = tt_bin_open(peer->transport, peer->rank, message->envelope.tag);
    if (!message->bin)
        return;
    TAILQ_INSERT_TAIL(&flow->blocked, message, link);
    TAILQ_INSERT_TAIL(&message->bin->blocked, message, bin_link);
    stall(peer);
    if (message->bin->wants) {
        if (--message->bin->wants == 0)
            LIST_REMOVE(message->bin, wanted_link);
        unblock(peer, message);
    } else if (flow->any_tag_wants) {
        flow->any_tag_wants--;
        unblock(peer, message);
    }
}

static void take_credit(tt_peer_t *peer, uint64_t credited)
{
    tt_flow_t *flow = &peer->flow;
    tt_message_t *message;

    flow->credited = credited;
    flow->stalled = false;
    flow->any_tag_wants = 0;
    for (tt_bin_t *bin = LIST_FIRST(&flow->wanted), *next; bin; bin = next) {
        next = LIST_NEXT(bin, wanted_link);
        bin->wants = 0;
        tt_bin_close(&peer->transport->matching, bin);
    }
    LIST_INIT(&flow->wanted);
    while ((message = TAILQ_FIRST(&flow->blocked)) && has_credit(peer, message))
        unblock(peer, message);
    if (message)
        stall(peer);
}

/* The wish of a probe is not remembered, since the probe will ask again. */
static void take_want(tt_peer_t *peer, int tag, bool is_probe)
{
    tt_flow_t *flow = &peer->flow;
    tt_bin_t *bin = tag == TT_ANY ? NULL : tt_bin_find(&peer->transport->matching, peer->rank, tag);
    tt_message_t *message = tag == TT_ANY ? TAILQ_FIRST(&flow->blocked)
                            : bin         ? TAILQ_FIRST(&bin->blocked)
                                          : NULL;

    if (message)
        unblock(peer, message);
    else if (is_probe || !flow->stalled)
        return;
    else if (tag == TT_ANY)
        flow->any_tag_wants++;
    else if ((bin = tt_bin_open(peer->transport, peer->rank, tag)) && bin->wants++ == 0)
        LIST_INSERT_HEAD(&flow->wanted, bin, wanted_link);
}

static void want(tt_peer_t *peer, int tag, bool is_probe)
{
    if (peer && peer->flow.peer_stalled)
        tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_WANT, .tag = tag, .value = is_probe},
                        NULL, 0);
}

static void set_peer_stalled(tt_peer_t *peer, bool stalled)
{
    peer->transport->matching.stalled_peers += (int)stalled - (int)peer->flow.peer_stalled;
    peer->flow.peer_stalled = stalled;
}

void tt_flow_note_waiting(tt_transport_t *transport, int rank, int tag, bool is_probe)
{
    tt_matching_t *matching = &transport->matching;
    tt_peer_t *peer;

    if (TT_LIKELY(matching->stalled_peers == 0))
        return;
    if (is_probe && tt_now() < matching->probed_at + PROBE_SECONDS && tag == matching->probed_tag)
        return;
    if (is_probe) {
        matching->probed_at = tt_now();
        matching->probed_tag = tag;
    }
    if (rank != TT_ANY)
        want(transport->peers[rank], tag, is_probe);
    else
        SLIST_FOREACH(peer, &transport->open_peers, open_link)
            want(peer, tag, is_probe);
}

void tt_flow_note_taken(tt_peer_t *peer, size_t bytes)
{
    tt_flow_t *flow = &peer->flow;

    flow->taken += bytes + OVERHEAD;
    if (TT_LIKELY(flow->taken - flow->announced < LEAST_FOR_A_PEER / 4) ||
        flow->taken - flow->announced < backlog_limit(peer) / 4)
        return;
    flow->announced = flow->taken;
    set_peer_stalled(peer, false);
    tt_am_send_copy(peer, (tt_am_header_t){.kind = TT_AM_CREDIT, .value = flow->taken}, NULL, 0);
}

void tt_flow_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload, size_t bytes)
{
    const tt_message_t *message;

    (void)payload, (void)bytes;
    if (header->kind == TT_AM_CREDIT) {
        take_credit(peer, header->value);
    } else if (header->kind == TT_AM_WANT) {
        take_want(peer, header->tag, header->value != 0);
    } else {
        set_peer_stalled(peer, true);
        TAILQ_FOREACH(message, &peer->transport->matching.posted, link)
            if (message->envelope.peer == peer->rank || message->envelope.peer == TT_ANY)
                want(peer, message->envelope.tag, false);
    }
}
