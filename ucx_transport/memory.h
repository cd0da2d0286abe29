/* Memory that the transport allocates for the user, or registers for them. It belongs to one
 * communicator, and serves all those of the job. */
#ifndef TT_TRANSPORT_MEMORY_H
#define TT_TRANSPORT_MEMORY_H

#include "ucx_transport/access.h"

typedef struct tt_memory tt_memory_t;

/* Collective: all ranks succeed or none. With the mapped link, it lies in the host's shared memory.
 */
tutti_status_t tt_memory_allocate(tt_transport_t *transport, tt_exchange_t *exchange, size_t bytes,
                                  tt_memory_t **result);
tutti_status_t tt_memory_register(tt_transport_t *transport, void *data, size_t bytes);

/* The communicator's memory that begins at `data`, if the caller may release it now. */
tutti_status_t tt_memory_find(tt_transport_t *transport, const void *data, bool allocated,
                              tt_memory_t **memory);
void tt_memory_release(tt_transport_t *transport, tt_memory_t *memory);
void tt_memory_release_all(tt_transport_t *transport);
void *tt_memory_data(const tt_memory_t *memory);

/* The same on every rank for one allocation. */
uint64_t tt_memory_id(const tt_memory_t *memory);

/* ---- For the rest of the transport ---- */

tt_reference_t tt_memory_reference(tt_transport_t *transport, const void *data, size_t bytes);

/* The registration that holds the range, or NULL. The caller releases it. */
tt_memh_t *tt_memory_memh(tt_transport_t *transport, const void *data, size_t bytes);

/* A window keeps the memory that it exposes, if that is Tutti's, from being freed. */
tt_memory_t *tt_memory_hold(tt_transport_t *transport, const void *data, size_t bytes);
void tt_memory_let_go(tt_job_transport_t *job, tt_memory_t *memory);

#endif
