/* How staged data crosses between two cores. If they share a cache, through that cache. If they do
 * not, writing it past the caches to memory is about twice as fast as moving dirty lines. Virtual
 * machines hide which it is, and schedulers change it. So the two ends now and then time one
 * fragment by each route, and the reader keeps the score. The route never changes a result. */
#ifndef TT_TRANSPORT_SHM_STORE_MODE_H
#define TT_TRANSPORT_SHM_STORE_MODE_H

#include "util/base.h"

typedef enum { TT_ROUTE_UNTIMED, TT_ROUTE_CACHED, TT_ROUTE_STREAMED } tt_route_t;

typedef struct {
    uint64_t fragments_sent;
    tt_route_t last_timed; /* of those received */
    double last_cost;
    int score; /* above 0, streaming has been winning */
} tt_route_trial_t;

static inline uint64_t tt_route_period(const tt_route_trial_t *trial)
{
    return trial->fragments_sent < 256 ? 8 : 128;
}

/* The route by which to send and time the next fragment, if any. Trials come in pairs, whose order
 * alternates, and more often at first. */
static inline tt_route_t tt_route_to_time(tt_route_trial_t *trial)
{
    uint64_t period = tt_route_period(trial);
    uint64_t fragment = trial->fragments_sent++;

    if (fragment % period >= 2)
        return TT_ROUTE_UNTIMED;
    return (fragment + fragment / period) % 2 ? TT_ROUTE_STREAMED : TT_ROUTE_CACHED;
}

/* Counts fragments that are not staged at all. False if a trial is due, which needs staged ones. */
static inline bool tt_route_skip(tt_route_trial_t *trial, size_t fragments)
{
    uint64_t period = tt_route_period(trial);
    uint64_t place = trial->fragments_sent % period;

    if (place < 2)
        return false;
    trial->fragments_sent += tt_min(fragments, period - place);
    return true;
}

/* Takes the seconds a byte that both ends spent on a timed fragment. Returns whether to stream. */
static inline bool tt_route_judge(tt_route_trial_t *trial, tt_route_t route, double cost)
{
    if (trial->last_timed == TT_ROUTE_UNTIMED) {
        trial->last_timed = route;
        trial->last_cost = cost;
        return trial->score > 0;
    }
    bool streaming_won = (cost < trial->last_cost) == (route == TT_ROUTE_STREAMED);

    /* One disturbed trial cannot turn a settled choice. */
    if (streaming_won ? trial->score < 2 : trial->score > -1)
        trial->score += streaming_won ? 1 : -1;
    trial->last_timed = TT_ROUTE_UNTIMED;
    return trial->score > 0;
}

#endif
