/* Actions: one rank runs a registered function on ranks of its choice, and collects the results.
 *
 * The targets need not be calling Tutti, but must not have destroyed the communicator. Each rank
 * runs its actions one at a time, on a thread of their own, so a slow one delays only the next.
 * tutti_comm_destroy waits for the one that is running. */
#ifndef TUTTI_ACTIONS_H
#define TUTTI_ACTIONS_H

#include <tutti.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TUTTI_MAX_ACTION_NAME 63
#define TUTTI_MAX_ACTION_BYTES 61440 /* of an argument, and of one rank's result */

/* One run of an action. Both buffers are aligned as by malloc, and last until it returns. */
typedef struct tutti_action_run {
    size_t struct_size;
    int caller;
    int index; /* this run's place in the caller's list of ranks */
    const void *argument;
    size_t argument_bytes;
    void *result; /* zeroed; the caller expects `count` elements of `type` */
    size_t count;
    tutti_type_t type;
} tutti_action_run_t;

/* The caller gets any status but TUTTI_OK as its error. Of the calls on its own communicator, an
 * action may make only those that are safe from any thread. */
typedef tutti_status_t (*tutti_action_fn)(const tutti_action_run_t *run, void *context);

/* Collective; ranks agree on the name, which is new and has 1 to TUTTI_MAX_ACTION_NAME bytes. A
 * rank that only calls the action may pass a NULL function. It can run before this returns, and
 * stays until the communicator is destroyed. */
tutti_status_t tutti_action_register(tutti_comm_t *comm, const char *name, tutti_action_fn function,
                                     void *context);

typedef struct tutti_action_call {
    size_t struct_size;
    const char *name;
    const int *ranks; /* in any order, with repeats and this rank if wanted; NULL means all */
    int rank_count;   /* 0 if ranks is NULL */
    const void *argument;
    size_t argument_bytes;
    size_t count; /* elements in each result; may be 0 */
    tutti_type_t type;
} tutti_action_call_t;

/* These three are not collective, and are refused inside an action. They start the runs on all
 * targets at once, up to 16 at a time on each, and wait for all. An action that is unknown or fails
 * leaves the communicator usable and the output as it was, though other ranks may have run it; the
 * error names the first such rank of the list. A rank that has died or left, or that outlasts the
 * timeout, ends the communicator. */

/* Stores the results one after another, in the list's order. `results` may be NULL. */
tutti_status_t tutti_action_broadcast(tutti_comm_t *comm, const tutti_action_call_t *call,
                                      void *results);

/* result = (first op second) op third ..., in the list's order. Refuses AVG and an empty list. */
tutti_status_t tutti_action_reduce(tutti_comm_t *comm, const tutti_action_call_t *call,
                                   tutti_op_t op, void *result);

/* result = (initial op first) op second ..., so op need not be associative. `initial` may be
 * `result`. Refuses AVG. */
tutti_status_t tutti_action_fold(tutti_comm_t *comm, const tutti_action_call_t *call, tutti_op_t op,
                                 const void *initial, void *result);

#ifdef __cplusplus
}
#endif

#endif
