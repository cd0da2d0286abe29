#include "control/activity.h"

/* A full table gives its smallest entry to the newcomer, together with the time in it. A peer that
 * is often late then cannot be pushed out before its time has added up. This is the Space-Saving
 * algorithm of Metwally, Agrawal and El Abbadi; an entry is off by at most total / TT_DELAY_PEERS.
 */
static void add_to_peer(tt_delays_t *delays, int rank, double seconds)
{
    int smallest = 0;
    int i = 0;

    for (; i < delays->count && delays->peers[i].rank != rank; i++)
        if (delays->peers[i].seconds < delays->peers[smallest].seconds)
            smallest = i;
    if (i == TT_DELAY_PEERS)
        i = smallest;
    else if (i == delays->count)
        delays->count++;
    delays->peers[i].rank = rank;
    delays->peers[i].seconds += seconds;
}

void tt_delays_add(tt_delays_t *delays, int job_rank, double seconds)
{
    delays->total += seconds;
    if (job_rank != TT_NOBODY)
        add_to_peer(delays, job_rank, seconds);
}

void tt_delays_merge(tt_delays_t *delays, const tt_delays_t *more)
{
    delays->total += more->total;
    for (int i = 0; i < more->count; i++)
        add_to_peer(delays, more->peers[i].rank, more->peers[i].seconds);
}
