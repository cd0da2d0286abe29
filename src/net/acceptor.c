#include "net/acceptor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define HANDSHAKE_SECONDS 5.0
#define EVICTION_SECONDS 0.02
#define ACCEPTS_PER_ROUND 8

bool tt_acceptor_add(tt_acceptor_t *acceptor, int listener)
{
    if (listener < 0)
        return false;
    acceptor->listeners[acceptor->listener_count].fd = listener;
    acceptor->listeners[acceptor->listener_count++].slot = TT_NOT_POLLED;
    return true;
}

static void remove_waiting(tt_acceptor_t *acceptor, int index)
{
    acceptor->waiting_count--;
    memmove(&acceptor->waiting[index], &acceptor->waiting[index + 1],
            (size_t)(acceptor->waiting_count - index) * sizeof acceptor->waiting[0]);
}

static void drop(tt_acceptor_t *acceptor, int index)
{
    tt_connection_close(&acceptor->waiting[index].connection);
    remove_waiting(acceptor, index);
}

/* The shutdown frees a port even while a child that is about to exec still holds the socket. */
void tt_acceptor_stop_listening(tt_acceptor_t *acceptor)
{
    while (acceptor->listener_count > 0) {
        int *fd = &acceptor->listeners[--acceptor->listener_count].fd;

        shutdown(*fd, SHUT_RDWR);
        tt_close(fd);
    }
}

void tt_acceptor_close(tt_acceptor_t *acceptor)
{
    tt_acceptor_stop_listening(acceptor);
    while (acceptor->waiting_count > 0)
        drop(acceptor, acceptor->waiting_count - 1);
}

/* Returns -1 if there is none. */
static int oldest_unauthenticated(const tt_acceptor_t *acceptor)
{
    for (int i = 0; i < acceptor->waiting_count; i++)
        if (acceptor->waiting[i].connection.state != TT_CONNECTION_OPEN)
            return i;
    return -1;
}

void tt_acceptor_watch(tt_acceptor_t *acceptor, tt_poll_t *set)
{
    bool can_accept =
        acceptor->waiting_count < TT_ACCEPTOR_CAPACITY || oldest_unauthenticated(acceptor) >= 0;

    for (int i = 0; i < acceptor->listener_count; i++)
        acceptor->listeners[i].slot =
            can_accept ? tt_poll_add(set, acceptor->listeners[i].fd, POLLIN) : TT_NOT_POLLED;
    for (int i = 0; i < acceptor->waiting_count; i++)
        tt_connection_watch(&acceptor->waiting[i].connection, set);
}

/* Drops a connection that was accepted by then and has not authenticated. A rank dials again. */
static bool evict(tt_acceptor_t *acceptor, double accepted_by)
{
    int oldest = oldest_unauthenticated(acceptor);

    if (oldest < 0 || acceptor->waiting[oldest].since > accepted_by)
        return false;
    drop(acceptor, oldest);
    return true;
}

static tutti_status_t accept_some(tt_acceptor_t *acceptor, int listener, double now)
{
    for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
        /* Each gets time to answer, or the ranks of a large job would only evict each other. */
        if (acceptor->waiting_count == TT_ACCEPTOR_CAPACITY &&
            (i > 0 || !evict(acceptor, now - EVICTION_SECONDS)))
            break;

        int fd = tt_open_accepted(listener);
        if (fd < 0) {
            bool starved = errno == EMFILE || errno == ENFILE || errno == ENOMEM;

            if (starved && i == 0 && !evict(acceptor, now))
                return tt_fail_errno("cannot accept a control connection");
            break;
        }
        acceptor->waiting[acceptor->waiting_count].since = now;
        tt_connection_adopt(&acceptor->waiting[acceptor->waiting_count++].connection, fd,
                            &acceptor->auth);
    }
    return TUTTI_OK;
}

tutti_status_t tt_acceptor_serve(tt_acceptor_t *acceptor, const tt_poll_t *set, double now)
{
    tutti_status_t status = TUTTI_OK;

    for (int i = acceptor->waiting_count - 1; i >= 0; i--) {
        tt_connection_t *connection = &acceptor->waiting[i].connection;

        tt_connection_serve(connection, set);
        if (connection->state == TT_CONNECTION_STARVED)
            status = tt_connection_starvation(connection);
        if (tt_connection_has_ended(connection) ||
            (connection->state != TT_CONNECTION_OPEN &&
             now > acceptor->waiting[i].since + HANDSHAKE_SECONDS))
            drop(acceptor, i);
    }
    for (int i = 0; i < acceptor->listener_count; i++)
        if (tt_poll_is_ready(set, acceptor->listeners[i].slot))
            TT_TRY(accept_some(acceptor, acceptor->listeners[i].fd, now));
    return status;
}

bool tt_acceptor_take(tt_acceptor_t *acceptor, tt_connection_t *connection)
{
    for (int i = 0; i < acceptor->waiting_count; i++) {
        if (acceptor->waiting[i].connection.state == TT_CONNECTION_OPEN) {
            *connection = acceptor->waiting[i].connection;
            remove_waiting(acceptor, i);
            return true;
        }
    }
    return false;
}
