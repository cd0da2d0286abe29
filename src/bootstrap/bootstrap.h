/* How ranks find each other: rank 0 listens at the root address, and the others connect to it. The
 * protocol on those connections is in control/join.h. */
#ifndef TT_BOOTSTRAP_BOOTSTRAP_H
#define TT_BOOTSTRAP_BOOTSTRAP_H

#include "bootstrap/root.h"
#include "net/acceptor.h"
#include "util/log.h"

/* Times are tt_run_time() values. */
typedef struct {
    tt_root_t root;
    tt_identity_t identity;
    const tt_settings_t *settings;
    tt_log_t log;
    double began_at;
    double deadline;
    double resolve_at; /* when root.host is next looked up */
    bool warned_of_name;
    double watched_at; /* when root.watch was last called, or 0 */
} tt_bootstrap_t;

/* Calls root.watch, if there is one and it is time to. If that fails, the deadline is now. */
tutti_status_t tt_bootstrap_watch_if_due(tt_bootstrap_t *bootstrap);

/* Looks up root.host, if there is one and it is time to. A name may appear late or change, as that
 * of a Kubernetes pod does, so an unknown one is an error only at the deadline. */
tutti_status_t tt_root_resolve_if_due(tt_bootstrap_t *bootstrap);

/* Rank 0's listening sockets, and its locked file if the root address is a path. */
typedef struct {
    tt_acceptor_t acceptor;
    int file;
    bool has_tcp;
} tt_root_listener_t;

/* Sets *taken if it fails because another process listens at the root address. */
tutti_status_t tt_root_listen(tt_bootstrap_t *bootstrap, tt_root_listener_t *listener, bool *taken);
tutti_status_t tt_root_listen_on_tcp_if_due(tt_bootstrap_t *bootstrap,
                                            tt_root_listener_t *listener);
void tt_root_stop_listening(const tt_bootstrap_t *bootstrap, tt_root_listener_t *listener);

/* Gives an open connection to rank 0, or an error at the deadline. */
tutti_status_t tt_connect_to_root(tt_bootstrap_t *bootstrap, tt_connection_t *connection);

#endif
