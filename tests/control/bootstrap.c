/* Bootstraps that succeed. */
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/member.h"
#include "net/address.h"
#include "net/descriptor.h"

static void bootstrap(const tutti_comm_params_t *params, void *address)
{
    tutti_comm_params_t own = *params;
    int host_count;
    int exposed;

    if (address)
        own.address = address;

    member_t *member = join(&own);
    CHECK(member->rank == params->rank && member->size == params->size);
    CHECK(tt_control_hosts(member->control, &host_count)[member->size - 1] == 0 && host_count == 1);
    CHECK(count_tcp_listeners(&exposed) == 0);
    check_allgather(member, 5);
    leave(member);
}

static void any_number_of_ranks_bootstrap_at_a_path(void)
{
    for (int size = 1; size <= 9; size++)
        run_ranks((job_t){.size = size}, bootstrap);
    run_ranks((job_t){.size = 7, .threads = true}, bootstrap);
    CU_ASSERT_EQUAL(count_entries(scratch_directory()), 0);
}

static void gather_much(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    check_allgather(member, 300001);
    check_allgather(member, 1);
    leave(member);
}

static void an_allgather_may_exceed_a_frame(void)
{
    run_ranks((job_t){.size = 5}, gather_much);
}

static void count_connections(const tutti_comm_params_t *params, void *unused)
{
    int before = count_entries("/proc/self/fd");
    member_t *member = join(params);

    (void)unused;
    /* 13 neighbours, 5 links of the tree, a listener, the doorbell, and the socket for tutti-top.
     */
    CHECK(count_entries("/proc/self/fd") - before <= 21);
    check_allgather(member, 8);
    leave(member);
}

static void many_ranks_keep_few_connections(void)
{
    run_ranks((job_t){.size = 128}, count_connections);
}

static bool has_ipv6(void)
{
    tt_ip_list_t v6;
    int probe = tt_resolve("::1", &v6) == TUTTI_OK ? tt_bind(&(tt_address_t){.ip = v6.ips[0]}) : -1;
    bool bound = probe >= 0;

    tt_close(&probe);
    return bound;
}

static void ranks_bootstrap_at_a_port(void)
{
    static const char *const hosts[] = {"127.0.0.1", "localhost", "[::1]"};
    char address[64];

    for (int i = 0; i < (has_ipv6() ? 3 : 2); i++) {
        snprintf(address, sizeof address, "%s:%d", hosts[i], free_port());
        run_ranks((job_t){.size = 6, .argument = address}, bootstrap);
    }
    if (!has_ipv6())
        skip_test("IPv6 is off, so only IPv4 was tried");
}

static bool use_hosts_file(const char *path)
{
    return unshare(CLONE_NEWNS) == 0 &&
           mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount(path, "/etc/hosts", "none", MS_BIND, NULL) == 0;
}

typedef struct {
    char hosts_files[3][PATH_MAX]; /* by rank */
    char address[64];
    atomic_int *unable;
    atomic_int *decided;
} names_t;

static void bootstrap_by_name(const tutti_comm_params_t *params, void *argument)
{
    names_t *names = argument;

    *names->unable += !use_hosts_file(names->hosts_files[params->rank]);
    ++*names->decided;
    await_count(names->decided, params->size);
    if (!*names->unable)
        bootstrap(params, names->address);
}

/* Rank 0 must listen on both addresses, since each other rank knows only one. */
static void a_name_may_resolve_to_ipv4_and_ipv6(void)
{
    static const char *const lines[] = {"127.0.0.1 both.test\n::1 both.test\n",
                                        "127.0.0.1 both.test\n", "::1 both.test\n"};
    names_t names = {.unable = shared_memory(sizeof(atomic_int)),
                     .decided = shared_memory(sizeof(atomic_int))};

    if (!has_ipv6()) {
        skip_test("IPv6 is off");
        return;
    }
    for (size_t rank = 0; rank < TT_COUNT(lines); rank++) {
        snprintf(names.hosts_files[rank], PATH_MAX, "%s/hosts%zu", scratch_directory(), rank);
        FILE *file = fopen(names.hosts_files[rank], "w");
        CHECK(file && fputs(lines[rank], file) >= 0 && fclose(file) == 0);
    }
    snprintf(names.address, sizeof names.address, "both.test:%d", free_port());
    run_ranks((job_t){.size = TT_COUNT(lines), .argument = &names}, bootstrap_by_name);
    for (size_t rank = 0; rank < TT_COUNT(lines); rank++)
        unlink(names.hosts_files[rank]);
    if (*names.unable)
        skip_test("no permission to make a mount namespace");
}

static void bootstrap_often(const tutti_comm_params_t *params, void *address)
{
    tutti_comm_params_t own = *params;

    if (address)
        own.address = address;

    member_t *oldest = join(&own);
    for (int i = 0; i < 40; i++)
        leave(join(&own));
    check_allgather(oldest, 4);
    leave(oldest);
}

static void one_address_serves_many_bootstraps(void)
{
    char address[64];

    snprintf(address, sizeof address, "127.0.0.1:%d", free_port());
    run_ranks((job_t){.size = 3}, bootstrap_often);
    run_ranks((job_t){.size = 3, .threads = true}, bootstrap_often);
    run_ranks((job_t){.size = 3, .argument = address}, bootstrap_often);
}

static void bootstrap_by_id(const tutti_comm_params_t *params, void *id)
{
    tutti_comm_params_t own = {.rank = params->rank, .size = params->size, .id = id};
    member_t *member = join(&own);

    check_allgather(member, 3);
    leave(member);
}

static void ranks_bootstrap_by_id(void)
{
    tutti_id_t id;

    setenv("TUTTI_INTERFACE", "lo", 1);
    CU_ASSERT_EQUAL(tutti_id_create(&id), TUTTI_OK);
    run_ranks((job_t){.size = 4, .argument = &id}, bootstrap_by_id);
    unsetenv("TUTTI_INTERFACE");
}

static int allgather_through(const void *mine, void *all, size_t bytes, void *member)
{
    return (int)tt_monitor_allgather(((member_t *)member)->monitor, NULL, mine, bytes, all);
}

static void bootstrap_by_allgather(const tutti_comm_params_t *params, void *unused)
{
    member_t *outer = join(params);
    member_t *inner = join(&(tutti_comm_params_t){.rank = params->rank,
                                                  .size = params->size,
                                                  .allgather = allgather_through,
                                                  .allgather_context = outer});

    (void)unused;
    check_allgather(inner, 3);
    leave(inner);
    leave(outer);
}

static void ranks_bootstrap_by_their_own_allgather(void)
{
    run_ranks((job_t){.size = 5}, bootstrap_by_allgather);
}

static void bootstrap_across_hosts(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);
    int host_count;
    const int *hosts = tt_control_hosts(member->control, &host_count);
    int exposed;

    (void)unused;
    CHECK(host_count == 4 && count_tcp_listeners(&exposed) == 1 && exposed == 0);
    for (int rank = 0; rank < member->size; rank++)
        CHECK(hosts[rank] == rank / 3);
    CHECK(strcmp(tt_control_host_name(member->control, 7), "host2") == 0);

    static const int halves[2][6] = {{0, 2, 4, 6, 8, 10}, {1, 3, 5, 7, 9}};
    member_t *part = derive(member, halves[member->rank % 2], 6 - member->rank % 2);
    check_allgather(part, 70000);
    leave(part);
    leave(member);
}

static void hosts_bootstrap_over_tcp(void)
{
    job_t job = {.size = 11, .ranks_per_host = 3, .env = "TUTTI_INTERFACE=lo"};

    if (!can_fake_hosts()) {
        skip_test("host names cannot be faked here");
        return;
    }
    run_ranks(job, bootstrap_across_hosts);
    run_ranks(job, bootstrap_by_allgather);
    CU_ASSERT_EQUAL(count_entries(scratch_directory()), 0);
}

static void die_waiting(const tutti_comm_params_t *params, void *path)
{
    tutti_comm_params_t own = {.size = 3, .address = path};
    struct stat status;

    if (params->rank == 0)
        join(&own);
    while (stat(path, &status) != 0 || status.st_size == 0)
        sleep_seconds(0.002);
    CHECK((status.st_mode & 0777) == 0600);
}

static void bootstrap_with_late_root(const tutti_comm_params_t *params, void *path)
{
    if (params->rank == 0)
        sleep_seconds(0.05);
    bootstrap(params, path);
}

static void a_stale_file_or_a_directory_will_do(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/stale", scratch_directory());
    run_ranks((job_t){.size = 2, .doomed = 1, .argument = path}, die_waiting);
    CU_ASSERT_EQUAL(access(path, F_OK), 0);
    run_ranks((job_t){.size = 3, .argument = path}, bootstrap_with_late_root);
    CU_ASSERT_EQUAL(mkdir(path, 0700), 0);
    run_ranks((job_t){.size = 3, .argument = path}, bootstrap);
    CU_ASSERT_EQUAL(rmdir(path), 0);
}

static void derive_twice(const tutti_comm_params_t *params, void *unused)
{
    static const int halves[2][3] = {{4, 2, 0}, {5, 3, 1}};
    member_t *whole = join(params);
    int rank = whole->rank;
    member_t *part = rank == 6 ? NULL : derive(whole, halves[rank % 2], 3);

    (void)unused;
    leave(whole);
    if (!part)
        return;
    CHECK(part->size == 3 && part->rank == 2 - rank / 2);
    check_allgather(part, 9);

    member_t *smaller =
        part->rank == 0 ? derive(part, (int[]){0}, 1) : derive(part, (int[]){1, 2}, 2);
    CHECK(smaller->rank == part->rank / 2);
    check_allgather(smaller, 9);
    leave(smaller);
    leave(part);
}

static void a_part_has_its_own_order_and_outlives_its_parent(void)
{
    run_ranks((job_t){.size = 7}, derive_twice);
}

TEST_MAIN(TEST(any_number_of_ranks_bootstrap_at_a_path), TEST(an_allgather_may_exceed_a_frame),
          TEST(many_ranks_keep_few_connections), TEST(ranks_bootstrap_at_a_port),
          TEST(a_name_may_resolve_to_ipv4_and_ipv6), TEST(one_address_serves_many_bootstraps),
          TEST(ranks_bootstrap_by_id), TEST(ranks_bootstrap_by_their_own_allgather),
          TEST(hosts_bootstrap_over_tcp), TEST(a_stale_file_or_a_directory_will_do),
          TEST(a_part_has_its_own_order_and_outlives_its_parent))
