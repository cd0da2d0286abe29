/* How tutti-top asks a rank for a snapshot. Each rank listens on an abstract Unix socket, whose
 * name says who it is. To connect is to ask: the rank never reads from the connection. It sends a
 * greeting at once, later the snapshot's length in 64 bits and its items, and then it hangs up. */
#ifndef TT_CONTROL_QUERY_H
#define TT_CONTROL_QUERY_H

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "util/base.h"

/* The user, the job, the process and the job rank follow, with a "-" between them. */
#define TT_QUERY_PREFIX "tutti-top-"
/* It changes with the layout of the items. */
#define TT_QUERY_VERSION 1

typedef struct {
    unsigned uid;
    unsigned long long job;
    int pid;
    int rank;
} tt_query_name_t;

typedef struct {
    uint32_t version;
    uint32_t is_allowed;
} tt_query_greeting_t;

static inline socklen_t tt_query_address(const tt_query_name_t *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                 TT_QUERY_PREFIX "%u-%016llx-%d-%d", name->uid, name->job, name->pid, name->rank);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

#endif
