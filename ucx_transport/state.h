/* What the files of the transport share. */
#ifndef TT_TRANSPORT_STATE_H
#define TT_TRANSPORT_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "ucx_transport/link.h"

/* A communicator takes an aligned range of addresses in each of its processes, one for each rank.
 */
#define TT_ADDRESS_BITS 28

typedef struct tt_host tt_host_t;
typedef struct tt_worker tt_worker_t;
typedef struct tt_channels tt_channels_t;

/* After a fault, a range stays taken for a while, to catch what peers still send to it. */
typedef struct tt_address_range {
    tt_range_t range;
    tt_transport_t *transport; /* NULL once that is abandoned */
    STAILQ_ENTRY(tt_address_range) link;
    double expires;
    LIST_HEAD(, tt_retired_memh) memhs;
} tt_address_range_t;

struct tt_job_transport {
    tt_job_transport_params_t params;
    bool mapped;
    double net_rate, tcp_rate;
    bool *oversubscribed;  /* by host */
    tt_domains_t *domains; /* NULL, or by rank */
    const tt_link_t *ucx_link;
    tt_host_t *host;     /* NULL without the mapped link */
    tt_worker_t *worker; /* of the first rail; NULL if no rank needs UCX */
    int rails_fd;        /* -1 without TUTTI_RAILS */

    /* It guards all that the communicators share, and is never held while a user's code runs. */
    pthread_mutex_t lock;
    tt_transport_t *polling; /* whose engine the lock's holder has entered, if it is polling */
    tt_map_t addresses;
    STAILQ_HEAD(, tt_address_range) retired;
    tt_map_t memories;
    _Atomic size_t memory_count;
    size_t allocated_bytes;
};

/* Active messages that could not be handled as they arrived. */
typedef struct {
    TAILQ_HEAD(, tt_packet) packets; /* guarded by the job's lock */
    _Atomic bool has_news;
    _Atomic bool overflowed;
    bool is_in_use;       /* its packets are being handled, and no later one may overtake them */
    tt_packet_t *current; /* the one being handled, unless its handler has kept it */
} tt_inbox_t;

typedef struct {
    tt_map_t bins;
    TAILQ_HEAD(, tt_message) posted;
    TAILQ_HEAD(, tt_packet) unexpected;
    uint64_t posted_count;
    size_t wildcard_count;
    int stalled_peers;
    double probed_at; /* when a probe last asked them for a message */
    int probed_tag;
} tt_matching_t;

struct tt_transport {
    tt_job_transport_t *job;
    tt_transport_params_t params;
    tt_transport_facts_t facts;
    tt_range_t *address;
    uint32_t *peer_addresses;
    uint64_t broken_rails;
    tt_channels_t *channels; /* NULL without the mapped link */

    tt_peer_t **peers; /* by rank */
    SLIST_HEAD(, tt_peer) open_peers;
    LIST_HEAD(, tt_peer) busy_peers; /* those with active messages or accesses under way */
    STAILQ_HEAD(, tt_completion) completions;
    tt_inbox_t inbox;
    tt_matching_t matching;
    tt_map_t exposures;
    uint64_t exposures_made;
    int reducing_accesses; /* emulated ones */

    tt_buffers_t buffers;
    LIST_HEAD(, tt_memory) memories;
    tt_map_t own_memories; /* the same, by address */
    uint64_t memories_made;
    size_t empty_registrations;
    tt_map_t windows;
    uint64_t windows_made;

    bool is_abandoned;
    bool has_failed;
    bool must_report; /* the error has not yet been given to the engine */
    tt_transport_error_t error;
};

TT_INLINE tt_peer_t *tt_peer_of(tt_transport_t *transport, int rank)
{
    return TT_LIKELY(transport->peers[rank]) ? transport->peers[rank]
                                             : tt_transport_peer(transport, rank);
}

const tt_link_t *tt_link_to(const tt_transport_t *transport, int rank);

TT_INLINE void tt_peer_mark_busy(tt_peer_t *peer)
{
    if (!peer->is_busy)
        LIST_INSERT_HEAD(&peer->transport->busy_peers, peer, busy_link);
    peer->is_busy = true;
}

TT_INLINE void tt_complete(tt_transport_t *transport, tt_completion_t *completion)
{
    completion->moved = true;
    if (--completion->pending == 0)
        STAILQ_INSERT_TAIL(&transport->completions, completion, link);
}

/* Polls the job's transport for an engine, unless another thread is doing so. */
bool tt_job_transport_poll_for(tt_job_transport_t *job, tt_transport_t *transport);

/* These two are called with the job's lock. */
tt_transport_t *tt_transport_at(const tt_job_transport_t *job, uint32_t address);

TT_INLINE void tt_transport_wake(tt_transport_t *transport)
{
    if (transport != transport->job->polling)
        transport->params.wake(transport->params.context);
}

/* ---- error.c ---- */

tt_who_t tt_who_is(const tt_transport_t *transport, int rank) TT_COLD;
tt_who_t tt_who_am_i(const tt_transport_t *transport) TT_COLD;

/* Each records the transport's error, unless it has one, and returns TT_FAILED. */
tt_progress_t tt_failed(tt_transport_t *transport, tutti_status_t status, int peer,
                        const char *format, ...) TT_PRINTF(4, 5) TT_COLD;
tt_progress_t tt_failed_here(tt_transport_t *transport, tutti_status_t status) TT_COLD;
tt_progress_t tt_failed_signature(tt_transport_t *transport, int peer) TT_COLD;

/* ---- exchange.c ---- */

/* Gathers records of different lengths: *all holds one every *stride bytes. The caller frees it. */
tutti_status_t tt_exchange_uneven(tt_exchange_t *exchange, int size, const void *mine, size_t bytes,
                                  char **all, size_t *stride);

#endif
