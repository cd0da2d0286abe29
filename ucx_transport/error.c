/* Words for what can break a link. */
#include <stdarg.h>
#include <stdio.h>

#include "ucx_transport/state.h"
#include "util/c_locale.h"

tt_who_t tt_who_is(const tt_transport_t *transport, int rank)
{
    return transport->params.who(transport->params.context, rank);
}

tt_who_t tt_who_am_i(const tt_transport_t *transport)
{
    return tt_who_is(transport, transport->params.rank);
}

tt_progress_t tt_failed(tt_transport_t *transport, tutti_status_t status, int peer,
                        const char *format, ...)
{
    va_list values;

    if (transport->has_failed)
        return TT_FAILED;
    transport->has_failed = transport->must_report = true;
    transport->error.status = status;
    transport->error.peer = peer;
    va_start(values, format);
    tt_vformat(transport->error.text, sizeof transport->error.text, format, values);
    va_end(values);
    return TT_FAILED;
}

tt_progress_t tt_failed_here(tt_transport_t *transport, tutti_status_t status)
{
    return tt_failed(transport, status, transport->params.rank, "%s: %s",
                     tt_who_am_i(transport).text, tutti_last_error());
}

tt_progress_t tt_failed_signature(tt_transport_t *transport, int peer)
{
    return tt_failed(transport, TUTTI_ERR_MISMATCH, peer,
                     "%s sent %s data for another call or count than it expected; check that their "
                     "counts agree",
                     tt_who_is(transport, peer).text, tt_who_am_i(transport).text);
}

const tt_transport_error_t *tt_transport_error(const tt_transport_t *transport)
{
    return &transport->error;
}
