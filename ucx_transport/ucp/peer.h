/* What the tag and read links keep for one peer. */
#ifndef TT_TRANSPORT_UCP_PEER_H
#define TT_TRANSPORT_UCP_PEER_H

#include "ucx_transport/state.h"
#include "ucx_transport/ucp/pipeline.h"

#define TT_RKEY_BYTES 1000
/* Each end remembers keys in the same places, so the sender knows when to leave one out. */
#define TT_RKEY_PLACES 32

/* The read link's "ready". */
typedef struct {
    uint64_t address;
    uint64_t bytes;
    uint64_t key_place;
    char key[TT_RKEY_BYTES]; /* not sent if the reader has it */
} tt_ready_t;

typedef struct {
    bool waiting; /* for "done" */
    tt_op_t ready_op, done_op;
    tt_slot_t *slot;
    tt_memh_t borrowed; /* the caller's memory, registered for this piece alone */
    uint64_t known_memhs[TT_RKEY_PLACES];
    tt_ready_t ready;
} tt_exposer_t;

typedef struct {
    enum { TT_READER_IDLE, TT_READER_WAITING, TT_READER_READING, TT_READER_REPLYING } phase;
    tt_op_t op;
    tt_rkey_t keys[TT_RKEY_PLACES];
    tt_ready_t ready;
} tt_reader_t;

struct tt_ucp_peer {
    tt_pipeline_t out, in;
    tt_exposer_t exposer;
    tt_reader_t reader;
};

#endif
