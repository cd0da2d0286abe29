/* The bootstrap as every rank but rank 0 sees it. */
#include <string.h>

#include "control/join.h"

/* How long rank 0 gets to explain a failure that this rank has seen only from outside. */
#define EXPLANATION_SECONDS 1.0

/* Rank 0 keeps its listener open after a failure. A rank that tries again at once must not be given
 * the same failure twice. */
static _Thread_local uint64_t last_bootstrap;

typedef struct {
    tt_join_t *join;
    tt_connection_t connection;
    tt_poll_t set;
    tt_ip_t root_ip;
} client_t;

static void send_request(client_t *client)
{
    const tt_join_t *join = client->join;
    tt_join_request_t message = {last_bootstrap,
                                 join->bootstrap.root.rank,
                                 join->bootstrap.root.size,
                                 .declines = !join->control,
                                 .is_respawned = join->bootstrap.is_respawned,
                                 .is_later = join->bootstrap.is_later};

    if (join->bootstrap.is_member)
        tt_control_message_send(&client->connection, TT_ORIGIN, &join->bootstrap.origin, NULL, 0);
    if (join->control) {
        message.proc = join->control->procs.self;
        tt_control_message_send(&client->connection, TT_JOIN_REQUEST, &message, join->config.bytes,
                                join->config.length);
    } else {
        memcpy(message.proc.host_name, join->bootstrap.identity.name, TT_HOST_NAME_BYTES);
        tt_control_message_send(&client->connection, TT_JOIN_REQUEST, &message, join->reason.text,
                                strlen(join->reason.text) + 1);
    }
    tt_connection_flush(&client->connection);
}

/* Once it has reached rank 0, a rank learns of trouble from there. But a member may be waiting for
 * another member that has given this attempt up, and that rank 0 has never seen. */
static tutti_status_t watch_other_members(tt_join_t *join)
{
    return join->bootstrap.is_member ? tt_bootstrap_watch_if_due(&join->bootstrap) : TUTTI_OK;
}

static bool receive_reply(client_t *client, tt_control_message_t *reply)
{
    tt_bootstrap_t *bootstrap = &client->join->bootstrap;

    while (tt_control_message_receive(&client->connection, bootstrap->root.size, reply)) {
        if (reply->type != TT_ORIGIN)
            return true;
        if (!bootstrap->is_member)
            bootstrap->origin = reply->head.origin;
    }
    return false;
}

static tutti_status_t await_reply(client_t *client, double deadline, tt_control_message_t *reply)
{
    const tt_root_t *root = &client->join->bootstrap.root;

    while (!receive_reply(client, reply)) {
        if (client->connection.state == TT_CONNECTION_STARVED)
            return tt_connection_starvation(&client->connection);
        if (client->set.out_of_memory)
            return tt_no_memory("the bootstrap");
        if (tt_connection_has_ended(&client->connection))
            return tt_fail(
                TUTTI_ERR_PEER_FAILED,
                "rank 0 at %.300s died while the ranks were joining, or already had a rank %d",
                root->text, root->rank);
        if (tt_run_time() > deadline)
            return tt_fail(TUTTI_ERR_TIMEOUT, "timed out waiting for rank 0 at %.300s to answer",
                           root->text);
        TT_TRY(watch_other_members(client->join));
        tt_connection_watch(&client->connection, &client->set);
        tt_poll_wait(&client->set, fmin(deadline - tt_run_time(), TT_LONGEST_SLEEP));
        tt_connection_serve(&client->connection, &client->set);
    }
    return TUTTI_OK;
}

static tutti_status_t take_failure(const tt_join_failure_t *failure)
{
    last_bootstrap = failure->bootstrap;
    return tt_fail(failure->fault.status, "%s", failure->fault.why.text);
}

static tutti_status_t get_reply(client_t *client, tt_control_message_t *reply)
{
    tt_join_t *join = client->join;

    for (;;) {
        TT_TRY(tt_connect_to_root(&join->bootstrap, &client->connection));
        client->root_ip = tt_peer_ip(client->connection.fd);
        send_request(client);
        TT_TRY(await_reply(client, join->bootstrap.deadline + EXPLANATION_SECONDS, reply));
        join->answered = true;
        if (reply->type == TT_JOIN_REPLY && join->control && join->bootstrap.root.rank > 0)
            return TUTTI_OK;
        if (reply->type != TT_JOIN_FAILURE)
            return tt_fail(TUTTI_ERR_PEER_FAILED, "rank 0 sent a malformed control message");
        if (reply->head.failure.bootstrap != last_bootstrap ||
            tt_run_time() > join->bootstrap.deadline)
            return take_failure(&reply->head.failure);
        tt_connection_close(&client->connection);
        tt_poll_wait(&client->set, 0.02);
    }
}

/* Ranks in rank 0's network namespace are reached at the address at which rank 0 was. */
static void complete_proc(const tt_control_t *control, tt_proc_t *proc)
{
    if (tt_ip_is_unknown(&proc->ip))
        proc->ip = control->tree.root_ip;
}

static tutti_status_t attach(client_t *client, const tt_join_reply_t *reply)
{
    tt_control_t *control = client->join->control;
    const tt_neighbour_t *parent;

    control->tree.parent = (int)reply->parent;
    control->tree.root_ip = client->root_ip;
    control->procs.all[control->tree.parent] = reply->proc;
    complete_proc(control, &control->procs.all[control->tree.parent]);
    control->mesh.acceptor.auth =
        tt_auth_derive(&client->join->bootstrap.root.auth, reply->bootstrap);
    if (control->procs.self.netns != reply->root_netns)
        TT_TRY(tt_mesh_listen_on_tcp(control));
    tt_mesh_dial(control, control->tree.parent, true);
    TT_TRY(tt_control_start_thread(control));
    while (!tt_has_failed(control->monitors.world) &&
           tt_run_time() < client->join->bootstrap.deadline + EXPLANATION_SECONDS) {
        parent = tt_mesh_find(control, control->tree.parent);
        if (parent && parent->greeted)
            return TUTTI_OK;
        tt_control_wait(control, TT_WAIT_SECONDS);
    }
    TT_TRY(tt_report_fault(control->monitors.world));
    return tt_fail(TUTTI_ERR_TIMEOUT, "timed out connecting to rank %d on host %s",
                   control->tree.parent, reply->proc.host_name);
}

/* A parent that seems dead may have left because of a failure elsewhere, which rank 0 knows. */
static tutti_status_t explain(client_t *client, tutti_status_t status)
{
    tt_text_t own = {0};
    tt_control_message_t reply;

    tt_append(&own, "%s", tutti_last_error());
    if (status != TUTTI_ERR_PEER_FAILED)
        return status;

    tutti_status_t heard = await_reply(client, tt_run_time() + EXPLANATION_SECONDS / 2, &reply);
    if (heard == TUTTI_OK && reply.type == TT_JOIN_FAILURE)
        return take_failure(&reply.head.failure);
    return heard == TUTTI_ERR_PEER_FAILED ? heard : tt_fail(status, "%s", own.text);
}

static tutti_status_t join_tree(client_t *client)
{
    tt_control_t *control = client->join->control;
    tt_control_message_t reply;

    TT_TRY(get_reply(client, &reply));
    last_bootstrap = reply.head.reply.bootstrap;
    client->join->root_netns = reply.head.reply.root_netns;
    tt_control_lock(control);

    tutti_status_t status = attach(client, &reply.head.reply);
    tt_control_unlock(control);
    if (status != TUTTI_OK)
        return explain(client, status);
    tt_control_message_send(&client->connection, TT_JOINED, NULL, NULL, 0);
    tt_connection_flush(&client->connection);
    return client->connection.state == TT_CONNECTION_STARVED
               ? tt_connection_starvation(&client->connection)
               : TUTTI_OK;
}

void tt_hear_procs(tt_control_t *control, const tt_neighbour_t *sender,
                   const tt_control_message_t *message)
{
    tt_proc_t *procs = control->procs.all + message->head.first;
    size_t bytes = message->items * sizeof *procs;

    if (sender->rank != control->tree.parent ||
        message->head.first != (uint64_t)control->procs.known)
        return;
    tt_send_procs(control, message->head.first, message->tail, message->items);
    memcpy(procs, message->tail, bytes);
    for (size_t i = 0; i < message->items; i++)
        complete_proc(control, &procs[i]);
    control->procs.known += (int)message->items;
    control->must_signal = true;
}

/* Only rank 0 knows who is missing, so a rank whose time is up asks it to end the bootstrap. */
static tutti_status_t await_procs(tt_join_t *join)
{
    tt_control_t *control = join->control;

    while (control->procs.known < control->size) {
        tt_control_unlock(control);

        tutti_status_t status = watch_other_members(join);
        tt_control_lock(control);
        if (control->procs.known == control->size)
            return status;
        TT_TRY(tt_report_fault(control->monitors.world));
        TT_TRY(status);
        if (tt_run_time() > join->bootstrap.deadline + 2 * EXPLANATION_SECONDS &&
            control->tree.overdue) {
            tt_fault_t fault = tt_make_fault(TUTTI_ERR_TIMEOUT, 1,
                                             "timed out waiting for rank 0 to end the bootstrap");

            tt_take_fault(control->monitors.world, &fault);
        } else if (tt_run_time() > join->bootstrap.deadline && !control->tree.overdue) {
            control->tree.overdue = true;
            tt_mesh_send(control, NULL, TT_OVERDUE, NULL, NULL, 0);
        }
        tt_control_wait(control, TT_WAIT_SECONDS);
    }
    return TUTTI_OK;
}

tutti_status_t tt_join_as_client(tt_join_t *join)
{
    client_t client = {.join = join};
    tutti_status_t status = join_tree(&client);

    tt_connection_close(&client.connection);
    tt_poll_free(&client.set);
    TT_TRY(status);
    tt_control_lock(join->control);
    status = await_procs(join);
    tt_control_unlock(join->control);
    return status;
}
