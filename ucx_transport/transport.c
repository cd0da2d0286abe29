/* A communicator's transport: its life, its peers, and their progress. */
#include <stdlib.h>

#include "ucx_transport/matching.h"
#include "ucx_transport/memory.h"
#include "ucx_transport/shm/shm.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/ucp.h"
#include "ucx_transport/window.h"
#include "util/system.h"

/* By then every peer has long known of the fault, or has been expelled. */
#define RETIRED_SECONDS 120.0

static tt_address_range_t *address_range_of(const tt_transport_t *transport)
{
    return TT_CONTAINER(transport->address, tt_address_range_t, range);
}

static tutti_status_t take_address(tt_transport_t *transport)
{
    tt_job_transport_t *job = transport->job;
    tt_address_range_t *address = calloc(1, sizeof *address);
    tutti_status_t status = TUTTI_OK;

    if (!address)
        return tt_no_memory("a communicator");
    address->transport = transport;
    for (address->range.length = 1; address->range.length < (size_t)transport->params.size;)
        address->range.length *= 2;
    pthread_mutex_lock(&job->lock);
    if (!tt_map_place(&job->addresses, &address->range, address->range.length,
                      ((uint64_t)1 << TT_ADDRESS_BITS) - 1))
        status = tt_fail(TUTTI_ERR_UNSUPPORTED,
                         "too many communicators: their sizes may add up to 2^%d in one process",
                         TT_ADDRESS_BITS - 1);
    else if (!tt_map_add(&job->addresses, &address->range))
        status = tt_no_memory("a communicator");
    else
        transport->address = &address->range;
    pthread_mutex_unlock(&job->lock);
    if (status != TUTTI_OK)
        free(address);
    return status;
}

static void find_facts(tt_transport_t *transport)
{
    const tt_job_transport_t *job = transport->job;
    const tt_transport_params_t *params = &transport->params;
    tt_transport_facts_t *facts = &transport->facts;

    facts->mapped = job->mapped;
    facts->networked = params->size > 1 && (!job->mapped || params->hosts > 1);
    facts->net_rate = job->net_rate;
    facts->tcp_rate = job->tcp_rate;
    for (int r = 0; r < params->size; r++)
        facts->oversubscribed |= job->oversubscribed[job->params.host_of[params->job_ranks[r]]];
}

tutti_status_t tt_transport_create(tt_job_transport_t *job, const tt_transport_params_t *params,
                                   tt_transport_address_t *address, tt_transport_t **result)
{
    tt_transport_t *transport = *result = calloc(1, sizeof *transport);

    *address = (tt_transport_address_t){0};
    if (!transport)
        return tt_no_memory("the transport");
    transport->job = job;
    transport->params = *params;
    STAILQ_INIT(&transport->completions);
    TAILQ_INIT(&transport->inbox.packets);
    tt_matching_init(&transport->matching);
    find_facts(transport);
    transport->peers = calloc((size_t)params->size, sizeof(tt_peer_t *));
    transport->peer_addresses = calloc((size_t)params->size, sizeof *transport->peer_addresses);
    if (!transport->peers || !transport->peer_addresses)
        return tt_no_memory("the table of peers");
    TT_TRY(take_address(transport));
    address->address = transport->address->start;
    address->broken_rails = tt_rails_broken(job, params->job_ranks, params->size);
    return job->host ? tt_channels_create(transport, &address->channels) : TUTTI_OK;
}

tutti_status_t tt_transport_connect(tt_transport_t *transport, const tt_transport_address_t *all)
{
    for (int r = 0; r < transport->params.size; r++) {
        transport->peer_addresses[r] = (uint32_t)all[r].address;
        transport->broken_rails |= all[r].broken_rails;
    }
    if (transport->broken_rails)
        tt_rails_give_up(transport->job, transport->params.job_ranks, transport->params.size,
                         transport->broken_rails);
    return transport->channels ? tt_channels_attach(transport, all) : TUTTI_OK;
}

const tt_link_t *tt_link_to(const tt_transport_t *transport, int rank)
{
    const int *host_of = transport->params.host_of;
    bool is_local = host_of[rank] == host_of[transport->params.rank];

    return is_local && transport->job->mapped ? &tt_mapped_link : transport->job->ucx_link;
}

tt_peer_t *tt_transport_peer(tt_transport_t *transport, int rank)
{
    const tt_link_t *link = tt_link_to(transport, rank);
    tt_peer_t *peer = transport->peers[rank];

    if (peer)
        return peer;
    peer = calloc(1, link->peer_bytes);
    if (!peer) {
        tt_failed_here(transport, tt_no_memory("a link to a peer"));
        return NULL;
    }
    peer->link = link;
    peer->transport = transport;
    peer->rank = rank;
    peer->job_rank = transport->params.job_ranks[rank];
    peer->address = transport->peer_addresses[rank] + (uint32_t)transport->params.rank;
    STAILQ_INIT(&peer->ams.out);
    STAILQ_INIT(&peer->accesses.waiting);
    STAILQ_INIT(&peer->accesses.notifies);
    TAILQ_INIT(&peer->flow.blocked);
    if (link->open)
        link->open(peer);
    SLIST_INSERT_HEAD(&transport->open_peers, peer, open_link);
    return transport->peers[rank] = peer;
}

TT_INLINE tt_progress_t start(tt_peer_t *peer, tt_turns_t *turns, tt_advance_fn advance,
                              tt_transfer_t *transfer)
{
    transfer->signature = tt_transfer_signature(transfer->signature, transfer->iter.left);
    transfer->begun = transfer->exposed = false;
    transfer->turn = turns->issued++;
    transfer->peer = peer;
    transfer->advance = advance;
    return advance(peer->transport, transfer);
}

void tt_transport_declare_buffers(tt_transport_t *transport, const tt_buffers_t *buffers)
{
    transport->buffers = *buffers;
}

tt_progress_t tt_transport_send(tt_transport_t *transport, int rank, tt_transfer_t *transfer)
{
    tt_peer_t *peer = tt_peer_of(transport, rank);

    if (TT_UNLIKELY(!peer))
        return TT_FAILED;
    peer->bytes_sent += transfer->iter.left;
    return start(peer, &peer->sends, peer->link->send, transfer);
}

tt_progress_t tt_transport_recv(tt_transport_t *transport, int rank, tt_transfer_t *transfer)
{
    tt_peer_t *peer = tt_peer_of(transport, rank);

    return TT_LIKELY(peer) ? start(peer, &peer->receives, peer->link->recv, transfer) : TT_FAILED;
}

tt_completion_t *tt_transport_take_completion(tt_transport_t *transport)
{
    tt_completion_t *completion = STAILQ_FIRST(&transport->completions);

    if (completion)
        STAILQ_REMOVE_HEAD(&transport->completions, link);
    return completion;
}

static bool has_work(const tt_peer_t *peer)
{
    return !STAILQ_EMPTY(&peer->ams.out) || peer->accesses.active ||
           !STAILQ_EMPTY(&peer->accesses.waiting);
}

tt_progress_t tt_transport_push(tt_transport_t *transport)
{
    bool moved = false;

    for (tt_peer_t *peer = LIST_FIRST(&transport->busy_peers), *next; peer; peer = next) {
        moved |= tt_access_push(peer);
        moved |= tt_am_push(peer);
        next = LIST_NEXT(peer, busy_link);
        if (!has_work(peer)) {
            LIST_REMOVE(peer, busy_link);
            peer->is_busy = false;
        }
    }
    if (TT_LIKELY(!transport->must_report))
        return moved ? TT_MOVED : TT_IDLE;
    transport->must_report = false;
    return TT_FAILED;
}

tt_progress_t tt_transport_progress(tt_transport_t *transport, bool serve)
{
    TT_ASSERT(!transport->is_abandoned);

    bool moved = (serve || !LIST_EMPTY(&transport->busy_peers)) &&
                 tt_job_transport_poll_for(transport->job, transport);
    moved |= tt_am_deliver(transport);

    tt_progress_t progress = tt_transport_push(transport);
    return progress == TT_IDLE && moved ? TT_MOVED : progress;
}

bool tt_transport_is_busy(const tt_transport_t *transport)
{
    return !LIST_EMPTY(&transport->busy_peers) || !STAILQ_EMPTY(&transport->completions) ||
           transport->must_report ||
           atomic_load_explicit(&transport->inbox.has_news, memory_order_relaxed);
}

tt_progress_t tt_transport_check_link(tt_transport_t *transport, int rank)
{
    if (rank == transport->params.rank || !tt_link_to(transport, rank)->check)
        return TT_IDLE;

    tt_peer_t *peer = tt_peer_of(transport, rank);
    return peer ? peer->link->check(peer) : TT_FAILED;
}

bool tt_transport_flush(tt_transport_t *transport, bool (*has_left)(void *context, int rank),
                        void *context)
{
    bool flushed = true;
    tt_peer_t *peer;

    SLIST_FOREACH(peer, &transport->open_peers, open_link) {
        bool is_clear =
            STAILQ_EMPTY(&peer->ams.out) && (!peer->link->flush || peer->link->flush(peer));

        flushed &= is_clear || has_left(context, peer->rank);
    }
    return flushed;
}

/* From here on, what arrives for the transport is dropped. */
static void close_inbox(tt_transport_t *transport)
{
    pthread_mutex_lock(&transport->job->lock);
    address_range_of(transport)->transport = NULL;
    pthread_mutex_unlock(&transport->job->lock);
    for (tt_packet_t *packet = TAILQ_FIRST(&transport->inbox.packets), *next; packet;
         packet = next) {
        next = TAILQ_NEXT(packet, link);
        free(packet);
    }
    atomic_store(&transport->inbox.has_news, false);
}

void tt_transport_abandon(tt_transport_t *transport)
{
    tt_peer_t *peer;

    if (transport->is_abandoned || !transport->address)
        return;
    transport->is_abandoned = true;
    close_inbox(transport);
    if (transport->channels)
        tt_channels_abandon(transport->channels);
    SLIST_FOREACH(peer, &transport->open_peers, open_link) {
        if (peer->link->abandon)
            peer->link->abandon(peer);
        tt_am_drop_queue(peer);
    }
    tt_withdraw_all(transport);
    tt_matching_abandon(transport);
    LIST_INIT(&transport->busy_peers);
    STAILQ_INIT(&transport->completions);
    transport->must_report = false;
}

static void give_address_back(tt_transport_t *transport, bool failed)
{
    tt_job_transport_t *job = transport->job;
    tt_address_range_t *address = address_range_of(transport);
    bool retires = job->worker && (failed || !LIST_EMPTY(&address->memhs));

    pthread_mutex_lock(&job->lock);
    tt_rails_drain(job, &address->range);
    if (retires) {
        address->expires = tt_run_time() + RETIRED_SECONDS;
        STAILQ_INSERT_TAIL(&job->retired, address, link);
    } else {
        tt_map_remove(&job->addresses, &address->range);
        free(address);
    }
    pthread_mutex_unlock(&job->lock);
}

void tt_transport_destroy(tt_transport_t *transport, bool failed)
{
    if (!transport)
        return;
    tt_transport_abandon(transport);
    for (tt_range_t *id; (id = tt_map_any(&transport->windows));)
        tt_window_close(transport, tt_window_at(id));
    tt_memory_release_all(transport);
    tt_matching_free(&transport->matching);
    for (tt_peer_t *peer = SLIST_FIRST(&transport->open_peers), *next; peer; peer = next) {
        next = SLIST_NEXT(peer, open_link);
        free(peer);
    }
    tt_channels_destroy(transport->channels);
    if (transport->address)
        give_address_back(transport, failed);
    free(transport->peer_addresses);
    free(transport->peers);
    free(transport);
}

void tt_transport_expect_ring(tt_transport_t *transport)
{
    if (transport->channels)
        tt_channels_expect_ring(transport->channels);
}

const tt_transport_facts_t *tt_transport_facts(const tt_transport_t *transport)
{
    return &transport->facts;
}

void tt_transport_describe(const tt_transport_t *transport, int rank, tutti_peer_info_t *info)
{
    tt_job_transport_t *job = transport->job;

    info->link = tt_link_to(transport, rank)->name;
    info->host = transport->params.host_of[rank];
    tt_rails_describe(job, transport->params.job_ranks[rank], info);
    info->bytes_sent = transport->peers[rank] ? transport->peers[rank]->bytes_sent : 0;
}
