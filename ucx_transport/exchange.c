/* Patterns of the collective exchanges that set things up. */
#include <stdio.h>
#include <stdlib.h>

#include "ucx_transport/state.h"

tutti_status_t tt_exchange_uneven(tt_exchange_t *exchange, int size, const void *mine, size_t bytes,
                                  char **all, size_t *stride)
{
    uint64_t length = bytes;
    uint64_t *lengths = malloc((size_t)size * sizeof *lengths);

    *all = NULL;
    *stride = sizeof(uint64_t);
    if (!lengths)
        return tt_no_memory("an exchange between the ranks");
    tutti_status_t status = exchange->allgather(exchange->context, &length, sizeof length, lengths);
    for (int r = 0; status == TUTTI_OK && r < size; r++)
        *stride = tt_max(*stride, tt_round_up(lengths[r], sizeof(uint64_t)));
    free(lengths);
    TT_TRY(status);

    *all = calloc((size_t)size + 1, *stride);
    if (!*all)
        return tt_no_memory("an exchange between the ranks");
    char *padded = *all + (size_t)size * *stride;
    if (bytes)
        memcpy(padded, mine, bytes);
    return exchange->allgather(exchange->context, padded, *stride, *all);
}

tutti_status_t tt_exchange_verdict(const tt_transport_t *transport, tt_exchange_t *exchange,
                                   tutti_status_t status)
{
    int size = transport->params.size;
    char verdict[1 + 512] = {(char)status};
    size_t stride;
    char *all;

    if (status != TUTTI_OK)
        snprintf(verdict + 1, sizeof verdict - 1, "%s", tutti_last_error());
    status = tt_exchange_uneven(exchange, size, verdict, 2 + strlen(verdict + 1), &all, &stride);
    for (int r = 0; status == TUTTI_OK && r < size; r++) {
        const char *theirs = all + (size_t)r * stride;

        exchange->failure_agreed = theirs[0] != TUTTI_OK;
        if (exchange->failure_agreed)
            status = tt_fail(theirs[0], "%s: %s", tt_who_is(transport, r).text, theirs + 1);
    }
    free(all);
    return status;
}
