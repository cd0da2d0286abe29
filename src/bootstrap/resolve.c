#include <math.h>

#include "bootstrap/bootstrap.h"
#include "util/system.h"

#define SHORTEST_INTERVAL_SECONDS 0.1
#define LONGEST_INTERVAL_SECONDS 5.0
#define WARNING_SECONDS 5.0 /* sooner than other warnings, since it may be a typing error */

tutti_status_t tt_root_resolve_if_due(tt_bootstrap_t *bootstrap)
{
    tt_root_t *root = &bootstrap->root;
    bool is_last_chance = root->ips.count == 0 && tt_run_time() > bootstrap->deadline;

    if (!*root->host || (tt_run_time() < bootstrap->resolve_at && !is_last_chance))
        return TUTTI_OK;

    tutti_status_t status = tt_resolve(root->host, &root->ips);
    double waited = tt_run_time() - bootstrap->began_at;
    bootstrap->resolve_at =
        tt_run_time() + fmin(SHORTEST_INTERVAL_SECONDS + waited / 4, LONGEST_INTERVAL_SECONDS);
    if (root->ips.count > 0)
        return TUTTI_OK;
    if (status != TUTTI_ERR_INVALID)
        return status;
    if (tt_run_time() > bootstrap->deadline)
        return tt_fail(TUTTI_ERR_TIMEOUT, "timed out after %.3g s: %s", waited, tutti_last_error());
    if (!bootstrap->warned_of_name &&
        waited > fmin(WARNING_SECONDS, bootstrap->settings->warn_after)) {
        bootstrap->warned_of_name = true;
        tt_log(&bootstrap->log, TT_LOG_WARN, "%s; trying again until TUTTI_TIMEOUT",
               tutti_last_error());
    }
    return TUTTI_OK;
}
