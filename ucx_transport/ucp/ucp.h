/* UCX, as the rest of the transport sees it. */
#ifndef TT_TRANSPORT_UCP_UCP_H
#define TT_TRANSPORT_UCP_UCP_H

#include "ucx_transport/devices/devices.h"
#include "ucx_transport/state.h"

/* Whether UCX_TLS lets ranks share memory, read each other's through the kernel, and use RDMA. */
bool tt_ucx_allows_shared_memory(void);
bool tt_ucx_allows_kernel_copy(void);
bool tt_ucx_allows_rdma(void);

/* ---- The job's worker ---- */

/* Collective. *result may be set, and must then be destroyed, even if this fails. */
tutti_status_t tt_worker_create(tt_job_transport_t *job, const tt_rdma_summary_t *rdma,
                                tt_exchange_t *exchange, tt_worker_t **result);

/* The two steps of its end. NULL is allowed. */
void tt_worker_disconnect(tt_worker_t *worker);
void tt_worker_destroy(tt_worker_t *worker);

/* As tt_job_transport_flush and tt_job_transport_arm. */
bool tt_worker_flush(tt_worker_t *worker);
bool tt_worker_arm(tt_worker_t *worker, int *fd);
bool tt_worker_has_endpoint(tt_job_transport_t *job, int job_rank);

/* These four are called with the job's lock. */
bool tt_worker_poll(tt_worker_t *worker);
void tt_worker_settle(tt_worker_t *worker); /* polls until nothing happens, within a bound */
/* Drops the tagged messages that wait for those addresses. */
void tt_worker_drain(tt_worker_t *worker, const tt_range_t *addresses);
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
