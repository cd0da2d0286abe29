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

    CHECK(member);
    CHECK_OK(tt_settings_load(params ? params->settings : NULL, &member->settings));
    member->options = (tt_control_options_t){.settings = &member->settings,
                                             .name = params && params->name ? params->name : "",
                                             .watch = &member->watch,
                                             .wake = count_wake,
                                             .wake_context = member};
    return member;
}

void free_member(member_t *member)
{
    tt_control_destroy(member->control);
    free(member);
}

static member_t *note_ranks(member_t *member)
{
    if (member->control) {
        member->rank = tt_control_rank(member->control);
        member->size = tt_control_size(member->control);
    }
    return member;
}

tutti_status_t try_join(member_t *member, const tutti_comm_params_t *params)
{
    tutti_status_t status = tt_control_create(params, &member->options, &member->control);

    note_ranks(member);
    return status;
}

member_t *join(const tutti_comm_params_t *params)
{
    member_t *member = new_member(params);

    CHECK_OK(try_join(member, params));
    return member;
}

member_t *split(member_t *parent, int color, int key)
{
    member_t *part = new_member(NULL);

    CHECK_OK(tt_control_split(parent->control, color, key, &part->options, &part->control));
    return note_ranks(part);
}

member_t *shrink(member_t *failed)
{
    member_t *next = new_member(NULL);

    CHECK_OK(tt_control_shrink(failed->control, &next->options, &next->control));
    return note_ranks(next);
}

void leave(member_t *member)
{
    CHECK_OK(tt_control_leave(member->control, true));
    free_member(member);
}

void leave_failed(member_t *member)
{
    CHECK(tt_control_leave(member->control, false) != TUTTI_OK);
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
    CHECK_OK(tt_control_allgather(member->control, mine, bytes, all));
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
    return tt_control_fault(member->control);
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
