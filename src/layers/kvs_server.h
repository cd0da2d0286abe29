/* The thread that serves a registry's address, and what handles say to it. */
#ifndef TT_LAYERS_KVS_SERVER_H
#define TT_LAYERS_KVS_SERVER_H

#include "layers/kvs.h"
#include "net/connection.h"

/* Frame types. A request is a tt_kvs_key_t, and for a put the entry; each gets one reply, in order.
 */
enum {
    TT_KVS_PUT,
    TT_KVS_GET,
    TT_KVS_DROP,
    TT_KVS_DONE,
    TT_KVS_FOUND, /* with the entry for a get; for a put, the key is taken */
    TT_KVS_NO_MEMORY
};

typedef struct tt_kvs_server tt_kvs_server_t;

/* Listens on those of `ips` that are this machine's. `address` is for messages. */
tutti_status_t tt_kvs_server_start(const char *address, const tt_ip_list_t *ips, int port,
                                   const tt_auth_t *auth, tt_kvs_server_t **server);

/* NULL is allowed. */
void tt_kvs_server_stop(tt_kvs_server_t *server);

#endif
