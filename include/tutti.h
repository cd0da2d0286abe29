/* Tutti: collective communication over UCX.
 *
 * Rules that hold for every call:
 * - A call that can fail returns a tutti_status_t; tutti_last_error() then says why.
 * - "Collective" means that every rank of the communicator makes the call, in the same order.
 * - One thread at a time may use a communicator and its requests and windows, unless it was
 *   created with TUTTI_PROGRESS_THREAD=1, or the call says "from any thread".
 * - Different communicators are independent.
 * - In a forked child, every call on a communicator of its parent is refused.
 * - A struct that the caller fills begins with struct_size: set it to the struct's sizeof, and
 *   zero the fields that you do not use. */
#ifndef TUTTI_H
#define TUTTI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TUTTI_VERSION_MAJOR 1
#define TUTTI_VERSION_MINOR 1
#define TUTTI_VERSION_PATCH 0

#define TUTTI_MAX_RANKS 1048576
#define TUTTI_MAX_TAG 2147483647
#define TUTTI_MAX_RECORD_BYTES 4096
#define TUTTI_MAX_REASON_BYTES 960
#define TUTTI_MAX_USER_OPS 256
#define TUTTI_MAX_SETTING_BYTES 1024

/* The version of the library in use, as "major.minor.patch". */
const char *tutti_version(void);

/* The clock of Tutti's timeouts: seconds for which this process has run, from some fixed moment. A
 * gap of over 1 s between two readings is taken for a stop and counts as 0.5 s, so read it at least
 * twice a second while you wait. Safe from any thread. */
double tutti_run_time(void);

/* ---- Errors ---- */

typedef enum tutti_status {
    TUTTI_OK = 0,
    TUTTI_ERR_INVALID = 1,     /* a bad argument or setting */
    TUTTI_ERR_UNSUPPORTED = 2, /* a valid request that this job or machine cannot serve */
    TUTTI_ERR_NO_MEMORY = 3,
    TUTTI_ERR_SYSTEM = 4,      /* the operating system or UCX failed */
    TUTTI_ERR_TIMEOUT = 5,     /* a live peer did not come in time */
    TUTTI_ERR_PEER_FAILED = 6, /* a peer died, fell silent or left early */
    TUTTI_ERR_MISMATCH = 7,    /* ranks disagree about a call or a setting */
    TUTTI_ERR_ABORTED = 8,     /* a rank called tutti_comm_abort */
    TUTTI_STATUS_LIMIT = 0x7fffffff
} tutti_status_t;

const char *tutti_status_string(tutti_status_t status);

/* This thread's last failure: what happened, at which "rank N", and what to do. Never NULL. The
 * text stays until this thread's next failure. */
const char *tutti_last_error(void);

/* ---- Types and reductions ---- */

typedef enum tutti_type {
    TUTTI_INT8 = 0,
    TUTTI_UINT8 = 1,
    TUTTI_INT16 = 2,
    TUTTI_UINT16 = 3,
    TUTTI_INT32 = 4,
    TUTTI_UINT32 = 5,
    TUTTI_INT64 = 6,
    TUTTI_UINT64 = 7,
    TUTTI_FLOAT16 = 8,
    TUTTI_BFLOAT16 = 9,
    TUTTI_FLOAT32 = 10,
    TUTTI_FLOAT64 = 11,
    TUTTI_COMPLEX64 = 12,  /* float real, imaginary */
    TUTTI_COMPLEX128 = 13, /* double real, imaginary */
    TUTTI_INT32_LOC = 14,  /* these four are the structs below */
    TUTTI_INT64_LOC = 15,
    TUTTI_FLOAT32_LOC = 16,
    TUTTI_FLOAT64_LOC = 17,
    TUTTI_FIRST_RECORD = 0x10000, /* values from here up come from tutti_type_record */
    TUTTI_TYPE_LIMIT = 0x7fffffff
} tutti_type_t;

/* A value and where it came from, such as a rank or an index. Padding is copied with them. */
typedef struct tutti_int32_loc {
    int32_t value;
    int32_t location;
} tutti_int32_loc_t;

typedef struct tutti_int64_loc {
    int64_t value;
    int32_t location;
} tutti_int64_loc_t;

typedef struct tutti_float32_loc {
    float value;
    int32_t location;
} tutti_float32_loc_t;

typedef struct tutti_float64_loc {
    double value;
    int32_t location;
} tutti_float64_loc_t;

/* Integers wrap. MIN and MAX return NaN if any input is NaN, and order -0 below +0. LAND, LOR and
 * LXOR give 0 or 1. AVG takes no integers; BAND, BOR and BXOR take only integers. Complex types
 * take SUM, PROD and AVG. The _LOC types take MINLOC and MAXLOC alone: a NaN wins, and of equal
 * values the lowest location does. */
typedef enum tutti_op {
    TUTTI_SUM = 0,
    TUTTI_PROD = 1,
    TUTTI_MIN = 2,
    TUTTI_MAX = 3,
    TUTTI_AVG = 4,
    TUTTI_BAND = 5,
    TUTTI_BOR = 6,
    TUTTI_BXOR = 7,
    TUTTI_LAND = 8,
    TUTTI_LOR = 9,
    TUTTI_LXOR = 10,
    TUTTI_MINLOC = 11,
    TUTTI_MAXLOC = 12,
    TUTTI_FIRST_USER_OP = 0x100, /* values from here up come from tutti_op_create */
    TUTTI_OP_LIMIT = 0x7fffffff
} tutti_op_t;

/* The type of a struct of 1 to TUTTI_MAX_RECORD_BYTES bytes. Records are never cut in two, and only
 * user reductions combine them. Any other size gives a type that every call refuses. */
tutti_type_t tutti_type_record(size_t bytes);

/* Bytes in one element; 0 if type is no type. */
size_t tutti_type_size(tutti_type_t type);

/* Lower-case names such as "float32" and "sum"; NULL for a value that is none. */
const char *tutti_type_name(tutti_type_t type);
const char *tutti_op_name(tutti_op_t op);

/* out[i] = left[i] op right[i] on this rank alone, with the kernels that collectives use. out may
 * be left or right. Takes the built-in reductions except AVG. Safe from any thread. */
tutti_status_t tutti_reduce_local(void *out, const void *left, const void *right, size_t count,
                                  tutti_type_t type, tutti_op_t op);

/* ---- Communicators ---- */

typedef struct tutti_comm tutti_comm_t;
typedef struct tutti_request tutti_request_t;

/* A root address and a job secret, as plain bytes. */
typedef struct tutti_id {
    unsigned char bytes[256];
} tutti_id_t;

/* Makes an id for one communicator, whose rank 0 must be on this host. */
tutti_status_t tutti_id_create(tutti_id_t *id);

/* Gathers `bytes` bytes from each rank into `all`, in rank order. Returns 0 on success. Called only
 * inside tutti_comm_create, on the calling thread, possibly more than once. */
typedef int (*tutti_allgather_fn)(const void *mine, void *all, size_t bytes, void *context);

/* A rank that dies before it has contacted any other looks like one that is late. A caller that can
 * tell them apart says so here: any status but TUTTI_OK ends the creation. Called inside
 * tutti_comm_create, on the calling thread, ten times a second while ranks are missing. */
typedef tutti_status_t (*tutti_watch_fn)(void *context);

/* Set at most one of address, id and allgather, together with rank and size. With none of them,
 * ranks bootstrap through their launcher, and rank and size stay 0. */
typedef struct tutti_comm_params {
    size_t struct_size;
    int rank;
    int size;
    const char *address; /* host:port or [v6]:port of rank 0, or a path on a shared file system */
    const tutti_id_t *id;
    tutti_allgather_fn allgather;
    void *allgather_context;
    const char *name;            /* shown in messages; ranks must agree; at most 255 bytes */
    double timeout;              /* seconds to wait for a live peer; 0 takes TUTTI_TIMEOUT */
    const char *const *settings; /* such as {"TUTTI_ALGO=ring", NULL}; wins over the environment */
    tutti_watch_fn watch;        /* may be NULL */
    void *watch_context;
    /* That many of the last ranks wait in tutti_comm_create until tutti_comm_restore needs them.
     * One that is never needed gets TUTTI_OK and *comm == NULL. */
    size_t spares;
} tutti_comm_params_t;

/* Collective. With params == NULL, rank, size and root address come from the launcher; with no
 * launcher the job has one rank. May be called many times in a job. */
tutti_status_t tutti_comm_create(const tutti_comm_params_t *params, tutti_comm_t **comm);

#define TUTTI_NO_COLOR (-1)

/* The next four calls make a part: a communicator that shares the threads, connections and memory
 * of the job that tutti_comm_create began, and so costs little. It inherits settings, user
 * reductions and the idle hook. It has its own order of calls and its own faults, and may outlive
 * its parent. */

/* Collective. Ranks of one colour (0 or more) form a new communicator, ordered by key and then by
 * old rank. TUTTI_NO_COLOR gets *part == NULL. */
tutti_status_t tutti_comm_split(tutti_comm_t *comm, int color, int key, tutti_comm_t **part);

/* Collective. The same ranks, in the same order. */
tutti_status_t tutti_comm_dup(tutti_comm_t *comm, tutti_comm_t **copy);

/* Called by the listed ranks alone, which get their places in the list as ranks. It is no
 * collective of `comm`. Threads may call it at once, but ranks make subsets of one list in the same
 * order. */
tutti_status_t tutti_comm_subset(tutti_comm_t *comm, const int *ranks, int count,
                                 tutti_comm_t **part);

/* Collective over the survivors. Gives them one agreed communicator, in their old order. Calls on
 * `failed` fail from then on, and it must still be destroyed. */
tutti_status_t tutti_comm_shrink(tutti_comm_t *failed, tutti_comm_t **survivors);

/* Collective over the survivors. The old size and rank numbers, with a replacement for each rank
 * that is gone, which gets the same communicator from tutti_comm_create. If one does not come
 * within `seconds` (0 takes the timeout), all get TUTTI_ERR_TIMEOUT, and can shrink `failed` or try
 * again. `failed` must be no part, and must still be destroyed. */
tutti_status_t tutti_comm_restore(tutti_comm_t *failed, double seconds, tutti_comm_t **whole);

/* Collective. A communicator of `size` ranks, in which members keep their numbers. Newcomers pass
 * the id, `size` and the further ranks to tutti_comm_create. Only rank 0's `id` is read. `seconds`
 * is as above. `comm` stays usable, and need not be idle. */
tutti_status_t tutti_comm_grow(tutti_comm_t *comm, const tutti_id_t *id, int size, double seconds,
                               tutti_comm_t **grown);

/* Whether tutti_comm_create gave `comm` to this rank while the others restored or grew theirs. */
bool tutti_comm_is_replacement(const tutti_comm_t *comm);

/* Local. The name, of at most 255 bytes, by which this rank's messages call the communicator. A
 * part's is at first made from its parent's, such as "world/color1". */
tutti_status_t tutti_comm_set_name(tutti_comm_t *comm, const char *name);

/* Local. A thread that waits in a call on this communicator calls `idle` about every 200 us, or
 * more often, once a brief spin is over. That keeps another library, such as MPI, moving. The hook
 * must not call Tutti. NULL removes it. */
typedef void (*tutti_idle_fn)(void *context);
tutti_status_t tutti_comm_set_idle(tutti_comm_t *comm, tutti_idle_fn idle, void *context);

/* Local. Whether the progress thread takes this communicator's operations over at once, those in
 * flight too, or only when callers have stopped polling. Waking it costs more than a small
 * operation. A communicator starts out eager with TUTTI_PROGRESS_THREAD=1. */
tutti_status_t tutti_comm_set_eager(tutti_comm_t *comm, bool eager);

/* From any thread. Pending and later calls on every rank return TUTTI_ERR_ABORTED. */
tutti_status_t tutti_comm_abort(tutti_comm_t *comm);

/* The same, and every rank's error gives this rank and the first TUTTI_MAX_REASON_BYTES of
 * `reason`. */
tutti_status_t tutti_comm_abort_with(tutti_comm_t *comm, const char *reason);

/* Frees the communicator with its memory, windows and requests, whatever it returns, and never
 * waits long for a peer. Operations still in flight are aborted. Returns an error only if no
 * earlier call has reported it, such as a mismatch in a last broadcast. NULL is allowed. */
tutti_status_t tutti_comm_destroy(tutti_comm_t *comm);

/* Both give -1 for NULL. */
int tutti_comm_rank(const tutti_comm_t *comm);
int tutti_comm_size(const tutti_comm_t *comm);

/* From any thread. TUTTI_OK, or the error that has ended the communicator. */
tutti_status_t tutti_comm_status(tutti_comm_t *comm);

/* From any thread. Stores up to `capacity` of the ranks known to have failed, in rising order, and
 * their full number in *count. */
tutti_status_t tutti_comm_failed_ranks(tutti_comm_t *comm, int *ranks, int capacity, int *count);

/* Each collective of the next section is one generation, counted from 1. Gives the last one
 * started; -1 for NULL. Value collectives, latches, actions and SPMD blocks take a number of them
 * that may change between releases, so ask again after those. Other calls take none. */
int64_t tutti_comm_generation(const tutti_comm_t *comm);

/* States the generation of the next collective. Refuses any but the last one plus 1. */
tutti_status_t tutti_comm_expect_generation(tutti_comm_t *comm, int64_t generation);

/* Computes out[i] = left[i] op right[i]. out may be left or right. The operation must be
 * associative. It may run on Tutti's progress thread, and must not call Tutti. Operands are aligned
 * as the caller's buffers are, up to 16 bytes. */
typedef void (*tutti_reduce_fn)(void *out, const void *left, const void *right, size_t count,
                                tutti_type_t type, void *context);

/* Adds a reduction to the communicator, until it is freed or the communicator is destroyed. Every
 * rank adds and frees the same ones in the same order. One that is not commutative is applied in
 * rank order: left holds the lower ranks. */
tutti_status_t tutti_op_create(tutti_comm_t *comm, tutti_reduce_fn function, void *context,
                               bool commutative, tutti_op_t *op);

/* Local. A later tutti_op_create may give the same value again. Operations in flight still call the
 * function, and so do communicators that have inherited it. */
tutti_status_t tutti_op_free(tutti_comm_t *comm, tutti_op_t op);

/* ---- Collectives ----
 *
 * With request == NULL the call blocks. Otherwise it starts the operation, which owns its buffers
 * until tutti_wait or tutti_test ends it; arrays of counts, ranks and pointers are copied.
 *
 * Counts are in elements and may be 0. A buffer that this rank does not use may be NULL. In place
 * means send == recv unless a call says otherwise; any other overlap is refused.
 *
 * A refused call leaves the communicator usable if every rank was refused. After any other error
 * the output is undefined, the buffers are the caller's again, and the communicator can only be
 * shrunk, restored or destroyed. */

/* Every rank gets the same bits. */
tutti_status_t tutti_allreduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, tutti_op_t op, tutti_request_t **request);

/* recv holds count * size. In place: send == recv + rank * count. */
tutti_status_t tutti_allgather(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, tutti_request_t **request);

/* Rank r's counts[r] elements land at recv + displs[r]. Ranks agree on counts; displs are each
 * rank's own, and may leave gaps but not overlap. In place: send == recv + displs[rank]. */
tutti_status_t tutti_allgatherv(tutti_comm_t *comm, const void *send, void *recv,
                                const size_t *counts, const size_t *displs, tutti_type_t type,
                                tutti_request_t **request);

/* send holds count * size. In place: recv == send + rank * count. */
tutti_status_t tutti_reduce_scatter(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                    tutti_type_t type, tutti_op_t op, tutti_request_t **request);

/* Rank r gets the reduction of the counts[r] elements at each rank's send + displs[r]. Ranks agree
 * on counts; displs are each rank's own. In place: recv == send + displs[rank]. */
tutti_status_t tutti_reduce_scatterv(tutti_comm_t *comm, const void *send, const size_t *counts,
                                     const size_t *displs, void *recv, tutti_type_t type,
                                     tutti_op_t op, tutti_request_t **request);

/* send is read on the root alone. */
tutti_status_t tutti_broadcast(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                               tutti_type_t type, int root, tutti_request_t **request);

/* recv is written on the root alone. */
tutti_status_t tutti_reduce(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, tutti_op_t op, int root, tutti_request_t **request);

/* The root's recv holds count * size. In place: send == recv + root * count. */
tutti_status_t tutti_gather(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, int root, tutti_request_t **request);

/* Rank r's count elements land at the root's recv + displs[r], and count equals the root's
 * counts[r]. Other ranks may pass NULL for both arrays. In place: send == recv + displs[root]. */
tutti_status_t tutti_gatherv(tutti_comm_t *comm, const void *send, size_t count, void *recv,
                             const size_t *counts, const size_t *displs, tutti_type_t type,
                             int root, tutti_request_t **request);

/* The root's send holds count * size. In place: recv == send + root * count. */
tutti_status_t tutti_scatter(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                             tutti_type_t type, int root, tutti_request_t **request);

/* Rank r gets the count elements at the root's send + displs[r], and count equals the root's
 * counts[r]. Other ranks may pass NULL for both arrays. In place: recv == send + displs[root]. */
tutti_status_t tutti_scatterv(tutti_comm_t *comm, const void *send, const size_t *counts,
                              const size_t *displs, void *recv, size_t count, tutti_type_t type,
                              int root, tutti_request_t **request);

/* Rank r gets the count elements at the root's send[r]. In place: recv == send[root]. */
tutti_status_t tutti_scatter_buffers(tutti_comm_t *comm, const void *const *send, void *recv,
                                     size_t count, tutti_type_t type, int root,
                                     tutti_request_t **request);

/* send and recv each hold count * size. In place, the call takes memory for a copy of send. */
tutti_status_t tutti_alltoall(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                              tutti_type_t type, tutti_request_t **request);

/* send_counts[r] here equals recv_counts[this rank] on rank r. In place, both sides have the same
 * counts and displs, and the call takes memory for a copy of send. */
tutti_status_t tutti_alltoallv(tutti_comm_t *comm, const void *send, const size_t *send_counts,
                               const size_t *send_displs, void *recv, const size_t *recv_counts,
                               const size_t *recv_displs, tutti_type_t type,
                               tutti_request_t **request);

/* Rank r gets the reduction of ranks 0 to r. AVG divides by r + 1. */
tutti_status_t tutti_scan(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                          tutti_type_t type, tutti_op_t op, tutti_request_t **request);

/* Rank r gets the reduction of ranks 0 to r - 1. Rank 0's recv is left as it was. */
tutti_status_t tutti_exscan(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                            tutti_type_t type, tutti_op_t op, tutti_request_t **request);

/* Rank r's data goes to rank destinations[r]. Every rank passes the same permutation. Out of place
 * only. */
tutti_status_t tutti_permute(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                             tutti_type_t type, const int *destinations, tutti_request_t **request);

tutti_status_t tutti_barrier(tutti_comm_t *comm, tutti_request_t **request);

/* For code on top of Tutti that finds its caller's arguments bad. Stands in for this rank's next
 * collective as one that was refused, so that ranks that entered theirs get an error with `reason`.
 * Returns TUTTI_ERR_INVALID. */
tutti_status_t tutti_comm_refuse(tutti_comm_t *comm, const char *reason);

/* Collective, for code on top of Tutti. Checks that all ranks pass the same `what` and `text`, of
 * any length. If not, every rank gets TUTTI_ERR_MISMATCH, and the communicator stays usable. The
 * error sets a rank that differs against one of the majority: "rank 2 has TEXT as WHAT", or, with
 * what == NULL, "rank 2 called TEXT". Ranks that agree pay one small allreduce, which is one
 * generation. */
tutti_status_t tutti_comm_agree(tutti_comm_t *comm, const char *what, const char *text);

/* ---- Send and receive ----
 *
 * A receive takes the oldest message from that peer with that tag (0 to TUTTI_MAX_TAG). Count and
 * type must equal the sender's. A send may wait for its receive; with TUTTI_SYNC_SEND=1 it always
 * does. A rank may send to itself. A send cannot be withdrawn. The timeout runs for a message from
 * the first wait, test or callback on its request. */

tutti_status_t tutti_send(tutti_comm_t *comm, const void *send, size_t count, tutti_type_t type,
                          int peer, int tag, tutti_request_t **request);
tutti_status_t tutti_recv(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type, int peer,
                          int tag, tutti_request_t **request);

#define TUTTI_ANY_PEER (-1)
#define TUTTI_ANY_TAG (-1)

/* What came. The caller sets struct_size, which becomes the number of bytes filled. */
typedef struct tutti_envelope {
    size_t struct_size;
    int peer;
    int tag;
    tutti_type_t type;
    size_t count;
} tutti_envelope_t;

/* Receives up to `count` elements, also from TUTTI_ANY_PEER or with TUTTI_ANY_TAG. The type must
 * equal the sender's. `envelope` may be NULL; it is filled when the receive ends. A sender's
 * messages keep their order, but only within each tag once its backlog is full. */
tutti_status_t tutti_recv_up_to(tutti_comm_t *comm, void *recv, size_t count, tutti_type_t type,
                                int peer, int tag, tutti_envelope_t *envelope,
                                tutti_request_t **request);

/* Describes the message that such a receive would take now, and leaves it. With found == NULL it
 * waits for one. `envelope` may be NULL. */
tutti_status_t tutti_probe(tutti_comm_t *comm, int peer, int tag, bool *found,
                           tutti_envelope_t *envelope);

/* For the request of a single receive. If no message has been matched with it yet, *cancelled is
 * true and the request is freed. Otherwise it must still be waited for. */
tutti_status_t tutti_cancel(tutti_request_t *request, bool *cancelled);

/* For the request of a single receive that may rightly wait for ever: no timeout or warning applies
 * to it. A fault still ends it. */
tutti_status_t tutti_make_standing(tutti_request_t *request);

typedef struct tutti_message {
    size_t struct_size;
    bool is_send;
    void *buffer; /* a send only reads it */
    size_t count;
    tutti_type_t type;
    int peer;
    int tag;
} tutti_message_t;

/* Starts all the messages before it waits for any, so their order cannot cause a deadlock. If one
 * is refused, none starts. */
tutti_status_t tutti_batch(tutti_comm_t *comm, const tutti_message_t *messages, size_t count,
                           tutti_request_t **request);

/* ---- Requests ---- */

/* Waits, frees the request and returns the operation's status. */
tutti_status_t tutti_wait(tutti_request_t *request);

/* Once *done is true, the request is freed and the status is the operation's. */
tutti_status_t tutti_test(tutti_request_t *request, bool *done);

/* Like tutti_test, after waiting up to `seconds`. Running out of them is no error. */
tutti_status_t tutti_wait_for(tutti_request_t *request, double seconds, bool *done);

/* Waits for each request that is not NULL, and sets it to NULL. Returns the first error. */
tutti_status_t tutti_wait_all(tutti_request_t **requests, size_t count);

/* Waits for one of them, sets it to NULL, and returns its status with its place in *index. If all
 * are NULL, *index is `count`. They may be of different communicators. */
tutti_status_t tutti_wait_any(tutti_request_t **requests, size_t count, size_t *index);

/* On failure, tutti_last_error() inside the callback says why. */
typedef void (*tutti_callback_fn)(tutti_status_t status, void *context);

/* Gives the request up: Tutti calls `callback` once when the operation ends, and frees the request.
 * The callback runs inside a Tutti call on this communicator (this one, perhaps) or on the progress
 * thread. It must not block, or call Tutti on any communicator: hand the news to a thread of your
 * own. */
tutti_status_t tutti_on_completion(tutti_request_t *request, tutti_callback_fn callback,
                                   void *context);

/* Advances the communicator's operations without waiting. */
tutti_status_t tutti_progress(tutti_comm_t *comm);

/* ---- Memory ---- */

/* Like malloc and free: from any thread, with or without a communicator. The memory is aligned to
 * 64 bytes and not zeroed. Peers on the host read it in place, on every communicator. tutti_free
 * takes NULL, and refuses any other pointer that is not allocated. */
tutti_status_t tutti_alloc(size_t bytes, void **memory);
tutti_status_t tutti_free(void *memory);
/* The bytes that may be used there, or 0 unless tutti_free would free it. */
size_t tutti_alloc_size(const void *memory);

/* Collective; ranks may ask for different sizes. Zeroed, registered host memory, aligned to 64
 * bytes, that peers read in place, on every communicator of the job. tutti_comm_destroy frees what
 * remains of this communicator's. */
tutti_status_t tutti_mem_alloc(tutti_comm_t *comm, size_t bytes, void **memory);

/* Collective. Refused for NULL, and while a window exposes the memory. After any error the memory
 * stays, for a later call or tutti_comm_destroy. */
tutti_status_t tutti_mem_free(tutti_comm_t *comm, void *memory);

/* Local. Registers the caller's writable memory with the network ahead of its use, for every
 * communicator of the job. Deregister it, with no operation on it in flight, before freeing it. */
tutti_status_t tutti_mem_register(tutti_comm_t *comm, void *memory, size_t bytes);
tutti_status_t tutti_mem_deregister(tutti_comm_t *comm, void *memory);

/* ---- One-sided windows ----
 *
 * Offsets are in bytes from the start of the peer's range, and are checked against its size. The
 * peer need not call Tutti for an access to end. Accesses in flight are not ordered with each
 * other. `request` works as in collectives. */

typedef struct tutti_window tutti_window_t;

/* Collective. Exposes this rank's range, which may be empty, with `notifies` counters on each rank
 * (0 to 1048576; ranks agree). Memory from tutti_mem_alloc is the fastest. */
tutti_status_t tutti_window_create(tutti_comm_t *comm, void *memory, size_t bytes, int notifies,
                                   tutti_window_t **window);

/* Collective. Refused for NULL, and while this rank has operations on the window in flight. After
 * any error the window stays, for a later call or tutti_comm_destroy. */
tutti_status_t tutti_window_destroy(tutti_window_t *window);

/* The size of a peer's range, and its address in this process: NULL unless it is mapped here.
 * Either output may be NULL. Safe from any thread. */
tutti_status_t tutti_window_query(const tutti_window_t *window, int peer, size_t *bytes,
                                  void **address);

tutti_status_t tutti_window_read(tutti_window_t *window, void *recv, size_t count,
                                 tutti_type_t type, int peer, size_t offset,
                                 tutti_request_t **request);

/* recv[i] = recv[i] op remote[i]. AVG is refused, and so is an offset that is no multiple of a
 * built-in type's size. */
tutti_status_t tutti_window_read_reduce(tutti_window_t *window, void *recv, size_t count,
                                        tutti_type_t type, tutti_op_t op, int peer, size_t offset,
                                        tutti_request_t **request);

/* Ends once the data is in the peer's memory. */
tutti_status_t tutti_window_write(tutti_window_t *window, const void *send, size_t count,
                                  tutti_type_t type, int peer, size_t offset,
                                  tutti_request_t **request);

/* Adds 1 to a counter of the peer, after every access to that peer that this rank has started on
 * the window has ended. */
tutti_status_t tutti_window_notify(tutti_window_t *window, int peer, int index,
                                   tutti_request_t **request);

/* Ends once it can take 1 from this rank's counter; a notify that came earlier counts. After
 * `timeout` seconds (0 takes the communicator's) it ends with TUTTI_ERR_TIMEOUT, which leaves the
 * communicator usable. */
tutti_status_t tutti_window_wait(tutti_window_t *window, int index, double timeout,
                                 tutti_request_t **request);

/* The same, for a counter that only `peer` notifies. If that rank destroys its communicator without
 * doing so, the wait ends with TUTTI_ERR_PEER_FAILED, as a receive would. */
tutti_status_t tutti_window_wait_from(tutti_window_t *window, int peer, int index, double timeout,
                                      tutti_request_t **request);

/* ---- Looking inside ---- */

typedef enum tutti_collective {
    TUTTI_ALLREDUCE = 0,
    TUTTI_ALLGATHER = 1,
    TUTTI_ALLGATHERV = 2,
    TUTTI_REDUCE_SCATTER = 3,
    TUTTI_REDUCE_SCATTERV = 4,
    TUTTI_BROADCAST = 5,
    TUTTI_REDUCE = 6,
    TUTTI_GATHER = 7,
    TUTTI_SCATTER = 8,
    TUTTI_ALLTOALL = 9,
    TUTTI_ALLTOALLV = 10,
    TUTTI_SCAN = 11,
    TUTTI_EXSCAN = 12,
    TUTTI_PERMUTE = 13,
    TUTTI_BARRIER = 14,
    TUTTI_GATHERV = 15,
    TUTTI_SCATTERV = 16,
    TUTTI_COLLECTIVE_LIMIT = 0x7fffffff
} tutti_collective_t;

typedef enum tutti_link {
    TUTTI_LINK_TAG = 0,
    TUTTI_LINK_READ = 1,
    TUTTI_LINK_MAPPED = 2,
    TUTTI_LINK_LIMIT = 0x7fffffff
} tutti_link_t;

/* The names that settings use; NULL for a value that is none. */
const char *tutti_collective_name(tutti_collective_t collective);
const char *tutti_link_name(tutti_link_t link);

/* A collective's algorithms, from index 0 up; NULL after the last. */
const char *tutti_algorithm_name(tutti_collective_t collective, int index);

/* Local. The algorithm that such a call would run. For a `v` variant, count is the largest one. op
 * is ignored where the collective has none. */
tutti_status_t tutti_comm_algorithm(tutti_comm_t *comm, tutti_collective_t collective, size_t count,
                                    tutti_type_t type, tutti_op_t op, const char **algorithm);

typedef struct tutti_peer_info {
    size_t struct_size;
    tutti_link_t link;   /* what collectives use to reach the peer */
    int host;            /* hosts are numbered from 0, by their lowest rank */
    bool has_endpoint;   /* whether this rank's job has made a UCX endpoint to it */
    uint64_t bytes_sent; /* by this rank's collectives so far */
    /* UCX's transports and devices on that endpoint, such as "rc_verbs/mlx5_0:1.0"; else "" */
    char transports[128];
} tutti_peer_info_t;

/* Local. Fills *info, whose struct_size the caller sets; it becomes the number of bytes filled. */
tutti_status_t tutti_comm_peer_info(tutti_comm_t *comm, int peer, tutti_peer_info_t *info);

/* From any thread. Stores the value in force of a setting such as "TUTTI_WARN_AFTER", in one
 * spelling however it was given: a time as "60s" or "off", a flag as "0" or "1", a size in bytes.
 * TUTTI_SECRET reads "(set)" or "". A capacity of TUTTI_MAX_SETTING_BYTES holds any value. */
tutti_status_t tutti_comm_setting(const tutti_comm_t *comm, const char *name, char *text,
                                  size_t capacity);

/* From any thread. Sets how long this rank's operations on this communicator, those in flight too,
 * wait for a live peer. INFINITY turns the limit off, and 0 takes TUTTI_TIMEOUT from the
 * environment. Parts do not inherit it. */
tutti_status_t tutti_comm_set_timeout(tutti_comm_t *comm, double seconds);

/* From any thread. Adds a span to the timeline that TUTTI_TRACE writes; does nothing without it.
 * Times are CLOCK_MONOTONIC seconds. `track` names the row. */
tutti_status_t tutti_trace_span(tutti_comm_t *comm, const char *track, const char *name,
                                double begin, double end);

/* From any thread. Adds the tail or the head of an arrow to that timeline, in the span that begins
 * (a tail) or ends (a head) at `time`. The two ends share an id, and may be on different ranks. */
tutti_status_t tutti_trace_arrow(tutti_comm_t *comm, const char *track, uint64_t id, bool is_head,
                                 double time);

#ifdef __cplusplus
}
#endif

#include <tutti/layers.h>

#endif
