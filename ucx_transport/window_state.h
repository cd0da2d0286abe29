/* What the files about windows share. */
#ifndef TT_TRANSPORT_WINDOW_STATE_H
#define TT_TRANSPORT_WINDOW_STATE_H

#include "ucx_transport/memory_state.h"
#include "ucx_transport/window.h"

typedef _Atomic uint64_t tt_counter_t;

/* A peer's part of the window. */
typedef struct {
    uint64_t address;
    size_t bytes;
    char *mapping;
    tt_counter_t *counters; /* NULL unless they are mapped here */
    const char *packed_key;
    tt_rkey_t key; /* opened at the first use */
} tt_target_t;

struct tt_window {
    LIST_ENTRY(tt_window) link;
    uint64_t id;
    int counter_count;
    tt_counter_t *counters;
    tt_memory_t *counter_memory;
    tt_memory_t *exposed; /* NULL unless the transport knows the range */
    tt_memh_t memh;       /* open if UCX needs it and `exposed` has none */
    char *descriptions;
    tt_target_t *targets;
};

#endif
