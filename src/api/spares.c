/* Spares are ranks of the job that wait inside tutti_comm_create. The caller's communicator is a
 * part of the pool, which has the spares too. A restore needs no bootstrap: once the pool has been
 * shrunk, each of its ranks works out alike which spare takes which empty seat. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/elastic.h"

typedef struct {
    int size;
    int *seats;     /* the job rank of each rank, as last committed */
    int *candidate; /* the same for the present attempt */
    int *ranks;     /* the candidate's ranks in the pool */
} seating_t;

/* Without `seats`, the job's first ranks have them. */
static tutti_status_t open_seating(seating_t *seating, const int *seats, int size)
{
    int *memory = calloc(3 * (size_t)size, sizeof *memory);

    *seating = (seating_t){.size = size, .seats = memory};
    if (!memory)
        return tt_no_memory("the table of spares");
    seating->candidate = memory + size;
    seating->ranks = seating->candidate + size;
    for (int rank = 0; rank < size; rank++)
        seating->seats[rank] = seats ? seats[rank] : rank;
    return TUTTI_OK;
}

/* Spares are taken in order, so those still waiting come after every seated rank of the pool. */
static tutti_status_t choose_candidate(seating_t *seating, const tt_monitor_t *pool)
{
    int spare = 0;

    for (int rank = 0; rank < seating->size; rank++) {
        seating->ranks[rank] = tt_rank_of(pool, seating->seats[rank]);
        spare += seating->ranks[rank] != TT_NOBODY;
    }
    for (int rank = 0; rank < seating->size; rank++) {
        if (seating->ranks[rank] == TT_NOBODY) {
            if (spare == tt_monitor_size(pool))
                return tt_fail(TUTTI_ERR_TIMEOUT, "no spare is left to replace rank %d", rank);
            seating->ranks[rank] = spare++;
        }
        seating->candidate[rank] = tt_monitor_job_ranks(pool)[seating->ranks[rank]];
    }
    return TUTTI_OK;
}

static bool is_among(const int *job_ranks, int count, const tt_monitor_t *pool)
{
    for (int i = 0; i < count; i++)
        if (tt_rank_of(pool, job_ranks[i]) == tt_monitor_rank(pool))
            return true;
    return false;
}

/* `parent` hands down its name, its user reductions and its idle hook. */
static tutti_status_t open_candidate(const seating_t *seating, tutti_comm_t *pool,
                                     tutti_comm_t *parent, tutti_comm_t **comm)
{
    tt_monitor_options_t options;
    tutti_comm_t *made = NULL;

    tutti_status_t status = tt_comm_new_part(parent, "", &made, &options);
    if (status == TUTTI_OK)
        status = tt_monitor_open(pool->engine.monitor, tt_mix_text(0, "seats"), seating->ranks,
                                 seating->size, &options, &made->engine.monitor);
    if (status == TUTTI_OK)
        status = tt_engine_connect_out_of_band(&made->engine, pool->engine.monitor);
    return tt_comm_deliver(made, status, comm);
}

/* `failed` is NULL for a spare. The attempts end early for one that nobody can need any more. */
static tutti_status_t fill_seats(seating_t *seating, tutti_comm_t *failed, tt_attempts_t *attempts)
{
    attempts->is_committed = false;
    TT_TRY(tt_comm_regroup(NULL, attempts->crew, &(tt_motion_t){TT_MOTION_RESTORE}));
    while (!attempts->is_committed) {
        tutti_comm_t *pool = *attempts->crew;
        tt_monitor_t *monitor = pool->engine.monitor;
        tutti_status_t status = TUTTI_OK;
        bool has_survivor = false;

        for (int rank = 0; rank < seating->size; rank++)
            has_survivor |= tt_rank_of(monitor, seating->seats[rank]) != TT_NOBODY;
        if (!has_survivor)
            return TUTTI_OK;
        TT_TRY(choose_candidate(seating, monitor));
        if (is_among(seating->candidate, seating->size, monitor))
            status = open_candidate(seating, pool, failed ? failed : pool, &attempts->made);
        else if (!tt_monitor_await_shrink(monitor, seating->candidate, seating->size))
            return TUTTI_OK;
        TT_TRY(tt_attempts_conclude(attempts, status));
    }
    memcpy(seating->seats, seating->candidate, (size_t)seating->size * sizeof *seating->seats);
    if (attempts->made) {
        attempts->made->pool = *attempts->crew;
        *attempts->crew = NULL;
    }
    return TUTTI_OK;
}

tutti_status_t tt_restore_from_spares(tutti_comm_t *failed, tt_attempts_t *attempts)
{
    seating_t seating;

    tutti_status_t status =
        open_seating(&seating, tt_monitor_job_ranks(failed->engine.monitor), failed->engine.size);
    /* The others must not wait for this rank. */
    if (status != TUTTI_OK)
        tt_comm_discard(attempts->crew);
    else
        status = fill_seats(&seating, failed, attempts);
    free(seating.seats);
    return status;
}

/* Whether any of the working ranks has ended its work, rather than died. */
static bool has_any_seat_left(const seating_t *seating, tt_monitor_t *pool)
{
    for (int seat = 0; seat < seating->size; seat++) {
        int rank = tt_rank_of(pool, seating->seats[seat]);

        if (rank != TT_NOBODY && tt_monitor_has_left(pool, rank))
            return true;
    }
    return false;
}

/* A restore that fails leaves a spare waiting, unless it has cost the spare its place in the pool.
 */
static tutti_status_t wait_as_spare(seating_t *seating, tutti_comm_t **pool, tutti_comm_t **comm)
{
    tt_attempts_t attempts = {.crew = pool, .deadline = INFINITY};

    while (!attempts.made &&
           tt_monitor_await_shrink((*pool)->engine.monitor, seating->seats, seating->size)) {
        tutti_status_t status = fill_seats(seating, NULL, &attempts);

        if (status != TUTTI_OK && !*pool)
            return status;
    }
    if (!attempts.made && !has_any_seat_left(seating, (*pool)->engine.monitor))
        return tt_fail(TUTTI_ERR_PEER_FAILED,
                       "every rank that this spare could have joined has died");
    if (attempts.made)
        attempts.made->is_replacement = true;
    *comm = attempts.made;
    return TUTTI_OK;
}

static tutti_status_t take_first_seat(seating_t *seating, tutti_comm_t **pool, tutti_comm_t **comm)
{
    TT_TRY(choose_candidate(seating, (*pool)->engine.monitor));
    TT_TRY(open_candidate(seating, *pool, *pool, comm));
    (*comm)->pool = *pool;
    *pool = NULL;
    return TUTTI_OK;
}

tutti_status_t tt_comm_create_with_spares(tt_bootstrap_t *bootstrap, size_t spares,
                                          tutti_comm_t **comm)
{
    int processes = bootstrap->root.size;
    tutti_comm_t *pool;
    seating_t seating;

    if (spares >= (size_t)processes) {
        tt_set_error("params.spares %zu is not valid; allowed in a job of %d ranks: 0 to %d",
                     spares, processes, processes - 1);
        tt_control_decline(bootstrap);
        return TUTTI_ERR_INVALID;
    }
    bootstrap->spares = (int)spares;
    bootstrap->is_respawned = bootstrap->settings->respawned;
    TT_TRY(tt_comm_join(bootstrap, NULL, &pool));

    /* No rank begins to work before the spares are through the bootstrap, which a death would
     * fail. A spare waits on even if the barrier fails. */
    tutti_status_t status = open_seating(&seating, NULL, processes - bootstrap->spares);
    bool is_spare = pool->engine.rank >= seating.size;
    if (status == TUTTI_OK && tt_comm_confirm(pool) != TUTTI_OK && !is_spare)
        status = tt_monitor_fault(pool->engine.monitor);
    if (status == TUTTI_OK)
        status = is_spare ? wait_as_spare(&seating, &pool, comm)
                          : take_first_seat(&seating, &pool, comm);
    free(seating.seats);
    if (status != TUTTI_OK)
        return tt_comm_deliver(pool, status, NULL);
    tt_comm_discard(&pool);
    return TUTTI_OK;
}
