#include "bootstrap/bootstrap.h"

#include <math.h>

#include "util/system.h"

#define WATCH_SECONDS 0.1

void tt_bootstrap_begin_at(tt_bootstrap_t *bootstrap, const tt_root_t *root,
                           const tt_settings_t *settings, const char *name)
{
    *bootstrap = (tt_bootstrap_t){.root = *root,
                                  .settings = settings,
                                  .log = {(tt_log_level_t)settings->log, root->rank, name},
                                  .began_at = tt_run_time()};
    bootstrap->deadline = bootstrap->began_at + settings->timeout;
    tt_identify(&bootstrap->identity);
}

tutti_status_t tt_bootstrap_begin(tt_bootstrap_t *bootstrap, const tutti_comm_params_t *params,
                                  const tt_settings_t *settings, const char *name)
{
    tt_root_t root;

    TT_TRY(tt_find_root(params, settings, &root));
    tt_bootstrap_begin_at(bootstrap, &root, settings, name);
    return TUTTI_OK;
}

static tutti_status_t watch(const tt_bootstrap_t *bootstrap)
{
    const tt_root_t *root = &bootstrap->root;

    if (bootstrap->is_respawned && root->is_file && tt_has_rank_ended(root))
        return tt_fail(TUTTI_ERR_PEER_FAILED,
                       "the replacement for rank %d has no job to join: another rank has ended, "
                       "and tutti-run will not replace it",
                       root->rank);
    if (!root->watch)
        return TUTTI_OK;
    /* A watch that fails in a call to Tutti leaves a better text than this one. */
    tt_set_error("params.watch ended the wait for the other ranks");
    return root->watch(root->watch_context);
}

tutti_status_t tt_bootstrap_watch_if_due(tt_bootstrap_t *bootstrap)
{
    double now = tt_run_time();

    if (now < fmax(bootstrap->began_at, bootstrap->watched_at) + WATCH_SECONDS)
        return TUTTI_OK;
    bootstrap->watched_at = now;

    tutti_status_t status = watch(bootstrap);
    if (status != TUTTI_OK) {
        bootstrap->deadline = now;
        bootstrap->is_called_off = true;
    }
    return status;
}
