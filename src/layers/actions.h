/* What the caller of an action and its target share. */
#ifndef TT_LAYERS_ACTIONS_H
#define TT_LAYERS_ACTIONS_H

#include "layers/rpc.h"

/* Begins a request. The action's argument follows it. */
typedef struct {
    char name[TUTTI_MAX_ACTION_NAME + 1];
    uint32_t count;
    tutti_type_t type;
} tt_action_header_t;

_Static_assert(sizeof(tt_action_header_t) + TUTTI_MAX_ACTION_BYTES <= TT_RPC_MAX_BYTES,
               "an action's request fits an active message");

tutti_status_t tt_action_check_name(const char *name);

/* Fails before the first registration, and inside an action, which could wait for itself. */
tutti_status_t tt_action_rpc(tutti_comm_t *comm, const char *name, tt_rpc_t **rpc);

#endif
