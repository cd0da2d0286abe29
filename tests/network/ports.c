/* The choice of RDMA ports, on hosts that are only described. */
#include <stdio.h>
#include <string.h>

#include "support/harness.h"
#include "ucx_transport/devices/devices.h"

#define MOST_RANKS 8
#define GIGABIT 125e6
#define UNBOUND (-1)

typedef struct {
    const char *device;
    bool is_ethernet;
    int gigabits;
    int socket;
    int subnet;
} adapter_t;

typedef struct {
    int host;
    int socket;
    const adapter_t *adapters; /* the last has no name */
} rank_t;

static tt_rdma_summary_t chosen[MOST_RANKS];

static void see_ports(const rank_t *rank, tt_active_ports_t *active)
{
    active->count = 0;
    for (const adapter_t *adapter = rank->adapters; adapter->device; adapter++) {
        tt_port_t *port = &active->list[active->count++];

        *port = (tt_port_t){.number = 1,
                            .link_layer = adapter->is_ethernet ? "Ethernet" : "InfiniBand",
                            .rate = adapter->gigabits * GIGABIT,
                            .subnet_prefix = (uint64_t)adapter->subnet,
                            .distance =
                                rank->socket == adapter->socket ? TT_PORT_LOCAL : TT_PORT_REMOTE};
        if (rank->socket == UNBOUND)
            port->distance = TT_PORT_PARTIAL;
        snprintf(port->device, sizeof port->device, "%s", adapter->device);
    }
}

static void choose(const rank_t *ranks, int size, const char *devices)
{
    static tt_active_ports_t active[MOST_RANKS];
    tt_rdma_offer_t offers[MOST_RANKS];
    int host_of[MOST_RANKS];

    for (int r = 0; r < size; r++) {
        see_ports(&ranks[r], &active[r]);
        offers[r] = tt_rdma_offer(&active[r], devices);
        host_of[r] = ranks[r].host;
    }
    for (int r = 0; r < size; r++)
        tt_rdma_choose(&active[r], offers, host_of, size, r, &chosen[r]);
}

static void choose_on_two_sockets(const adapter_t *adapters, const char *devices)
{
    choose((rank_t[]){{0, 0, adapters}, {0, 1, adapters}}, 2, devices);
}

static bool takes(int rank, const char *names, int host_gigabits)
{
    double share = chosen[rank].host_rate / GIGABIT - host_gigabits;
    bool is_right = strcmp(chosen[rank].chosen, names) == 0 && share > -0.01 && share < 0.01;

    if (!is_right)
        printf("\nrank %d takes \"%s\", and its host has %g Gb/s\n", rank, chosen[rank].chosen,
               chosen[rank].host_rate / GIGABIT);
    return is_right;
}

static void equal_ports_go_by_distance_and_their_rates_add_up(void)
{
    choose_on_two_sockets((adapter_t[]){{"a", false, 200, 0, 0}, {"b", false, 200, 1, 0}, {0}}, "");
    CU_ASSERT(takes(0, "a:1", 400) && takes(1, "b:1", 400));
}

static void a_near_port_loses_to_a_faster_one(void)
{
    choose_on_two_sockets((adapter_t[]){{"eth", true, 25, 1, 0}, {"ib", false, 200, 0, 0}, {0}},
                          "");
    CU_ASSERT(takes(0, "ib:1", 200) && takes(1, "ib:1", 200));
    choose_on_two_sockets((adapter_t[]){{"old", true, 25, 0, 0}, {"new", true, 100, 1, 0}, {0}},
                          "");
    CU_ASSERT(takes(0, "new:1", 100) && takes(1, "new:1", 100));
}

static void all_ranks_take_one_link_layer(void)
{
    const adapter_t both[] = {{"eth", true, 400, 1, 0}, {"ib", false, 100, 0, 0}, {0}};
    const adapter_t one[] = {{"ib", false, 100, 0, 0}, {0}};

    choose_on_two_sockets(both, "");
    CU_ASSERT(takes(0, "eth:1", 400) && takes(1, "eth:1", 400));
    choose((rank_t[]){{0, 1, both}, {1, 0, one}}, 2, "");
    CU_ASSERT(takes(0, "ib:1", 100) && takes(1, "ib:1", 100));
}

static void a_slower_host_is_met_on_a_port_of_its_rate(void)
{
    const adapter_t both[] = {{"new", false, 200, 0, 1}, {"old", false, 100, 0, 2}, {0}};
    const adapter_t one[] = {{"old", false, 100, 0, 2}, {0}};

    choose((rank_t[]){{0, 0, both}, {1, 0, one}}, 2, "");
    CU_ASSERT(takes(0, "new:1,old:1", 200) && takes(1, "old:1", 100));
}

static void every_rank_gets_every_subnet(void)
{
    choose_on_two_sockets((adapter_t[]){{"a", false, 200, 0, 1}, {"b", false, 200, 1, 2}, {0}}, "");
    CU_ASSERT(takes(0, "a:1,b:1", 400) && takes(1, "a:1,b:1", 400));
}

static void ranks_share_out_many_ports(void)
{
    adapter_t eight[9] = {{0}};
    rank_t ranks[MOST_RANKS];

    for (int i = 0; i < 8; i++) {
        eight[i] = (adapter_t){&"a\0b\0c\0d\0e\0f\0g\0h"[2 * (size_t)i], false, 400, i / 4, 0};
        ranks[i] = (rank_t){i / 5, i % 2, eight};
    }
    choose(ranks, 8, "");
    CU_ASSERT(takes(0, "a:1,b:1", 3200) && takes(1, "e:1,f:1", 3200));
    CU_ASSERT(takes(2, "c:1,d:1", 3200) && takes(3, "g:1,h:1", 3200) && takes(4, "a:1,b:1", 3200));
    CU_ASSERT(takes(6, "a:1,b:1", 2400));
    choose(&(rank_t){0, UNBOUND, eight}, 1, "");
    CU_ASSERT(takes(0, "a:1,b:1", 800));
}

static void the_users_list_decides(void)
{
    const adapter_t two[] = {{"mlx5_1", false, 200, 0, 0}, {"mlx5_10", false, 100, 1, 0}, {0}};

    choose_on_two_sockets(two, "eth0,mlx5_10:1");
    CU_ASSERT(takes(0, "mlx5_10:1", 100));
    choose_on_two_sockets(two, "mlx5_10");
    CU_ASSERT(takes(0, "mlx5_10:1", 100));
    choose_on_two_sockets(two, "^mlx5_1");
    CU_ASSERT(takes(0, "mlx5_10:1", 100));
    choose_on_two_sockets(two, "all");
    CU_ASSERT(takes(1, "mlx5_1:1", 200));
    choose_on_two_sockets(two, "eth1,mlx5_1:2");
    CU_ASSERT(takes(0, "", 0) && chosen[0].chosen_ports == 0 && chosen[0].active_ports == 2);
}

TEST_MAIN(TEST(equal_ports_go_by_distance_and_their_rates_add_up),
          TEST(a_near_port_loses_to_a_faster_one), TEST(all_ranks_take_one_link_layer),
          TEST(a_slower_host_is_met_on_a_port_of_its_rate), TEST(every_rank_gets_every_subnet),
          TEST(ranks_share_out_many_ports), TEST(the_users_list_decides))
