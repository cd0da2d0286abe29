#include "hccl/check/shadow.h"

#include <search.h>
#include <stdlib.h>

/* One actor's accesses of one mode. A newer one replaces an older, so they never overlap. */
typedef struct tt_hccl_track {
    struct tt_hccl_track *next;
    uint32_t actor;
    tt_hccl_mode_t mode;
    void *tree;
} track_t;

typedef struct tt_hccl_entry {
    tt_hccl_access_t access; /* begins with the range, which is the tree's key */
    track_t *track;
    TAILQ_ENTRY(tt_hccl_entry) by_age;
} entry_t;

/* Ranges that overlap compare equal. */
static int compare(const void *left, const void *right)
{
    const tt_hccl_range_t *a = left;
    const tt_hccl_range_t *b = right;

    return (a->begin >= b->end) - (a->end <= b->begin);
}

/* Any one entry that overlaps the range. */
static entry_t *find(const track_t *track, tt_hccl_range_t range)
{
    entry_t **node = range.begin < range.end ? tfind(&range, &track->tree, compare) : NULL;

    return node ? *node : NULL;
}

void tt_hccl_shadow_init(tt_hccl_shadow_t *shadow)
{
    *shadow = (tt_hccl_shadow_t){0};
    TAILQ_INIT(&shadow->by_age);
}

void tt_hccl_shadow_free(tt_hccl_shadow_t *shadow)
{
    for (track_t *track; (track = shadow->tracks); free(track)) {
        shadow->tracks = track->next;
        tdestroy(track->tree, free);
    }
}

/* The search finds the overlapping entry nearest to the root, so the recursion is no deeper than
 * the tree. */
static void visit(const track_t *track, tt_hccl_range_t range, tt_hccl_conflict_fn found,
                  void *context)
{
    for (const entry_t *entry; (entry = find(track, range));) {
        tt_hccl_access_t common = entry->access;

        visit(track, (tt_hccl_range_t){range.begin, common.range.begin}, found, context);
        common.range.begin = MAX(common.range.begin, range.begin);
        common.range.end = MIN(common.range.end, range.end);
        found(&common, context);
        range.begin = common.range.end;
    }
}

void tt_hccl_shadow_conflicts(const tt_hccl_shadow_t *shadow, const tt_hccl_access_t *access,
                              tt_hccl_conflict_fn found, void *context)
{
    /* Reads go with reads, and reductions with reductions. */
    for (const track_t *track = shadow->tracks; track; track = track->next)
        if (track->actor != access->origin.actor &&
            (track->mode != access->mode || access->mode == TT_HCCL_WRITES))
            visit(track, access->range, found, context);
}

static void remove_entry(tt_hccl_shadow_t *shadow, entry_t *entry)
{
    tdelete(entry, &entry->track->tree, compare);
    TAILQ_REMOVE(&shadow->by_age, entry, by_age);
    shadow->count--;
    free(entry);
}

/* The new entry is as old as `twin`, or else the newest. */
static HcclResult insert(tt_hccl_shadow_t *shadow, track_t *track, const tt_hccl_access_t *access,
                         entry_t *twin)
{
    entry_t *entry = malloc(sizeof *entry);

    if (entry)
        *entry = (entry_t){.access = *access, .track = track};
    if (!entry || !tsearch(entry, &track->tree, compare)) {
        free(entry);
        return tt_hccl_no_memory("the accesses that TUTTI_HCCL_CHECK remembers");
    }
    if (twin)
        TAILQ_INSERT_AFTER(&shadow->by_age, twin, entry, by_age);
    else
        TAILQ_INSERT_TAIL(&shadow->by_age, entry, by_age);
    shadow->count++;
    return HCCL_SUCCESS;
}

static HcclResult erase(tt_hccl_shadow_t *shadow, track_t *track, tt_hccl_range_t range)
{
    for (entry_t *entry; (entry = find(track, range));) {
        tt_hccl_access_t rest = entry->access;

        if (rest.range.begin < range.begin) {
            entry->access.range.end = range.begin;
            rest.range.begin = range.end;
            if (rest.range.begin < rest.range.end)
                return insert(shadow, track, &rest, entry);
        } else if (rest.range.end > range.end) {
            entry->access.range.begin = range.end;
        } else {
            remove_entry(shadow, entry);
        }
    }
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_shadow_add(tt_hccl_shadow_t *shadow, const tt_hccl_access_t *access)
{
    track_t *own = NULL;

    TT_HCCL_ASSERT(access->range.begin < access->range.end);
    /* Whatever would race with an access that a write follows races with the write as well. */
    for (track_t *track = shadow->tracks; track; track = track->next) {
        if (track->actor == access->origin.actor && track->mode == access->mode)
            own = track;
        if (track == own || access->mode == TT_HCCL_WRITES)
            TT_HCCL_TRY(erase(shadow, track, access->range));
    }
    if (!own) {
        own = malloc(sizeof *own);
        if (!own)
            return tt_hccl_no_memory("the accesses that TUTTI_HCCL_CHECK remembers");
        *own = (track_t){shadow->tracks, access->origin.actor, access->mode, NULL};
        shadow->tracks = own;
    }
    for (entry_t *oldest = TAILQ_FIRST(&shadow->by_age), *next;
         shadow->count >= HCCL_MAX_CHECKED_RANGES; oldest = next) {
        next = TAILQ_NEXT(oldest, by_age);
        remove_entry(shadow, oldest);
    }
    return insert(shadow, own, access, NULL);
}

void tt_hccl_shadow_forget(tt_hccl_shadow_t *shadow, tt_hccl_range_t range)
{
    /* An erase fails only in the second half of a split, and then has forgotten more than asked. */
    for (track_t *track = shadow->tracks; track; track = track->next)
        erase(shadow, track, range);
}
