#include "ucx_transport/doorbell.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/system.h"

/* Any local process can ring, so reading must end at some point. */
#define MOST_READS 1024

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} rights_t;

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

bool tt_doorbell_pass(const tt_doorbell_t *own, uint64_t name, tt_label_t label, int fd)
{
    struct sockaddr_un address;
    rights_t rights = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = address_of(name, &address),
                             .msg_iov = &(struct iovec){&label, sizeof label},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};

    memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
    return sendmsg(own->fd, &message, MSG_NOSIGNAL) == sizeof label;
}

int tt_doorbell_take(const tt_doorbell_t *bell, tt_label_t *label)
{
    for (int i = 0; i < MOST_READS; i++) {
        tt_label_t theirs = {0};
        rights_t rights = {0};
        /* The length leaves room for exactly one descriptor, and the kernel closes any others. */
        struct msghdr message = {.msg_iov = &(struct iovec){&theirs, sizeof theirs},
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = CMSG_LEN(sizeof(int))};
        int fd = -1;

        if (recvmsg(bell->fd, &message, MSG_CMSG_CLOEXEC) < 0)
            break;
        if (message.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS &&
            rights.header.cmsg_len == CMSG_LEN(sizeof fd))
            memcpy(&fd, CMSG_DATA(&rights.header), sizeof fd);
        if (theirs.cookie == label->cookie) {
            label->sender = theirs.sender;
            errno = EMFILE; /* which is why the kernel would have dropped it */
            return fd;
        }
        if (fd >= 0)
            close(fd);
    }
    errno = ENOMSG;
    return -1;
}

void tt_doorbell_drain(const tt_doorbell_t *bell)
{
    char ring;

    for (int i = 0; i < MOST_READS && recv(bell->fd, &ring, 1, 0) >= 0; i++)
        continue;
}
