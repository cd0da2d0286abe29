/* Descriptors that a forked child does not keep: a child that held a socket would hide its parent's
 * death. */
#ifndef TT_NET_DESCRIPTOR_H
#define TT_NET_DESCRIPTOR_H

#include <poll.h>

#include "util/base.h"

/* Each gives a non-blocking, close-on-exec descriptor above 2, or -1 and errno. */
int tt_open_socket(int family);
int tt_open_accepted(int listener);
int tt_open_event(void);
int tt_open_private_file(const char *path, int flags);

/* Sets *fd to -1, which it may already be. Keeps errno. */
void tt_close(int *fd);

/* The descriptors of one wait. It starts zeroed. */
typedef struct {
    struct pollfd *fds;
    int count;
    int capacity;
    bool out_of_memory;
} tt_poll_t;

/* Returns the slot to ask tt_poll_is_ready about. */
int tt_poll_add(tt_poll_t *set, int fd, short events);
void tt_poll_wait(tt_poll_t *set, double seconds);
bool tt_poll_is_ready(const tt_poll_t *set, int slot);
void tt_poll_free(tt_poll_t *set);

#define TT_NOT_POLLED (-1)

#endif
