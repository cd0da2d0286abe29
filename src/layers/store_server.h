/* The thread that serves a registry's address, and what handles say to it. */
#ifndef TT_LAYERS_STORE_SERVER_H
#define TT_LAYERS_STORE_SERVER_H

#include "layers/store.h"
#include "net/connection.h"

/* Frame types. A request is a tt_key_t, and for a put the entry; each gets one reply, in order. */
enum {
    TT_STORE_PUT,
    TT_STORE_GET,
    TT_STORE_DROP,
    TT_STORE_DONE,
    TT_STORE_FOUND, /* with the entry for a get; for a put, the key is taken */
    TT_STORE_NO_MEMORY
};

typedef struct tt_store_server tt_store_server_t;

/* Listens on those of `ips` that are this machine's. `address` is for messages. */
tutti_status_t tt_store_server_start(const char *address, const tt_ip_list_t *ips, int port,
                                     const tt_auth_t *auth, tt_store_server_t **server);

/* NULL is allowed. */
void tt_store_server_stop(tt_store_server_t *server);

#endif
