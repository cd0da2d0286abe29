/* Finds jobs by the names of their ranks' sockets, and asks one rank for a snapshot. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/descriptor.h"
#include "tools/top/top.h"
#include "util/system.h"

#define GREETING_SECONDS 1.5
/* A rank that has not greeted after this long may be stopped, so more are tried. */
#define NEXT_TRY_SECONDS 0.1
#define MOST_TRIES 256
#define ANSWER_SECONDS 10.0

static bool parse_name(const char *line, tt_query_name_t *name)
{
    const char *text = strstr(line, " @" TT_QUERY_PREFIX);
    unsigned long long fields[4];

    if (!text)
        return false;
    text += strlen(" @" TT_QUERY_PREFIX);
    for (size_t i = 0; i < TT_COUNT(fields); i++) {
        char *end;

        fields[i] = strtoull(text, &end, i == 1 ? 16 : 10);
        if (end == text || *end != (i + 1 < TT_COUNT(fields) ? '-' : '\n'))
            return false;
        text = end + 1;
    }
    *name = (tt_query_name_t){(unsigned)fields[0], fields[1], (int)fields[2], (int)fields[3]};
    return fields[2] <= INT32_MAX && fields[3] < TUTTI_MAX_RANKS;
}

static int compare_names(const void *left, const void *right)
{
    const tt_query_name_t *a = left;
    const tt_query_name_t *b = right;

    if (a->uid != b->uid)
        return a->uid < b->uid ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->rank != b->rank ? a->rank - b->rank : a->pid - b->pid;
}

/* In order. A name is listed once more for each connection to it. */
static size_t read_names(tt_query_name_t **names)
{
    FILE *file = fopen("/proc/self/net/unix", "re");
    tt_stream_t found = {0};
    tt_query_name_t name;
    char line[512];
    size_t count = 0;

    if (!file)
        err(EXIT_FAILURE, "cannot read /proc/self/net/unix, which lists the jobs");
    while (fgets(line, sizeof line, file))
        if (parse_name(line, &name))
            tt_stream_append(&found, &name, sizeof name);
    fclose(file);

    tt_query_name_t *all = *names = top_allocate(found.length / sizeof name, sizeof name);
    if (found.length)
        memcpy(all, found.bytes, found.length);
    qsort(all, found.length / sizeof name, sizeof name, compare_names);
    for (size_t i = 0; i < found.length / sizeof name; i++)
        if (count == 0 || compare_names(&all[count - 1], &all[i]) != 0)
            all[count++] = all[i];
    tt_stream_free(&found);
    return count;
}

top_jobs_t top_find_jobs(int pid)
{
    top_jobs_t found = {0};
    size_t count = read_names(&found.names);

    found.jobs = top_allocate(count, sizeof *found.jobs);
    for (size_t first = 0, end = 0; first < count; first = end) {
        tt_query_name_t *names = &found.names[first];
        tt_query_name_t head = *names;
        bool is_wanted = pid == 0 && (geteuid() == 0 || head.uid == geteuid());

        for (; end < count && found.names[end].uid == head.uid && found.names[end].job == head.job;
             end++) {
            if (is_wanted || pid == 0 || found.names[end].pid != pid)
                continue;
            is_wanted = true;
            *names = found.names[end];
            found.names[end] = head;
        }
        if (is_wanted)
            found.jobs[found.count++] = (top_job_t){names, end - first};
    }
    return found;
}

void top_free_jobs(top_jobs_t *jobs)
{
    free(jobs->jobs);
    free(jobs->names);
}

/* Anyone can make a socket of any name, so the kernel's word on its owner counts. */
static tutti_status_t dial(const tt_query_name_t *name, int *fd)
{
    struct sockaddr_un address;
    socklen_t length = tt_query_address(name, &address);
    struct ucred peer;

    *fd = tt_open_socket(AF_UNIX);
    if (*fd < 0 || connect(*fd, (struct sockaddr *)&address, length) != 0) {
        tt_close(fd);
        return tt_fail_errno("cannot reach process %d", name->pid);
    }
    length = sizeof peer;
    if (getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
        peer.uid != (geteuid() == 0 ? name->uid : geteuid())) {
        tt_close(fd);
        return tt_fail(TUTTI_ERR_INVALID,
                       "process %d is another user's; only a job's owner and root can ask it",
                       name->pid);
    }
    return TUTTI_OK;
}

static tutti_status_t read_exactly(int fd, void *bytes, size_t count, double deadline)
{
    for (size_t got = 0; got < count;) {
        struct timespec limit = tt_timespec(deadline - tt_now());
        ssize_t more = recv(fd, (char *)bytes + got, count - got, 0);

        if (more > 0)
            got += (size_t)more;
        else if (more == 0 || (errno != EAGAIN && errno != EINTR))
            return tt_fail(TUTTI_ERR_PEER_FAILED, "the job has ended, or has hung up to serve "
                                                  "newer queries");
        else if (ppoll(&(struct pollfd){fd, POLLIN, 0}, 1, &limit, NULL) == 0)
            return tt_fail(TUTTI_ERR_TIMEOUT, "the job has not answered in %g s", ANSWER_SECONDS);
    }
    return TUTTI_OK;
}

static tutti_status_t read_answer(int fd, tt_stream_t *answer)
{
    double deadline = tt_now() + ANSWER_SECONDS;
    tt_query_greeting_t greeting;
    uint64_t length;

    TT_TRY(read_exactly(fd, &greeting, sizeof greeting, deadline));
    if (greeting.version != TT_QUERY_VERSION)
        return tt_fail(TUTTI_ERR_INVALID, "the job runs another version of Tutti; use the "
                                          "tutti-top that came with it");
    if (!greeting.is_allowed)
        return tt_fail(TUTTI_ERR_INVALID, "the job refuses; only its owner and root can ask it");
    TT_TRY(read_exactly(fd, &length, sizeof length, deadline));
    if (length > TT_STREAM_LIMIT)
        return tt_fail(TUTTI_ERR_INVALID, "the job's answer is malformed");
    *answer = (tt_stream_t){top_allocate(length, 1), length, length, false};
    return read_exactly(fd, answer->bytes, length, deadline);
}

/* Asks the rank that greets first. A stopped one accepts connections, but never greets. */
top_outcome_t top_ask(const top_job_t *job, tt_stream_t *answer)
{
    struct pollfd tries[MOST_TRIES];
    double deadline = tt_now() + GREETING_SECONDS;
    size_t next = 0;
    size_t count = 0;
    int chosen = -1;

    for (size_t goal = 1; chosen < 0 && tt_now() < deadline; goal = tt_min(4 * goal, MOST_TRIES)) {
        for (; count < goal && next < job->count; next++)
            if (dial(&job->names[next], &tries[count].fd) == TUTTI_OK)
                tries[count++].events = POLLIN;
        if (count == 0)
            return TOP_FAILED;

        struct timespec limit = tt_timespec(NEXT_TRY_SECONDS);
        bool any_ready = ppoll(tries, count, &limit, NULL) > 0;
        for (size_t i = 0; any_ready && chosen < 0 && i < count; i++)
            if (tries[i].revents)
                chosen = tries[i].fd;
    }
    for (size_t i = 0; i < count; i++)
        if (tries[i].fd != chosen)
            tt_close(&tries[i].fd);
    if (chosen < 0)
        return TOP_STOPPED;

    tutti_status_t status = read_answer(chosen, answer);
    tt_close(&chosen);
    return status == TUTTI_OK ? TOP_ANSWERED : TOP_FAILED;
}
