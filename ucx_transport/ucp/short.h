/* A short message of the tag link, outside any transfer, while none runs with that peer. If a step
 * does not succeed, the next transfer in that direction must be the same message: it takes over
 * whatever has been started, and reports any trouble. */
#ifndef TT_TRANSPORT_UCP_SHORT_H
#define TT_TRANSPORT_UCP_SHORT_H

#include "ucx_transport/transport.h"
#include "ucx_transport/ucp/op.h"

/* Whether the message has left. */
bool tt_short_send(tt_transport_t *transport, int peer, const void *data, size_t bytes,
                   uint64_t signature);

/* Starts the receive, or gives NULL. */
const tt_op_t *tt_short_expect(tt_transport_t *transport, int peer, size_t bytes,
                               uint64_t signature);

/* Once that has ended. *data lasts until the transport's next call. */
bool tt_short_take(tt_transport_t *transport, int peer, uint64_t signature, const char **data);

#endif
