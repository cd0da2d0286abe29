/* How staged data crosses between two cores. If they share a cache, through that cache. If they do
 * not, writing it past the caches to memory is about twice as fast as moving dirty lines. Virtual
 * machines hide which it is, and schedulers change it. So the two ends now and then time one
 * fragment in each mode, and the reader keeps the score. The mode never changes a result. */
#ifndef TT_TRANSPORT_SHM_STORE_MODE_H
#define TT_TRANSPORT_SHM_STORE_MODE_H

#include "util/base.h"

typedef enum { TT_STORE_UNTIMED, TT_STORE_CACHED, TT_STORE_NON_TEMPORAL } tt_store_mode_t;

typedef struct {
    uint64_t fragments_sent;
    tt_store_mode_t last_timed; /* of those received */
    double last_cost;
    int score; /* above 0, non-temporal stores have been winning */
} tt_store_trial_t;

static inline uint64_t tt_store_mode_period(const tt_store_trial_t *trial)
{
    return trial->fragments_sent < 256 ? 8 : 128;
}

/* The mode in which to send and time the next fragment, if any. Trials come in pairs, whose order
 * alternates, and more often at first. */
static inline tt_store_mode_t tt_store_mode_to_time(tt_store_trial_t *trial)
{
    uint64_t period = tt_store_mode_period(trial);
    uint64_t fragment = trial->fragments_sent++;

    if (fragment % period >= 2)
        return TT_STORE_UNTIMED;
    return (fragment + fragment / period) % 2 ? TT_STORE_NON_TEMPORAL : TT_STORE_CACHED;
}

/* Counts fragments that are not staged at all. False if a trial is due, which needs staged ones. */
static inline bool tt_store_mode_skip(tt_store_trial_t *trial, size_t fragments)
{
    uint64_t period = tt_store_mode_period(trial);
    uint64_t place = trial->fragments_sent % period;

    if (place < 2)
        return false;
    trial->fragments_sent += tt_min(fragments, period - place);
    return true;
}

/* One disturbed trial cannot turn a settled choice. */
static inline void tt_keep_score(int *score, bool has_won)
{
    if (has_won ? *score < 2 : *score > -1)
        *score += has_won ? 1 : -1;
}

/* Takes the seconds a byte that both ends spent on a timed fragment. Returns whether non-temporal
 * stores are faster. */
static inline bool tt_store_mode_judge(tt_store_trial_t *trial, tt_store_mode_t mode, double cost)
{
    if (trial->last_timed == TT_STORE_UNTIMED) {
        trial->last_timed = mode;
        trial->last_cost = cost;
        return trial->score > 0;
    }
    tt_keep_score(&trial->score, (cost < trial->last_cost) == (mode == TT_STORE_NON_TEMPORAL));
    trial->last_timed = TT_STORE_UNTIMED;
    return trial->score > 0;
}

#endif
