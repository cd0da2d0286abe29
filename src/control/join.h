/* How ranks join a job. Each connects to rank 0, is told an earlier arrival to attach to, and hangs
 * up. The tree that grows in this way reports a death during the bootstrap, and at its end carries
 * the table of all processes. Rank 0 stops listening before it sends that table, so that no rank
 * can come early to the next bootstrap at the same address.
 *
 * A restored or grown communicator is the world of a new job, whose ranks join in the same way.
 * Those that come from the old one name it as the origin, and from that the others learn that they
 * are newcomers.
 *
 * These functions are called without the control plane's lock. */
#ifndef TT_CONTROL_JOIN_H
#define TT_CONTROL_JOIN_H

#include "bootstrap/bootstrap.h"
#include "control/monitor_state.h"

/* "NAME=value" strings, end to end, that all ranks must share. */
typedef struct {
    char bytes[4 * TT_TEXT_BYTES];
    size_t length;
} tt_config_t;

typedef struct {
    tt_bootstrap_t bootstrap;
    tt_config_t config;
    tt_control_t *control; /* NULL for a rank that only comes to say why it cannot join */
    tt_text_t reason;      /* what such a rank says */
    uint64_t root_netns;
    bool answered; /* by rank 0, with a reply or a failure */
} tt_join_t;

/* *taken says that it failed because another process listens at the root address. */
tutti_status_t tt_join_as_server(tt_join_t *join, bool *taken);
tutti_status_t tt_join_as_client(tt_join_t *join);

void tt_config_describe(const tt_bootstrap_t *bootstrap, tt_config_t *config);

/* Describes the first difference, if there is one. */
bool tt_configs_differ(const tt_config_t *ours, const tt_control_message_t *request,
                       tt_text_t *text);

#endif
