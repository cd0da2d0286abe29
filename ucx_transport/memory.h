/* Memory that the transport allocates for the user, or registers for them. */
#ifndef TT_TRANSPORT_MEMORY_H
#define TT_TRANSPORT_MEMORY_H

#include "ucx_transport/transport.h"

typedef struct tt_memory tt_memory_t;

/* Collective: all ranks succeed or none. On the mapped link, the ranks of a host share one segment.
 */
tutti_status_t tt_memory_allocate(tt_transport_t *transport, tt_exchange_t *exchange, size_t bytes,
                                  tt_memory_t **result);
tutti_status_t tt_memory_register(tt_transport_t *transport, void *data, size_t bytes);

/* The memory that begins at `data`, if the caller may release it now. */
tutti_status_t tt_memory_find(const tt_transport_t *transport, const void *data, bool allocated,
                              tt_memory_t **memory);
void tt_memory_release(tt_transport_t *transport, tt_memory_t *memory);

void *tt_memory_data(const tt_memory_t *memory);
/* The same on every rank for one allocation. */
uint64_t tt_memory_id(const tt_memory_t *memory);

#endif
