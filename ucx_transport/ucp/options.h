/* What the user and the site have set for UCX, in the environment or in a ucx.conf. */
#ifndef TT_TRANSPORT_UCP_OPTIONS_H
#define TT_TRANSPORT_UCP_OPTIONS_H

#include "util/error.h"
#include "util/log.h"

typedef struct {
    char transports[256]; /* UCX_TLS */
    char devices[1024];   /* UCX_NET_DEVICES, or "" if nobody has set it */
} tt_ucx_selection_t;

/* This loads none of UCX's modules. */
tutti_status_t tt_ucx_selection_read(const tt_log_t *log, tt_ucx_selection_t *selection);

/* Whether ranks may share memory, read each other's through the kernel, use RDMA, and use any
 * network. */
bool tt_ucx_allows_shared_memory(const tt_ucx_selection_t *selection);
bool tt_ucx_allows_kernel_copy(const tt_ucx_selection_t *selection);
bool tt_ucx_allows_rdma(const tt_ucx_selection_t *selection);
bool tt_ucx_allows_network(const tt_ucx_selection_t *selection);

/* A line "PREFIX_NAME=value" for each option of the modules that are loaded. */
typedef struct {
    char *in_force, *defaults;
} tt_ucx_options_t;

/* False if memory has run out. Call it while UCX is muted, and free the options in any case. */
bool tt_ucx_options_read(tt_ucx_options_t *options);
void tt_ucx_options_free(tt_ucx_options_t *options);

/* `name` is the variable's, without "UCX_". A file that only repeats UCX's default goes unseen. */
bool tt_ucx_option_is_set(const tt_ucx_options_t *options, const char *name);

#endif
