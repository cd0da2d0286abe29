/* One-sided access to memory that each rank exposes: through a mapping, the kernel or UCX RMA,
 * whichever reaches the peer's range. */
#ifndef TT_TRANSPORT_WINDOW_H
#define TT_TRANSPORT_WINDOW_H

#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/pipeline.h"

typedef struct tt_window tt_window_t;

typedef struct {
    /* The caller fills these, and keeps the range within the peer's. */
    tt_window_t *window;
    int peer;
    size_t offset;
    tt_iov_t local;
    tt_reducer_t reducer; /* with neither function, a copy */
    bool is_write;

    tt_transfer_t transfer;
    tt_pipeline_t pipeline;
} tt_access_t;

/* Collective: all ranks succeed or none. */
tutti_status_t tt_window_open(tt_transport_t *transport, tt_exchange_t *exchange, void *data,
                              size_t bytes, int counters, tt_window_t **result);
void tt_window_close(tt_transport_t *transport, tt_window_t *window);

/* These three are safe from any thread. The id is the same on every rank. */
uint64_t tt_window_id(const tt_window_t *window);
size_t tt_window_bytes(const tt_window_t *window, int peer);
/* NULL unless the peer's range is mapped here. */
char *tt_window_mapping(const tt_window_t *window, int peer);

/* A whole access to a range that is mapped here. Safe from any thread. */
void tt_access_mapped(const tt_access_t *access, char *mapping);

/* Until either gives TT_DONE, the caller repeats tt_access_advance. */
tt_progress_t tt_access_start(tt_transport_t *transport, tt_access_t *access);
tt_progress_t tt_access_advance(tt_transport_t *transport, tt_access_t *access);

tt_progress_t tt_window_raise(tt_transport_t *transport, tt_window_t *window, int peer,
                              int counter);
/* Takes 1 from this rank's counter, if it can. */
bool tt_window_lower(tt_window_t *window, int counter);
/* Takes a packet of TT_BOX_NOTIFY. */
void tt_window_deliver(tt_transport_t *transport, const void *data, size_t bytes);

#endif
