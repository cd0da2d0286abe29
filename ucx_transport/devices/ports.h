/* The RDMA ports of this host, as libibverbs and hwloc describe them. */
#ifndef TT_TRANSPORT_DEVICES_PORTS_H
#define TT_TRANSPORT_DEVICES_PORTS_H

#include "util/base.h"

#define TT_MAX_PORTS 256

/* From the CPUs on which the calling thread may run. */
typedef enum {
    TT_PORT_LOCAL,   /* all of them are beside the adapter, or nothing is known */
    TT_PORT_PARTIAL, /* some are */
    TT_PORT_REMOTE
} tt_port_distance_t;

typedef struct {
    char device[64];
    int number; /* from 1; 0 stands for a whole device that could not be asked */
    int error;  /* errno, if the device or the port could not be asked */
    bool active;
    const char *state;
    const char *link_layer;
    double rate; /* bytes a second; 0 if unknown */
    int mtu;
    char gid[48]; /* the first in the port's table; empty if it has none */
    /* On InfiniBand. Ports that differ in either are on different fabrics. */
    uint64_t subnet_prefix;
    int subnet_manager;
    int numa_node; /* -1 if unknown */
    tt_port_distance_t distance;
} tt_port_t;

/* Stores at most `capacity` ports and returns their number. */
size_t tt_ports_list(tt_port_t *ports, size_t capacity);

#endif
