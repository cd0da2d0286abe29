/* Listening sockets, and the connections that have yet to authenticate. Their number and lifetime
 * are bounded, and nothing blocks on one. */
#ifndef TT_NET_ACCEPTOR_H
#define TT_NET_ACCEPTOR_H

#include "net/connection.h"

#define TT_ACCEPTOR_CAPACITY 64

/* It starts zeroed. Set `auth` before serving it. */
typedef struct {
    tt_auth_t auth;
    int listener_count;
    struct {
        int fd;
        int slot;
    } listeners[TT_MAX_IPS + 1];
    int waiting_count; /* oldest first */
    struct {
        tt_connection_t connection;
        double since;
    } waiting[TT_ACCEPTOR_CAPACITY];
} tt_acceptor_t;

/* Takes over a listening socket. Returns false for -1. */
bool tt_acceptor_add(tt_acceptor_t *acceptor, int listener);
void tt_acceptor_stop_listening(tt_acceptor_t *acceptor);
void tt_acceptor_close(tt_acceptor_t *acceptor);

/* Call these before and after tt_poll_wait. Serving fails if this process lacks memory or
 * descriptors. */
void tt_acceptor_watch(tt_acceptor_t *acceptor, tt_poll_t *set);
tutti_status_t tt_acceptor_serve(tt_acceptor_t *acceptor, const tt_poll_t *set, double now);

/* Moves out a connection that has become open, if there is one. */
bool tt_acceptor_take(tt_acceptor_t *acceptor, tt_connection_t *connection);

#endif
