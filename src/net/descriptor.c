#include "net/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/process.h"
#include "util/system.h"

#define MAX_DESCRIPTORS (1 << 20)

/* Held from the opening of a descriptor until it is in `owned`, so that no fork falls in between.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t hook_lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t owned[MAX_DESCRIPTORS / 8];
static int highest = -1;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    for (; highest >= 0; highest--) {
        if (owned[highest / 8] >> highest % 8 & 1)
            close(highest);
        owned[highest / 8] &= (uint8_t) ~(1 << highest % 8);
    }
    pthread_mutex_init(&hook_lock, NULL);
    pthread_mutex_unlock(&lock);
}

static bool begin_opening(void)
{
    static bool hooked;

    tt_reserve_standard_streams();
    pthread_mutex_lock(&hook_lock);
    hooked = hooked || pthread_atfork(before_fork, in_parent, in_child) == 0;
    bool ready = hooked;
    pthread_mutex_unlock(&hook_lock);
    if (ready)
        pthread_mutex_lock(&lock);
    else
        errno = ENOMEM;
    return ready;
}

static int end_opening(int fd)
{
    if (fd >= MAX_DESCRIPTORS) {
        close(fd);
        fd = -1;
        errno = EMFILE;
    } else if (fd >= 0) {
        owned[fd / 8] |= (uint8_t)(1 << fd % 8);
        highest = fd > highest ? fd : highest;
    }
    pthread_mutex_unlock(&lock);
    return fd;
}

int tt_open_socket(int family)
{
    if (!begin_opening())
        return -1;
    return end_opening(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int tt_open_accepted(int listener)
{
    if (!begin_opening())
        return -1;
    return end_opening(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int tt_open_event(void)
{
    if (!begin_opening())
        return -1;
    return end_opening(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

int tt_open_private_file(const char *path, int flags)
{
    if (!begin_opening())
        return -1;
    return end_opening(open(path, flags | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW, 0600));
}

void tt_close(int *fd)
{
    int saved_errno = errno;

    if (*fd < 0)
        return;
    pthread_mutex_lock(&lock);
    owned[*fd / 8] &= (uint8_t) ~(1 << *fd % 8);
    close(*fd);
    pthread_mutex_unlock(&lock);
    *fd = -1;
    errno = saved_errno;
}

int tt_poll_add(tt_poll_t *set, int fd, short events)
{
    if (fd < 0)
        return TT_NOT_POLLED;
    if (set->count == set->capacity) {
        int capacity = 2 * set->capacity + 32;
        struct pollfd *grown = realloc(set->fds, (size_t)capacity * sizeof *grown);

        if (!grown) {
            set->out_of_memory = true;
            return TT_NOT_POLLED;
        }
        set->fds = grown;
        set->capacity = capacity;
    }
    set->fds[set->count] = (struct pollfd){.fd = fd, .events = events};
    return set->count++;
}

void tt_poll_wait(tt_poll_t *set, double seconds)
{
    struct timespec limit = tt_timespec(set->out_of_memory ? 0 : seconds);

    ppoll(set->fds, (nfds_t)set->count, &limit, NULL);
    set->count = 0;
}

bool tt_poll_is_ready(const tt_poll_t *set, int slot)
{
    return slot != TT_NOT_POLLED && set->fds[slot].revents != 0;
}

void tt_poll_free(tt_poll_t *set)
{
    free(set->fds);
    *set = (tt_poll_t){0};
}
