/* The links to all peers of one communicator. Not thread-safe: the engine serializes every call. */
#ifndef TT_TRANSPORT_TRANSPORT_H
#define TT_TRANSPORT_TRANSPORT_H

#include "ucx_transport/shm/host.h"
#include "ucx_transport/transfer.h"
#include "util/log.h"
#include "util/settings.h"

/* A collective exchange of equal amounts, by which ranks set things up. */
typedef struct {
    tutti_status_t (*allgather)(void *context, const void *mine, size_t bytes, void *all);
    void *context;
    bool failure_agreed; /* set when every rank has been given the same error */
} tt_exchange_t;

/* What the pointers lead to must outlive the transport. */
typedef struct {
    int rank;
    int size;
    int hosts;
    const int *host_of;
    const tt_settings_t *settings;
    const tt_log_t *log;
    const tt_doorbell_t *doorbell;
} tt_transport_params_t;

/* All ranks hold the same facts. */
typedef struct {
    bool mapped;         /* ranks of a host use the mapped link */
    bool networked;      /* some ranks use UCX for collectives */
    bool oversubscribed; /* some host has more ranks than cores */
    double net_rate;     /* bytes a second of the slowest host's RDMA ports; 0 without them */
} tt_transport_facts_t;

/* Why an operation gave TT_FAILED. */
typedef struct {
    tutti_status_t status;
    int peer;
    char text[512];
} tt_error_t;

/* Collective. */
tutti_status_t tt_transport_create(const tt_transport_params_t *params, tt_exchange_t *exchange,
                                   tt_transport_t **result);
void tt_transport_destroy(tt_transport_t *transport);

const tt_transport_facts_t *tt_transport_facts(const tt_transport_t *transport);
const tt_error_t *tt_transport_error(const tt_transport_t *transport);
void tt_transport_describe(const tt_transport_t *transport, int peer, tutti_peer_info_t *info);

tutti_link_t tt_transport_link(const tt_transport_t *transport, int peer);

/* NULL unless the peer is on the mapped link. Its cells are the caller's while no transfer runs. */
tt_shm_peer_t *tt_transport_neighbour(const tt_transport_t *transport, int peer);

/* Queue a transfer behind the earlier ones with that rank, and make a first attempt. Until it is
 * done, the caller repeats transfer->advance. */
tt_progress_t tt_transport_send(tt_transport_t *transport, int rank, tt_transfer_t *transfer);
tt_progress_t tt_transport_recv(tt_transport_t *transport, int rank, tt_transfer_t *transfer);

/* Advances UCX, unless it has nothing of this rank's to do and `serve` is false. Peers' one-sided
 * accesses and mail need `serve`. Returns whether anything happened. */
bool tt_transport_progress(tt_transport_t *transport, bool serve);

/* Ends every operation for good: nothing writes the callers' buffers any more, and no peer accepts
 * what it reads from them. */
void tt_transport_abandon(tt_transport_t *transport);

/* Pushes out what UCX still holds. Gives TT_DONE once every peer has it, or has left. */
tt_progress_t tt_transport_flush(tt_transport_t *transport,
                                 bool (*has_left)(void *context, int peer), void *context);

/* Asks the ranks of this host to ring the doorbell at their next news. Check for news once more
 * before sleeping, and keep the first sleep short: they read the flag without a fence. */
void tt_transport_expect_ring(tt_transport_t *transport);

/* False if UCX has work and must be polled. Else *fd, unless -1, turns readable when it gets some.
 */
bool tt_transport_arm(tt_transport_t *transport, int *fd);

#endif
