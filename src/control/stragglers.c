/* A rank knows only which peer it waits for, and that peer may just be passing a delay on: in a
 * ring, every rank waits for its neighbour as long as the first waits for the late one. So the time
 * that rank i has waited for rank j counts against j only in the share by which j has waited less,
 * in all, than i. A late rank hardly waits and takes all of it; a rank in the chain takes none. */
#include "control/stragglers.h"

#include <math.h>
#include <stdlib.h>

/* Less than this, in seconds or as a share of the worst rank's time, is not worth a line. */
#define LEAST_SECONDS 1e-3
#define LEAST_SHARE 0.01

static double waited_by(const tt_snapshot_t *snapshot, const tt_snapshot_t *earlier, int rank)
{
    double before = earlier && rank < earlier->size ? earlier->processes[rank].process.waited : 0;

    return fmax(snapshot->processes[rank].process.waited - before, 0);
}

/* A rank that has not answered twice has nothing to compare. */
static bool is_comparable(const tt_snapshot_t *snapshot, const tt_snapshot_t *earlier, int rank)
{
    return rank < snapshot->size &&
           snapshot->processes[rank].process.state == TT_PROCESS_ANSWERED &&
           (!earlier || (rank < earlier->size &&
                         earlier->processes[rank].process.state == TT_PROCESS_ANSWERED));
}

static void add_delays(const tt_snapshot_t *snapshot, const tt_snapshot_t *earlier,
                       const tt_snapshot_t *source, double *caused)
{
    for (size_t i = 0; i < source->counts[TT_ITEM_DELAY]; i++) {
        const tt_item_t *item = &source->items[TT_ITEM_DELAY][i];
        int peer = (int)item->delay.peer;

        if (!is_comparable(snapshot, earlier, item->rank) || peer >= snapshot->size)
            continue;

        double own = waited_by(snapshot, earlier, item->rank);
        double theirs = waited_by(snapshot, earlier, peer);
        if (theirs < own)
            caused[peer] += (source == earlier ? -1 : 1) * item->delay.seconds * (1 - theirs / own);
    }
}

tt_stragglers_t tt_find_stragglers(const tt_snapshot_t *snapshot, const tt_snapshot_t *earlier)
{
    double *caused = calloc((size_t)snapshot->size, sizeof *caused);
    tt_stragglers_t found = {0};
    int answered = 0;

    if (!caused)
        return found;
    add_delays(snapshot, earlier, snapshot, caused);
    if (earlier)
        add_delays(snapshot, earlier, earlier, caused);
    for (int rank = 0; rank < snapshot->size; rank++)
        if (is_comparable(snapshot, earlier, rank))
            found.mean_waited +=
                (waited_by(snapshot, earlier, rank) - found.mean_waited) / ++answered;
    for (; found.count < TT_STRAGGLERS; found.count++) {
        int worst = 0;

        for (int rank = 1; rank < snapshot->size; rank++)
            if (caused[rank] > caused[worst])
                worst = rank;
        if (caused[worst] < fmax(LEAST_SECONDS, LEAST_SHARE * found.ranks[0].caused))
            break;
        found.ranks[found.count].rank = worst;
        found.ranks[found.count].caused = caused[worst];
        found.ranks[found.count].waited = waited_by(snapshot, earlier, worst);
        caused[worst] = 0;
    }
    free(caused);
    return found;
}

void tt_print_stragglers(FILE *file, const tt_snapshot_t *snapshot,
                         const tt_stragglers_t *stragglers, const char *period)
{
    fprintf(file, "Stragglers %s (the mean rank has waited %s):%s\n", period,
            tt_duration(stragglers->mean_waited).text, stragglers->count ? "" : " none");
    if (stragglers->count)
        fprintf(file, "  %13s  %10s  %s\n", "OTHERS WAITED", "IT WAITED", "RANK");
    for (int i = 0; i < stragglers->count; i++) {
        int rank = stragglers->ranks[i].rank;

        fprintf(file, "  %13s  %10s  %s\n", tt_duration(stragglers->ranks[i].caused).text,
                is_comparable(snapshot, NULL, rank) ? tt_duration(stragglers->ranks[i].waited).text
                                                    : "-",
                tt_snapshot_who(snapshot, rank).text);
    }
}
