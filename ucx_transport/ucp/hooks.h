/* Keeps UCX and the host program apart: UCX gets neither the program's signals and standard
 * streams, nor its locale and floating-point traps. */
#ifndef TT_TRANSPORT_UCP_HOOKS_H
#define TT_TRANSPORT_UCP_HOOKS_H

#include "util/error.h"
#include "util/log.h"

/* Until it is called with NULL, this thread's UCX warnings and errors go to `log` at the debug
 * level, and the thread has the C locale and no floating-point traps. It brackets every call into
 * UCX but sends, receives and progress. */
void tt_ucx_mute(const tt_log_t *log);

/* While Tutti has a worker, UCX does not print that a peer is gone, unless UCX_LOG_LEVEL is set. */
void tt_ucx_count_workers(int change);

/* UCX aborts if it runs out of descriptors, threads or memory at some points of its start. This
 * fails instead, naming the limit. The arguments count the devices besides loopback. */
tutti_status_t tt_ucx_check_limits(int interfaces, int rdma_ports);

/* UCX 1.13 may abort if it cannot accept a TCP connection. So an endpoint is made only while there
 * are also descriptors for peers that connect at the same time. */
bool tt_ucx_has_room_to_connect(int peers);

/* How often there was no such room, or UCX has said on any thread that it lacks a descriptor. */
unsigned tt_ucx_descriptor_shortages(void);

/* The first error since this thread last muted UCX, or "". */
const char *tt_ucx_muted_error(void);

/* What UCX has said since then about names that it does not find. Each is "" if it said nothing. */
typedef struct {
    char devices[256], transports[256];
} tt_ucx_unknown_t;

const tt_ucx_unknown_t *tt_ucx_muted_unknown(void);

#endif
