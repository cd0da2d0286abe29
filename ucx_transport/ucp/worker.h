/* What the files that call UCP share. A function takes the job's lock itself, unless it says that
 * it is called with it.
 *
 * All communicators use one worker and its endpoints, so a fault in one of them must not close
 * either. But UCX cannot withdraw a send, nor a receive that has begun. Therefore it gets a
 * caller's memory only where an adapter does the copying, which ends by itself in bounded time.
 * Elsewhere UCX copies through callbacks, which can be turned away from that memory. */
#ifndef TT_TRANSPORT_UCP_WORKER_H
#define TT_TRANSPORT_UCP_WORKER_H

#include <ucp/api/ucp.h>

#include "ucx_transport/ucp/lanes.h"
#include "ucx_transport/ucp/regions.h"
#include "ucx_transport/ucp/ucp.h"

/* A tag is the address of tt_am_header_t, and below it a hash of the signature and the fragment's
 * number. Only the address is matched, so that a difference in the rest is seen at once. */
#define TT_SIGNATURE_BITS (64 - TT_ADDRESS_BITS)
#define TT_SIGNATURE_MASK (((uint64_t)1 << TT_SIGNATURE_BITS) - 1)

#define TT_MAX_RAILS 4

/* Pinning a shorter buffer would cost more than copying it. */
#define TT_ZERO_COPY_FROM (8 * TT_KIB)

/* Bounce buffers come in powers of two. */
#define TT_SMALLEST_BOUNCE (8 * TT_KIB)
#define TT_BOUNCE_CLASSES 8
#define TT_LARGEST_BOUNCE (TT_SMALLEST_BOUNCE << (TT_BOUNCE_CLASSES - 1))

struct tt_memh {
    ucp_mem_h handle;
    int holders;
    void *rkey; /* packed when it is first needed */
    size_t rkey_bytes;
};

typedef struct tt_bounce {
    SLIST_ENTRY(tt_bounce) link;
    int size_class;
    char *data;
    tt_memh_t *memh;
} tt_bounce_t;

typedef struct {
    SLIST_HEAD(, tt_bounce) free[TT_BOUNCE_CLASSES];
    _Atomic size_t bytes_in_use;
} tt_bounce_pool_t;

typedef struct tt_endpoint {
    SLIST_ENTRY(tt_endpoint) link;
    tt_worker_t *worker;
    ucp_ep_h handle;    /* NULL once it has been closed */
    ucs_status_t error; /* why it no longer works */
    tt_lanes_t lanes;
} tt_endpoint_t;

/* Probes have an endpoint of their own, so that they never queue behind data on a slow link. */
enum { TT_DATA_ENDPOINT, TT_PROBE_ENDPOINT };

/* Another process of the job. */
typedef struct {
    int job_rank;
    tt_endpoint_t *endpoints[2];
    uint64_t pings, pongs; /* on the data endpoint */
    bool has_been_sent_data;
    bool is_cut_off; /* a link to it has failed on this rail */
    uint64_t leaving_ping;
    uint64_t signs_of_life;
    struct {
        double due;
        double began;
        uint64_t signs_of_life;
        uint64_t control_pongs;
        int strikes;
    } probe;
} tt_ucp_process_t;

/* What precedes an active message's payload. */
typedef struct {
    tt_am_header_t header;
    uint64_t payload_bytes;
} tt_am_frame_t;

/* One UCX operation. It belongs to the worker, so that it can outlive its communicator. */
typedef struct tt_op {
    LIST_ENTRY(tt_op) link;
    tt_worker_t *worker;
    tt_transport_t *owner; /* NULL once nobody waits for it */
    tt_ucp_process_t *process;
    void *request;
    _Atomic int status; /* a ucs_status_t */
    bool is_receive;
    bool is_released;
    unsigned pinning_failures; /* of the worker, before this op */
    /* Its buffer is a bounce buffer, or the caller's memory with or without a registration. */
    char *data;
    size_t bytes;
    tt_bounce_t *bounce;
    tt_memh_t *memh;
    tt_endpoint_t *endpoint; /* of a send that UCX copies out of the caller's memory */
    uint64_t received_tag;
    size_t received_bytes;
    tt_am_frame_t frame;
} tt_op_t;

struct tt_worker {
    tt_job_transport_t *job;
    tt_worker_t *next_rail;
    ucp_context_h context;
    ucp_worker_h handle;
    int event_fd;
    ucp_datatype_t revocable; /* see op.c */
    ucp_datatype_t am_datatype;
    int am_receives;
    char *addresses;
    size_t address_stride;
    tt_ucp_process_t **processes; /* by job rank */
    SLIST_HEAD(, tt_endpoint) endpoints;
    LIST_HEAD(, tt_op) ops, spare_ops;
    TAILQ_HEAD(, tt_packet) pings; /* yet to be answered */
    tt_bounce_pool_t bounces;
    tt_ucx_selection_t selection;
    tt_rdma_summary_t rdma;
    tt_pinning_t pinning;
    tt_regions_t regions;
    _Atomic unsigned pinning_failures;
    unsigned descriptor_shortages; /* in the process, before this worker was made */
    bool has_memory_limit;
    bool has_warned_of_lanes;
    bool is_stopping;
};

/* ---- worker.c. The first seven are as in ucp.h, for one rail. ---- */

/* *result may be set even if this fails. */
tutti_status_t tt_worker_create(tt_job_transport_t *job, const tt_ucx_selection_t *selection,
                                const tt_rdma_summary_t *rdma, tt_exchange_t *exchange,
                                tt_worker_t **result);
void tt_worker_disconnect(tt_worker_t *worker);
void tt_worker_destroy(tt_worker_t *worker);
bool tt_worker_arm(tt_worker_t *worker, int *fd);
bool tt_worker_poll(tt_worker_t *worker);
void tt_worker_settle(tt_worker_t *worker);
void tt_worker_drain(tt_worker_t *worker, const tt_range_t *addresses);

/* Whether a limit on memory leaves UCX all that it may take in one call. If not, UCX must not be
 * called. */
bool tt_worker_probe_room(void) TT_COLD;
/* Why an operation found no memory. */
tutti_status_t tt_worker_explain_shortage(const tt_worker_t *worker) TT_COLD;

TT_INLINE bool tt_worker_has_room(const tt_worker_t *worker)
{
    return TT_LIKELY(!worker->has_memory_limit) || tt_worker_probe_room();
}

/* ---- endpoint.c: all called with the job's lock ---- */

/* NULL if memory has run out. */
tt_ucp_process_t *tt_process_of(tt_worker_t *worker, int job_rank);
/* Connects if there is no such endpoint yet, or only a broken one. */
ucs_status_t tt_process_connect(tt_worker_t *worker, tt_ucp_process_t *process, int which);
void tt_endpoint_close(tt_endpoint_t *endpoint, double deadline);

/* ---- probe.c ---- */

bool tt_worker_flush(tt_worker_t *worker);

/* Both called with the job's lock. The first returns the count of pongs that answers this ping. */
uint64_t tt_process_ping(tt_worker_t *worker, tt_ucp_process_t *process, int which);
void tt_worker_answer_pings(tt_worker_t *worker);
void tt_worker_hear(tt_worker_t *worker, const tt_am_header_t *header);

/* ---- memh.c and bounce.c: all called with the job's lock ---- */

tutti_status_t tt_memh_map(tt_worker_t *worker, void *data, size_t bytes, tt_memh_t **memh);
void tt_memh_drop(tt_worker_t *worker, tt_memh_t *memh);
tutti_status_t tt_bounce_take(tt_worker_t *worker, size_t bytes, tt_bounce_t **bounce);
void tt_bounce_give_back(tt_worker_t *worker, tt_bounce_t *bounce);
void tt_bounces_free(tt_worker_t *worker);

/* Without the lock: whether a transfer that has a bounce buffer already may take another. */
bool tt_bounce_to_spare(const tt_worker_t *worker);
/* Without the lock: a registration of the caller's memory, or NULL if it must be copied instead. */
tt_memh_t *tt_memh_borrow(tt_transport_t *transport, const void *data, size_t bytes);

/* ---- op.c: all called with the job's lock ---- */

/* With a bounce buffer, unless `bounce_bytes` is 0. */
tutti_status_t tt_op_new(tt_worker_t *worker, tt_transport_t *owner, size_t bounce_bytes,
                         tt_op_t **result);
/* If it has not ended, it goes on alone, without touching unregistered memory of the caller. */
void tt_op_release(tt_op_t *op);
void tt_ops_free(tt_worker_t *worker);
ucs_status_t tt_revocable_create(ucp_datatype_t *datatype);

/* Each starts it on op->data and op->bytes, and reports any failure through its status. */
void tt_op_send(tt_op_t *op, tt_endpoint_t *endpoint, uint64_t tag, bool prefers_copy);
void tt_op_recv(tt_op_t *op, uint64_t tag);
void tt_op_access(tt_op_t *op, const tt_endpoint_t *endpoint, bool is_write, uint64_t address,
                  ucp_rkey_h rkey);
void tt_op_flush(tt_op_t *op, const tt_endpoint_t *endpoint);
void tt_op_discard(tt_op_t *op, ucp_tag_message_h message);

/* Needs no lock. */
TT_INLINE ucs_status_t tt_op_status(const tt_op_t *op)
{
    return (ucs_status_t)atomic_load_explicit(&op->status, memory_order_acquire);
}

/* ---- am.c: all called with the job's lock ---- */

/* For a payload, the op needs a bounce buffer that also holds a tt_am_frame_t. */
void tt_op_post(tt_op_t *op, tt_endpoint_t *endpoint, const tt_am_header_t *header,
                const void *payload, size_t bytes);
ucs_status_t tt_am_datatype_create(ucp_datatype_t *datatype);
bool tt_am_needs_receive(const tt_worker_t *worker);
bool tt_am_post_receives(tt_worker_t *worker); /* false if memory has run out */

/* ---- config.c ---- */

ucs_status_t tt_ucx_config_read(const tt_worker_t *worker, ucp_config_t **config);

/* Whether UCX will be given an RDMA port. */
bool tt_ucx_uses_rdma(const tt_worker_t *worker);

/* The number of endpoints that UCX is told to expect, in a job of that size. */
size_t tt_ucx_expected_endpoints(int size);

#endif
