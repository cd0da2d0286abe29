/* How ranks find each other: rank 0 listens at the root address, and the others connect to it. The
 * protocol on those connections is in control/join.h. */
#ifndef TT_BOOTSTRAP_BOOTSTRAP_H
#define TT_BOOTSTRAP_BOOTSTRAP_H

#include "bootstrap/root.h"
#include "net/acceptor.h"
#include "util/log.h"

/* Times are tt_run_time() values. */
struct tt_bootstrap {
    tt_root_t root;
    tt_identity_t identity;
    const tt_settings_t *settings;
    tt_log_t log;
    double began_at;
    double deadline;
    double resolve_at; /* when root.host is next looked up */
    bool warned_of_name;
    double watched_at; /* when root.watch was last called, or 0 */
    bool is_called_off;
    int spares;
    /* A bootstrap may restore or grow a communicator, its origin. The members of that know its
     * number from the start, and newcomers hear it from them. It is 0 for a new job. */
    uint64_t origin;
    bool is_member;
    bool is_respawned; /* TUTTI_RESPAWNED applies to this bootstrap */
    bool is_later;     /* the process has joined a job before */
};

/* Takes `root` as it is, or finds it from `params` (full size), which may block. Both keep the
 * pointers to `settings` and `name`. */
void tt_bootstrap_begin_at(tt_bootstrap_t *bootstrap, const tt_root_t *root,
                           const tt_settings_t *settings, const char *name);
tutti_status_t tt_bootstrap_begin(tt_bootstrap_t *bootstrap, const tutti_comm_params_t *params,
                                  const tt_settings_t *settings, const char *name);

/* Asks whether the missing ranks can still come, if it is time to. If they cannot, the bootstrap is
 * called off, and its deadline is now. */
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
