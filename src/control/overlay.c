/* A communicator's messages are flooded among its own ranks, over the job's connections. Rank r's
 * partners are r + 2^k and r - 2^k. When a partner's process goes, the next rank after it takes its
 * place. The world's partners are simply all the job's neighbours. */
#include <stdlib.h>

#include "control/monitor_state.h"

/* Of two partners without a connection, the higher job rank dials only if the lower has not. */
#define DIAL_SECONDS 0.05

static tt_partner_t *find(const tt_monitor_t *monitor, int rank)
{
    tt_partner_t *partner = monitor->overlay.partners;

    while (partner && partner->rank != rank)
        partner = partner->next;
    return partner;
}

static tt_partner_t *add(tt_monitor_t *monitor, int rank)
{
    tt_partner_t *partner = malloc(sizeof *partner);

    if (!partner) {
        tt_break_down(monitor->control, tt_no_memory("the control plane"));
        return NULL;
    }
    *partner = (tt_partner_t){.next = monitor->overlay.partners, .rank = rank};
    return monitor->overlay.partners = partner;
}

void tt_overlay_send(tt_monitor_t *monitor, int rank, tt_control_message_type_t type,
                     const void *head, const void *tail, size_t tail_bytes)
{
    for (tt_partner_t *partner = monitor->overlay.partners; partner; partner = partner->next) {
        if (rank != TT_NOBODY && rank != partner->rank)
            continue;

        tt_connection_t *connection =
            tt_mesh_connection(monitor->control, monitor->job_ranks[partner->rank]);
        if (connection)
            tt_comm_message_send(connection, monitor->id.start, type, head, tail, tail_bytes);
    }
}

/* Nothing is queued for a partner without a connection. It gets the whole state when it has one. */
static void sync_partner(tt_monitor_t *monitor, int rank)
{
    if (tt_has_failed(monitor))
        tt_overlay_send(monitor, rank, TT_FAULT, &monitor->fault, NULL, 0);
    tt_announce_last_call(monitor, rank);
    tt_vote_send(monitor, &monitor->comparison.vote, rank);
    tt_send_proposal(monitor, rank);
    tt_sync_members(monitor, rank);
}

tt_partner_t *tt_overlay_add(tt_monitor_t *monitor, int rank)
{
    tt_partner_t *partner = find(monitor, rank);

    if (!partner && (partner = add(monitor, rank)))
        sync_partner(monitor, rank);
    return partner;
}

void tt_overlay_greet(tt_monitor_t *monitor, int job_rank)
{
    int rank = tt_rank_of(monitor, job_rank);

    if (find(monitor, rank))
        sync_partner(monitor, rank);
    else if (tt_is_world(monitor))
        tt_overlay_add(monitor, rank);
}

static bool process_is_gone(const tt_monitor_t *monitor, int rank)
{
    return tt_is_gone(&monitor->control->roster, monitor->job_ranks[rank]);
}

static bool lacks_connection(tt_monitor_t *monitor, int rank)
{
    return !process_is_gone(monitor, rank) &&
           !tt_mesh_connection(monitor->control, monitor->job_ranks[rank]);
}

static void add_first_partner(tt_monitor_t *monitor, int rank)
{
    if (find(monitor, rank) || !add(monitor, rank) || !lacks_connection(monitor, rank))
        return;
    if (monitor->control->rank < monitor->job_ranks[rank])
        tt_mesh_dial(monitor->control, monitor->job_ranks[rank], false);
    tt_monitor_arm(monitor, &monitor->overlay.repair_at, DIAL_SECONDS);
}

void tt_overlay_connect(tt_monitor_t *monitor)
{
    for (int distance = 1; distance < monitor->size; distance *= 2) {
        add_first_partner(monitor, (monitor->rank + distance) % monitor->size);
        add_first_partner(monitor, (monitor->rank - distance + monitor->size) % monitor->size);
    }
}

bool tt_overlay_dial_all(tt_monitor_t *monitor)
{
    bool connected = true;

    for (tt_partner_t *partner = monitor->overlay.partners; partner; partner = partner->next) {
        if (!tt_is_world(monitor) && lacks_connection(monitor, partner->rank)) {
            tt_mesh_dial(monitor->control, monitor->job_ranks[partner->rank], false);
            connected = false;
        }
    }
    return connected;
}

/* Takes the first rank still in the job at a distance from 2^k to 2^(k+1) - 1, for each k. One of
 * them is this rank's successor, so the survivors stay connected. */
void tt_poll_overlay(tt_monitor_t *monitor)
{
    if (!tt_timer_is_due(monitor->control, monitor->overlay.repair_at))
        return;
    monitor->overlay.repair_at = TT_NEVER;
    for (int low = 1; low < monitor->size; low *= 2) {
        for (int distance = low; distance < 2 * low && distance < monitor->size; distance++) {
            int rank = (monitor->rank + distance) % monitor->size;

            if (!process_is_gone(monitor, rank)) {
                tt_overlay_add(monitor, rank);
                break;
            }
        }
    }
    tt_overlay_dial_all(monitor);
}

void tt_overlay_free(tt_overlay_t *overlay)
{
    for (tt_partner_t *partner = overlay->partners, *next; partner; partner = next) {
        next = partner->next;
        free(partner);
    }
}
