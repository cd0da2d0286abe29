/* How data reaches other ranks. A job's transport owns what is costly: the UCX worker and its
 * endpoints, the host's shared memory, and registrations. Each communicator has a light transport
 * of its own on top of that. */
#ifndef TT_TRANSPORT_TRANSPORT_H
#define TT_TRANSPORT_TRANSPORT_H

#include <sys/queue.h>

#include "ucx_transport/doorbell.h"
#include "ucx_transport/transfer.h"
#include "util/log.h"
#include "util/settings.h"
#include "util/text.h"

/* A collective exchange of equal amounts, by which ranks set things up. */
typedef struct {
    tutti_status_t (*allgather)(void *context, const void *mine, size_t bytes, void *all);
    void *context;
    bool failure_agreed; /* set when every rank has been given the same error */
} tt_exchange_t;

/* ---- The job's transport. It is safe from any thread, and its ranks are job ranks. ---- */

typedef struct tt_job_transport tt_job_transport_t;

/* What the pointers lead to must outlive it. */
typedef struct {
    int rank;
    int size;
    int hosts;
    const int *host_of;
    uint64_t machine; /* this rank's, as in tt_identity_t */
    const tt_settings_t *settings;
    const tt_log_t *log;
    const tt_doorbell_t *doorbell;
    /* Asks a rank for a sign of life by the control network, and counts those it has given. */
    uint64_t (*ping)(void *context, int rank);
    bool (*is_gone)(void *context, int rank);
    void *context;
} tt_job_transport_params_t;

/* Collective. *result may be set, and must then be destroyed, even if this fails. */
tutti_status_t tt_job_transport_create(const tt_job_transport_params_t *params,
                                       tt_exchange_t *exchange, tt_job_transport_t **result);
void tt_job_transport_destroy(tt_job_transport_t *job);

/* A domain is a part of a host that ranks are bound to: a socket, a NUMA node or an L3 cache, in
 * this order. Each lies inside one of the kind before, and is named by its lowest job rank. */
#define TT_DOMAIN_KINDS 3

typedef struct {
    int of_kind[TT_DOMAIN_KINDS];
} tt_domains_t;

/* By job rank. NULL if they are not known. */
const tt_domains_t *tt_job_transport_domains(const tt_job_transport_t *job);

/* Takes in what has arrived for any communicator. Returns whether anything happened. */
bool tt_job_transport_poll(tt_job_transport_t *job);

/* Housekeeping, a few times a second. It also answers peers that probe their links. */
void tt_job_transport_tick(tt_job_transport_t *job);

/* Before the process leaves the job. True once every peer has read all that it was sent. */
bool tt_job_transport_flush(tt_job_transport_t *job);

/* Asks the ranks of this host to ring the doorbell with their next active message. Poll once more
 * before sleeping, and keep the first sleep short: they read the request without a fence. */
void tt_job_transport_expect_ring(tt_job_transport_t *job);

/* False if UCX has work and must be polled. Else *fd, unless -1, turns readable when it gets some.
 */
bool tt_job_transport_arm(tt_job_transport_t *job, int *fd);

/* ---- A communicator's transport. Its engine serializes every call. ---- */

/* What the pointers lead to must outlive it. */
typedef struct {
    int rank;
    int size;
    int hosts;
    const int *job_ranks;
    const int *host_of;
    tt_who_t (*who)(void *context, int rank);
    /* Takes an active message of the layers. */
    void (*on_am)(void *context, int peer, int layer, const void *data, size_t bytes);
    /* Another thread has found work for this transport. It must not call back. */
    void (*wake)(void *context);
    void *context;
} tt_transport_params_t;

/* All ranks of a communicator hold the same facts. */
typedef struct {
    bool mapped;         /* ranks of a host use the mapped link */
    bool networked;      /* some ranks use UCX */
    bool oversubscribed; /* on some host, the job has more ranks than it may use cores */
    double net_rate;     /* bytes a second of the slowest host's RDMA ports; 0 without them */
    double tcp_rate;     /* the same of the interfaces; 0 if none says how fast it is */
} tt_transport_facts_t;

/* What each rank tells the others about its end of a new communicator. */
typedef struct {
    uint64_t channels;     /* from a host's lowest rank: where they lie in its shared memory */
    uint64_t address;      /* of the rank's communicator, in its tags and active messages */
    uint64_t broken_rails; /* which the communicator will do without */
} tt_transport_address_t;

/* Local. *result may be set, and must then be destroyed, even if this fails. */
tutti_status_t tt_transport_create(tt_job_transport_t *job, const tt_transport_params_t *params,
                                   tt_transport_address_t *address, tt_transport_t **result);
/* Local. Takes the address of each rank. */
tutti_status_t tt_transport_connect(tt_transport_t *transport, const tt_transport_address_t *all);
/* `failed` says that peers may still be sending to it. NULL is allowed. */
void tt_transport_destroy(tt_transport_t *transport, bool failed);

const tt_transport_facts_t *tt_transport_facts(const tt_transport_t *transport);
void tt_transport_describe(const tt_transport_t *transport, int rank, tutti_peer_info_t *info);

/* Collective. Gives every rank the error of the lowest rank whose `status` is one, with its name.
 */
tutti_status_t tt_exchange_verdict(const tt_transport_t *transport, tt_exchange_t *exchange,
                                   tutti_status_t status);

/* Why something gave TT_FAILED. */
typedef struct {
    tutti_status_t status;
    int peer;
    bool is_certain; /* the control plane can find no better reason */
    char text[TT_ERROR_BYTES];
} tt_transport_error_t;

const tt_transport_error_t *tt_transport_error(const tt_transport_t *transport);

typedef struct {
    const char *data;
    size_t bytes;
} tt_span_t;

/* A collective's input, output and scratch. Any may be empty. */
typedef struct {
    tt_span_t spans[3];
} tt_buffers_t;

/* Until the next such call, a link that registers a part of one of these registers all of it. */
void tt_transport_declare_buffers(tt_transport_t *transport, const tt_buffers_t *buffers);

/* Queue a transfer behind the earlier ones with that rank, and make a first attempt. Until it is
 * done, the caller repeats transfer->advance. */
tt_progress_t tt_transport_send(tt_transport_t *transport, int rank, tt_transfer_t *transfer);
tt_progress_t tt_transport_recv(tt_transport_t *transport, int rank, tt_transfer_t *transfer);

/* Counts the messages, accesses and notifies of one request. The transport advances those by
 * itself, so a poll costs nothing for the ones that only wait. */
typedef struct tt_completion {
    STAILQ_ENTRY(tt_completion) link;
    size_t pending;
    bool moved; /* set at each sign of progress */
} tt_completion_t;

/* One whose count has fallen to 0, or NULL. */
tt_completion_t *tt_transport_take_completion(tt_transport_t *transport);

/* Advances what has been started, as far as that needs no news from peers. */
tt_progress_t tt_transport_push(tt_transport_t *transport);

/* The same, after taking in what has arrived. It polls the job's transport if `serve` is set. */
tt_progress_t tt_transport_progress(tt_transport_t *transport, bool serve);

/* Whether it has work of its own, such as a peer's access to serve, and so needs to be polled. */
bool tt_transport_is_busy(const tt_transport_t *transport);

/* Copies up to TT_AM_LIMIT bytes, and sends them to a layer of any rank. If that rank has died,
 * they are dropped, and the control plane reports the death. */
#define TT_AM_LIMIT (64 * TT_KIB)
tutti_status_t tt_transport_send_am(tt_transport_t *transport, int rank, int layer,
                                    const void *data, size_t bytes);

/* Call it often while waiting in vain for that rank. Gives TT_FAILED if the link to it is dead. */
tt_progress_t tt_transport_check_link(tt_transport_t *transport, int rank);

/* Ends every operation for good: nothing touches the callers' buffers any more, and no peer accepts
 * what it reads from them. Other communicators are not disturbed. */
void tt_transport_abandon(tt_transport_t *transport);

/* True once all that was sent has left this process, except to peers that are gone. */
bool tt_transport_flush(tt_transport_t *transport, bool (*has_left)(void *context, int rank),
                        void *context);

/* As tt_job_transport_expect_ring, for this communicator's collectives and notifies. */
void tt_transport_expect_ring(tt_transport_t *transport);

#endif
