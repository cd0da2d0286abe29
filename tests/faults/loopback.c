#include "faults/loopback.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults/fixture.h"

static void set_loopback_flags(short flags)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = flags};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    CHECK(fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0);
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
    mend_loopback();
}

void cut_loopback(void)
{
    set_loopback_flags(0);
}

void mend_loopback(void)
{
    set_loopback_flags(IFF_UP);
}
