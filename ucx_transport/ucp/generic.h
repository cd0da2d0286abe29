/* A UCX datatype that UCX can only copy, piece by piece, and so never pins. */
#ifndef TT_TRANSPORT_UCP_GENERIC_H
#define TT_TRANSPORT_UCP_GENERIC_H

#include "ucx_transport/ucp/worker.h"

/* Makes `param` name that datatype. The buffer to give UCX is then `op`, which leads to `data`.
 * False if memory has run out. */
bool tt_copied_describe(tt_op_t *op, const void *data, size_t bytes, ucp_request_param_t *param);

#endif
