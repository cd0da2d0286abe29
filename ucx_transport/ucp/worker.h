/* One UCX worker, with endpoints to the peers in use. */
#ifndef TT_TRANSPORT_UCP_WORKER_H
#define TT_TRANSPORT_UCP_WORKER_H

#include <sys/queue.h>
#include <ucp/api/ucp.h>

#include "ucx_transport/devices/devices.h"
#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/op.h"
#include "ucx_transport/ucp/pinning.h"

/* A UCX tag is: class (3 bits), source rank (20), and 41 bits that the class defines. */
typedef enum {
    TT_TAG_DATA,      /* tag link; the signature */
    TT_TAG_READY,     /* read link; the signature */
    TT_TAG_DONE,      /* read link; the signature */
    TT_TAG_MESSAGE,   /* tutti_send; see message.c */
    TT_TAG_RECEIVED,  /* a message has been read in place; its cookie */
    TT_TAG_TO_TARGET, /* see errand.c; its number */
    TT_TAG_FROM_TARGET,
} tt_tag_class_t;

#define TT_TAG_BODY (((uint64_t)1 << 41) - 1)

static inline uint64_t tt_tag(tt_tag_class_t class, int source, uint64_t body)
{
    return (uint64_t) class << 61 | (uint64_t)source << 41 | (body & TT_TAG_BODY);
}

/* Memory registered with UCX. tt_net_stop closes those that remain. */
typedef struct tt_memh {
    LIST_ENTRY(tt_memh) link;
    uint64_t id; /* never reused, so that a stale key cannot be taken for this one's */
    ucp_mem_h handle;
    void *key; /* packed */
    size_t key_bytes;
} tt_memh_t;

typedef struct {
    ucp_ep_h handle; /* NULL until the peer is used */
    tt_op_t flush;
    bool flushing;
    bool examined;
    bool has_rma;
} tt_endpoint_t;

typedef struct {
    const tt_transport_params_t *params;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL once stopped */
    int event_fd;
    char *addresses;
    size_t address_stride;
    tt_endpoint_t **endpoints; /* by rank */
    LIST_HEAD(, tt_op) pending;
    LIST_HEAD(, tt_rkey) keys;
    LIST_HEAD(, tt_memh) memhs;
    int exposures; /* ranges that a peer has been told to read */
    uint64_t memhs_made;
    bool described; /* the first endpoint's transports have been looked at */
    tt_rdma_summary_t rdma;
    tt_pinning_t pinning;
} tt_net_t;

/* net->rdma and net->pinning must be filled first. */
tutti_status_t tt_net_open(tt_net_t *net, const tt_transport_params_t *params);
/* Collective. */
tutti_status_t tt_net_meet(tt_net_t *net, tt_exchange_t *exchange);
/* Cancels the receives. If a buffer is still in UCX's or a peer's hands, stops the worker. */
void tt_net_abandon(tt_net_t *net);
/* Destroys the worker: no callback runs, and no transfer goes on. */
void tt_net_stop(tt_net_t *net);
void tt_net_close(tt_net_t *net);

ucs_status_t tt_net_connect(tt_net_t *net, int peer) TT_COLD;

TT_INLINE ucs_status_t tt_net_endpoint(tt_net_t *net, int peer, ucp_ep_h *endpoint)
{
    ucs_status_t status = TT_LIKELY(net->endpoints[peer]) ? UCS_OK : tt_net_connect(net, peer);

    *endpoint = status == UCS_OK ? net->endpoints[peer]->handle : NULL;
    return status;
}

/* Whether gets and puts reach a connected peer without its help. */
bool tt_net_has_rma(tt_net_t *net, int peer);

/* Connects to a peer that is about to send, so that UCX's replies are flushed at the end with the
 * rest. A failure is no error: the peer may have sent and left. */
TT_INLINE void tt_net_expect(tt_net_t *net, int peer)
{
    if (TT_UNLIKELY(!net->endpoints[peer]))
        tt_net_connect(net, peer);
}

/* UCX copies a transfer of up to this many bytes. */
#define TT_NEVER_PINNED 128

/* Whether UCX may be handed memory that is in no region. A put or a get must ask first; a send or a
 * receive asks by itself, and copies if it must. */
bool tt_net_can_read(tt_net_t *net, const void *data, size_t bytes);

TT_INLINE bool tt_net_can_write(const tt_net_t *net, size_t bytes)
{
    return TT_LIKELY(!net->pinning.limit) || bytes <= TT_NEVER_PINNED ||
           tt_pinning_can_spare(&net->pinning, bytes);
}

/* ucp_worker_progress under a memlock limit. Sets pinning.exhausted if UCX runs into it. */
bool tt_net_progress_watched(tt_net_t *net);

/* Each starts `op`, and reports any failure through it. `memh` holds the buffer, or is NULL. */
void tt_net_send(tt_net_t *net, tt_op_t *op, int peer, const void *data, size_t bytes, uint64_t tag,
                 const tt_memh_t *memh, bool synchronous);
void tt_net_recv(tt_net_t *net, tt_op_t *op, void *data, size_t bytes, uint64_t tag, uint64_t mask,
                 const tt_memh_t *memh);
void tt_net_get(tt_net_t *net, tt_op_t *op, void *data, size_t bytes, uint64_t address,
                const tt_rkey_t *key, const tt_memh_t *memh);
void tt_net_put(tt_net_t *net, tt_op_t *op, const void *data, size_t bytes, uint64_t address,
                const tt_rkey_t *key, const tt_memh_t *memh);
void tt_net_flush(tt_net_t *net, tt_op_t *op, int peer);
void tt_net_post(tt_net_t *net, tt_op_t *op, int peer, unsigned handler, const void *data,
                 size_t bytes);

tutti_status_t tt_memh_open(tt_net_t *net, const void *data, size_t bytes, tt_memh_t *memh);
/* The same for memory that could be copied instead, so a failure is no error. */
bool tt_memh_borrow(tt_net_t *net, const void *data, size_t bytes, tt_memh_t *memh);
/* Allowed on a region that is zeroed or closed. */
void tt_memh_close(tt_net_t *net, tt_memh_t *memh);

/* A peer's region, unpacked. tt_net_stop closes those that remain. */
struct tt_rkey {
    LIST_ENTRY(tt_rkey) link;
    ucp_rkey_h handle; /* NULL when closed */
    ucp_ep_h endpoint;
};

tt_progress_t tt_rkey_open(tt_transport_t *transport, int peer, const void *packed, tt_rkey_t *key);
void tt_rkey_close(tt_rkey_t *key);

#endif
