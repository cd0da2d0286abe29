/* The transports that the UCX in use finds on this host, whatever UCX_TLS selects. */
#ifndef TT_TRANSPORT_DEVICES_RESOURCES_H
#define TT_TRANSPORT_DEVICES_RESOURCES_H

#include "util/base.h"

#define TT_MAX_RESOURCES 1024

typedef struct {
    char transport[32]; /* "rc_verbs" */
    char device[64];    /* "mlx5_0:1" */
} tt_resource_t;

const char *tt_ucx_version(void);

/* Stores at most `capacity` resources and returns their number. */
size_t tt_resources_list(tt_resource_t *resources, size_t capacity);

#endif
