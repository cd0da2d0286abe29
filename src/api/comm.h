/* The communicator, and what the files of the interface share. */
#ifndef TT_API_COMM_H
#define TT_API_COMM_H

#include "api/extension.h"
#include "engine/collective.h"

#define TT_NAME_BYTES 256

struct tutti_comm {
    tt_engine_t engine;
    _Atomic int64_t generation;
    LIST_HEAD(, tutti_window) windows;
    tt_extension_t *extensions[TT_LAYER_COUNT];
    char name[TT_NAME_BYTES];
};

/* The collective exchanges inside a call such as tutti_mem_alloc, which they are journalled as. */
typedef struct {
    tt_exchange_t exchange;
    tt_engine_t *engine;
    tt_call_kind_t kind;
    uint64_t detail; /* what the ranks must agree on */
} tt_setup_t;

/* These three are called inside tt_engine_enter. */
void tt_setup_begin(tt_setup_t *setup, tt_engine_t *engine, tt_call_kind_t kind, uint64_t detail);
tutti_status_t tt_setup_barrier(tt_setup_t *setup);
/* Returns `status`. A failure that the other ranks may not share ends the communicator. */
tutti_status_t tt_setup_end(tt_setup_t *setup, tutti_status_t status);

void tt_comm_deliver_am(tt_engine_t *engine, int peer, int box, const void *data, size_t bytes);
void tt_comm_destroy_extensions(tutti_comm_t *comm);
void tt_comm_free_windows(tutti_comm_t *comm);

#endif
