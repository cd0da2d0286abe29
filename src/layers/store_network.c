/* A handle's connection to the registry's host. The host's own handle has one too. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/store_server.h"
#include "util/system.h"

/* Destroying a group waits no longer for the host; the request stays on its way. */
#define DROP_SECONDS 1.0
/* How long one of several addresses may keep the others waiting. */
#define DIAL_SECONDS 5.0

typedef struct {
    tt_store_t store;
    tt_store_server_t *server;
    tt_connection_t connection;
    tt_poll_t set;
    int replies_due;
    double timeout;
    char address[TT_TEXT_BYTES];
} network_t;

/* Returns false if the connection has ended or the time is up. */
static bool advance(network_t *network, double deadline)
{
    double left = deadline - tt_run_time();

    if (tt_connection_has_ended(&network->connection) || left <= 0)
        return false;
    tt_connection_watch(&network->connection, &network->set);
    tt_poll_wait(&network->set, fmin(left, TT_LONGEST_SLEEP));
    tt_connection_serve(&network->connection, &network->set);

    bool starved = network->set.out_of_memory;
    network->set.out_of_memory = false;
    return !starved;
}

/* Skips the replies to requests that were given up. */
static bool exchange(network_t *network, unsigned type, tt_key_t key, tt_entry_t entry,
                     double seconds, tt_frame_t *reply)
{
    double deadline = tt_run_time() + seconds;

    tt_connection_send(&network->connection, type, &key, sizeof key, entry.data, entry.bytes);
    tt_connection_flush(&network->connection);
    network->replies_due++;
    do {
        while (tt_connection_receive(&network->connection, reply))
            if (--network->replies_due == 0)
                return true;
    } while (advance(network, deadline));
    return false;
}

static tutti_status_t request(network_t *network, unsigned type, tt_key_t key, tt_entry_t entry,
                              tt_frame_t *reply)
{
    double deadline = tt_run_time() + network->timeout;

    if (exchange(network, type, key, entry, network->timeout, reply))
        return reply->type == TT_STORE_NO_MEMORY ? tt_no_memory("an entry on the registry's host")
                                                 : TUTTI_OK;
    if (network->connection.state == TT_CONNECTION_STARVED)
        return tt_connection_starvation(&network->connection);
    if (tt_connection_has_ended(&network->connection))
        return tt_fail(TUTTI_ERR_PEER_FAILED,
                       "the host of the registry at %s has closed it or died; groups that have "
                       "formed go on, and new ones need a new handle",
                       network->address);
    if (tt_run_time() < deadline)
        return tt_no_memory("a request to the registry");
    return tt_fail(TUTTI_ERR_TIMEOUT, "the host of the registry at %s did not answer within %g s",
                   network->address, network->timeout);
}

static tutti_status_t put(tt_store_t *store, tt_key_t key, const void *data, size_t bytes,
                          bool *taken)
{
    tt_frame_t reply;

    TT_TRY(
        request((network_t *)store, TT_STORE_PUT, key, (tt_entry_t){(void *)data, bytes}, &reply));
    *taken = reply.type == TT_STORE_FOUND;
    return TUTTI_OK;
}

static tutti_status_t get(tt_store_t *store, tt_key_t key, tt_entry_t *entry)
{
    tt_frame_t reply;

    *entry = (tt_entry_t){NULL, 0};
    TT_TRY(request((network_t *)store, TT_STORE_GET, key, *entry, &reply));
    if (reply.bytes == 0)
        return TUTTI_OK;
    entry->data = malloc(reply.bytes);
    if (!entry->data)
        return tt_no_memory("a registry entry");
    entry->bytes = reply.bytes;
    memcpy(entry->data, reply.body, reply.bytes);
    return TUTTI_OK;
}

static void drop(tt_store_t *store, tt_key_t key)
{
    tt_frame_t reply;

    exchange((network_t *)store, TT_STORE_DROP, key, (tt_entry_t){NULL, 0}, DROP_SECONDS, &reply);
}

static void close_network(tt_store_t *store)
{
    network_t *network = (network_t *)store;

    tt_connection_close(&network->connection);
    tt_poll_free(&network->set);
    tt_store_server_stop(network->server);
    free(network);
}

/* TUTTI_OK unless dialling again is of no use. */
static tutti_status_t check_refusal(const network_t *network)
{
    switch (network->connection.state) {
    case TT_CONNECTION_STARVED:
        return tt_connection_starvation(&network->connection);
    case TT_CONNECTION_OTHER_SECRET:
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "the host of the registry at %s has another TUTTI_SECRET", network->address);
    case TT_CONNECTION_OTHER_VERSION:
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "the host of the registry at %s runs another version of Tutti",
                       network->address);
    case TT_CONNECTION_FOREIGN:
    case TT_CONNECTION_OTHER_JOB:
        return tt_fail(TUTTI_ERR_MISMATCH, "what listens at %s is no registry", network->address);
    default:
        return TUTTI_OK;
    }
}

static tutti_status_t dial(network_t *network, const tt_ip_list_t *ips, int port,
                           const tt_auth_t *auth)
{
    tt_connection_t *connection = &network->connection;
    double since = tt_run_time(), deadline = since + network->timeout;

    do {
        for (int i = 0; i < ips->count; i++) {
            double limit = fmin(deadline, tt_run_time() + DIAL_SECONDS);

            tt_connection_close(connection);
            tt_connection_dial(connection, &(tt_address_t){.ip = ips->ips[i], .port = port}, auth,
                               0);
            while (connection->state != TT_CONNECTION_OPEN && advance(network, limit))
                continue;
            if (connection->state == TT_CONNECTION_OPEN)
                return TUTTI_OK;
            TT_TRY(check_refusal(network));
        }
    } while (tt_try_again(since, network->timeout));
    return tt_fail(TUTTI_ERR_TIMEOUT,
                   "nobody hosted the registry at %s within %g s; one opener must set `host`",
                   network->address, network->timeout);
}

static tutti_status_t reach_host(network_t *network, bool host, const char *secret)
{
    tt_auth_t auth = tt_auth_make("registry of named groups", secret);
    char name[256];
    tt_ip_list_t ips;
    int port;

    TT_TRY(tt_split_address(network->address, name, sizeof name, &port));
    TT_TRY(tt_resolve(name, &ips));
    if (host)
        TT_TRY(tt_store_server_start(network->address, &ips, port, &auth, &network->server));
    return dial(network, &ips, port, &auth);
}

tutti_status_t tt_network_store_open(const char *address, bool host, const tt_settings_t *settings,
                                     tt_store_t **store)
{
    network_t *network = calloc(1, sizeof *network);

    if (!network)
        return tt_no_memory("a registry");
    network->store = (tt_store_t){put, get, drop, close_network};
    network->timeout = settings->timeout;
    snprintf(network->address, sizeof network->address, "%s", address);

    tutti_status_t status = reach_host(network, host, settings->secret);
    if (status == TUTTI_OK)
        *store = &network->store;
    else
        close_network(&network->store);
    return status;
}
