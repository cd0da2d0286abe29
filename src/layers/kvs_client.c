/* A handle's connection to the registry's host. The host's own handle has one too. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/kvs_server.h"
#include "layers/waiting.h"
#include "util/system.h"

/* How long a drop waits for its reply. A host that is slower still carries it out. */
#define DROP_SECONDS 1.0
/* How long one of several addresses may keep the others waiting. */
#define DIAL_SECONDS 5.0

typedef struct {
    tt_kvs_t kvs;
    tt_kvs_server_t *server;
    tt_connection_t connection;
    tt_poll_t set;
    int replies_due;
    tt_settings_t settings;
    char address[TT_TEXT_BYTES];
} kvs_client_t;

/* Returns false if the connection has ended, or the time or the memory has run out. */
static bool advance(kvs_client_t *client, tt_waiting_t *waiting)
{
    if (tt_connection_has_ended(&client->connection) ||
        !tt_waiting_goes_on(waiting, "the host of the registry at %s", client->address))
        return false;
    tt_connection_watch(&client->connection, &client->set);
    tt_poll_wait(&client->set,
                 fmin(waiting->timeout - tt_waiting_seconds(waiting), TT_LONGEST_SLEEP));
    tt_connection_serve(&client->connection, &client->set);

    bool starved = client->set.out_of_memory;
    client->set.out_of_memory = false;
    return !starved;
}

static tt_waiting_t begin_waiting(const kvs_client_t *client, double timeout)
{
    return tt_waiting_begin(&client->settings, -1, NULL, timeout);
}

/* Skips the replies to requests that were given up. */
static bool exchange(kvs_client_t *client, unsigned type, tt_kvs_key_t key, tt_kvs_entry_t entry,
                     tt_waiting_t waiting, tt_frame_t *reply)
{
    tt_connection_send(&client->connection, type, &key, sizeof key, entry.data, entry.bytes);
    tt_connection_flush(&client->connection);
    client->replies_due++;
    do {
        while (tt_connection_receive(&client->connection, reply))
            if (--client->replies_due == 0)
                return true;
    } while (advance(client, &waiting));
    return false;
}

/* The host's thread replies at once, so one that is silent for long is stopped or cut off. */
static tutti_status_t request(kvs_client_t *client, unsigned type, tt_kvs_key_t key,
                              tt_kvs_entry_t entry, tt_frame_t *reply)
{
    const tt_settings_t *settings = &client->settings;
    tt_waiting_t waiting = begin_waiting(client, fmin(settings->timeout, settings->silence));

    if (exchange(client, type, key, entry, waiting, reply))
        return reply->type == TT_KVS_NO_MEMORY ? tt_no_memory("an entry on the registry's host")
                                               : TUTTI_OK;
    if (client->connection.state == TT_CONNECTION_STARVED)
        return tt_connection_starvation(&client->connection);
    if (tt_connection_has_ended(&client->connection))
        return tt_fail(TUTTI_ERR_PEER_FAILED,
                       "the host of the registry at %s has closed it or died; groups that have "
                       "formed go on, and new ones need a new handle",
                       client->address);
    if (tt_waiting_seconds(&waiting) < waiting.timeout)
        return tt_no_memory("a request to the registry");
    if (settings->silence < settings->timeout)
        return tt_fail(TUTTI_ERR_PEER_FAILED,
                       "the host of the registry at %s has been silent for %g s, so it is stopped "
                       "or cut off; TUTTI_SILENCE sets the limit",
                       client->address, settings->silence);
    return tt_fail(TUTTI_ERR_TIMEOUT, "the host of the registry at %s did not answer within %g s",
                   client->address, settings->timeout);
}

static tutti_status_t put(tt_kvs_t *kvs, tt_kvs_key_t key, const void *data, size_t bytes,
                          bool *taken)
{
    tt_frame_t reply;

    TT_TRY(request((kvs_client_t *)kvs, TT_KVS_PUT, key, (tt_kvs_entry_t){(void *)data, bytes},
                   &reply));
    *taken = reply.type == TT_KVS_FOUND;
    return TUTTI_OK;
}

static tutti_status_t get(tt_kvs_t *kvs, tt_kvs_key_t key, tt_kvs_entry_t *entry)
{
    tt_frame_t reply;

    *entry = (tt_kvs_entry_t){NULL, 0};
    TT_TRY(request((kvs_client_t *)kvs, TT_KVS_GET, key, *entry, &reply));
    if (reply.bytes == 0)
        return TUTTI_OK;
    entry->data = malloc(reply.bytes);
    if (!entry->data)
        return tt_no_memory("a registry entry");
    entry->bytes = reply.bytes;
    memcpy(entry->data, reply.body, reply.bytes);
    return TUTTI_OK;
}

static void drop(tt_kvs_t *kvs, tt_kvs_key_t key)
{
    kvs_client_t *client = (kvs_client_t *)kvs;
    tt_frame_t reply;

    exchange(client, TT_KVS_DROP, key, (tt_kvs_entry_t){NULL, 0},
             begin_waiting(client, DROP_SECONDS), &reply);
}

static void close_client(tt_kvs_t *kvs)
{
    kvs_client_t *client = (kvs_client_t *)kvs;

    tt_connection_close(&client->connection);
    tt_poll_free(&client->set);
    tt_kvs_server_stop(client->server);
    free(client);
}

/* Fails if the host has refused this handle, since dialling again would not help. */
static tutti_status_t check_refusal(const kvs_client_t *client)
{
    switch (client->connection.state) {
    case TT_CONNECTION_STARVED:
        return tt_connection_starvation(&client->connection);
    case TT_CONNECTION_OTHER_SECRET:
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "the host of the registry at %s has another TUTTI_SECRET", client->address);
    case TT_CONNECTION_OTHER_VERSION:
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "the host of the registry at %s runs another version of Tutti",
                       client->address);
    case TT_CONNECTION_FOREIGN:
    case TT_CONNECTION_OTHER_JOB:
        return tt_fail(TUTTI_ERR_MISMATCH, "what listens at %s is no registry", client->address);
    default:
        return TUTTI_OK;
    }
}

static tutti_status_t dial(kvs_client_t *client, const tt_ip_list_t *ips, int port,
                           const tt_auth_t *auth)
{
    tt_connection_t *connection = &client->connection;
    double timeout = client->settings.timeout;
    tt_waiting_t waiting = begin_waiting(client, timeout);

    do {
        for (int i = 0; i < ips->count; i++) {
            double limit = tt_run_time() + DIAL_SECONDS;

            tt_connection_close(connection);
            tt_connection_dial(connection, &(tt_address_t){.ip = ips->ips[i], .port = port}, auth,
                               0);
            while (connection->state != TT_CONNECTION_OPEN && tt_run_time() < limit &&
                   advance(client, &waiting))
                continue;
            if (connection->state == TT_CONNECTION_OPEN)
                return TUTTI_OK;
            TT_TRY(check_refusal(client));
        }
    } while (tt_waiting_goes_on(&waiting, "the host of the registry at %s", client->address) &&
             tt_waiting_pause(&waiting));
    return tt_fail(TUTTI_ERR_TIMEOUT,
                   "nobody hosted the registry at %s within %g s; one opener must set `host`",
                   client->address, timeout);
}

static tutti_status_t reach_host(kvs_client_t *client, bool host)
{
    tt_auth_t auth = tt_auth_make("registry of named groups", client->settings.secret);
    char name[256];
    tt_ip_list_t ips;
    int port;

    TT_TRY(tt_split_address(client->address, name, sizeof name, &port));
    TT_TRY(tt_resolve(name, &ips));
    if (host)
        TT_TRY(tt_kvs_server_start(client->address, &ips, port, &auth, &client->server));
    return dial(client, &ips, port, &auth);
}

tutti_status_t tt_kvs_connect(const char *address, bool host, const tt_settings_t *settings,
                              tt_kvs_t **kvs)
{
    kvs_client_t *client = calloc(1, sizeof *client);

    if (!client)
        return tt_no_memory("a registry");
    client->kvs = (tt_kvs_t){put, get, drop, close_client};
    client->settings = *settings;
    snprintf(client->address, sizeof client->address, "%s", address);

    tutti_status_t status = reach_host(client, host);
    if (status == TUTTI_OK)
        *kvs = &client->kvs;
    else
        close_client(&client->kvs);
    return status;
}
