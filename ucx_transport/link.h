/* A link carries a communicator's data to one peer. Each of the three fills this table, and nothing
 * above it asks which one a peer has. */
#ifndef TT_TRANSPORT_LINK_H
#define TT_TRANSPORT_LINK_H

#include "ucx_transport/access.h"
#include "ucx_transport/am.h"

/* A transfer below this size may take the fast path. */
#define TT_SHORT_BYTES (2 * TT_KIB)

typedef struct {
    tutti_link_t name;
    size_t peer_bytes; /* of its own struct for a peer, which begins with a tt_peer_t */

    /* ---- A peer's life. Any of these may be NULL. ---- */

    void (*open)(tt_peer_t *peer); /* it may run under the job's lock */
    /* Stops using the caller's buffers, and gives back all that it holds. */
    void (*abandon)(tt_peer_t *peer);
    /* Whether all that was sent has left this process. */
    bool (*flush)(tt_peer_t *peer);
    /* As tt_transport_check_link. */
    tt_progress_t (*check)(tt_peer_t *peer);

    /* ---- Collectives. Each is repeated until it is done, and waits for the transfer's turn. ----
     */

    tt_advance_fn send;
    tt_advance_fn recv;

    /* The fast path moves a short transfer at once, while no other runs. These are NULL if the link
     * has none. If one does not succeed, the next transfer in that direction must be the same: it
     * takes over what was started, and reports any error. */
    bool (*fast_send)(tt_peer_t *peer, const void *data, size_t bytes, uint64_t signature);
    /* Polls up to `spins` times. The data that it returns lasts until fast_release. */
    const char *(*fast_recv)(tt_peer_t *peer, size_t bytes, uint64_t signature, unsigned spins);
    void (*fast_release)(tt_peer_t *peer);

    /* ---- Active messages ---- */

    /* Repeated until it is done with the message and its data. */
    tt_progress_t (*post)(tt_peer_t *peer, tt_am_t *am);
    /* Takes one of the link's own kinds. */
    tt_am_handler_fn hear;
    /* The largest payload that is better copied than offered, for a user's message. */
    size_t (*eager_limit)(tt_peer_t *peer);
    size_t am_bytes; /* the payload into which accesses are cut when they travel this way */

    /* ---- One-sided access ---- */

    /* Adds what the peer needs to read an exposure without this rank's help. May be NULL. */
    void (*describe)(tt_peer_t *peer, tt_exposure_t *exposure, tt_descriptor_t *descriptor);
    /* Repeated until it is done. It may leave the rest to tt_access_emulate. */
    tt_progress_t (*access)(tt_peer_t *peer, tt_access_t *access);
    /* Keeps a peer's memory mapped until `unpin`. Gives NULL if it cannot be. May be NULL. */
    char *(*pin)(tt_transport_t *transport, const tt_reference_t *reference);
    void (*unpin)(tt_transport_t *transport, const tt_reference_t *reference);
    /* After a store into such memory, for which the peer may be waiting. */
    void (*wake)(tt_peer_t *peer);
} tt_link_t;

extern const tt_link_t tt_mapped_link, tt_tag_link, tt_read_link;

/* Transfers with one peer take turns, in each direction. */
typedef struct {
    uint32_t issued;
    uint32_t serving;
} tt_turns_t;

/* How the user's messages to and from a peer are held back; see message_flow.c. */
typedef struct {
    uint64_t sent, credited;   /* costs, in all, of messages to the peer */
    uint64_t taken, announced; /* and of those from it */
    bool stalled, peer_stalled;
    size_t any_tag_wants;
    TAILQ_HEAD(, tt_message) blocked;
    LIST_HEAD(, tt_bin) wanted;
} tt_flow_t;

/* Made when a communicator first has to do with a rank. */
struct tt_peer {
    const tt_link_t *link;
    tt_transport_t *transport;
    int rank;
    int job_rank;
    uint32_t address; /* by which the peer knows this rank of this communicator */
    tt_turns_t sends, receives;
    uint64_t bytes_sent;

    SLIST_ENTRY(tt_peer) open_link;
    LIST_ENTRY(tt_peer) busy_link;
    bool is_busy;
    tt_am_queue_t ams;
    tt_access_queue_t accesses;
    tt_flow_t flow;
};

/* NULL if it cannot be opened; see tt_transport_error. */
tt_peer_t *tt_transport_peer(tt_transport_t *transport, int rank);

#endif
