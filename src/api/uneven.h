/* What the even collectives take from uneven.c. */
#ifndef TT_API_UNEVEN_H
#define TT_API_UNEVEN_H

#include <tutti.h>

tutti_status_t tt_alltoall_in_place(tutti_comm_t *comm, void *buffer, size_t count,
                                    tutti_type_t type, tutti_request_t **request);

#endif
