/* Memory that each rank exposes for as long as it likes, with counters that peers can raise. */
#ifndef TT_TRANSPORT_WINDOW_H
#define TT_TRANSPORT_WINDOW_H

#include "ucx_transport/access.h"

typedef struct tt_window tt_window_t;

/* A read, a write or a notify. */
typedef struct {
    /* The caller fills these, and keeps the range within the peer's. */
    tt_window_t *window;
    int peer;
    size_t offset; /* for a notify, the counter */
    tt_iov_t local;
    tt_reducer_t reducer; /* with neither function, a copy */
    bool is_write;
    tt_completion_t *completion;

    tt_transfer_t transfer;
    tt_access_t access;
} tt_window_op_t;

/* Collective: all ranks succeed or none. */
tutti_status_t tt_window_open(tt_transport_t *transport, tt_exchange_t *exchange, void *data,
                              size_t bytes, int counters, tt_window_t **result);
void tt_window_close(tt_transport_t *transport, tt_window_t *window);

/* These three are safe from any thread. The id is the same on every rank. */
uint64_t tt_window_id(const tt_window_t *window);
size_t tt_window_bytes(const tt_window_t *window, int peer);
char *tt_window_mapping(const tt_window_t *window, int peer); /* NULL unless it is mapped here */

/* A whole access to a range that is mapped here. Safe from any thread. */
void tt_window_access_mapped(const tt_window_op_t *op, char *mapping);

/* tt_transport_push then advances each, and reports any failure. A notify follows the accesses to
 * that peer that were started before it, and ends once the peer has it. */
void tt_window_access(tt_transport_t *transport, tt_window_op_t *op);
void tt_window_notify(tt_transport_t *transport, tt_window_op_t *op);

/* Takes 1 from this rank's counter, if it can. */
bool tt_window_lower(tt_window_t *window, int counter);

/* ---- For the rest of the transport ---- */

tt_window_t *tt_window_at(tt_range_t *id);
void tt_window_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                    size_t bytes);

#endif
