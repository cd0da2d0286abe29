/* A rank's side of control/query.h. Nothing here blocks, and no failure here is the job's: a client
 * that cannot be served is dropped. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "control/query.h"
#include "control/state.h"

#define CLIENT_SECONDS 10.0
/* These two bound the work that clients can cause, however fast they come. */
#define ACCEPT_PAUSE 0.005
#define SURVEY_PAUSE 0.2
#define ACCEPTS_PER_ROUND 8
/* A user namespace shows every user that it does not map as this one. */
#define OVERFLOW_UID 65534

static void start_listening(tt_control_t *control)
{
    tt_queries_t *queries = &control->queries;
    tt_query_name_t name = {geteuid(), control->mesh.acceptor.auth.job, getpid(), control->rank};
    struct sockaddr_un address;
    socklen_t length = tt_query_address(&name, &address);

    queries->has_tried = true;
    queries->listener = tt_open_socket(AF_UNIX);
    queries->slot = TT_NOT_POLLED;
    queries->listens = queries->listener >= 0 &&
                       bind(queries->listener, (struct sockaddr *)&address, length) == 0 &&
                       listen(queries->listener, SOMAXCONN) == 0;
    if (queries->listens)
        return;
    tt_log(&(tt_log_t){(tt_log_level_t)control->settings.log, control->rank, NULL}, TT_LOG_INFO,
           "cannot listen for tutti-top: %m");
    tt_close(&queries->listener);
}

static void drop(tt_queries_t *queries, int index)
{
    tt_query_client_t *client = &queries->clients[index];

    tt_close(&client->fd);
    tt_stream_free(&client->out);
    memmove(client, client + 1, (size_t)(--queries->client_count - index) * sizeof *client);
}

void tt_queries_close(tt_queries_t *queries)
{
    while (queries->client_count > 0)
        drop(queries, 0);
    if (queries->listens)
        tt_close(&queries->listener);
    queries->listens = false;
}

static bool greet(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    bool is_allowed = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
                      (peer.uid == 0 || (peer.uid == geteuid() && peer.uid != OVERFLOW_UID));
    tt_query_greeting_t greeting = {TT_QUERY_VERSION, is_allowed};

    return send(fd, &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting && is_allowed;
}

static void accept_some(tt_control_t *control)
{
    tt_queries_t *queries = &control->queries;

    queries->accept_at = control->now + ACCEPT_PAUSE;
    for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
        int fd = tt_open_accepted(queries->listener);

        if (fd < 0) {
            if (errno != EAGAIN)
                queries->accept_at = control->now + SURVEY_PAUSE;
            return;
        }
        if (!greet(fd)) {
            tt_close(&fd);
            continue;
        }
        if (queries->client_count == TT_QUERY_CLIENTS)
            drop(queries, 0);
        queries->clients[queries->client_count++] =
            (tt_query_client_t){.fd = fd, .slot = TT_NOT_POLLED, .since = control->now};
    }
}

/* Returns whether there is more to write later. */
static bool write_some(tt_query_client_t *client)
{
    ssize_t sent = send(client->fd, client->out.bytes + client->sent,
                        client->out.length - client->sent, MSG_NOSIGNAL);

    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    client->sent += (size_t)sent;
    return client->sent < client->out.length;
}

void tt_queries_watch(tt_control_t *control, tt_poll_t *set)
{
    tt_queries_t *queries = &control->queries;

    queries->slot = queries->listens && control->now >= queries->accept_at
                        ? tt_poll_add(set, queries->listener, POLLIN)
                        : TT_NOT_POLLED;
    for (int i = 0; i < queries->client_count; i++) {
        tt_query_client_t *client = &queries->clients[i];

        client->slot = tt_poll_add(set, client->fd, client->out.length ? POLLOUT : 0);
    }
}

/* A client that waits for a survey is ready only if it has hung up. */
void tt_queries_serve(tt_control_t *control, const tt_poll_t *set)
{
    tt_queries_t *queries = &control->queries;

    for (int i = queries->client_count - 1; i >= 0; i--) {
        tt_query_client_t *client = &queries->clients[i];

        if (tt_poll_is_ready(set, client->slot) && (!client->out.length || !write_some(client)))
            drop(queries, i);
    }
    if (tt_poll_is_ready(set, queries->slot))
        accept_some(control);
}

bool tt_queries_are_waiting(const tt_queries_t *queries)
{
    for (int i = 0; i < queries->client_count; i++)
        if (!queries->clients[i].out.length)
            return true;
    return false;
}

void tt_queries_answer(tt_queries_t *queries, const tt_stream_t *snapshot)
{
    uint64_t length = snapshot->length;

    for (int i = queries->client_count - 1; i >= 0; i--) {
        tt_stream_t *out = &queries->clients[i].out;

        if (out->length)
            continue;
        tt_stream_append(out, &length, sizeof length);
        tt_stream_append(out, snapshot->bytes, snapshot->length);
        if (out->is_cut)
            drop(queries, i);
    }
}

void tt_poll_queries(tt_control_t *control)
{
    tt_queries_t *queries = &control->queries;

    if (!queries->has_tried && control->procs.known >= control->size)
        start_listening(control);
    tt_timer_is_due(control, queries->accept_at);
    while (queries->client_count > 0 &&
           tt_timer_is_due(control, queries->clients[0].since + CLIENT_SECONDS))
        drop(queries, 0);
    if (!tt_queries_are_waiting(queries))
        return;
    if (control->survey.is_running) {
        tt_survey_request(control, 0);
    } else if (tt_timer_is_due(control, queries->survey_at)) {
        queries->survey_at = control->now + SURVEY_PAUSE;
        tt_survey_request(control, 0);
    }
}
