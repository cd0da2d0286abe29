#include "ucx_transport/shm/doorbell.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/system.h"

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, 32, "tutti-%016" PRIx64, name);

    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

tutti_status_t tt_doorbell_open(tt_doorbell_t *bell)
{
    struct sockaddr_un address;

    bell->fd = -1;
    TT_TRY(tt_random(&bell->name, sizeof bell->name));
    socklen_t length = address_of(bell->name, &address);
    bell->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bell->fd < 0 || bind(bell->fd, (struct sockaddr *)&address, length) != 0)
        return tt_fail_errno("cannot open a local socket");
    return TUTTI_OK;
}

void tt_doorbell_close(tt_doorbell_t *bell)
{
    if (bell->fd >= 0)
        close(bell->fd);
    bell->fd = -1;
}

void tt_doorbell_ring(const tt_doorbell_t *own, uint64_t name)
{
    struct sockaddr_un address;
    socklen_t length = address_of(name, &address);

    /* A failure means that the bell has been rung already, or that its owner is gone. */
    sendto(own->fd, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

void tt_doorbell_drain(const tt_doorbell_t *bell)
{
    char ring;

    /* Bounded, since any local process can ring. */
    for (int i = 0; i < 64 && recv(bell->fd, &ring, 1, 0) >= 0; i++)
        continue;
}
