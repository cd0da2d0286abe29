/* Bootstraps where names and listeners are not ready, in namespaces that the test makes. */
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/member.h"
#include "net/connection.h"

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void replace_file(const char *target, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", scratch_directory(), strrchr(target, '/') + 1);
    write_file(path, text);
    CHECK(mount(path, target, "none", MS_BIND, NULL) == 0);
}

/* Moves this program to a network of loopback alone, whose only names are in /etc/hosts. */
static bool isolate(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    if (unshare(CLONE_NEWNS | CLONE_NEWNET) != 0 ||
        mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0) {
        skip_test("no permission to make namespaces");
        return false;
    }

    int fd = tt_open_socket(AF_INET);
    CHECK(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0);
    tt_close(&fd);
    replace_file("/etc/nsswitch.conf", "hosts: files\n");
    replace_file("/etc/hosts", "127.0.0.1 localhost\n");
    return true;
}

static void restore_files(void)
{
    CHECK(umount("/etc/nsswitch.conf") == 0 && umount("/etc/hosts") == 0);
}

static void join_at(const tutti_comm_params_t *params, void *address)
{
    tutti_comm_params_t own = *params;

    own.address = address;

    member_t *member = join(&own);
    check_allgather(member, 4);
    leave(member);
}

/* Rank 2 is the name service. Rank 0 starts with the others if the name is unknown at first, and
 * only after the change if the name led elsewhere. */
static void publish_name_late(const tutti_comm_params_t *params, void *was_elsewhere)
{
    if (params->rank == 2 || (params->rank == 0 && was_elsewhere))
        sleep_seconds(0.2);
    if (params->rank == (was_elsewhere ? 0 : 2))
        write_file("/etc/hosts", "127.0.0.1 master-0\n");
    join_at(params, "master-0:7000");
}

static void a_name_may_appear_late_or_change(void)
{
    if (!isolate())
        return;
    run_ranks((job_t){.size = 3, .seconds = 60}, publish_name_late);
    write_file("/etc/hosts", "127.0.0.9 master-0\n");
    run_ranks((job_t){.size = 3, .seconds = 60, .argument = "yes"}, publish_name_late);
    restore_files();
}

static void use_bad_names(const tutti_comm_params_t *params, void *unused)
{
    tutti_comm_params_t own = *params;
    member_t *member = new_member(params);

    (void)unused;
    own.address = "nobody:7000";
    CHECK_ERROR(try_join(member, &own), TUTTI_ERR_TIMEOUT, "resolve the host name \"nobody\"");
    own.address = "\"nobody\":7000";
    CHECK_ERROR(try_join(member, &own), TUTTI_ERR_INVALID, "\"nobody\"");
    free_member(member);
    join_at(&(tutti_comm_params_t){.rank = own.rank,
                                   .size = own.size,
                                   .settings = (const char *const[]){"TUTTI_TIMEOUT=60", NULL}},
            " localhost:7000\r\n");
}

static void a_name_that_never_resolves_is_named(void)
{
    if (!isolate())
        return;
    run_ranks((job_t){.size = 2, .env = "TUTTI_TIMEOUT=200ms", .seconds = 60}, use_bad_names);
    restore_files();
}

/* To its dialler, a connection that a full queue has dropped is open and never speaks. */
static void forget_first_connection(const tutti_comm_params_t *params, void *unused)
{
    tt_ip_list_t loopback;
    int forgotten = -1;

    (void)unused;
    if (params->rank == 0) {
        CHECK_OK(tt_resolve("127.0.0.1", &loopback));

        int listener = tt_listen(&(tt_address_t){.ip = loopback.ips[0], .port = 7000});
        CHECK(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1) == 1);
        forgotten = tt_open_accepted(listener);
        CHECK(forgotten >= 0);
        tt_close(&listener);
    }
    join_at(params, "127.0.0.1:7000");
    tt_close(&forgotten);
}

static void a_full_accept_queue_only_delays(void)
{
    if (!isolate())
        return;
    run_ranks((job_t){.size = 2, .seconds = 60}, forget_first_connection);
    write_file("/proc/sys/net/core/somaxconn", "2");
    run_ranks((job_t){.size = 24, .argument = "127.0.0.1:7001"}, join_at);
    restore_files();
}

static void another_network_is_another_host(void)
{
    tt_identity_t before;
    tt_identity_t after;

    tt_identify(&before);
    if (!isolate())
        return;
    tt_identify(&after);
    CU_ASSERT_STRING_EQUAL(before.name, after.name);
    CU_ASSERT_NOT_EQUAL(before.host, after.host);
    restore_files();
}

TEST_MAIN(TEST(another_network_is_another_host), TEST(a_name_may_appear_late_or_change),
          TEST(a_name_that_never_resolves_is_named), TEST(a_full_accept_queue_only_delays))
