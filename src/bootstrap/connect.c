/* Finds rank 0's listener. Every address and port that it might have is dialled at once, and the
 * first connection that authenticates is kept, so an interface that leads nowhere costs no time. */
#include <math.h>
#include <string.h>

#include "bootstrap/bootstrap.h"
#include "util/system.h"

#define FIRST_PAUSE_SECONDS 0.0002
#define LONGEST_PAUSE_SECONDS 0.1
#define GREETING_SECONDS 5.0
#define REDIAL_SECONDS 2.0
#define LONGEST_REDIAL_SECONDS 30.0

typedef struct {
    tt_connection_t connection;
    double redial_at;
    double ungreeted_seconds; /* since a dial first connected, and none was answered */
    bool queue_was_full;      /* a later dial did not connect */
    bool is_foreign;          /* another program listens there, so it is dialled less often */
} attempt_t;

typedef struct {
    tt_bootstrap_t *bootstrap;
    attempt_t attempts[TT_MAX_IPS * TT_DERIVED_PORTS];
    int count;
    double pause;
    bool requested_tcp;
    bool warned;
} connector_t;

static void close_attempts(connector_t *connector)
{
    while (connector->count > 0) {
        attempt_t *attempt = &connector->attempts[--connector->count];

        tt_connection_close(&attempt->connection);
        *attempt = (attempt_t){0};
    }
}

/* Differs from rank to rank, so that those who overflowed a queue together do not return together.
 * It grows while rank 0 is slow, since a new connection starts at the back of its queue. */
static double redial_interval(const tt_root_t *root, const attempt_t *attempt)
{
    uint64_t random = tt_mix(tt_mix(root->auth.job, (uint64_t)root->rank), 1);
    double share = 0.5 + (double)(random % 1024) / 2048;

    return share * fmin(fmax(REDIAL_SECONDS, attempt->ungreeted_seconds), LONGEST_REDIAL_SECONDS);
}

/* A TCP connection that stays ungreeted is replaced. If it has not connected, the kernel's own
 * retries come at growing intervals. If it has, a full accept queue may have dropped it without
 * telling this end. */
static void dial(connector_t *connector, attempt_t *attempt, tt_address_t address)
{
    const tt_root_t *root = &connector->bootstrap->root;
    bool is_due = tt_run_time() > attempt->redial_at;

    if (is_due && attempt->connection.state == TT_CONNECTION_AWAITS_GREETING &&
        !address.local_name) {
        attempt->queue_was_full |=
            attempt->ungreeted_seconds > 0 && !tt_is_connected(attempt->connection.fd);
        tt_connection_close(&attempt->connection);
    }
    if (attempt->connection.state == TT_CONNECTION_IDLE && (is_due || !attempt->is_foreign)) {
        tt_connection_dial(&attempt->connection, &address, &root->auth, root->rank);
        attempt->redial_at = tt_run_time() + redial_interval(root, attempt);
    }
}

/* A look-up can block, so there is none while any address answers. */
static tutti_status_t follow_host_name(connector_t *connector)
{
    const tt_ip_list_t *ips = &connector->bootstrap->root.ips;
    tt_ip_list_t before = *ips;

    for (const attempt_t *attempt = connector->attempts;
         attempt < connector->attempts + connector->count; attempt++)
        if (attempt->connection.state != TT_CONNECTION_IDLE &&
            tt_is_connected(attempt->connection.fd))
            return TUTTI_OK;
    TT_TRY(tt_root_resolve_if_due(connector->bootstrap));
    if (memcmp(&before, ips, sizeof before) != 0)
        close_attempts(connector);
    return TUTTI_OK;
}

static tutti_status_t dial_all(connector_t *connector)
{
    tt_bootstrap_t *bootstrap = connector->bootstrap;
    tt_root_t *root = &bootstrap->root;
    uint64_t job = root->auth.job;

    if (root->is_file)
        TT_TRY(tt_read_bootstrap_file(root, bootstrap->settings));
    if (*root->host)
        TT_TRY(follow_host_name(connector));
    if (root->auth.job != job)
        close_attempts(connector);
    if (root->local_name && (!root->netns || root->netns == bootstrap->identity.netns)) {
        connector->count = 1;
        dial(connector, connector->attempts, (tt_address_t){.local_name = root->local_name});
        return TUTTI_OK;
    }
    connector->count = root->ips.count * root->port_count;
    if (root->is_file && connector->count > 0) {
        connector->requested_tcp = true;
        tt_request_tcp(root, true);
    }
    for (int i = 0; i < connector->count; i++)
        dial(connector, &connector->attempts[i],
             (tt_address_t){.ip = root->ips.ips[i / root->port_count],
                            .port = root->port + i % root->port_count});
    return TUTTI_OK;
}

/* Another program at an address that the user gave is an error. At a derived port, or at one from a
 * stale file, it is to be expected. */
static bool is_users_port(const tt_root_t *root)
{
    return !root->local_name && root->port_count == 1;
}

static tutti_status_t handle_failure(const connector_t *connector, attempt_t *attempt)
{
    const tt_root_t *root = &connector->bootstrap->root;
    tt_connection_state_t state = attempt->connection.state;
    bool is_certain = is_users_port(root);

    if (state == TT_CONNECTION_STARVED)
        return tt_connection_starvation(&attempt->connection);
    if (state == TT_CONNECTION_OTHER_SECRET)
        return tt_fail(
            TUTTI_ERR_MISMATCH,
            "rank 0 at %.300s did not admit rank %d: TUTTI_SECRET differs, or they run as "
            "different users without one",
            root->text, root->rank);
    if (is_certain && state == TT_CONNECTION_OTHER_VERSION)
        return tt_fail(TUTTI_ERR_MISMATCH, "rank 0 at %.300s runs another version than rank %d",
                       root->text, root->rank);
    attempt->is_foreign = state >= TT_CONNECTION_FOREIGN;
    if (is_certain && attempt->is_foreign)
        return tt_fail(TUTTI_ERR_SYSTEM,
                       "cannot reach rank 0 at %.300s: the port is in use by another %s",
                       root->text, state == TT_CONNECTION_OTHER_JOB ? "job" : "program");
    tt_connection_close(&attempt->connection);
    attempt->ungreeted_seconds = 0;
    attempt->queue_was_full = false;
    return TUTTI_OK;
}

static tutti_status_t poll_attempts(connector_t *connector, tt_poll_t *set, double until,
                                    tt_connection_t *winner)
{
    for (int i = 0; i < connector->count; i++)
        tt_connection_watch(&connector->attempts[i].connection, set);
    tt_poll_wait(set, until - tt_run_time());
    if (set->out_of_memory)
        return tt_no_memory("the bootstrap");
    for (attempt_t *attempt = connector->attempts; attempt < connector->attempts + connector->count;
         attempt++) {
        tt_connection_serve(&attempt->connection, set);
        if (attempt->connection.state == TT_CONNECTION_OPEN) {
            *winner = attempt->connection;
            attempt->connection = (tt_connection_t){0};
            break;
        }
        if (tt_connection_has_ended(&attempt->connection))
            TT_TRY(handle_failure(connector, attempt));
    }
    return TUTTI_OK;
}

/* Rank 0 greets each connection as it accepts it, so a listener that takes several and stays silent
 * is not rank 0. One whose queue overflows may only be busy, and gets all of TUTTI_SILENCE. */
static tutti_status_t check_greeting_timeout(const connector_t *connector, attempt_t *attempt)
{
    const tt_root_t *root = &connector->bootstrap->root;
    double silence = connector->bootstrap->settings->silence;

    if (attempt->connection.state != TT_CONNECTION_AWAITS_GREETING)
        return TUTTI_OK;

    bool is_connected = tt_is_connected(attempt->connection.fd);
    /* Counted in pauses, so that time for which this process was stopped is left out. */
    if (is_connected || attempt->ungreeted_seconds > 0)
        attempt->ungreeted_seconds += connector->pause;

    double limit = is_connected && !attempt->queue_was_full
                       ? fmin(silence, GREETING_SECONDS + root->size / 100.0)
                       : silence + root->size / 100.0;
    if (!is_users_port(root) || silence == INFINITY || attempt->ungreeted_seconds < limit)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_SYSTEM,
                   "no answer from rank 0 at %.300s: it is stopped, or the port is in use by "
                   "another program",
                   root->text);
}

static tutti_status_t check_deadlines(connector_t *connector)
{
    const tt_bootstrap_t *bootstrap = connector->bootstrap;
    const tt_settings_t *settings = bootstrap->settings;
    double waited = tt_run_time() - bootstrap->began_at;

    for (int i = 0; i < connector->count; i++)
        TT_TRY(check_greeting_timeout(connector, &connector->attempts[i]));
    if (tt_run_time() > bootstrap->deadline && *bootstrap->root.host && connector->count == 0)
        TT_TRY(tt_root_resolve_if_due(connector->bootstrap));
    if (tt_run_time() > bootstrap->deadline)
        return tt_fail(TUTTI_ERR_TIMEOUT, "timed out after waiting %.3g s for rank 0 at %.300s",
                       waited, bootstrap->root.text);
    if (!connector->warned && waited > settings->warn_after) {
        connector->warned = true;
        tt_log(&bootstrap->log, TT_LOG_WARN, "has waited %.3g s for rank 0 at %s", waited,
               bootstrap->root.text);
    }
    return TUTTI_OK;
}

static tutti_status_t keep_dialling(connector_t *connector, tt_poll_t *set, tt_connection_t *winner)
{
    for (;;) {
        TT_TRY(dial_all(connector));

        double until = tt_run_time() + connector->pause;
        do {
            TT_TRY(poll_attempts(connector, set, until, winner));
            if (winner->state == TT_CONNECTION_OPEN)
                return TUTTI_OK;
        } while (tt_run_time() < until);
        TT_TRY(check_deadlines(connector));
        TT_TRY(tt_bootstrap_watch_if_due(connector->bootstrap));
        connector->pause = fmin(connector->pause * 1.25, LONGEST_PAUSE_SECONDS);
    }
}

tutti_status_t tt_connect_to_root(tt_bootstrap_t *bootstrap, tt_connection_t *connection)
{
    connector_t connector = {.bootstrap = bootstrap, .pause = FIRST_PAUSE_SECONDS};
    tt_poll_t set = {0};
    tutti_status_t status = keep_dialling(&connector, &set, connection);

    close_attempts(&connector);
    tt_poll_free(&set);
    if (connector.requested_tcp)
        tt_request_tcp(&bootstrap->root, false);
    return status;
}
