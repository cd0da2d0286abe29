/* Rank 0's side of the bootstrap. It serves a bounded number of clients at a time. */
#include <stdlib.h>
#include <string.h>

#include "control/join.h"
#include "control/join_parents.h"

#define SESSIONS 16
#define PROCS_PER_MESSAGE 1024
#define LOOK_SECONDS 0.01
/* After a failure the listener stays open this long, to tell the ranks that have yet to come. */
#define LINGER_SECONDS 2.0
#define BRIEF_LINGER_SECONDS 0.5
#define SESSION_SECONDS 30.0

typedef struct {
    tt_connection_t connection;
    double since;
    int rank; /* TT_NOBODY until it asks to join */
    int parent;
    bool answered;
    uint64_t origin; /* the one that it has named, or 0 */
} session_t;

typedef struct {
    tt_join_t *join;
    uint64_t id;
    tt_root_listener_t listener;
    session_t sessions[SESSIONS];
    tt_join_parents_t parents;
    uint8_t *arrived;
    uint8_t *joined;
    int joined_count;
    int requests;
    int largest_size;
    bool any_is_respawned, any_is_later;
    bool warned;
    uint64_t refusals;
    tt_text_t last_refusal;
    tt_fault_t fault;
    tutti_status_t own_status; /* if the fault is rank 0's own */
    double shut_at;
} server_t;

static void fail(server_t *server, tt_fault_t fault)
{
    tt_control_t *control = server->join->control;
    bool brief = fault.culprit_is_dead || fault.status == TUTTI_ERR_TIMEOUT;

    if (server->fault.from)
        return;
    server->fault = fault;
    server->shut_at = fmin(tt_run_time() + (brief ? BRIEF_LINGER_SECONDS : LINGER_SECONDS),
                           server->join->bootstrap.deadline);
    if (control) {
        tt_control_lock(control);
        tt_take_fault(control->monitors.world, &fault);
        tt_control_unlock(control);
    }
}

static tt_fault_t could_not_join(int rank, const char *host, const char *why)
{
    return tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "rank %d on host %s could not join: %s", rank,
                         host, why);
}

static void check_own(server_t *server, tutti_status_t status)
{
    if (status == TUTTI_OK || server->fault.from)
        return;
    server->own_status = status;
    fail(server, could_not_join(0, server->join->bootstrap.identity.name, tutti_last_error()));
}

static void admit(server_t *server, session_t *session, const tt_join_request_t *request)
{
    tt_control_t *control = server->join->control;
    bool remote = request->proc.netns != control->procs.self.netns;
    tt_proc_t proc = request->proc;

    /* The address that it came from is one that works. */
    if (remote && tt_ip_is_unknown(&proc.ip))
        proc.ip = tt_peer_ip(session->connection.fd);
    session->rank = request->rank;
    check_own(server, tt_join_parents_choose(&server->parents, request->rank, proc.netns,
                                             &session->parent));
    tt_set_add(server->arrived, request->rank);
    tt_control_lock(control);
    control->procs.all[request->rank] = proc;

    tutti_status_t status = remote ? tt_mesh_listen_on_tcp(control) : TUTTI_OK;
    tt_control_unlock(control);
    check_own(server, status);
}

static void send_origin(const server_t *server, session_t *session)
{
    const uint64_t *origin = &server->join->bootstrap.origin;

    if (*origin)
        tt_control_message_send(&session->connection, TT_ORIGIN, origin, NULL, 0);
}

static void send_failure(const server_t *server, session_t *session, tt_join_failure_t failure)
{
    send_origin(server, session);
    tt_control_message_send(&session->connection, TT_JOIN_FAILURE, &failure, NULL, 0);
    tt_connection_flush(&session->connection);
    tt_connection_close(&session->connection);
}

/* A process that does not fit ends a new job's bootstrap. One that knocks at a running job is only
 * sent away, since a better one may still come. */
static void refuse(server_t *server, session_t *session, tt_fault_t fault)
{
    const tt_bootstrap_t *bootstrap = &server->join->bootstrap;

    if (session->origin == bootstrap->origin) {
        fail(server, fault);
        return;
    }
    if (strcmp(server->last_refusal.text, fault.why.text) != 0)
        tt_log(&bootstrap->log, TT_LOG_WARN, "has refused a newcomer: %s", fault.why.text);
    server->last_refusal = fault.why;
    /* With a number of its own, the client does not take it for a failure that it has had. */
    send_failure(server, session, (tt_join_failure_t){server->id + ++server->refusals, fault});
    session->rank = TT_NOBODY;
}

static void adopt_origin(server_t *server, uint64_t origin)
{
    tt_control_t *control = server->join->control;

    server->join->bootstrap.origin = origin;
    if (control && origin) {
        tt_control_lock(control);
        tt_hear_origin(control, NULL, origin);
        tt_control_unlock(control);
    }
}

static void answer_request(server_t *server, session_t *session,
                           const tt_control_message_t *message)
{
    const tt_join_t *join = server->join;
    const tt_join_request_t *request = &message->head.request;
    tt_text_t text = {0};

    session->rank = request->rank;
    server->requests += request->last_bootstrap != server->id;
    if (request->size > server->largest_size)
        server->largest_size = request->size;
    if (!join->bootstrap.origin)
        adopt_origin(server, session->origin);
    if (server->fault.from)
        return;
    server->any_is_respawned |= request->is_respawned != 0;
    server->any_is_later |= request->is_later != 0;
    if (request->declines)
        refuse(server, session,
               could_not_join(request->rank, request->proc.host_name, (const char *)message->tail));
    else if (session->origin && session->origin != join->bootstrap.origin)
        refuse(server, session,
               tt_make_fault(
                   TUTTI_ERR_MISMATCH, 1,
                   "rank %d on host %s restores or grows another communicator at the same address",
                   request->rank, request->proc.host_name));
    else if (server->any_is_respawned && server->any_is_later)
        refuse(
            server, session,
            tt_make_fault(
                TUTTI_ERR_MISMATCH, 1,
                "a respawned rank is making its first communicator, but other ranks a later one"));
    else if (tt_configs_differ(&join->config, message, &text))
        refuse(server, session, tt_make_fault(TUTTI_ERR_MISMATCH, 1, "%s", text.text));
    else if (request->rank >= join->bootstrap.root.size ||
             tt_set_has(server->arrived, request->rank))
        refuse(server, session,
               tt_make_fault(TUTTI_ERR_MISMATCH, 1,
                             "two processes claim rank %d, the second on host %s", request->rank,
                             request->proc.host_name));
    else
        admit(server, session, request);
}

static void send_reply(server_t *server, session_t *session)
{
    tt_control_t *control = server->join->control;
    tt_join_reply_t message = {server->id, control->procs.self.netns, session->parent, {0}};

    tt_control_lock(control);
    message.proc = control->procs.all[session->parent];
    tt_control_unlock(control);
    send_origin(server, session);
    tt_control_message_send(&session->connection, TT_JOIN_REPLY, &message, NULL, 0);
    session->answered = true;
    session->since = tt_run_time();
}

static void lose_client(server_t *server, int rank, const char *what_happened)
{
    tt_control_t *control = server->join->control;

    tt_control_lock(control);
    tt_declare_dead(control, rank, what_happened);

    tt_fault_t fault = control->monitors.world->fault;
    tt_control_unlock(control);
    fail(server, fault);
}

static void serve_session(server_t *server, session_t *session, const tt_poll_t *set)
{
    tt_connection_t *connection = &session->connection;
    double silence = server->join->bootstrap.settings->silence;
    tt_control_message_t message;

    tt_connection_serve(connection, set);
    while (tt_control_message_receive(connection, server->join->bootstrap.root.size, &message)) {
        if (message.type == TT_ORIGIN && session->rank == TT_NOBODY) {
            session->origin = message.head.origin;
        } else if (message.type == TT_JOIN_REQUEST && session->rank == TT_NOBODY) {
            answer_request(server, session, &message);
            if (connection->state == TT_CONNECTION_IDLE)
                return;
        } else if (message.type == TT_JOINED && session->answered) {
            tt_set_add(server->joined, session->rank);
            server->joined_count++;
            tt_connection_close(connection);
            return;
        }
    }
    if (connection->state == TT_CONNECTION_STARVED)
        check_own(server, tt_connection_starvation(connection));
    if (session->rank == TT_NOBODY) {
        if (tt_connection_has_ended(connection) || tt_run_time() > session->since + SESSION_SECONDS)
            tt_connection_close(connection);
    } else if (!server->fault.from && tt_connection_has_ended(connection)) {
        lose_client(server, session->rank, "died while joining");
    } else if (!server->fault.from && session->answered &&
               tt_run_time() > session->since + 2 * silence + 1) {
        lose_client(server, session->rank, "fell silent while joining");
    }
}

static void reply_at_session(server_t *server, session_t *session)
{
    if (session->connection.state == TT_CONNECTION_IDLE || session->rank == TT_NOBODY)
        return;
    if (server->fault.from)
        send_failure(server, session, (tt_join_failure_t){server->id, server->fault});
    else if (!session->answered && tt_set_has(server->joined, session->parent))
        send_reply(server, session);
    tt_connection_flush(&session->connection);
}

static bool start_sessions(server_t *server)
{
    bool started = false;

    for (session_t *session = server->sessions; session < server->sessions + SESSIONS; session++) {
        tt_connection_t connection;

        if (session->connection.state == TT_CONNECTION_IDLE &&
            tt_acceptor_take(&server->listener.acceptor, &connection)) {
            *session =
                (session_t){.connection = connection, .since = tt_run_time(), .rank = TT_NOBODY};
            started = true;
        }
    }
    return started;
}

static void list_missing(const server_t *server, tt_text_t *text)
{
    int size = server->join->bootstrap.root.size;
    uint8_t *missing = server->joined + tt_set_bytes(size);

    for (size_t i = 0; i < tt_set_bytes(size); i++)
        missing[i] = (uint8_t)~server->joined[i];
    tt_append(text, "%.3g s for ", tt_run_time() - server->join->bootstrap.began_at);
    tt_append_ranks(text, missing, size);
    tt_append(text, " to join at %.300s", server->join->bootstrap.root.text);
}

static void check_deadlines(server_t *server)
{
    tt_join_t *join = server->join;
    const tt_settings_t *settings = join->bootstrap.settings;
    tt_text_t text = {0};

    check_own(server, tt_root_listen_on_tcp_if_due(&join->bootstrap, &server->listener));
    check_own(server, tt_bootstrap_watch_if_due(&join->bootstrap));
    if (server->fault.from)
        return;
    tt_control_lock(join->control);

    tt_fault_t fault = join->control->monitors.world->fault;
    bool overdue = join->control->tree.overdue;
    tt_control_unlock(join->control);
    if (fault.from) {
        fail(server, fault);
    } else if (overdue || tt_run_time() > join->bootstrap.deadline) {
        list_missing(server, &text);
        fail(server, tt_make_fault(TUTTI_ERR_TIMEOUT, 1, "timed out after waiting %s", text.text));
    } else if (!server->warned && tt_run_time() > join->bootstrap.began_at + settings->warn_after) {
        server->warned = true;
        list_missing(server, &text);
        tt_log(&join->bootstrap.log, TT_LOG_WARN, "has waited %s", text.text);
    }
}

static bool is_over(const server_t *server)
{
    if (!server->fault.from)
        return server->joined_count == server->join->bootstrap.root.size;
    /* With an origin, everyone tries again, so nobody needs to be told. */
    return server->join->bootstrap.origin || server->requests + 1 >= server->largest_size ||
           tt_run_time() > server->shut_at;
}

static void serve(server_t *server)
{
    double look_at = tt_run_time() + LOOK_SECONDS;
    tt_poll_t set = {0};
    bool started = false; /* if so, a request may have been read already */

    while (!is_over(server)) {
        tt_acceptor_watch(&server->listener.acceptor, &set);
        for (int i = 0; i < SESSIONS; i++)
            tt_connection_watch(&server->sessions[i].connection, &set);
        tt_poll_wait(&set, started ? 0 : look_at - tt_run_time());
        if (set.out_of_memory)
            check_own(server, tt_no_memory("the bootstrap"));
        check_own(server, tt_acceptor_serve(&server->listener.acceptor, &set, tt_run_time()));
        for (int i = 0; i < SESSIONS; i++)
            if (server->sessions[i].connection.state != TT_CONNECTION_IDLE)
                serve_session(server, &server->sessions[i], &set);
        if (tt_run_time() >= look_at) {
            check_deadlines(server);
            look_at = tt_run_time() +
                      (tt_run_time() > server->join->bootstrap.began_at + 1 ? 5 : 1) * LOOK_SECONDS;
        }
        for (int i = 0; i < SESSIONS; i++)
            reply_at_session(server, &server->sessions[i]);
        started = start_sessions(server);
        set.out_of_memory = false;
    }
    tt_poll_free(&set);
}

static void close_sessions(server_t *server)
{
    tt_acceptor_stop_listening(&server->listener.acceptor);
    do {
        for (session_t *session = server->sessions; session < server->sessions + SESSIONS;
             session++) {
            if (server->fault.from)
                send_failure(server, session, (tt_join_failure_t){server->id, server->fault});
            tt_connection_close(&session->connection);
        }
    } while (start_sessions(server));
    tt_root_stop_listening(&server->join->bootstrap, &server->listener);
}

static tutti_status_t prepare(server_t *server)
{
    tt_join_t *join = server->join;
    tt_control_t *control = join->control;

    server->arrived = calloc(3, tt_set_bytes(join->bootstrap.root.size));
    if (!server->arrived)
        return tt_no_memory("the bootstrap");
    TT_TRY(tt_join_parents_init(&server->parents, join->bootstrap.root.size,
                                control->procs.self.netns));
    server->joined = server->arrived + tt_set_bytes(join->bootstrap.root.size);
    tt_set_add(server->arrived, 0);
    tt_set_add(server->joined, 0);
    server->joined_count = 1;

    tt_control_lock(control);
    join->root_netns = control->procs.self.netns;
    control->procs.all[0] = control->procs.self;
    control->tree.origin = join->bootstrap.origin;
    control->mesh.acceptor.auth = tt_auth_derive(&join->bootstrap.root.auth, server->id);

    tutti_status_t status = tt_control_start_thread(control);
    tt_control_unlock(control);
    return status;
}

static void broadcast_procs(tt_control_t *control)
{
    size_t size = (size_t)control->size;

    tt_control_lock(control);
    for (uint64_t first = 0; first < size; first += PROCS_PER_MESSAGE)
        tt_send_procs(control, first, control->procs.all + first,
                      tt_min(size - first, PROCS_PER_MESSAGE));
    control->procs.known = control->size;
    tt_control_unlock(control);
}

static tutti_status_t receive(server_t *server, bool *taken)
{
    tt_join_t *join = server->join;

    TT_TRY(tt_root_listen(&join->bootstrap, &server->listener, taken));
    TT_TRY(tt_random(&server->id, sizeof server->id));
    if (join->control)
        check_own(server, prepare(server));
    else
        fail(server, could_not_join(0, join->bootstrap.identity.name, join->reason.text));
    serve(server);
    if (!server->fault.from)
        return TUTTI_OK;
    return tt_fail(server->own_status ? (int)server->own_status : server->fault.status, "%s",
                   server->fault.why.text);
}

tutti_status_t tt_join_as_server(tt_join_t *join, bool *taken)
{
    server_t server = {.join = join,
                       .largest_size = join->bootstrap.root.size,
                       .any_is_respawned = join->bootstrap.is_respawned,
                       .any_is_later = join->bootstrap.is_later};
    tutti_status_t status = receive(&server, taken);

    close_sessions(&server);
    free(server.arrived);
    tt_join_parents_free(&server.parents);
    if (status == TUTTI_OK)
        broadcast_procs(join->control);
    return status;
}
