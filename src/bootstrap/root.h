/* The root address, where rank 0 listens during the bootstrap, and every way to find it. */
#ifndef TT_BOOTSTRAP_ROOT_H
#define TT_BOOTSTRAP_ROOT_H

#include "net/address.h"
#include "net/auth.h"
#include "util/settings.h"

#define TT_DERIVED_PORTS 8
#define TT_LOWEST_PORT 20000 /* these lie below the ports that the kernel hands out */
#define TT_PORT_SPAN 10000

/* When rank 0 opens its TCP port. */
typedef enum { TT_TCP_NEVER, TT_TCP_AT_ONCE, TT_TCP_DELAYED, TT_TCP_ON_REQUEST } tt_tcp_t;

typedef struct {
    int rank;
    int size;
    tutti_watch_fn watch; /* these two are the caller's */
    void *watch_context;
    tt_auth_t auth;
    uint64_t local_name; /* of rank 0's Unix socket, or 0 */
    uint64_t netns;      /* the namespace that reaches that socket; 0 for any */
    char host[256];      /* the name that `ips` come from, or "" */
    tt_ip_list_t ips;
    int port;
    int port_count;
    tt_tcp_t tcp;
    bool on_one_host; /* says the launcher */
    bool is_file;
    bool was_exchanged;            /* among all ranks at once, so a later process cannot learn it */
    char text[TT_TEXT_BYTES + 16]; /* the file's path, or words for messages */
} tt_root_t;

typedef struct tt_bootstrap tt_bootstrap_t; /* in bootstrap/bootstrap.h */

/* A root address as plain bytes: a tutti_id_t, or the contents of a bootstrap file. */
typedef struct {
    char magic[8];
    uint8_t secret[TT_AUTH_KEY_BYTES];
    uint64_t local_name;
    uint64_t netns;
    tt_ip_list_t ips;
    int32_t port;
    uint64_t checksum;
} tt_unique_id_t;

#define TT_UNIQUE_ID_MAGIC "tutti\0\0\1"

/* May block, since a launcher or the caller's allgather may have to be asked. */
tutti_status_t tt_find_root(const tutti_comm_params_t *params, const tt_settings_t *settings,
                            tt_root_t *root);

/* unique_id.c */
tutti_status_t tt_make_unique_id(const char *interface, tt_unique_id_t *unique_id);
bool tt_unique_id_is_valid(const tt_unique_id_t *unique_id);
void tt_accept_unique_id(const tt_unique_id_t *unique_id, tt_root_t *root);

/* file.c. Rank 0 holds a lock on the file while it listens; *taken says that another has it. */
tutti_status_t tt_name_bootstrap_file(const char *path, tt_root_t *root);
tutti_status_t tt_post_bootstrap_file(tt_root_t *root, const tt_settings_t *settings, int *file,
                                      bool *taken);
void tt_remove_bootstrap_file(const tt_root_t *root, int *file);
/* Leaves the root address as it is while there is no valid file. */
tutti_status_t tt_read_bootstrap_file(tt_root_t *root, const tt_settings_t *settings);
/* A rank on another host asks for the TCP port with a second file. */
void tt_request_tcp(const tt_root_t *root, bool wanted);
bool tt_is_tcp_requested(const tt_root_t *root);
/* tutti-run says with a third file that a rank has ended for good. */
#define TT_ENDED_SUFFIX ".tutti-ended"
bool tt_has_rank_ended(const tt_root_t *root);

#endif
