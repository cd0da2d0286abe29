#include "faults/loopback.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "faults/fixture.h"

static void change_loopback(unsigned long what, struct ifreq request)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    memcpy(request.ifr_name, "lo", sizeof "lo");
    CHECK(fd >= 0 && ioctl(fd, what, &request) == 0);
    close(fd);
}

static bool try_to_unshare(int index, void *unused)
{
    (void)index, (void)unused;
    return unshare(CLONE_NEWNET) == 0;
}

bool can_own_a_network(void)
{
    if (run_side_by_side(1, 1, try_to_unshare, NULL) == 0)
        return true;
    skip_test("no permission to make a network namespace");
    return false;
}

void enter_own_network(void)
{
    CHECK(unshare(CLONE_NEWNET) == 0);
    change_loopback(SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP});
}

static void renumber(in_addr_t ip)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(ip)}};
    struct ifreq request = {0};

    memcpy(&request.ifr_addr, &address, sizeof address);
    change_loopback(SIOCSIFADDR, request);
    address.sin_addr.s_addr = INADDR_BROADCAST;
    memcpy(&request.ifr_netmask, &address, sizeof address);
    change_loopback(SIOCSIFNETMASK, request);
}

void cut_loopback(void)
{
    renumber(INADDR_LOOPBACK + 1);
}

void mend_loopback(void)
{
    renumber(INADDR_LOOPBACK);
}
