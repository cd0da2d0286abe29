/* The calls that this rank has completed, for TUTTI_SUMMARY. */
#ifndef TT_JOB_TALLY_H
#define TT_JOB_TALLY_H

#include "control/snapshot.h"

typedef struct {
    pthread_mutex_t lock;
    tt_tally_item_t items[TT_TALLY_OPERATIONS * TT_TALLY_RANGES];
} tt_tally_t;

/* From any thread. */
static inline void tt_tally_add(tt_tally_t *tally, unsigned operation, size_t bytes, double seconds)
{
    unsigned range = 0;

    for (size_t end = 64; bytes > end && range < TT_TALLY_RANGES - 1; end *= 16)
        range++;

    tt_tally_item_t *item = &tally->items[operation * TT_TALLY_RANGES + range];
    pthread_mutex_lock(&tally->lock);
    *item = (tt_tally_item_t){item->calls + 1, item->bytes + bytes, item->seconds + seconds,
                              operation, range};
    pthread_mutex_unlock(&tally->lock);
}

#endif
