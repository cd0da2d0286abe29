#include "control/member.h"

#include <dirent.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "net/address.h"
#include "net/descriptor.h"

#define PATIENCE_SECONDS 30

static void count_wake(void *context)
{
    ((member_t *)context)->wakes++;
}

member_t *new_member(const tutti_comm_params_t *params)
{
    member_t *member = calloc(1, sizeof *member);

    CHECK(member && (member->holders = malloc(sizeof *member->holders)));
    *member->holders = 1;
    CHECK_OK(tt_settings_load(params ? params->settings : NULL, &member->settings));
    member->options = (tt_monitor_options_t){.name = params && params->name ? params->name : "",
                                             .watch = &member->watch,
                                             .wake = count_wake,
                                             .context = member};
    return member;
}

void free_member(member_t *member)
{
    if (member->monitor)
        tt_monitor_release(member->monitor);
    if (--*member->holders == 0) {
        tt_control_destroy(member->control);
        free(member->holders);
    }
    free(member);
}

static tutti_status_t note_ranks(member_t *member, const member_t *parent, tutti_status_t status)
{
    if (status != TUTTI_OK)
        return status;
    if (parent) {
        free(member->holders);
        member->control = parent->control;
        member->holders = parent->holders;
        ++*member->holders;
    }
    member->rank = tt_monitor_rank(member->monitor);
    member->size = tt_monitor_size(member->monitor);
    return TUTTI_OK;
}

tutti_status_t try_join(member_t *member, const tutti_comm_params_t *params)
{
    tt_bootstrap_t bootstrap;

    TT_TRY(tt_bootstrap_begin(&bootstrap, params, &member->settings, member->options.name));
    TT_TRY(tt_control_create(&bootstrap, &member->options, &member->control, &member->monitor));
    return note_ranks(member, NULL, TUTTI_OK);
}

member_t *join(const tutti_comm_params_t *params)
{
    member_t *member = new_member(params);

    CHECK_OK(try_join(member, params));
    return member;
}

tutti_status_t try_derive(member_t *parent, const int *ranks, int size, member_t *part)
{
    return note_ranks(part, parent,
                      tt_monitor_open(parent->monitor, (uint64_t)ranks[0], ranks, size,
                                      &part->options, &part->monitor));
}

member_t *derive(member_t *parent, const int *ranks, int size)
{
    member_t *part = new_member(&(tutti_comm_params_t){.name = "part"});

    CHECK_OK(try_derive(parent, ranks, size, part));
    return part;
}

tutti_status_t try_shrink(member_t *failed, member_t *next)
{
    return note_ranks(next, failed,
                      tt_monitor_shrink(failed->monitor, &(tt_motion_t){TT_MOTION_SHRINK},
                                        &next->options, &next->monitor));
}

member_t *shrink(member_t *failed)
{
    member_t *next = new_member(NULL);

    CHECK_OK(try_shrink(failed, next));
    return next;
}

tutti_status_t try_leave(member_t *member, bool verified)
{
    tutti_status_t status = tt_monitor_leave(member->monitor, verified);

    if (*member->holders == 1)
        tt_control_leave(member->control);
    return status;
}

void leave(member_t *member)
{
    CHECK_OK(try_leave(member, true));
    free_member(member);
}

void leave_failed(member_t *member)
{
    CHECK(try_leave(member, false) != TUTTI_OK);
    free_member(member);
}

void check_allgather(member_t *member, size_t bytes)
{
    size_t total = bytes * (size_t)member->size;
    uint8_t *all = malloc(total + bytes);
    uint8_t *mine = all + total;

    CHECK(all && bytes > 0);
    for (size_t i = 0; i < bytes; i++)
        mine[i] = (uint8_t)tt_mix((uint64_t)member->rank, i << 20);
    CHECK_OK(tt_monitor_allgather(member->monitor, NULL, mine, bytes, all));
    for (size_t rank = 0; rank * bytes < total; rank++)
        for (size_t i = 0; i < bytes; i++)
            CHECK(all[rank * bytes + i] == (uint8_t)tt_mix(rank, i << 20));
    free(all);
}

uint64_t allreduce(member_t *member, size_t count, tutti_op_t op)
{
    tt_call_t call = {.kind = TUTTI_ALLREDUCE, .type = TUTTI_FLOAT32, .op = op, .count = count};
    uint64_t signature;
    uint64_t number = tt_journal_append(&member->watch.journal, &call, &signature);

    member->watch.journal.completed = number;
    return number;
}

tutti_status_t await_fault(member_t *member)
{
    double deadline = tt_now() + PATIENCE_SECONDS;

    while (!member->watch.failed_from || !member->wakes) {
        CHECK_THAT(tt_now() < deadline, "no fault came");
        sleep_seconds(0.002);
    }
    return tt_monitor_fault(member->monitor);
}

void check_words(const char *words)
{
    CHECK_THAT(strstr(tutti_last_error(), words), "no \"%s\" in: %s", words, tutti_last_error());
}

void check_no_words(const char *words)
{
    CHECK_THAT(!strstr(tutti_last_error(), words), "\"%s\" in: %s", words, tutti_last_error());
}

void await_count(atomic_int *counter, int count)
{
    double deadline = tt_now() + PATIENCE_SECONDS;

    while (*counter < count) {
        CHECK_THAT(tt_now() < deadline, "a counter stayed at %d of %d", *counter, count);
        sleep_seconds(0.002);
    }
}

int free_port(void)
{
    tt_ip_list_t loopback;

    CHECK_OK(tt_resolve("127.0.0.1", &loopback));

    tt_address_t address = {.ip = loopback.ips[0]};
    int fd = tt_bind(&address);
    CHECK(fd >= 0);
    tt_close(&fd);
    return address.port;
}

int count_entries(const char *directory)
{
    DIR *stream = opendir(directory);
    int count = 0;

    CHECK(stream);
    while (readdir(stream))
        count++;
    closedir(stream);
    return count - 2;
}

int count_tcp_listeners(int *exposed)
{
    int count = 0;

    *exposed = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct sockaddr_in6 address = {0};
        struct sockaddr_in v4;
        socklen_t length = sizeof address;
        int listens = 0;

        if (getsockname(fd, (struct sockaddr *)&address, &length) != 0 ||
            (address.sin6_family != AF_INET && address.sin6_family != AF_INET6))
            continue;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        memcpy(&v4, &address, sizeof v4);
        count += listens;
        *exposed +=
            listens && !(v4.sin_family == AF_INET ? v4.sin_addr.s_addr == htonl(INADDR_LOOPBACK)
                                                  : IN6_IS_ADDR_LOOPBACK(&address.sin6_addr));
    }
    return count;
}
