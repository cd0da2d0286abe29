/* Follows a wait from rank to rank, across communicators, to the reason why it does not end. The
 * warning, the timeout and tutti-top all take their cause from here. */
#ifndef TT_CONTROL_CAUSE_H
#define TT_CONTROL_CAUSE_H

#include "control/snapshot.h"

#define TT_CAUSE_STEPS 8

/* Where a wait leads to several ranks, the first kind in this list is taken for its cause. */
typedef enum {
    TT_CAUSE_DEAD,
    TT_CAUSE_SILENT,
    TT_CAUSE_LEFT,
    TT_CAUSE_OUTSIDE,
    TT_CAUSE_NOT_WAITING, /* it has a collective in flight, and does something else */
    TT_CAUSE_BUSY,        /* with other calls */
    TT_CAUSE_DATA_PATH,   /* all ranks of a collective wait in it */
    TT_CAUSE_TAG,
    TT_CAUSE_CYCLE,
} tt_cause_kind_t;

typedef struct {
    tt_cause_kind_t kind;
    int rank;
    tt_text_t text;
    /* The waits that lead to the rank, or that form the cycle. Only the first few are kept. */
    int step_count;
    struct {
        const tt_item_t *wait;
        int awaited;
    } steps[TT_CAUSE_STEPS];
} tt_cause_t;

/* Adds the job ranks that a member's wait needs to `set`, which has a bit for each. */
void tt_find_awaited(const tt_snapshot_t *snapshot, const tt_item_t *wait, uint8_t *set);

/* `wait` is a member item that waits, or one that has failed because of its peer. Unless `reached`
 * is NULL, the ranks that it leads to are added to that set. False if memory has run out. */
bool tt_find_cause(const tt_snapshot_t *snapshot, const tt_item_t *wait, tt_cause_t *cause,
                   uint8_t *reached);

/* "job rank 0 waits for job rank 2 in call 5, barrier(), on world". */
void tt_append_step(tt_text_t *text, const tt_cause_t *cause, int step);

#endif
