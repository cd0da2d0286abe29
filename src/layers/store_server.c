#include "layers/store_server.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "net/acceptor.h"
#include "util/system.h"

_Static_assert(sizeof(tt_key_t) + TT_MAX_ENTRY_BYTES <= TT_MAX_FRAME_BYTES,
               "an entry fits a frame");

#define MAX_UNREAD_BYTES (4 * TT_MAX_FRAME_BYTES)
#define RETRY_SECONDS 0.05

typedef struct record {
    tt_key_t key; /* first, so that a record can stand for its key */
    struct record *next;
    size_t bytes;
    char data[];
} record_t;

typedef struct guest {
    struct guest *next;
    tt_connection_t connection;
    record_t *records;
} guest_t;

struct tt_store_server {
    tt_acceptor_t acceptor;
    guest_t *guests;
    void *tree; /* of all records, for tsearch */
    int stop;
    pthread_t thread;
};

static int compare_keys(const void *left, const void *right)
{
    const tt_key_t *wanted = left, *key = right;

    if (tt_key_matches(*key, *wanted))
        return 0;
    if (wanted->group != key->group)
        return wanted->group < key->group ? -1 : 1;
    return wanted->slot < key->slot ? -1 : 1;
}

static void erase(tt_store_server_t *server, record_t **link)
{
    record_t *record = *link;

    *link = record->next;
    tdelete(record, &server->tree, compare_keys);
    free(record);
}

static unsigned insert(tt_store_server_t *server, guest_t *guest, tt_key_t key, const void *data,
                       size_t bytes)
{
    record_t *record = malloc(sizeof *record + bytes);

    if (!record)
        return TT_STORE_NO_MEMORY;
    *record = (record_t){key, guest->records, bytes};
    memcpy(record->data, data, bytes);
    if (!tsearch(record, &server->tree, compare_keys)) {
        free(record);
        return TT_STORE_NO_MEMORY;
    }
    guest->records = record;
    return TT_STORE_DONE;
}

/* Returns false for what no handle would send. */
static bool answer(tt_store_server_t *server, guest_t *guest, tt_frame_t request)
{
    tt_key_t key;

    if (request.bytes < sizeof key || request.type > TT_STORE_DROP)
        return false;
    memcpy(&key, request.body, sizeof key);

    size_t bytes = request.bytes - sizeof key;
    record_t *const *found = tfind(&key, &server->tree, compare_keys);
    const record_t *shown = found && request.type == TT_STORE_GET ? *found : NULL;
    unsigned reply = found ? TT_STORE_FOUND : TT_STORE_DONE;

    if (request.type == TT_STORE_PUT && (bytes == 0 || key.slot == TT_SLOT_ANY_RANK))
        return false;
    if (request.type == TT_STORE_PUT && !found)
        reply = insert(server, guest, key, request.body + sizeof key, bytes);
    if (request.type == TT_STORE_DROP && found) {
        record_t **link = &guest->records;

        while (*link && *link != *found)
            link = &(*link)->next;
        if (*link)
            erase(server, link);
    }
    tt_connection_send(&guest->connection, reply, shown ? shown->data : NULL,
                       shown ? shown->bytes : 0, NULL, 0);
    return true;
}

/* Returns whether the guest stays. */
static bool serve_guest(tt_store_server_t *server, guest_t *guest, const tt_poll_t *set)
{
    tt_connection_t *connection = &guest->connection;
    tt_frame_t request;

    tt_connection_serve(connection, set);
    while (tt_connection_receive(connection, &request))
        if (!answer(server, guest, request) ||
            connection->out.end - connection->out.start > MAX_UNREAD_BYTES)
            return false;
    tt_connection_flush(connection);
    return !tt_connection_has_ended(connection);
}

static void dismiss(tt_store_server_t *server, guest_t **link)
{
    guest_t *guest = *link;

    *link = guest->next;
    while (guest->records)
        erase(server, &guest->records);
    tt_connection_close(&guest->connection);
    free(guest);
}

/* A machine that loses power closes no socket. This ends its entries after half a minute. */
static void probe_when_silent(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){5}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){4}, sizeof(int));
}

static void admit_guests(tt_store_server_t *server)
{
    tt_connection_t connection;

    while (tt_acceptor_take(&server->acceptor, &connection)) {
        guest_t *guest = malloc(sizeof *guest);

        if (!guest) {
            tt_connection_close(&connection);
            continue;
        }
        probe_when_silent(connection.fd);
        *guest = (guest_t){server->guests, connection, NULL};
        server->guests = guest;
    }
}

/* Returns false once it is told to stop. */
static bool serve_round(tt_store_server_t *server, tt_poll_t *set)
{
    int stop_slot = tt_poll_add(set, server->stop, POLLIN);

    tt_acceptor_watch(&server->acceptor, set);
    for (guest_t *guest = server->guests; guest; guest = guest->next)
        tt_connection_watch(&guest->connection, set);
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
    admit_guests(server);
    for (guest_t **link = &server->guests; *link;) {
        if (serve_guest(server, *link, set))
            link = &(*link)->next;
        else
            dismiss(server, link);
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

static void free_server(tt_store_server_t *server)
{
    tt_acceptor_close(&server->acceptor);
    while (server->guests)
        dismiss(server, &server->guests);
    tt_close(&server->stop);
    free(server);
}

static tutti_status_t begin_serving(tt_store_server_t *server, const char *address,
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

tutti_status_t tt_store_server_start(const char *address, const tt_ip_list_t *ips, int port,
                                     const tt_auth_t *auth, tt_store_server_t **server)
{
    tt_store_server_t *made = calloc(1, sizeof *made);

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

void tt_store_server_stop(tt_store_server_t *server)
{
    if (!server)
        return;
    eventfd_write(server->stop, 1);
    pthread_join(server->thread, NULL);
    free_server(server);
}
