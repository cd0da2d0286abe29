#include "layers/kvs_server.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "layers/common.h"
#include "net/acceptor.h"
#include "util/system.h"

_Static_assert(sizeof(tt_kvs_key_t) + TT_KVS_MAX_ENTRY_BYTES <= TT_MAX_FRAME_BYTES,
               "an entry fits a frame");

#define MAX_UNREAD_BYTES (4 * TT_MAX_FRAME_BYTES)
#define RETRY_SECONDS 0.05

typedef struct record {
    tt_kvs_key_t key; /* first, as the key in the tree */
    const struct client *owner;
    LIST_ENTRY(record) link;
    size_t bytes;
    char data[];
} record_t;

typedef struct client {
    struct client *next;
    tt_connection_t connection;
    LIST_HEAD(, record) records;
} client_t;

struct tt_kvs_server {
    tt_acceptor_t acceptor;
    client_t *clients;
    void *tree; /* of all records */
    int stop;
    pthread_t thread;
};

static void erase(tt_kvs_server_t *server, record_t *record)
{
    LIST_REMOVE(record, link);
    tdelete(record, &server->tree, tt_kvs_compare_keys);
    free(record);
}

static unsigned insert(tt_kvs_server_t *server, client_t *client, tt_kvs_key_t key,
                       const void *data, size_t bytes)
{
    record_t *record = malloc(sizeof *record + bytes);

    if (!record)
        return TT_KVS_NO_MEMORY;
    *record = (record_t){.key = key, .owner = client, .bytes = bytes};
    memcpy(record->data, data, bytes);
    if (!tsearch(record, &server->tree, tt_kvs_compare_keys)) {
        free(record);
        return TT_KVS_NO_MEMORY;
    }
    LIST_INSERT_HEAD(&client->records, record, link);
    return TT_KVS_DONE;
}

/* Returns false for a malformed request. */
static bool answer(tt_kvs_server_t *server, client_t *client, tt_frame_t request)
{
    tt_kvs_key_t key;

    if (request.bytes < sizeof key || request.type > TT_KVS_DROP)
        return false;
    memcpy(&key, request.body, sizeof key);

    size_t bytes = request.bytes - sizeof key;
    record_t *found = tt_tree_find(&key, &server->tree, tt_kvs_compare_keys);
    const record_t *shown = found && request.type == TT_KVS_GET ? found : NULL;
    unsigned reply = found ? TT_KVS_FOUND : TT_KVS_DONE;

    if (request.type == TT_KVS_PUT && (bytes == 0 || key.item == TT_ITEM_ANY_RANK))
        return false;
    if (request.type == TT_KVS_PUT && !found)
        reply = insert(server, client, key, request.body + sizeof key, bytes);
    if (request.type == TT_KVS_DROP && found && found->owner == client)
        erase(server, found);
    tt_connection_send(&client->connection, reply, shown ? shown->data : NULL,
                       shown ? shown->bytes : 0, NULL, 0);
    return true;
}

/* Returns whether the client stays. */
static bool serve_client(tt_kvs_server_t *server, client_t *client, const tt_poll_t *set)
{
    tt_connection_t *connection = &client->connection;
    tt_frame_t request;

    tt_connection_serve(connection, set);
    while (tt_connection_receive(connection, &request))
        if (!answer(server, client, request) ||
            connection->out.end - connection->out.start > MAX_UNREAD_BYTES)
            return false;
    tt_connection_flush(connection);
    return !tt_connection_has_ended(connection);
}

static void remove_client(tt_kvs_server_t *server, client_t **link)
{
    client_t *client = *link;

    *link = client->next;
    for (record_t *record = LIST_FIRST(&client->records), *next; record; record = next) {
        next = LIST_NEXT(record, link);
        erase(server, record);
    }
    tt_connection_close(&client->connection);
    free(client);
}

/* A machine that loses power closes no socket. This ends its entries after half a minute. */
static void probe_when_silent(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){5}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){4}, sizeof(int));
}

static void accept_clients(tt_kvs_server_t *server)
{
    tt_connection_t connection;

    while (tt_acceptor_take(&server->acceptor, &connection)) {
        client_t *client = malloc(sizeof *client);

        if (!client) {
            tt_connection_close(&connection);
            continue;
        }
        probe_when_silent(connection.fd);
        *client = (client_t){.next = server->clients, .connection = connection};
        server->clients = client;
    }
}

/* Returns false once it is told to stop. */
static bool serve_round(tt_kvs_server_t *server, tt_poll_t *set)
{
    int stop_slot = tt_poll_add(set, server->stop, POLLIN);

    tt_acceptor_watch(&server->acceptor, set);
    for (client_t *client = server->clients; client; client = client->next)
        tt_connection_watch(&client->connection, set);
    tt_poll_wait(set, server->acceptor.waiting_count ? TT_LONGEST_SLEEP : INFINITY);
    if (tt_poll_is_ready(set, stop_slot))
        return false;

    /* A lack of memory or descriptors may pass; those who wait have timeouts. */
    if (tt_acceptor_serve(&server->acceptor, set, tt_run_time()) != TUTTI_OK ||
        set->out_of_memory) {
        struct timespec pause = tt_timespec(RETRY_SECONDS);

        nanosleep(&pause, NULL);
        set->out_of_memory = false;
    }
    accept_clients(server);
    for (client_t **link = &server->clients; *link;) {
        if (serve_client(server, *link, set))
            link = &(*link)->next;
        else
            remove_client(server, link);
    }
    return true;
}

static void *serve(void *server)
{
    tt_poll_t set = {0};

    while (serve_round(server, &set))
        continue;
    tt_poll_free(&set);
    return NULL;
}

static void free_server(tt_kvs_server_t *server)
{
    tt_acceptor_close(&server->acceptor);
    while (server->clients)
        remove_client(server, &server->clients);
    tt_close(&server->stop);
    free(server);
}

static tutti_status_t begin_serving(tt_kvs_server_t *server, const char *address,
                                    const tt_ip_list_t *ips, int port)
{
    bool usable = true;

    for (int i = 0; i < ips->count && usable; i++) {
        tt_address_t here = {.ip = ips->ips[i], .port = port};

        usable = tt_acceptor_add(&server->acceptor, tt_listen(&here)) || errno == EADDRNOTAVAIL ||
                 errno == EAFNOSUPPORT;
    }
    if (!usable || server->acceptor.listener_count == 0 || (server->stop = tt_open_event()) < 0)
        return tt_fail_errno("cannot host the registry at %s", address);
    return tt_thread_start(&server->thread, "tutti-registry", serve, server);
}

tutti_status_t tt_kvs_server_start(const char *address, const tt_ip_list_t *ips, int port,
                                   const tt_auth_t *auth, tt_kvs_server_t **server)
{
    tt_kvs_server_t *made = calloc(1, sizeof *made);

    if (!made)
        return tt_no_memory("a registry's server");
    made->acceptor.auth = *auth;
    made->stop = -1;

    tutti_status_t status = begin_serving(made, address, ips, port);
    if (status == TUTTI_OK)
        *server = made;
    else
        free_server(made);
    return status;
}

void tt_kvs_server_stop(tt_kvs_server_t *server)
{
    if (!server)
        return;
    eventfd_write(server->stop, 1);
    pthread_join(server->thread, NULL);
    free_server(server);
}
