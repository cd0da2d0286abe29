/* Words for what can break a link. */
#include <stdarg.h>
#include <stdio.h>

#include "ucx_transport/state.h"

tt_progress_t tt_failed(tt_transport_t *transport, tutti_status_t status, int peer,
                        const char *format, ...)
{
    va_list values;

    transport->error.status = status;
    transport->error.peer = peer;
    va_start(values, format);
    vsnprintf(transport->error.text, sizeof transport->error.text, format, values);
    va_end(values);
    return TT_FAILED;
}

tt_progress_t tt_failed_here(tt_transport_t *transport, tutti_status_t status)
{
    int rank = transport->params.rank;

    return tt_failed(transport, status, rank, "rank %d: %s", rank, tutti_last_error());
}

tt_progress_t tt_failed_signature(tt_transport_t *transport, int peer)
{
    return tt_failed(transport, TUTTI_ERR_MISMATCH, peer,
                     "rank %d sent rank %d data for another call or count than it expected; check "
                     "that their counts agree",
                     peer, transport->params.rank);
}

tt_progress_t tt_failed_op(tt_transport_t *transport, int peer, const tt_op_t *op)
{
    int rank = transport->params.rank;

    if (op->status == UCS_ERR_MESSAGE_TRUNCATED)
        return tt_failed_signature(transport, peer);
    if (op->status == UCS_ERR_NO_MEMORY)
        return tt_failed_here(transport, tt_no_memory("a UCX operation"));
    if (op->status == UCS_ERR_UNREACHABLE)
        return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer,
                         "rank %d has no UCX transport to rank %d; check UCX_TLS and "
                         "UCX_NET_DEVICES on both",
                         rank, peer);
    return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer,
                     "the link from rank %d to rank %d broke: %s", rank, peer,
                     ucs_status_string(op->status));
}

const tt_error_t *tt_transport_error(const tt_transport_t *transport)
{
    return &transport->error;
}
