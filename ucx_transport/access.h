/* One-sided access, and the one rendezvous that is built on it. The owner exposes a range and sends
 * its descriptor. The peer reads or writes the range in the best way that its link has: through a
 * mapping, the kernel or RDMA, and failing those with active messages. For a large message or a
 * piece of a transfer, the reader then acknowledges, and the owner withdraws the exposure. */
#ifndef TT_TRANSPORT_ACCESS_H
#define TT_TRANSPORT_ACCESS_H

#include "ucx_transport/am.h"
#include "util/map.h"

#define TT_RKEY_BYTES 1000

/* Accesses to one peer that are in flight at once. The others wait in order. */
#define TT_ACCESS_SLOTS 4

/* Memory that is registered with UCX. */
typedef struct tt_memh tt_memh_t;

/* Where a range lies, for a process on the same host. */
typedef struct {
    uint64_t extent; /* its place in the host's shared memory, or 0 if it is not there */
    uint64_t extent_bytes;
    uint64_t address; /* an offset in that extent, or else an address in the owner's process */
    uint64_t bytes;
} tt_reference_t;

typedef struct {
    uint64_t id;
    uint64_t address;
    tt_reference_t reference;
    uint64_t rkey_bytes;      /* 0 unless RDMA reaches it */
    char rkey[TT_RKEY_BYTES]; /* only rkey_bytes of it travel */
} tt_descriptor_t;

static inline size_t tt_descriptor_bytes(const tt_descriptor_t *descriptor)
{
    return offsetof(tt_descriptor_t, rkey) + descriptor->rkey_bytes;
}

typedef struct tt_exposure {
    /* The caller fills these. */
    char *data;
    size_t bytes;
    bool is_writable;
    tt_completion_t *completion; /* may be NULL; it only learns of progress */
    void (*on_read)(tt_peer_t *reader, struct tt_exposure *exposure); /* after the withdrawal */

    tt_range_t id; /* its length is 0 unless the range is exposed */
    tt_memh_t *memh;
    void *descriptor; /* NULL, or a copy from malloc that the withdrawal frees */
} tt_exposure_t;

/* `peer` is the one rank that will read it, or NULL for a window. False if memory has run out. */
bool tt_expose(tt_transport_t *transport, tt_peer_t *peer, tt_exposure_t *exposure,
               tt_descriptor_t *descriptor);
void tt_withdraw(tt_transport_t *transport, tt_exposure_t *exposure);
void tt_withdraw_all(tt_transport_t *transport);

typedef struct tt_access {
    /* The caller fills these, and keeps the range within the descriptor's. */
    const tt_descriptor_t *remote; /* NULL for a marker, which ends once all before it have */
    size_t offset;
    size_t bytes;
    tt_transfer_t *local; /* its next `bytes` are read, filled or reduced into */
    bool is_write;
    bool acknowledges;           /* it ends a rendezvous */
    tt_completion_t *completion; /* may be NULL; it only learns of progress */
    void (*on_end)(tt_peer_t *peer, struct tt_access *access);

    STAILQ_ENTRY(tt_access) link;
    int slot;
    bool is_emulated;
    size_t requested;
    size_t finished;
} tt_access_t;

typedef struct {
    STAILQ_HEAD(, tt_access) waiting;
    tt_access_t *slots[TT_ACCESS_SLOTS];
    int active;
    STAILQ_HEAD(, tt_access) notifies; /* sent, but not yet acknowledged */
    int notify_count;
} tt_access_queue_t;

/* Queues it. tt_transport_push then advances it. */
void tt_access_start(tt_peer_t *peer, tt_access_t *access);

/* Returns whether anything moved. */
bool tt_access_push(tt_peer_t *peer);

/* For links: moves what is left of an access with active messages, which the target serves. */
tt_progress_t tt_access_emulate(tt_peer_t *peer, tt_access_t *access);

void tt_access_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                    size_t bytes);
void tt_exposure_hear(tt_peer_t *peer, const tt_am_header_t *header, const void *payload,
                      size_t bytes);

#endif
