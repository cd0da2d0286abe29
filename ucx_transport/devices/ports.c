#include "ucx_transport/devices/ports.h"

#include <arpa/inet.h>
#include <errno.h>
#include <hwloc.h>
#include <hwloc/openfabrics-verbs.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "ucx_transport/devices/sysfs.h"

/* Verbs' own field is too narrow for the speeds from XDR on, so the kernel is asked. */
static double port_rate(const struct ibv_device *device, int number)
{
    char path[IBV_SYSFS_PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/ports/%d/rate", device->ibdev_path, number);
    return tt_sysfs_number(path) * 1e9 / 8;
}

static const char *port_state(enum ibv_port_state state)
{
    switch (state) {
    case IBV_PORT_DOWN:
        return "down";
    case IBV_PORT_INIT:
        return "init";
    case IBV_PORT_ARMED:
        return "armed";
    case IBV_PORT_ACTIVE:
        return "active";
    case IBV_PORT_ACTIVE_DEFER:
        return "deferred";
    default:
        return "unknown";
    }
}

static void describe_port(struct ibv_context *context, tt_port_t *port)
{
    static const union ibv_gid no_gid;
    struct ibv_port_attr attributes;
    union ibv_gid gid;

    port->error = ibv_query_port(context, (uint8_t)port->number, &attributes);
    if (port->error)
        return;
    port->active = attributes.state == IBV_PORT_ACTIVE;
    port->state = port_state(attributes.state);
    port->link_layer = attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand";
    port->rate = port_rate(context->device, port->number);
    port->mtu = 128 << attributes.active_mtu;
    if (ibv_query_gid(context, (uint8_t)port->number, 0, &gid) != 0 ||
        memcmp(gid.raw, no_gid.raw, sizeof gid.raw) == 0)
        return;
    inet_ntop(AF_INET6, gid.raw, port->gid, sizeof port->gid);
    if (attributes.link_layer != IBV_LINK_LAYER_ETHERNET) {
        port->subnet_prefix = gid.global.subnet_prefix;
        port->subnet_manager = attributes.sm_lid;
    }
}

/* Only CPUs and NUMA nodes matter here, and reading the caches is the slow part. */
static hwloc_topology_t load_topology(void)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

static void locate_device(hwloc_topology_t topology, struct ibv_device *device, tt_port_t *port)
{
    hwloc_bitmap_t beside = hwloc_bitmap_alloc();
    hwloc_bitmap_t mine = hwloc_bitmap_alloc();
    hwloc_bitmap_t nodes = hwloc_bitmap_alloc();

    if (beside && mine && nodes && hwloc_ibv_get_device_cpuset(topology, device, beside) == 0) {
        if (hwloc_cpuset_to_nodeset(topology, beside, nodes) == 0 &&
            hwloc_bitmap_weight(nodes) == 1)
            port->numa_node = hwloc_bitmap_first(nodes);
        if (hwloc_get_cpubind(topology, mine, HWLOC_CPUBIND_THREAD) == 0 &&
            !hwloc_bitmap_isincluded(mine, beside))
            port->distance =
                hwloc_bitmap_intersects(mine, beside) ? TT_PORT_PARTIAL : TT_PORT_REMOTE;
    }
    hwloc_bitmap_free(beside);
    hwloc_bitmap_free(mine);
    hwloc_bitmap_free(nodes);
}

static size_t list_device(struct ibv_device *device, hwloc_topology_t topology, tt_port_t *ports,
                          size_t capacity)
{
    tt_port_t common = {.state = "unknown", .link_layer = "unknown", .numa_node = -1};
    struct ibv_device_attr attributes;
    size_t count = 0;

    snprintf(common.device, sizeof common.device, "%s", ibv_get_device_name(device));
    if (topology)
        locate_device(topology, device, &common);

    struct ibv_context *context = ibv_open_device(device);
    common.error = context ? ibv_query_device(context, &attributes) : errno;
    if (!context || common.error) {
        ports[count++] = common;
    } else {
        for (; count < tt_min(attributes.phys_port_cnt, capacity); count++) {
            ports[count] = common;
            ports[count].number = (int)count + 1;
            describe_port(context, &ports[count]);
        }
    }
    if (context)
        ibv_close_device(context);
    return count;
}

size_t tt_ports_list(tt_port_t *ports, size_t capacity)
{
    int device_count = 0;
    struct ibv_device **devices = ibv_get_device_list(&device_count);
    size_t count = 0;

    if (!devices)
        return 0;
    hwloc_topology_t topology = device_count > 0 ? load_topology() : NULL;
    for (int i = 0; i < device_count && count < capacity; i++)
        count += list_device(devices[i], topology, ports + count, capacity - count);
    if (topology)
        hwloc_topology_destroy(topology);
    ibv_free_device_list(devices);
    return count;
}
