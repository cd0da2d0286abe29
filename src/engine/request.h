/* An operation in flight. Each kind embeds this as its first member, in one allocation. */
#ifndef TT_ENGINE_REQUEST_H
#define TT_ENGINE_REQUEST_H

#include <sys/queue.h>

#include "control/monitor.h"
#include "engine/executor.h"

typedef struct tt_engine tt_engine_t;

/* What differs between the requests that are no collectives. */
typedef struct {
    /* Whom it waits for now, or TT_NOBODY for any rank. If this is NULL, request->peer says. */
    int (*awaited_peer)(tutti_request_t *request);
    /* Fills in `what`, which completes "in ...", and `has_other_tag`. */
    void (*describe)(tutti_request_t *request, tt_wait_t *wait);
    /* May be NULL. Runs as the request ends, whatever its status. */
    void (*on_end)(tutti_request_t *request);
    /* NULL unless it consists of sends and receives. */
    const struct tt_message *(*messages)(tutti_request_t *request, size_t *count);
} tt_request_kind_t;

struct tutti_request {
    /* Whoever submits it fills these. A request whose `advance` sets that to NULL is parked: the
     * transport advances it from then on, and it ends when `completion` does. */
    tt_progress_t (*advance)(tt_engine_t *engine, tutti_request_t *request);
    uint64_t call; /* a collective's number; 0 for the rest */
    const tt_request_kind_t *kind;
    int peer;
    double expires; /* if not 0, the tt_run_time() of a timeout that is no fault */
    tt_completion_t completion;

    TAILQ_ENTRY(tutti_request) link;
    tt_engine_t *engine;
    tutti_status_t status;
    bool done;
    bool is_parked;
    bool halted;      /* by an error or a timeout, until the control plane has named the fault */
    bool watched;     /* someone has asked for its end, so the timeout runs */
    bool is_standing; /* no timeout runs for it */
    bool warned;
    bool was_tested;
    bool was_noted; /* as one of the waits in tt_activity_t */
    int waiters;
    double attended_at; /* when a caller last waited for it or tested it */
    double idle_since;
    double began;          /* only if the engine is recorded */
    double hopeless_since; /* when it was first seen that its peer will not come */
    tutti_callback_fn callback;
    void *callback_context;
};

typedef struct {
    tutti_request_t request;
    tt_operation_t operation;
} tt_collective_t;

#endif
