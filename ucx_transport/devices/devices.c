#include "ucx_transport/devices/devices.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ucx_transport/devices/interfaces.h"

/* UCX stripes one message over no more ports than this. */
#define STRIPED_PORTS 2
#define DEFAULT_PREFIX ((uint64_t)0xfe80 << 48)

typedef struct tt_port_set port_set_t;

static uint64_t bit(size_t index)
{
    return (uint64_t)1 << index;
}

static void name_port(const tt_port_t *port, char *name)
{
    snprintf(name, TT_PORT_NAME_BYTES, "%s:%d", port->device, port->number);
}

void tt_active_ports_find(tt_active_ports_t *active)
{
    tt_port_t *ports = malloc(TT_MAX_PORTS * sizeof *ports);
    size_t count = ports ? tt_ports_list(ports, TT_MAX_PORTS) : 0;

    active->count = 0;
    for (size_t i = 0; i < count && active->count < TT_MAX_ACTIVE_PORTS; i++)
        if (ports[i].active)
            active->list[active->count++] = ports[i];
    free(ports);
}

static bool is_candidate(const tt_port_t *port, int layer, const char *devices)
{
    char name[TT_PORT_NAME_BYTES];

    name_port(port, name);
    return (strcmp(port->link_layer, "Ethernet") == 0) == (layer == TT_ETHERNET) &&
           (!*devices || tt_devices_allow(devices, name));
}

static bool share_a_subnet(const tt_port_t *a, const tt_port_t *b)
{
    return a->subnet_prefix == b->subnet_prefix && a->subnet_manager == b->subnet_manager;
}

static port_set_t offer_layer(const tt_active_ports_t *active, int layer, const char *devices)
{
    const tt_port_t *fastest = NULL;
    uint64_t all = 0, at_distance[TT_PORT_REMOTE + 1] = {0};
    bool is_one_subnet = true;

    for (const tt_port_t *port = active->list; port < active->list + active->count; port++)
        if (is_candidate(port, layer, devices) && (!fastest || port->rate > fastest->rate))
            fastest = port;
    if (!fastest)
        return (port_set_t){0};
    for (size_t i = 0; i < active->count; i++) {
        const tt_port_t *port = &active->list[i];

        if (is_candidate(port, layer, devices) && port->rate == fastest->rate) {
            all |= bit(i);
            at_distance[port->distance] |= bit(i);
            is_one_subnet &= share_a_subnet(port, fastest);
        }
    }
    /* With several subnets, each rank needs them all to meet every other rank on one. */
    if (*devices || !is_one_subnet)
        return (port_set_t){all, (float)fastest->rate, false};

    const uint64_t *nearest = at_distance;
    while (!*nearest)
        nearest++;
    /* Nothing tells whether one RoCE port reaches another host's second one. Nor does the prefix
     * that every InfiniBand subnet has until it is given its own. */
    return (port_set_t){*nearest, (float)fastest->rate,
                        layer == TT_INFINIBAND &&
                            be64toh(fastest->subnet_prefix) != DEFAULT_PREFIX};
}

tt_rdma_offer_t tt_rdma_offer(const tt_active_ports_t *active, const char *devices)
{
    return (tt_rdma_offer_t){
        {offer_layer(active, TT_INFINIBAND, devices), offer_layer(active, TT_ETHERNET, devices)}};
}

/* The link layer that the most ranks have. Of two such, the one whose slowest port is faster. */
static int common_layer(const tt_rdma_offer_t *offers, int size)
{
    int ranks[TT_LINK_LAYERS] = {0};
    float slowest[TT_LINK_LAYERS] = {INFINITY, INFINITY};

    for (int r = 0; r < size; r++) {
        for (int layer = 0; layer < TT_LINK_LAYERS; layer++) {
            if (offers[r].of[layer].ports) {
                ranks[layer]++;
                slowest[layer] = fminf(slowest[layer], offers[r].of[layer].rate);
            }
        }
    }
    if (ranks[TT_ETHERNET] != ranks[TT_INFINIBAND])
        return ranks[TT_ETHERNET] > ranks[TT_INFINIBAND] ? TT_ETHERNET : TT_INFINIBAND;
    return slowest[TT_ETHERNET] > slowest[TT_INFINIBAND] ? TT_ETHERNET : TT_INFINIBAND;
}

static const port_set_t *set_on(const tt_rdma_offer_t *offer, int layer)
{
    return &offer->of[offer->of[layer].ports ? layer : TT_LINK_LAYERS - 1 - layer];
}

/* STRIPED_PORTS of the set, from its member number `first` on and round its end. */
static uint64_t stripe(uint64_t ports, int first)
{
    int count = __builtin_popcountll(ports);
    uint64_t taken = 0;

    for (int member = 0; ports; member++, ports &= ports - 1)
        if ((member + count - first % count) % count < STRIPED_PORTS)
            taken |= ports & -ports;
    return taken;
}

/* Given the same list, ranks would all take its first ports. So those of a host take turns. */
static uint64_t ports_of(const tt_rdma_offer_t *offers, const int *host_of, int rank, int layer)
{
    const port_set_t *set = set_on(&offers[rank], layer);
    int earlier = 0;

    if (!set->may_be_shared_out || __builtin_popcountll(set->ports) <= STRIPED_PORTS)
        return set->ports;
    for (int r = 0; r < rank; r++)
        earlier += host_of[r] == host_of[rank] && set_on(&offers[r], layer)->ports == set->ports;
    return stripe(set->ports, earlier * STRIPED_PORTS);
}

/* A rank whose fastest port is slower may be on another network, which only a port of that rate
 * shares. */
static uint64_t ports_for_slower_ranks(const tt_active_ports_t *active,
                                       const tt_rdma_offer_t *offers, int size, int rank, int layer)
{
    uint64_t ports = 0;

    for (int r = 0; r < size; r++) {
        const port_set_t *theirs = &offers[r].of[layer];

        for (size_t i = 0;
             theirs->ports && theirs->rate < offers[rank].of[layer].rate && i < active->count; i++)
            if (is_candidate(&active->list[i], layer, "") &&
                (float)active->list[i].rate == theirs->rate)
                ports |= bit(i);
    }
    return ports;
}

void tt_rdma_choose(const tt_active_ports_t *active, const tt_rdma_offer_t *offers,
                    const int *host_of, int size, int rank, tt_rdma_summary_t *summary)
{
    int layer = common_layer(offers, size);
    uint64_t mine = ports_of(offers, host_of, rank, layer);
    uint64_t in_use = 0;
    char *end = summary->chosen;

    mine |= ports_for_slower_ranks(active, offers, size, rank, layer);
    *summary = (tt_rdma_summary_t){.active_ports = (int)active->count};
    if (active->count)
        name_port(active->list, summary->first_active);
    for (size_t i = 0; i < active->count; i++) {
        if (!(mine & bit(i)))
            continue;
        if (summary->chosen_ports++)
            *end++ = ',';
        name_port(&active->list[i], end);
        end += strlen(end);
    }
    for (int r = 0; r < size; r++)
        if (host_of[r] == host_of[rank])
            in_use |= stripe(ports_of(offers, host_of, r, layer), 0);
    summary->host_rate = (double)set_on(&offers[rank], layer)->rate * __builtin_popcountll(in_use);
}
