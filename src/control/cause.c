/* A breadth-first search through the graph of who waits for whom. A rank that waits for nobody ends
 * a path, and may be the cause. Only if no path ends is the cause a cycle, since a wait that any of
 * several ranks can end looks like part of a cycle as long as one of them waits in turn. */
#include "control/cause.h"

#include <math.h>
#include <stdlib.h>

#include "control/ranks.h"

#define STEPS_IN_TEXT 3

typedef void (*visit_fn)(void *context, int rank);

typedef struct {
    const tt_item_t *reached_by; /* the first wait that led to it, or NULL */
    const tt_item_t *wait;       /* its longest one, or NULL */
    int awaited;                 /* a rank that this wait needs, or TT_NOBODY */
    bool is_on_walk;
} node_t;

/* The wait in a communicator whose ranks were last looked at. Those of a collective are many, and
 * thousands of ranks have the same wait. */
typedef struct {
    const tt_item_t *wait;
    int awaited;
} expansion_t;

typedef struct {
    const tt_snapshot_t *snapshot;
    const tt_item_t *start;
    double shortest; /* a shorter wait is part of the rank's normal work */
    node_t *nodes;
    expansion_t *expansions; /* by the place of a communicator's first item */
    int *queue;
    int queued;
    const tt_item_t *current;
    int awaited;
} search_t;

static bool lacks_what_is_awaited(const tt_member_item_t *wait, const tt_member_item_t *other)
{
    switch (wait->state) {
    case TT_MEMBER_IN_CALL:
        return other->started <= wait->completed;
    case TT_MEMBER_IN_SETUP:
        return other->allgathers < wait->allgathers;
    case TT_MEMBER_IN_SHRINK:
        return other->state != TT_MEMBER_IN_SHRINK && other->state != TT_MEMBER_LEFT;
    default:
        return other->state != TT_MEMBER_LEFT;
    }
}

/* The member after view.members[i], if it has no item. */
static int absent_successor(tt_comm_view_t view, size_t i)
{
    const tt_member_item_t *member = &view.members[i].member;
    int following = view.members[(i + 1) % view.count].member.comm_rank;
    bool has_more_items = i + 1 < view.count && following == member->comm_rank;

    return has_more_items || following == (member->comm_rank + 1) % member->comm_size
               ? TT_NOBODY
               : member->next;
}

/* Of a member without an item. One that has left and is still needed raises a fault instead. */
static bool may_hold_up(const tt_snapshot_t *snapshot, const tt_member_item_t *wait, int absent)
{
    uint32_t state = snapshot->processes[absent].process.state;

    if (wait->state == TT_MEMBER_IN_SHRINK)
        return state < TT_PROCESS_LEFT;
    return state != TT_PROCESS_LEFT || wait->state == TT_MEMBER_IN_SETUP;
}

static void visit_awaited(const tt_snapshot_t *snapshot, const tt_item_t *item, visit_fn visit,
                          void *context)
{
    const tt_member_item_t *wait = &item->member;
    tt_comm_view_t view = tt_snapshot_comm(snapshot, wait->comm);
    int found = 0;

    if (wait->peer != TT_NOBODY) {
        if (wait->peer < snapshot->size)
            visit(context, wait->peer);
        return;
    }
    for (size_t i = 0; i < view.count; i++) {
        const tt_item_t *other = &view.members[i];
        int absent = absent_successor(view, i);

        if (other->rank != item->rank && lacks_what_is_awaited(wait, &other->member)) {
            visit(context, other->rank);
            found++;
        }
        if (absent != TT_NOBODY && may_hold_up(snapshot, wait, absent)) {
            visit(context, absent);
            found++;
        }
    }
    /* All have entered the call, so it is held up by those that do not work on it. */
    for (size_t i = 0; wait->state == TT_MEMBER_IN_CALL && !found && i < view.count; i++) {
        const tt_item_t *other = &view.members[i];

        if (other->rank != item->rank && other->member.state == TT_MEMBER_IDLE &&
            other->member.completed <= wait->completed)
            visit(context, other->rank);
    }
}

static void add_to_set(void *set, int rank)
{
    tt_set_add(set, rank);
}

void tt_find_awaited(const tt_snapshot_t *snapshot, const tt_item_t *wait, uint8_t *set)
{
    visit_awaited(snapshot, wait, add_to_set, set);
}

static void reach(void *context, int rank)
{
    search_t *search = context;

    if (search->awaited == TT_NOBODY)
        search->awaited = rank;
    if (search->nodes[rank].reached_by)
        return;
    search->nodes[rank].reached_by = search->current;
    search->queue[search->queued++] = rank;
}

static bool await_the_same(const tt_member_item_t *a, const tt_member_item_t *b)
{
    return a->state == b->state && a->completed == b->completed && a->allgathers == b->allgathers;
}

static void follow(search_t *search, const tt_item_t *wait)
{
    const tt_snapshot_t *snapshot = search->snapshot;
    const tt_item_t *first = tt_snapshot_comm(snapshot, wait->member.comm).members;
    expansion_t *last = &search->expansions[first - snapshot->items[TT_ITEM_MEMBER]];
    bool is_shared = wait->member.peer == TT_NOBODY;
    node_t *node = &search->nodes[wait->rank];

    if (is_shared && last->wait && await_the_same(&last->wait->member, &wait->member) &&
        last->awaited != wait->rank) {
        search->awaited = last->awaited;
    } else {
        search->current = wait;
        search->awaited = TT_NOBODY;
        visit_awaited(snapshot, wait, reach, search);
        if (is_shared)
            *last = (expansion_t){wait, search->awaited};
    }
    if (!node->wait || (wait->member.seconds > node->wait->member.seconds &&
                        search->awaited != TT_NOBODY && node->wait != search->start)) {
        node->wait = wait;
        node->awaited = search->awaited;
    }
}

static void explore(search_t *search)
{
    const tt_snapshot_t *snapshot = search->snapshot;

    follow(search, search->start);
    for (int next = 0; next < search->queued; next++) {
        int rank = search->queue[next];

        for (size_t i = snapshot->first_of[rank]; i < snapshot->first_of[rank + 1]; i++) {
            const tt_item_t *item = snapshot->by_rank[i];

            if (tt_member_waits(item) && item->member.seconds >= search->shortest)
                follow(search, item);
        }
    }
}

/* TT_CAUSE_CYCLE stands for a rank that only passes the wait on. */
static tt_cause_kind_t judge(const search_t *search, int rank)
{
    static const tt_cause_kind_t by_state[] = {[TT_PROCESS_SILENT] = TT_CAUSE_SILENT,
                                               [TT_PROCESS_LEFT] = TT_CAUSE_LEFT,
                                               [TT_PROCESS_DEAD] = TT_CAUSE_DEAD};
    uint32_t state = search->snapshot->processes[rank].process.state;
    const node_t *node = &search->nodes[rank];

    if (state != TT_PROCESS_ANSWERED)
        return by_state[state];
    if (node->wait)
        return node->awaited == TT_NOBODY ? TT_CAUSE_DATA_PATH : TT_CAUSE_CYCLE;

    const tt_item_t *latest = tt_latest_member(search->snapshot, rank);
    if (!latest)
        return TT_CAUSE_OUTSIDE;
    /* Calls are noticed only at the control thread's ticks, which a short wait may fall between. */
    if (latest->member.seconds < search->shortest)
        return tt_member_waits(latest) || search->start->member.seconds >= TT_STALLED_SECONDS
                   ? TT_CAUSE_BUSY
                   : TT_CAUSE_OUTSIDE;
    return latest->member.started > latest->member.completed &&
                   latest->member.state == TT_MEMBER_IDLE
               ? TT_CAUSE_NOT_WAITING
               : TT_CAUSE_OUTSIDE;
}

static void add_step(tt_cause_t *cause, int place, const tt_item_t *wait, int awaited)
{
    if (place < TT_CAUSE_STEPS) {
        cause->steps[place].wait = wait;
        cause->steps[place].awaited = awaited;
    }
}

static void trace_path(const search_t *search, tt_cause_t *cause)
{
    const node_t *nodes = search->nodes;

    for (int rank = cause->rank; rank != search->start->rank; rank = nodes[rank].reached_by->rank)
        cause->step_count++;
    for (int rank = cause->rank, place = cause->step_count; place > 0;
         rank = nodes[rank].reached_by->rank)
        add_step(cause, --place, nodes[rank].reached_by, rank);
}

/* The cycle begins at a wait for the wrong tag, or else at its lowest rank, so that all its ranks
 * give the same account. */
static void trace_cycle(search_t *search, tt_cause_t *cause)
{
    node_t *nodes = search->nodes;
    int entry = search->start->rank;

    for (; !nodes[entry].is_on_walk; entry = nodes[entry].awaited)
        nodes[entry].is_on_walk = true;
    cause->rank = entry;
    for (int rank = nodes[entry].awaited; rank != entry; rank = nodes[rank].awaited) {
        uint32_t own = nodes[rank].wait->member.has_other_tag;
        uint32_t best = nodes[cause->rank].wait->member.has_other_tag;

        if (own > best || (own == best && rank < cause->rank))
            cause->rank = rank;
    }

    int rank = cause->rank;
    do {
        add_step(cause, cause->step_count++, nodes[rank].wait, nodes[rank].awaited);
        rank = nodes[rank].awaited;
    } while (rank != cause->rank);
}

static void append_place(tt_text_t *text, const tt_item_t *wait)
{
    tt_append(text, "in ");
    tt_append_member_wait(text, wait);
    tt_append(text, ", on %s", tt_comm_label(wait).text);
}

void tt_append_step(tt_text_t *text, const tt_cause_t *cause, int step)
{
    tt_append(text, "job rank %d waits for job rank %d ", cause->steps[step].wait->rank,
              cause->steps[step].awaited);
    append_place(text, cause->steps[step].wait);
}

static void append_tag(tt_text_t *text, const tt_snapshot_t *snapshot, const tt_item_t *wait)
{
    tt_append(text, "%s waits for a tag that nobody has sent, ",
              tt_snapshot_who(snapshot, wait->rank).text);
    append_place(text, wait);
}

static void describe_cycle(const search_t *search, tt_cause_t *cause)
{
    if (cause->steps[0].wait->member.has_other_tag) {
        cause->kind = TT_CAUSE_TAG;
        append_tag(&cause->text, search->snapshot, cause->steps[0].wait);
        return;
    }
    tt_append(&cause->text, "a cycle of waits, which is a deadlock");
    for (int step = 0; step < cause->step_count && step < STEPS_IN_TEXT; step++) {
        tt_append(&cause->text, step ? "; " : ": ");
        tt_append_step(&cause->text, cause, step);
    }
    if (cause->step_count > STEPS_IN_TEXT)
        tt_append(&cause->text, "; and so on, through %d ranks", cause->step_count);
}

static void append_state(tt_text_t *text, const search_t *search, tt_cause_kind_t kind, int rank)
{
    const tt_item_t *latest = tt_latest_member(search->snapshot, rank);
    tt_text_t why;

    tt_append(text, "%s ", tt_snapshot_who(search->snapshot, rank).text);
    if (kind == TT_CAUSE_DEAD) {
        tt_copy_printable(why.text, sizeof why.text, search->snapshot->processes[rank].text);
        tt_append(text, "is dead: it %s", why.text);
    } else if (kind == TT_CAUSE_SILENT) {
        tt_append(text, "does not answer: it is stopped, or its host or network has failed");
    } else if (kind == TT_CAUSE_LEFT) {
        tt_append(text, "has left the job");
    } else if (kind == TT_CAUSE_OUTSIDE) {
        tt_append(text, "is not in Tutti");
    } else if (kind == TT_CAUSE_NOT_WAITING) {
        tt_append(text,
                  "is not in Tutti, or is in a user reduction, and has left its part undone ");
        append_place(text, latest);
    } else {
        tt_append(text, "is busy with other calls, on %s", tt_comm_label(latest).text);
    }
}

static void append_others(tt_text_t *text, const search_t *search, tt_cause_kind_t kind, int rank)
{
    const tt_snapshot_t *snapshot = search->snapshot;
    uint8_t *set = calloc(tt_set_bytes(snapshot->size), 1);

    /* Of several silent members in a row, the search finds only the first. */
    for (int other = 0; set && other < snapshot->size; other++)
        if (other != rank && (search->nodes[other].reached_by || kind == TT_CAUSE_SILENT) &&
            judge(search, other) == kind)
            tt_set_add(set, other);
    if (set && tt_set_count(set, snapshot->size) > 0) {
        tt_append(text, "; the same holds for job ");
        tt_append_ranks(text, set, snapshot->size);
    }
    free(set);
}

/* A tag is to blame only if its sender has moved on: one that waits may yet send the right one. */
static void describe_end(const search_t *search, tt_cause_t *cause)
{
    const tt_item_t *last = search->nodes[cause->rank].reached_by;
    tt_cause_kind_t kind = cause->kind;
    int rank = cause->rank;

    if (kind == TT_CAUSE_DATA_PATH) {
        const tt_item_t *wait = search->nodes[rank].wait;

        tt_append(&cause->text, wait->member.state == TT_MEMBER_IN_REQUEST
                                    ? "no other rank is left to end the wait "
                                    : "the data path is stuck or slow, since no rank is missing ");
        append_place(&cause->text, wait);
        return;
    }
    if (last && last->member.has_other_tag && kind >= TT_CAUSE_LEFT && kind <= TT_CAUSE_BUSY) {
        cause->kind = TT_CAUSE_TAG;
        cause->rank = last->rank;
        append_tag(&cause->text, search->snapshot, last);
        tt_append(&cause->text, "; ");
    }
    append_state(&cause->text, search, kind, rank);
    append_others(&cause->text, search, kind, rank);
}

static void conclude(search_t *search, tt_cause_t *cause)
{
    *cause = (tt_cause_t){.kind = TT_CAUSE_CYCLE};
    for (int rank = 0; rank < search->snapshot->size; rank++) {
        bool is_reached = search->nodes[rank].reached_by || rank == search->start->rank;
        tt_cause_kind_t kind = is_reached ? judge(search, rank) : TT_CAUSE_CYCLE;

        if (kind < cause->kind) {
            cause->kind = kind;
            cause->rank = rank;
        }
    }
    if (cause->kind == TT_CAUSE_CYCLE) {
        trace_cycle(search, cause);
        describe_cycle(search, cause);
    } else {
        trace_path(search, cause);
        describe_end(search, cause);
    }
}

bool tt_find_cause(const tt_snapshot_t *snapshot, const tt_item_t *wait, tt_cause_t *cause,
                   uint8_t *reached)
{
    search_t search = {.snapshot = snapshot,
                       .start = wait,
                       .shortest = fmin(wait->member.seconds, TT_STALLED_SECONDS) / 2,
                       .nodes = calloc((size_t)snapshot->size, sizeof *search.nodes),
                       .expansions =
                           calloc(snapshot->counts[TT_ITEM_MEMBER] + 1, sizeof *search.expansions),
                       .queue = calloc((size_t)snapshot->size, sizeof *search.queue)};
    bool has_memory = search.nodes && search.expansions && search.queue;

    if (has_memory) {
        explore(&search);
        conclude(&search, cause);
        for (int i = 0; reached && i < search.queued; i++)
            tt_set_add(reached, search.queue[i]);
    }
    free(search.nodes);
    free(search.expansions);
    free(search.queue);
    return has_memory;
}
