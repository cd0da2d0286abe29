/* UCX, as the rest of the transport sees it. */
#ifndef TT_TRANSPORT_UCP_UCP_H
#define TT_TRANSPORT_UCP_UCP_H

#include "ucx_transport/devices/devices.h"
#include "ucx_transport/state.h"
#include "ucx_transport/ucp/options.h"

/* ---- The job's workers, one for each rail. A job may have none. ---- */

/* Bytes a second of this host's interfaces for TCP, or 0. Refuses a bad TUTTI_RAILS. */
tutti_status_t tt_rails_rate(const tt_settings_t *settings, const char *devices, double *rate);

/* Collective. They must be destroyed even if this fails. */
tutti_status_t tt_rails_create(tt_job_transport_t *job, const tt_ucx_selection_t *selection,
                               const tt_rdma_summary_t *rdma, tt_exchange_t *exchange);

/* The two steps of their end. */
void tt_rails_disconnect(tt_job_transport_t *job);
void tt_rails_destroy(tt_job_transport_t *job);

/* As tt_job_transport_flush and tt_job_transport_arm. */
bool tt_rails_flush(tt_job_transport_t *job);
bool tt_rails_arm(tt_job_transport_t *job, int *fd);

/* A bit for each rail on which the link to one of those ranks has failed. */
uint64_t tt_rails_broken(tt_job_transport_t *job, const int *job_ranks, int size);
/* Remembers what other ranks have found, for the communicators that are made later. */
void tt_rails_give_up(tt_job_transport_t *job, const int *job_ranks, int size, uint64_t broken);
/* Fills has_endpoint and transports, which start as zeroes. */
void tt_rails_describe(tt_job_transport_t *job, int job_rank, tutti_peer_info_t *info);

/* These four are called with the job's lock. */
bool tt_rails_poll(tt_job_transport_t *job);
void tt_rails_settle(tt_job_transport_t *job); /* polls until nothing happens, within a bound */
/* Drops the tagged messages that wait for those addresses. */
void tt_rails_drain(tt_job_transport_t *job, const tt_range_t *addresses);
void tt_worker_release_retired(tt_worker_t *worker, tt_address_range_t *address);

/* ---- Registered memory. A handle is counted, and every function allows NULL for one. ---- */

/* Gives a NULL handle if the job uses no RDMA. */
tutti_status_t tt_memh_register(tt_job_transport_t *job, void *data, size_t bytes,
                                tt_memh_t **memh);
tt_memh_t *tt_memh_share(tt_memh_t *memh); /* called with the job's lock */
void tt_memh_release(tt_job_transport_t *job, tt_memh_t *memh);
/* Releases it only once no peer can still be trying to read it. */
void tt_memh_retire(tt_transport_t *transport, tt_memh_t *memh);
/* Adds its remote key. If that is too long, peers use active messages instead. */
void tt_memh_describe(tt_job_transport_t *job, tt_memh_t *memh, tt_descriptor_t *descriptor);

#endif
