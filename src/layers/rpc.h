/* Remote procedure calls over active messages. Latches and actions are built on them.
 * Every function but tt_rpc_attach is called inside tt_comm_enter. */
#ifndef TT_LAYERS_RPC_H
#define TT_LAYERS_RPC_H

#include <sys/uio.h>

#include "layers/common.h"

/* The most requests of one call that a peer holds unanswered. It bounds a slow peer's backlog. */
#define TT_RPC_WINDOW 16

/* Of a request or a reply. The rest of an active message is its header. */
#define TT_RPC_MAX_BYTES (TT_AM_BYTES - 24)

typedef struct tt_rpc tt_rpc_t;

/* Where a request came from, and so where its reply goes. */
typedef struct {
    uint64_t call;
    int index; /* in the caller's list of peers */
    int rank;
} tt_rpc_origin_t;

typedef struct {
    tt_layer_t layer;
    size_t state_bytes; /* of the layer's state, which begins with a tt_rpc_t */
    /* Replies now or later. `request` is not aligned. */
    void (*serve)(tt_rpc_t *rpc, tt_rpc_origin_t origin, const char *request, size_t bytes);
    /* Runs outside tt_comm_enter, and frees what the state holds. */
    void (*release)(tt_rpc_t *rpc);
} tt_rpc_service_t;

struct tt_rpc {
    tt_extension_t extension;
    const tt_rpc_service_t *service;
    tutti_comm_t *comm;
    void *calls; /* a tree of those in progress, by number */
    uint64_t calls_made;
    char am[TT_AM_BYTES]; /* where an outgoing active message is put together */
};

/* One request for a list of peers, which may have repeats. */
typedef struct {
    const int *peers; /* NULL means 0, 1, ... */
    int count;
    struct iovec header, payload;
    char *replies; /* reply_bytes for each entry of the list */
    size_t reply_bytes;
    const char *awaited; /* what a warning or a timeout says that the caller waits for */
} tt_rpc_request_t;

/* Gives the communicator's state for this service, which is zeroed on first use. */
tutti_status_t tt_rpc_attach(tutti_comm_t *comm, const tt_rpc_service_t *service, tt_rpc_t **rpc);

/* Sends the request and waits for every reply. Gives the communicator's failure, or else the error
 * of the first peer in the list that replied with one. */
tutti_status_t tt_rpc_call(tt_rpc_t *rpc, const tt_rpc_request_t *request);

void tt_rpc_reply(tt_rpc_t *rpc, tt_rpc_origin_t origin, const void *reply, size_t bytes);

/* Replies with `status` and this thread's last error. */
void tt_rpc_reply_error(tt_rpc_t *rpc, tt_rpc_origin_t origin, tutti_status_t status);

#endif
