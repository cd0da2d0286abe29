#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/launcher.h"
#include "util/parse.h"
#include "util/system.h"

/* A name that could never resolve is refused at once. Any other is tried until the timeout. */
static tutti_status_t at_host(const char *host, tt_root_t *root)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";
    const char *colon = strchr(host, ':');
    bool has_port = colon && colon == strrchr(host, ':');

    if (host[strspn(host, allowed)] || has_port)
        return tt_fail(TUTTI_ERR_INVALID,
                       "rank 0's host \"%s\" is not valid; allowed: a host name or an IP address",
                       host);
    snprintf(root->host, sizeof root->host, "%s", host);
    root->tcp = TT_TCP_AT_ONCE;
    return TUTTI_OK;
}

static tutti_status_t at_address(const char *given, const tt_launcher_t *launcher,
                                 const tt_settings_t *settings, tt_root_t *root)
{
    char address[TT_TEXT_BYTES];
    char host[sizeof root->host];
    size_t length = tt_trim(given, address, sizeof address);

    if (length >= sizeof address)
        return tt_fail(TUTTI_ERR_INVALID, "the address has %zu bytes; at most %d are allowed",
                       length, TT_TEXT_BYTES - 1);
    if (strchr(address, '/'))
        return root->size == 1 ? TUTTI_OK : tt_name_bootstrap_file(address, root);
    TT_TRY(tt_split_address(address, host, sizeof host, &root->port));
    if (root->size == 1)
        return TUTTI_OK;
    root->auth = tt_auth_make(launcher->job, settings->secret);
    root->port_count = 1;
    root->on_one_host = launcher->on_one_host;
    snprintf(root->text, sizeof root->text, "%s", address);
    return at_host(host, root);
}

static tutti_status_t at_unique_id(const tt_unique_id_t *unique_id, tt_tcp_t tcp, tt_root_t *root)
{
    if (!tt_unique_id_is_valid(unique_id))
        return tt_fail(TUTTI_ERR_PEER_FAILED, "rank 0 could not make a unique id");
    tt_accept_unique_id(unique_id, root);
    root->tcp = tcp;
    snprintf(root->text, sizeof root->text, "its socket or TCP port %d", root->port);
    return TUTTI_OK;
}

static tutti_status_t at_id(const tutti_id_t *id, tt_root_t *root)
{
    tt_unique_id_t unique_id;
    tt_identity_t identity;

    memcpy(&unique_id, id, sizeof unique_id);
    if (!tt_unique_id_is_valid(&unique_id))
        return tt_fail(TUTTI_ERR_INVALID, "params.id does not come from tutti_id_create");
    tt_identify(&identity);
    if (root->rank == 0 && identity.netns != unique_id.netns)
        return tt_fail(TUTTI_ERR_INVALID,
                       "params.id was made on another host; rank 0 must be the one to make it");
    return at_unique_id(&unique_id, TT_TCP_DELAYED, root);
}

/* A rank 0 that cannot make a unique id still takes part, so that the others hear of it. */
static tutti_status_t through_allgather(const tutti_comm_params_t *params,
                                        const tt_settings_t *settings, tt_root_t *root)
{
    tt_unique_id_t *all = malloc((size_t)root->size * sizeof *all);
    tt_unique_id_t mine = {0};
    tutti_status_t status = TUTTI_OK;
    tt_tcp_t tcp = TT_TCP_NEVER;
    tt_identity_t identity;

    if (!all)
        return tt_no_memory("the bootstrap");
    tt_identify(&identity);
    mine.netns = identity.netns;
    if (root->rank == 0)
        status = tt_make_unique_id(settings->interface, &mine);

    int error = params->allgather(&mine, all, sizeof mine, params->allgather_context);
    if (error)
        status = tt_fail(TUTTI_ERR_SYSTEM, "params.allgather returned %d", error);
    for (int rank = 0; status == TUTTI_OK && rank < root->size; rank++)
        if (all[rank].netns != identity.netns)
            tcp = TT_TCP_AT_ONCE;
    root->was_exchanged = true;
    if (status == TUTTI_OK)
        status = at_unique_id(&all[0], tcp, root);
    free(all);
    return status;
}

/* The launcher is asked once. Every later bootstrap of the job reuses rank 0's unique id. */
static tutti_status_t through_launcher(const tt_launcher_t *launcher, const tt_settings_t *settings,
                                       tt_root_t *root)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static tt_id_exchange_t exchange;
    static char failure[TT_ERROR_BYTES];
    static tutti_status_t status;
    tt_identity_t identity;

    pthread_mutex_lock(&lock);
    if (exchange.size == 0) {
        tt_identify(&identity);
        exchange = (tt_id_exchange_t){.rank = root->rank,
                                      .size = root->size,
                                      .timeout = settings->timeout,
                                      .netns = identity.netns};
        if (root->rank == 0)
            status = tt_make_unique_id(settings->interface, &exchange.unique_id);

        tutti_status_t exchanged = launcher->exchange_id(&exchange);
        status = exchanged == TUTTI_OK ? status : exchanged;
        snprintf(failure, sizeof failure, "%s", tutti_last_error());
    }
    pthread_mutex_unlock(&lock);
    if (status != TUTTI_OK)
        return tt_fail(status, "%s", failure);
    root->was_exchanged = true;
    return at_unique_id(&exchange.unique_id, exchange.spans_hosts ? TT_TCP_AT_ONCE : TT_TCP_NEVER,
                        root);
}

/* With no service to ask, ranks derive the root address from the job's id. */
static tutti_status_t by_job_id(const tt_launcher_t *launcher, const tt_settings_t *settings,
                                tt_root_t *root)
{
    root->auth = tt_auth_make(launcher->job, settings->secret);
    if (launcher->on_one_host) {
        root->local_name = root->auth.job | 1;
        snprintf(root->text, sizeof root->text, "the socket of this %s job", launcher->name);
        return TUTTI_OK;
    }
    if (!*launcher->root_host)
        return tt_fail(
            TUTTI_ERR_UNSUPPORTED,
            "cannot bootstrap through %s: %s; set TUTTI_ADDRESS to host:port of rank 0, or "
            "to a path on a shared file system",
            launcher->name, launcher->why_unusable);
    TT_TRY(at_host(launcher->root_host, root));
    root->port = TT_LOWEST_PORT + (int)(root->auth.job % (TT_PORT_SPAN - TT_DERIVED_PORTS));
    root->port_count = TT_DERIVED_PORTS;
    snprintf(root->text, sizeof root->text, "%s, ports %d to %d", launcher->root_host, root->port,
             root->port + TT_DERIVED_PORTS - 1);
    return TUTTI_OK;
}

static tutti_status_t as_launched(const tutti_comm_params_t *params, const tt_settings_t *settings,
                                  tt_root_t *root)
{
    tt_launcher_t launcher;

    if (params->rank != 0 || params->size != 0)
        return tt_fail(TUTTI_ERR_INVALID,
                       "params has rank %d and size %d, but no address, id or allgather; to take "
                       "them from the launcher, leave both 0",
                       params->rank, params->size);
    TT_TRY(tt_detect_launcher(settings, &launcher));
    root->rank = launcher.rank;
    root->size = launcher.size;
    if (*launcher.address)
        return at_address(launcher.address, &launcher, settings, root);
    if (root->size == 1)
        return TUTTI_OK;
    return launcher.exchange_id ? through_launcher(&launcher, settings, root)
                                : by_job_id(&launcher, settings, root);
}

tutti_status_t tt_find_root(const tutti_comm_params_t *params, const tt_settings_t *settings,
                            tt_root_t *root)
{
    int ways = (params->address != NULL) + (params->id != NULL) + (params->allgather != NULL);

    *root = (tt_root_t){.rank = params->rank,
                        .size = params->size,
                        .watch = params->watch,
                        .watch_context = params->watch_context};
    if (ways > 1)
        return tt_fail(TUTTI_ERR_INVALID, "params may have only one of address, id and allgather");
    if (ways == 0)
        return as_launched(params, settings, root);
    if (params->size < 1 || params->size > TUTTI_MAX_RANKS)
        return tt_fail(TUTTI_ERR_INVALID, "params.size %d is not valid; allowed: 1 to %d",
                       params->size, TUTTI_MAX_RANKS);
    if (params->rank < 0 || params->rank >= params->size)
        return tt_fail(TUTTI_ERR_INVALID, "params.rank %d is not valid; allowed: 0 to %d",
                       params->rank, params->size - 1);
    if (params->address)
        return at_address(params->address, &(tt_launcher_t){0}, settings, root);
    if (params->id)
        return at_id(params->id, root);
    return root->size == 1 ? TUTTI_OK : through_allgather(params, settings, root);
}
