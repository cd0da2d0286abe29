/* PMI-1, as MPICH's mpiexec speaks it: lines of "cmd=... key=value" on an inherited socket. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <nettle/base16.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "bootstrap/launcher.h"
#include "util/parse.h"
#include "util/system.h"

#define LINE_BYTES 1024
#define HEX_BYTES BASE16_ENCODE_LENGTH(sizeof(tt_unique_id_t))

typedef struct {
    int fd;
    double deadline;
    char reply[LINE_BYTES];
    char store[257];
} pmi_t;

static tutti_status_t read_reply(pmi_t *pmi)
{
    for (size_t length = 0; length < sizeof pmi->reply;) {
        ssize_t got = recv(pmi->fd, pmi->reply + length, 1, MSG_DONTWAIT);

        if (got == 0)
            return tt_fail(TUTTI_ERR_PEER_FAILED, "mpiexec closed its PMI connection");
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return tt_fail_errno("cannot read from PMI_FD=%d", pmi->fd);
        if (got < 0 && tt_run_time() > pmi->deadline)
            return tt_fail(
                TUTTI_ERR_TIMEOUT,
                "timed out waiting for mpiexec: not every rank has called tutti_comm_create");
        if (got < 0) {
            poll(&(struct pollfd){.fd = pmi->fd, .events = POLLIN}, 1, 100);
        } else if (pmi->reply[length++] == '\n') {
            pmi->reply[length - 1] = '\0';
            return TUTTI_OK;
        }
    }
    return tt_fail(TUTTI_ERR_SYSTEM, "mpiexec sent a PMI line of over %d bytes", LINE_BYTES);
}

/* Gives "" for a key that the reply lacks. */
static const char *field(const pmi_t *pmi, const char *spaced_key, size_t *length)
{
    const char *found = strstr(pmi->reply, spaced_key);
    const char *value = found ? found + strlen(spaced_key) : "";

    *length = strcspn(value, " ");
    return value;
}

TT_PRINTF(2, 3) static tutti_status_t ask(pmi_t *pmi, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list values;

    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);

    size_t length = strlen(line);
    if (send(pmi->fd, line, length, MSG_NOSIGNAL) != (ssize_t)length)
        return tt_fail_errno("cannot write to PMI_FD=%d", pmi->fd);
    TT_TRY(read_reply(pmi));

    const char *code = field(pmi, " rc=", &length);
    if (length > 0 && *code != '0')
        return tt_fail(TUTTI_ERR_SYSTEM, "mpiexec refused a PMI request: %.300s", pmi->reply);
    return TUTTI_OK;
}

static tutti_status_t put(pmi_t *pmi, const tt_id_exchange_t *exchange)
{
    char hex[HEX_BYTES + 1] = "";

    if (exchange->rank > 0)
        return ask(pmi, "cmd=put kvsname=%s key=tutti-%d value=%" PRIx64 "\n", pmi->store,
                   exchange->rank, exchange->netns);
    base16_encode_update(hex, sizeof exchange->unique_id, (const uint8_t *)&exchange->unique_id);
    return ask(pmi, "cmd=put kvsname=%s key=tutti-0 value=%s\n", pmi->store, hex);
}

static tutti_status_t get(pmi_t *pmi, tt_id_exchange_t *exchange)
{
    struct base16_decode_ctx decoder;
    size_t length;

    for (int rank = 1; exchange->rank == 0 && rank < exchange->size && !exchange->spans_hosts;
         rank++) {
        TT_TRY(ask(pmi, "cmd=get kvsname=%s key=tutti-%d\n", pmi->store, rank));
        exchange->spans_hosts =
            strtoull(field(pmi, " value=", &length), NULL, 16) != exchange->netns;
    }
    if (exchange->rank == 0)
        return TUTTI_OK;
    TT_TRY(ask(pmi, "cmd=get kvsname=%s key=tutti-0\n", pmi->store));

    const char *hex = field(pmi, " value=", &length);
    base16_decode_init(&decoder);
    if (length != HEX_BYTES ||
        !base16_decode_update(&decoder, &length, (uint8_t *)&exchange->unique_id, HEX_BYTES, hex))
        return tt_fail(TUTTI_ERR_SYSTEM, "mpiexec returned a garbled value from rank 0");
    return TUTTI_OK;
}

/* mpiexec ends the job if a process that has begun PMI exits without finalizing it. */
tutti_status_t tt_pmi_exchange_id(tt_id_exchange_t *exchange)
{
    pmi_t pmi = {.deadline = tt_run_time() + exchange->timeout};
    const char *fd = getenv("PMI_FD");
    size_t length;

    if (!fd || !tt_parse_int(fd, 0, INT_MAX, &pmi.fd))
        return tt_fail(TUTTI_ERR_INVALID, "PMI_FD is no descriptor");
    TT_TRY(ask(&pmi, "cmd=init pmi_version=1 pmi_subversion=1\n"));
    TT_TRY(ask(&pmi, "cmd=get_my_kvsname\n"));

    const char *store = field(&pmi, " kvsname=", &length);
    snprintf(pmi.store, sizeof pmi.store, "%.*s", (int)length, store);
    TT_TRY(put(&pmi, exchange));
    TT_TRY(ask(&pmi, "cmd=barrier_in\n"));
    TT_TRY(get(&pmi, exchange));
    return ask(&pmi, "cmd=finalize\n");
}
