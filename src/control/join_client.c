/* The bootstrap as every rank but rank 0 sees it. */
#include <string.h>

#include "control/join.h"

/* How long rank 0 gets to explain a failure that this rank has seen only from outside. */
#define EXPLANATION_SECONDS 1.0

/* Rank 0 keeps its listener open after a failure. A rank that tries again at once must not be given
 * the same verdict twice. */
static _Thread_local uint64_t last_bootstrap;

typedef struct {
    tt_join_t *join;
    tt_connection_t listener;
    tt_poll_t set;
    tt_ip_t root_ip;
} client_t;

static void request(client_t *client)
{
    const tt_join_t *join = client->join;
    tt_join_request_t message = {last_bootstrap, join->bootstrap.root.rank,
                                 join->bootstrap.root.size, .declines = !join->control};

    if (join->control) {
        message.proc = join->control->self;
        tt_control_message_send(&client->listener, TT_JOIN_REQUEST, &message, join->config.bytes,
                                join->config.length);
    } else {
        memcpy(message.proc.host_name, join->bootstrap.identity.name, TT_HOST_NAME_BYTES);
        tt_control_message_send(&client->listener, TT_JOIN_REQUEST, &message, join->reason.text,
                                strlen(join->reason.text) + 1);
    }
    tt_connection_flush(&client->listener);
}

static tutti_status_t await_reply(client_t *client, double deadline, tt_control_message_t *reply)
{
    const tt_root_t *root = &client->join->bootstrap.root;

    while (!tt_control_message_receive(&client->listener, root->size, reply)) {
        if (client->listener.state == TT_CONNECTION_STARVED)
            return tt_connection_starvation(&client->listener);
        if (client->set.out_of_memory)
            return tt_no_memory("the meeting");
        if (tt_connection_has_ended(&client->listener))
            return tt_fail(
                TUTTI_ERR_PEER_FAILED,
                "rank 0 at %.300s died while the ranks were joining, or already had a rank %d",
                root->text, root->rank);
        if (tt_run_time() > deadline)
            return tt_fail(TUTTI_ERR_TIMEOUT, "timed out waiting for rank 0 at %.300s to answer",
                           root->text);
        tt_connection_watch(&client->listener, &client->set);
        tt_poll_wait(&client->set, fmin(deadline - tt_run_time(), TT_LONGEST_SLEEP));
        tt_connection_serve(&client->listener, &client->set);
    }
    return TUTTI_OK;
}

static tutti_status_t heed_verdict(const tt_join_failure_t *verdict)
{
    last_bootstrap = verdict->bootstrap;
    return tt_fail(verdict->fault.status, "%s", verdict->fault.why.text);
}

static tutti_status_t get_welcome(client_t *client, tt_control_message_t *reply)
{
    tt_join_t *join = client->join;

    for (;;) {
        TT_TRY(tt_connect_to_root(&join->bootstrap, &client->listener));
        client->root_ip = tt_peer_ip(client->listener.fd);
        request(client);
        TT_TRY(await_reply(client, join->bootstrap.deadline + EXPLANATION_SECONDS, reply));
        join->answered = true;
        if (reply->type == TT_JOIN_REPLY && join->control && join->bootstrap.root.rank > 0)
            return TUTTI_OK;
        if (reply->type != TT_JOIN_FAILURE)
            return tt_fail(TUTTI_ERR_PEER_FAILED, "rank 0 sent a malformed control message");
        if (reply->head.verdict.bootstrap != last_bootstrap ||
            tt_run_time() > join->bootstrap.deadline)
            return heed_verdict(&reply->head.verdict);
        tt_connection_close(&client->listener);
        tt_poll_wait(&client->set, 0.02);
    }
}

/* Ranks at rank 0's place are reached the way that its listener was. */
static void complete_proc(const tt_control_t *control, tt_proc_t *proc)
{
    if (tt_ip_is_unknown(&proc->ip))
        proc->ip = control->root_ip;
}

static tutti_status_t attach(client_t *client, const tt_join_reply_t *welcome)
{
    tt_control_t *control = client->join->control;
    const tt_neighbour_t *parent;

    control->parent = (int)welcome->parent;
    control->root_ip = client->root_ip;
    control->procs[control->parent] = welcome->proc;
    complete_proc(control, &control->procs[control->parent]);
    control->acceptor.auth = tt_auth_derive(&client->join->bootstrap.root.auth, welcome->bootstrap);
    if (control->self.netns != welcome->root_netns)
        TT_TRY(tt_mesh_widen(control));
    tt_mesh_dial(control, control->parent, true);
    TT_TRY(tt_control_start_thread(control));
    while (!tt_has_failed(control) &&
           tt_run_time() < client->join->bootstrap.deadline + EXPLANATION_SECONDS) {
        parent = tt_mesh_find(control, control->parent);
        if (parent && parent->greeted)
            return TUTTI_OK;
        tt_control_wait(control);
    }
    TT_TRY(tt_report_fault(control));
    return tt_fail(TUTTI_ERR_TIMEOUT, "timed out connecting to rank %d on host %s", control->parent,
                   welcome->proc.host_name);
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
        return heed_verdict(&reply.head.verdict);
    return heard == TUTTI_ERR_PEER_FAILED ? heard : tt_fail(status, "%s", own.text);
}

static tutti_status_t settle(client_t *client)
{
    tt_control_t *control = client->join->control;
    tt_control_message_t reply;

    TT_TRY(get_welcome(client, &reply));
    last_bootstrap = reply.head.welcome.bootstrap;
    client->join->root_netns = reply.head.welcome.root_netns;
    tt_control_lock(control);

    tutti_status_t status = attach(client, &reply.head.welcome);
    tt_control_unlock(control);
    if (status != TUTTI_OK)
        return explain(client, status);
    tt_control_message_send(&client->listener, TT_JOINED, NULL, NULL, 0);
    tt_connection_flush(&client->listener);
    return client->listener.state == TT_CONNECTION_STARVED
               ? tt_connection_starvation(&client->listener)
               : TUTTI_OK;
}

void tt_hear_procs(tt_control_t *control, const tt_neighbour_t *sender,
                   const tt_control_message_t *message)
{
    tt_proc_t *procs = control->procs + message->head.first;
    size_t bytes = message->items * sizeof *procs;

    if (sender->rank != control->parent || message->head.first != (uint64_t)control->proc_count)
        return;
    tt_mesh_send(control, sender, TT_PROCS, &message->head.first, message->tail, bytes);
    memcpy(procs, message->tail, bytes);
    for (size_t i = 0; i < message->items; i++)
        complete_proc(control, &procs[i]);
    control->proc_count += (int)message->items;
    control->must_signal = true;
}

/* Only rank 0 knows who is missing, so a rank whose time is up asks it to end the bootstrap. */
static tutti_status_t await_procs(const tt_join_t *join)
{
    tt_control_t *control = join->control;

    while (control->proc_count < control->size) {
        TT_TRY(tt_report_fault(control));
        if (tt_run_time() > join->bootstrap.deadline + 2 * EXPLANATION_SECONDS &&
            control->overdue) {
            tt_fault_t fault = tt_make_fault(TUTTI_ERR_TIMEOUT, 1,
                                             "timed out waiting for rank 0 to end the meeting");

            tt_take_fault(control, &fault);
        } else if (tt_run_time() > join->bootstrap.deadline && !control->overdue) {
            control->overdue = true;
            tt_mesh_send(control, NULL, TT_OVERDUE, NULL, NULL, 0);
        }
        tt_control_wait(control);
    }
    return TUTTI_OK;
}

tutti_status_t tt_join_as_client(tt_join_t *join)
{
    client_t client = {.join = join};
    tutti_status_t status = settle(&client);

    tt_connection_close(&client.listener);
    tt_poll_free(&client.set);
    TT_TRY(status);
    tt_control_lock(join->control);
    status = await_procs(join);
    tt_control_unlock(join->control);
    return status;
}
