/* A restored or grown communicator is the world of a new job, which the members of the old one and
 * the newcomers bootstrap together. So no job ever changes its members, and a replacement finds the
 * survivors as its predecessor did: rank 0 listens at the root address, be it old or new. */
#include "api/elastic.h"

#include <poll.h>
#include <stdlib.h>

#include "api/check.h"

#define PAUSE_MILLISECONDS 20
/* A newcomer can reach rank 0 before the news of its predecessor's death does, and then seems to
 * claim a rank that is taken. Only a mismatch that lasts is a true one. */
#define MISMATCH_TRIES 5

/* Whether another process may be the cause, so that another attempt may go better. */
static bool may_pass(tutti_status_t status)
{
    return status == TUTTI_ERR_PEER_FAILED || status == TUTTI_ERR_TIMEOUT ||
           status == TUTTI_ERR_MISMATCH || status == TUTTI_ERR_ABORTED;
}

/* Its ranks are told that a peer has failed, whatever the cause, so that newcomers try again. */
static void drop_attempt(tt_attempts_t *attempts)
{
    tt_comm_deliver(attempts->made, TUTTI_ERR_PEER_FAILED, NULL);
    attempts->made = NULL;
}

/* Ends the attempt on the other ranks of the crew too, and gives the best account of why. */
static tt_text_t spread_failure(tt_attempts_t *attempts, tt_motion_t motion)
{
    const tt_engine_t *crew = &(*attempts->crew)->engine;
    bool is_own = motion > TT_MOTION_RETRY && motion != TT_MOTION_GIVE_UP + TUTTI_ERR_TIMEOUT;
    tt_text_t cause = {0};

    drop_attempt(attempts);
    if (is_own)
        tt_append(&cause, "job rank %d: ", crew->job->log.rank);
    tt_append(&cause, "%s", tutti_last_error());
    tt_monitor_raise(crew->monitor, TUTTI_ERR_PEER_FAILED, cause.text);
    /* What this rank has seen may be only the echo of the crew's first fault. */
    if (!is_own && tt_monitor_fault(crew->monitor) != TUTTI_OK) {
        cause = (tt_text_t){0};
        tt_append(&cause, "%s", tutti_last_error());
    }
    return cause;
}

static tutti_status_t agree(tt_attempts_t *attempts, tt_motion_t motion)
{
    tt_text_t cause = {"another rank could not set the new communicator up"};

    if (motion != TT_MOTION_COMMIT)
        cause = spread_failure(attempts, motion);

    tutti_status_t status = tt_comm_regroup(NULL, attempts->crew, &motion);
    attempts->is_committed = status == TUTTI_OK && motion == TT_MOTION_COMMIT;
    if (attempts->is_committed)
        return TUTTI_OK;
    if (status == TUTTI_OK)
        tt_set_error("%s", cause.text);
    drop_attempt(attempts);
    if (status != TUTTI_OK || motion == TT_MOTION_RETRY)
        return status;
    return (tutti_status_t)(motion - TT_MOTION_GIVE_UP);
}

tutti_status_t tt_attempts_conclude(tt_attempts_t *attempts, tutti_status_t status)
{
    if (status == TUTTI_OK && attempts->made)
        status = tt_monitor_fault(attempts->made->engine.monitor);
    if (status == TUTTI_OK)
        return agree(attempts, TT_MOTION_COMMIT);
    if (may_pass(status) && tt_run_time() < attempts->deadline)
        return agree(attempts, TT_MOTION_RETRY);
    return agree(attempts, TT_MOTION_GIVE_UP + (may_pass(status) ? TUTTI_ERR_TIMEOUT : status));
}

tutti_status_t tt_comm_confirm(tutti_comm_t *comm)
{
    tutti_status_t status = tt_monitor_barrier(comm->engine.monitor);

    if (status != TUTTI_OK)
        tt_comm_fail(comm, status);
    return status;
}

/* ---- Newcomers ---- */

/* Members come to the barrier only once they have committed. So a newcomer that gets through it has
 * the communicator that they have. */
static tutti_status_t join_once(tt_bootstrap_t *bootstrap, tutti_comm_t **comm)
{
    tutti_comm_t *made;

    TT_TRY(tt_comm_join(bootstrap, NULL, &made));
    made->is_replacement = bootstrap->origin != 0;
    return tt_comm_deliver(made, made->is_replacement ? tt_comm_confirm(made) : TUTTI_OK, comm);
}

tutti_status_t tt_comm_join_or_replace(tt_bootstrap_t *bootstrap, tutti_comm_t **comm)
{
    static atomic_bool has_joined_before;
    bool persists = bootstrap->settings->respawned && !has_joined_before;
    tutti_status_t status;
    int mismatches = 0;

    bootstrap->is_respawned = persists;
    bootstrap->is_later = has_joined_before;
    while ((status = join_once(bootstrap, comm)) != TUTTI_OK) {
        persists |= bootstrap->origin != 0;
        mismatches += status == TUTTI_ERR_MISMATCH;
        if (!persists || !may_pass(status) || mismatches == MISMATCH_TRIES ||
            bootstrap->is_called_off || tt_run_time() >= bootstrap->deadline)
            return status;
        tt_log(&bootstrap->log, TT_LOG_INFO, "joins again: %s", tutti_last_error());
        poll(NULL, 0, PAUSE_MILLISECONDS << mismatches);
    }
    has_joined_before = true;
    return TUTTI_OK;
}

bool tutti_comm_is_replacement(const tutti_comm_t *comm)
{
    return comm && comm->is_replacement;
}

/* ---- Members ---- */

static tutti_status_t watch_crew(void *context)
{
    const tt_attempts_t *attempts = context;
    const tt_engine_t *crew = &(*attempts->crew)->engine;

    if (crew->idle)
        crew->idle(crew->idle_context);
    if (attempts->growing && tt_monitor_fault(attempts->growing) != TUTTI_OK)
        return TUTTI_ERR_PEER_FAILED;
    return tt_monitor_fault(crew->monitor) == TUTTI_OK ? TUTTI_OK : TUTTI_ERR_PEER_FAILED;
}

/* One attempt, with the agreement after it. */
static tutti_status_t meet_newcomers(tutti_comm_t *old, const tt_root_t *root,
                                     tt_attempts_t *attempts)
{
    const tt_job_t *job = old->engine.job;
    tt_bootstrap_t bootstrap;

    tt_bootstrap_begin_at(&bootstrap, root, &job->settings, job->name);
    bootstrap.root.watch = watch_crew;
    bootstrap.root.watch_context = attempts;
    bootstrap.deadline = attempts->deadline;
    bootstrap.origin = tt_monitor_number(old->engine.monitor);
    bootstrap.is_member = true;
    TT_TRY(tt_attempts_conclude(attempts, tt_comm_join(&bootstrap, old, &attempts->made)));

    /* There is no going back, since other members may have returned. If the barrier fails, so does
     * the next call on the new communicator. */
    if (attempts->is_committed) {
        tt_comm_confirm(attempts->made);
    } else {
        tt_log(&job->log, TT_LOG_INFO, "waits for newcomers again: %s", tutti_last_error());
        poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    return TUTTI_OK;
}

static bool lacks_a_member(const tutti_comm_t *old, const tt_attempts_t *attempts)
{
    return tt_monitor_size((*attempts->crew)->engine.monitor) < old->engine.size;
}

static tt_attempts_t begin_attempts(const tutti_comm_t *old, tutti_comm_t **crew, double seconds)
{
    if (seconds == 0)
        seconds = old->engine.timeout;
    return (tt_attempts_t){.crew = crew, .seconds = seconds, .deadline = tt_run_time() + seconds};
}

static tutti_status_t check_seconds(double seconds)
{
    if (seconds >= 0)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "seconds %g is not valid; allowed: 0 or more", seconds);
}

/* `failed` is a world, so its ranks are job ranks. */
static tutti_status_t name_the_missing(const tutti_comm_t *failed, const tt_attempts_t *attempts)
{
    const tt_monitor_t *crew = (*attempts->crew)->engine.monitor;
    int others = failed->engine.size - tt_monitor_size(crew) - 1;
    tt_text_t who = {0};
    int rank = 0;

    while (tt_rank_of(crew, rank) != TT_NOBODY)
        rank++;
    tt_append(&who, "rank %d", rank);
    if (others > 0)
        tt_append(&who, " and %d more", others);
    return tt_fail(TUTTI_ERR_TIMEOUT, "could not replace %s within %g s: %s", who.text,
                   attempts->seconds, tutti_last_error());
}

static tutti_status_t restore_at_root(tutti_comm_t *failed, tt_attempts_t *attempts)
{
    const tt_root_t *root = &failed->engine.job->root;

    while (!attempts->is_committed) {
        if (root->was_exchanged && lacks_a_member(failed, attempts))
            return tt_fail(TUTTI_ERR_TIMEOUT,
                           "no replacement can find a job that began through PMIx, PMI or "
                           "params.allgather; give it TUTTI_ADDRESS or params.spares");

        tutti_status_t status = meet_newcomers(failed, root, attempts);
        if (status == TUTTI_ERR_TIMEOUT && *attempts->crew && lacks_a_member(failed, attempts))
            return name_the_missing(failed, attempts);
        TT_TRY(status);
    }
    return TUTTI_OK;
}

static tutti_status_t gather_survivors(tutti_comm_t *failed)
{
    tt_motion_t motion = TT_MOTION_RESTORE;

    atomic_store(&failed->engine.fault_reported, true);
    TT_TRY(tt_comm_regroup(failed, &failed->survivors, &motion));
    if (motion == TT_MOTION_RESTORE)
        return TUTTI_OK;
    tt_set_error("ranks disagree: some call tutti_comm_restore, and others tutti_comm_shrink");
    tt_engine_raise(&failed->survivors->engine, TUTTI_ERR_MISMATCH);
    tt_comm_discard(&failed->survivors);
    return TUTTI_ERR_MISMATCH;
}

tutti_status_t tutti_comm_restore(tutti_comm_t *failed, double seconds, tutti_comm_t **whole)
{
    if (whole)
        *whole = NULL;
    TT_TRY(tt_check_comm("failed", failed));
    TT_TRY(tt_check_given("whole", whole));
    TT_TRY(check_seconds(seconds));
    if (!failed->pool && !tt_monitor_is_world(failed->engine.monitor))
        return tt_fail(TUTTI_ERR_INVALID,
                       "a part cannot be restored; restore the communicator that "
                       "tutti_comm_create gave, and make the part again");
    TT_TRY(gather_survivors(failed));

    tt_attempts_t attempts =
        begin_attempts(failed, failed->pool ? &failed->pool : &failed->survivors, seconds);
    TT_TRY(failed->pool ? tt_restore_from_spares(failed, &attempts)
                        : restore_at_root(failed, &attempts));
    tt_comm_discard(&failed->survivors);
    *whole = attempts.made;
    return TUTTI_OK;
}

static tutti_status_t check_growth(const tt_engine_t *engine, const tutti_id_t *id, int size,
                                   double seconds, tutti_comm_t **grown)
{
    tt_root_t root;

    TT_TRY(tt_check_given("grown", grown));
    TT_TRY(check_seconds(seconds));
    if (size <= engine->size || size > TUTTI_MAX_RANKS)
        return tt_fail(TUTTI_ERR_INVALID, "size %d is not valid; allowed: %d to %d", size,
                       engine->size + 1, TUTTI_MAX_RANKS);
    if (engine->rank > 0)
        return TUTTI_OK;
    TT_TRY(tt_check_given("rank 0's id", id));
    return tt_find_root(&(tutti_comm_params_t){.size = size, .id = id}, engine->settings, &root);
}

static tutti_status_t share_root(tutti_comm_t *crew, const tutti_id_t *id, int size,
                                 tt_root_t *root)
{
    struct {
        tutti_id_t id;
        int size;
    } first = {.size = size};

    if (crew->engine.rank == 0)
        first.id = *id;
    TT_TRY(tutti_broadcast(crew, &first, &first, sizeof first, TUTTI_UINT8, 0, NULL));
    /* A rank whose attempt fails ends the crew, and must not do so before all have the id. If the
     * barrier is cut short in that way, the attempt that follows finds out. */
    tutti_barrier(crew, NULL);
    if (first.size != size)
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "ranks disagree on the size to grow to: rank %d has %d, but rank 0 has %d",
                       crew->engine.rank, size, first.size);
    return tt_find_root(
        &(tutti_comm_params_t){.rank = crew->engine.rank, .size = size, .id = &first.id},
        crew->engine.settings, root);
}

static tutti_status_t grow(tutti_comm_t *comm, const tutti_id_t *id, int size,
                           tt_attempts_t *attempts)
{
    tt_root_t root;
    tutti_status_t status = share_root(*attempts->crew, id, size, &root);

    if (status != TUTTI_OK)
        return agree(attempts, TT_MOTION_GIVE_UP + status);
    while (!attempts->is_committed) {
        if (lacks_a_member(comm, attempts))
            return tt_fail(TUTTI_ERR_PEER_FAILED, "a member has failed: %s", tutti_last_error());
        status = tt_monitor_fault(attempts->growing);
        if (status != TUTTI_OK)
            return agree(attempts, TT_MOTION_GIVE_UP + status);
        status = meet_newcomers(comm, &root, attempts);
        if (status != TUTTI_OK)
            return tt_fail(status, "could not grow to %d ranks: %s", size, tutti_last_error());
    }
    return TUTTI_OK;
}

tutti_status_t tutti_comm_grow(tutti_comm_t *comm, const tutti_id_t *id, int size, double seconds,
                               tutti_comm_t **grown)
{
    tutti_comm_t *crew;

    if (grown)
        *grown = NULL;
    TT_TRY(tt_check_comm("comm", comm));

    tutti_status_t status = check_growth(&comm->engine, id, size, seconds, grown);
    if (status != TUTTI_OK)
        return tt_comm_refuse(comm, tt_failed_in("comm_grow", status));
    /* The agreements end the crew, so it is a copy. */
    TT_TRY(tutti_comm_dup(comm, &crew));

    tt_attempts_t attempts = begin_attempts(comm, &crew, seconds);
    attempts.growing = comm->engine.monitor;
    status = grow(comm, id, size, &attempts);
    tt_comm_discard(&crew);
    *grown = attempts.made;
    return status;
}
