/* What the convenience layers use beyond the public interface. */
#ifndef TT_API_EXTENSION_H
#define TT_API_EXTENSION_H

#include "api/arguments.h"

#define TT_AM_BYTES (64 * TT_KIB)

/* Each layer that keeps state in a communicator has a number. They are destroyed from the last to
 * the first. */
typedef enum { TT_LAYER_LATCH, TT_LAYER_ACTIONS, TT_LAYER_COUNT } tt_layer_t;

typedef struct tt_extension tt_extension_t;

struct tt_extension {
    /* May be NULL. Runs inside tt_comm_enter, on any thread, even while the owner of the
     * communicator is not calling Tutti. May call tt_comm_send_am. `data` is not aligned. */
    void (*on_am)(tt_extension_t *self, int peer, const void *data, size_t bytes);
    /* Runs at the start of tutti_comm_destroy, outside tt_comm_enter; no active message comes after
     * it. */
    void (*destroy)(tt_extension_t *self);
};

/* Both outside tt_comm_enter, on the thread that uses the communicator. Once an extension takes
 * active messages, any thread may enter. Those that come before that are dropped. */
tt_extension_t *tt_comm_extension(tutti_comm_t *comm, tt_layer_t layer);
tutti_status_t tt_comm_extend(tutti_comm_t *comm, tt_layer_t layer, tt_extension_t *extension);

/* Outside tt_comm_enter: counts a collective that this rank refuses, so that ranks that entered
 * theirs learn why. Returns `status` and keeps the last error. */
tutti_status_t tt_comm_refuse(tutti_comm_t *comm, tutti_status_t status);

/* Ends the communicator on every rank for tutti_last_error(), unless it has failed already. Safe
 * inside and outside tt_comm_enter. */
void tt_comm_fail(tutti_comm_t *comm, tutti_status_t status);

/* Excludes the progress thread. No public call may be made in between. */
void tt_comm_enter(tutti_comm_t *comm);
void tt_comm_leave(tutti_comm_t *comm);

/* The rest is called inside tt_comm_enter. */

/* Copies up to TT_AM_BYTES and sends them as a UCX active message, to this rank too. */
tutti_status_t tt_comm_send_am(tutti_comm_t *comm, int peer, tt_layer_t layer, const void *data,
                               size_t bytes);

/* Advances the communicator until `ready` holds, it fails, `peer` leaves, or its timeout passes. A
 * timeout ends the communicator. Messages say "waiting for `what` from rank `peer`". */
tutti_status_t tt_comm_await(tutti_comm_t *comm, int peer, const char *what,
                             bool (*ready)(void *context), void *context);

/* The function behind a built-in or user reduction, applied once: out = left op right. */
tutti_status_t tt_comm_combine(tutti_comm_t *comm, void *out, const void *left, const void *right,
                               size_t count, tutti_type_t type, tutti_op_t op);

#endif
