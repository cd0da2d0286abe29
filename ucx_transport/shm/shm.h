/* Shared memory between the ranks of a host, as the rest of the transport sees it. */
#ifndef TT_TRANSPORT_SHM_SHM_H
#define TT_TRANSPORT_SHM_SHM_H

#include "ucx_transport/state.h"

/* What a rank tells the others on its host. */
typedef struct {
    uint64_t doorbell;
    uint64_t doorbell_address; /* reading it through the kernel proves that that works */
    uint64_t mailbox;
    uint64_t cookie;
    int64_t pid;
} tt_host_contact_t;

/* A piece of the host's shared memory, mapped here. */
typedef struct {
    uint64_t offset;
    size_t bytes;
    char *base; /* its first TT_EXTENT_HEADER_BYTES are not the user's */
} tt_extent_t;

#define TT_EXTENT_HEADER_BYTES ((size_t)2 * TT_CACHE_LINE)

/* ---- The job's part, in the order in which it is set up ---- */

/* *result may be set, and must then be destroyed, even if this fails. */
tutti_status_t tt_host_create(tt_job_transport_t *job, tt_host_contact_t *contact,
                              tt_host_t **result);
/* For each rank of this host, in rising order. */
void tt_host_add(tt_host_t *host, int job_rank, const tt_host_contact_t *contact);
/* Collective over the job. A rank that cannot map the memory only gives a warning. */
tutti_status_t tt_host_share(tt_host_t *host, tt_exchange_t *exchange, bool is_allowed,
                             bool *is_mapped);
bool tt_host_probe_kernel_copy(const tt_host_t *host);
void tt_host_allow_kernel_copy(tt_host_t *host, bool allowed);
/* Collective over the job. Sets job->domains, unless they cannot matter. */
tutti_status_t tt_host_find_domains(tt_host_t *host, tt_exchange_t *exchange);
void tt_host_destroy(tt_host_t *host);

/* Called with the job's lock. Takes in active messages, and returns whether there were any. */
bool tt_host_poll(tt_host_t *host);
void tt_host_expect_ring(tt_host_t *host);

/* Zeroed memory, whose pages go back to the system once `holders` ranks have released it. */
tutti_status_t tt_host_create_extent(tt_host_t *host, size_t bytes, int holders,
                                     tt_extent_t *extent);
void tt_host_release_extent(tt_host_t *host, tt_extent_t *extent);

/* After mmap has failed. */
tutti_status_t tt_mapping_failure(size_t bytes);

/* ---- A communicator's part ---- */

/* Sets transport->channels. The host's lowest rank makes the memory, and says where it is. */
tutti_status_t tt_channels_create(tt_transport_t *transport, uint64_t *offset);
tutti_status_t tt_channels_attach(tt_transport_t *transport, const tt_transport_address_t *all);
void tt_channels_expect_ring(tt_channels_t *channels);
void tt_channels_abandon(tt_channels_t *channels);
void tt_channels_destroy(tt_channels_t *channels);

#endif
