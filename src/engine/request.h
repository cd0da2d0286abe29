/* An operation in flight. Each kind embeds this as its first member, in one allocation. */
#ifndef TT_ENGINE_REQUEST_H
#define TT_ENGINE_REQUEST_H

#include <sys/queue.h>

#include "engine/executor.h"

#define TT_ANY_PEER (-1)

typedef struct tt_engine tt_engine_t;

struct tutti_request {
    /* Whoever submits it fills these. */
    tt_progress_t (*advance)(tt_engine_t *engine, tutti_request_t *request);
    uint64_t call;      /* a collective's number; 0 for the rest */
    const void *window; /* that it works on, if any */
    int peer;           /* whom it waits for, if it is no collective; `advance` may change it */
    double expires;     /* if not 0, the tt_run_time() of a timeout that is no fault */

    TAILQ_ENTRY(tutti_request) link;
    tt_engine_t *engine;
    tutti_status_t status;
    bool done;
    bool halted;  /* by trouble, until the control plane has named the fault */
    bool watched; /* someone has asked for its end, so the timeout runs */
    bool moved;
    bool warned;
    bool waiter_asleep;
    double idle_since;
    double deserted_since; /* when its peer was first seen to have left */
    tutti_callback_fn callback;
    void *callback_context;
};

typedef struct {
    tutti_request_t request;
    tt_operation_t operation;
} tt_collective_t;

#endif
