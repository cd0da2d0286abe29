/* What tutti-info says, and which ports a rank prefers, on made-up hosts. */
#include <errno.h>
#include <string.h>

#include "support/harness.h"
#include "tools/info/info.h"

static info_host_t host;
static char output[16384];

static tt_port_t *add_port(const char *device, const char *state, tt_port_distance_t distance)
{
    tt_port_t *port = &host.ports[host.port_count++];

    *port = (tt_port_t){.number = 1,
                        .active = strcmp(state, "active") == 0,
                        .state = state,
                        .link_layer = "InfiniBand",
                        .rate = 25e9,
                        .mtu = 4096,
                        .gid = "fe80::1:2",
                        .numa_node = 3,
                        .distance = distance};
    snprintf(port->device, sizeof port->device, "%s", device);
    return port;
}

static void start_healthy(void)
{
    host = (info_host_t){
        .name = "node7",
        .descriptor_limit = INFO_UNLIMITED,
        .kernel_devices = 1,
        .resources = {{"tcp", "lo"}, {"rc_verbs", "mlx5_0:1"}, {"tcp", "ib0"}},
        .resource_count = 3,
        .ucx_version = "1.13.1",
        .lockable_bytes = INFO_UNLIMITED,
        .shm_free_bytes = 1024 * TT_MIB,
        .cpus = 64,
    };
    add_port("mlx5_0", "active", TT_PORT_LOCAL);
}

static FILE *open_output(void)
{
    FILE *out = fmemopen(output, sizeof output, "w");

    CHECK(out);
    return out;
}

static bool finds(int problems, const char *words)
{
    FILE *out = open_output();
    int found = info_diagnose(&host, out);

    fclose(out);
    if (found == problems && strstr(output, words))
        return true;
    printf("expected %d problems and \"%s\" in:\n%s", problems, words, output);
    return false;
}

static void a_port_is_listed_with_all_its_facts(void)
{
    FILE *out = open_output();

    start_healthy();
    info_describe(&host, out);
    fclose(out);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(output, "mlx5_0:1         active   200 Gb/s   InfiniBand  4096  3     fe80::1:2\n"));
    CU_ASSERT_PTR_NOT_NULL(
        strstr(output, "tcp              lo ib0\n  rc_verbs         mlx5_0:1\n\n"));
}

static void a_port_that_is_down_is_a_problem_unless_another_is_up(void)
{
    start_healthy();
    CU_ASSERT(finds(0, "ok      mlx5_0:1 is active"));
    add_port("mlx5_1", "down", TT_PORT_LOCAL);
    CU_ASSERT(finds(0, "note    mlx5_1:1 is down"));

    host.port_count = 0;
    add_port("mlx5_0", "down", TT_PORT_LOCAL);
    CU_ASSERT(finds(1, "PROBLEM mlx5_0:1 is down"));
    add_port("mlx5_1", "init", TT_PORT_LOCAL);
    CU_ASSERT(finds(2, "subnet manager"));
    add_port("mlx5_2", "unknown", TT_PORT_LOCAL)->error = EACCES;
    CU_ASSERT(finds(3, "Permission denied"));
}

static void missing_software_is_told_from_missing_hardware(void)
{
    start_healthy();
    host.resource_count = 1;
    CU_ASSERT(finds(1, "built with verbs"));
    host.port_count = 0;
    CU_ASSERT(finds(1, "ibverbs-providers"));
    host.kernel_devices = 0;
    CU_ASSERT(finds(0, "no RDMA device"));
}

static void memlock_matters_only_with_rdma(void)
{
    start_healthy();
    host.lockable_bytes = 1024 * TT_MIB;
    CU_ASSERT(finds(0, "note    the memlock limit is 1 GiB"));
    host.lockable_bytes = 64 * TT_KIB;
    CU_ASSERT(finds(1, "PROBLEM the memlock limit is 64 KiB"));
    host.port_count = host.kernel_devices = 0;
    CU_ASSERT(finds(0, "only with RDMA"));
}

static void shm_must_grow_with_the_cpus(void)
{
    start_healthy();
    host.cpus++;
    CU_ASSERT(finds(1, "for 65 ranks"));
    host.cpus = 2;
    host.shm_free_bytes = 64 * TT_MIB;
    CU_ASSERT(finds(1, "/dev/shm has 64 MiB free"));
}

static void each_exhausted_limit_is_a_problem_that_names_the_host(void)
{
    start_healthy();
    CU_ASSERT(finds(0, "note    this is host node7\n"));
    host.descriptor_limit = 1024;
    CU_ASSERT(finds(0, "note    ulimit -n is 1024"));
    host.is_starved = true;
    host.resource_count = 0;
    for (int limit = 0; limit < INFO_LIMITS; limit++) {
        snprintf(host.limit_errors[limit], TT_ERROR_BYTES, "no room");
        CU_ASSERT(finds(limit + 1, "no room: raise the limit where the ranks start [on node7]\n"));
    }
    CU_ASSERT_PTR_NULL(strstr(output, "a communicator of one rank starts"));
}

TEST_MAIN(TEST(a_port_is_listed_with_all_its_facts),
          TEST(a_port_that_is_down_is_a_problem_unless_another_is_up),
          TEST(missing_software_is_told_from_missing_hardware),
          TEST(memlock_matters_only_with_rdma), TEST(shm_must_grow_with_the_cpus),
          TEST(each_exhausted_limit_is_a_problem_that_names_the_host))
