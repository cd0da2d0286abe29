/* Ranks the ranks by how long they have kept others waiting. */
#ifndef TT_CONTROL_STRAGGLERS_H
#define TT_CONTROL_STRAGGLERS_H

#include <stdio.h>

#include "control/snapshot.h"

#define TT_STRAGGLERS 5

typedef struct {
    int count;
    struct {
        int rank;
        double caused; /* seconds that others waited for it */
        double waited; /* seconds that it waited itself */
    } ranks[TT_STRAGGLERS];
    double mean_waited; /* of the ranks that have answered */
} tt_stragglers_t;

/* The worst come first. Unless `earlier` is NULL, only the time since that snapshot counts. Finds
 * none if memory has run out. */
tt_stragglers_t tt_find_stragglers(const tt_snapshot_t *snapshot, const tt_snapshot_t *earlier);

/* `period` completes the heading, as in "since the job began". */
void tt_print_stragglers(FILE *file, const tt_snapshot_t *snapshot,
                         const tt_stragglers_t *stragglers, const char *period);

#endif
