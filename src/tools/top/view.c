/* Works out from a snapshot what to show: the causes, and each communicator's ranks in groups. */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "control/ranks.h"
#include "tools/top/top.h"

/* Each search may visit every rank. */
#define MOST_SEARCHES 64

/* A member item, and the words by which it is grouped. */
typedef struct {
    const tt_item_t *item;
    const char *state;
    char *doing;
    char *pattern;
} entry_t;

void *top_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count + 1, bytes);

    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static char *copy_text(const char *text)
{
    return memcpy(top_allocate(strlen(text), 1), text, strlen(text));
}

static bool is_stalled(const tt_item_t *item)
{
    return tt_member_waits(item) && item->member.seconds >= TT_STALLED_SECONDS;
}

static const tt_item_t *stalled_wait_of(const tt_snapshot_t *snapshot, int rank)
{
    for (size_t i = snapshot->first_of[rank]; i < snapshot->first_of[rank + 1]; i++)
        if (is_stalled(snapshot->by_rank[i]))
            return snapshot->by_rank[i];
    return NULL;
}

static void append_last_call(tt_text_t *text, const char *words, const tt_call_t *call)
{
    if (call->kind >= TT_CALL_UNKNOWN)
        return;
    tt_append(text, "%s", words);
    tt_append_call(text, call);
}

/* Returns the state. */
static const char *describe_idle(const tt_snapshot_t *snapshot, const tt_item_t *item,
                                 tt_text_t *doing)
{
    const tt_item_t *elsewhere = stalled_wait_of(snapshot, item->rank);
    const tt_item_t *latest = tt_latest_member(snapshot, item->rank);

    if (elsewhere) {
        tt_append(doing, "waits on %s", tt_comm_label(elsewhere).text);
        return "elsewhere";
    }
    if (latest->member.seconds < TT_STALLED_SECONDS) {
        tt_append(doing, "is busy on other communicators");
        return "elsewhere";
    }
    if (item->member.started > item->member.completed) {
        tt_append(doing, "has begun, but does not wait for, ");
        tt_append_member_wait(doing, item);
    } else {
        tt_append(doing, "is not in Tutti");
        append_last_call(doing, "; last was ", &item->member.last);
    }
    return "outside";
}

static const char *describe(const tt_snapshot_t *snapshot, const tt_item_t *item, tt_text_t *doing)
{
    const tt_member_item_t *member = &item->member;
    tt_text_t fault;

    if (member->state == TT_MEMBER_LEFT) {
        tt_append(doing, "has destroyed the communicator");
        return "left";
    }
    if (member->state == TT_MEMBER_FAILED) {
        tt_copy_printable(fault.text, sizeof fault.text, item->text);
        tt_append(doing, "has failed: %s", fault.text);
        return "failed";
    }
    if (is_stalled(item)) {
        tt_append(doing, "waits in ");
        tt_append_member_wait(doing, item);
        return "waiting";
    }
    if (member->seconds >= TT_STALLED_SECONDS)
        return describe_idle(snapshot, item, doing);
    tt_append(doing, "is running");
    append_last_call(doing, ": ",
                     member->started > member->completed ? &member->running : &member->last);
    return "running";
}

/* In a ring of receives each rank names another peer, and yet they all do the same. */
static char *hide_peers(const char *text)
{
    char *pattern = top_allocate(strlen(text), 1);

    for (char *next = pattern; *text;) {
        size_t digits = strncmp(text, "rank ", 5) == 0 ? strspn(text + 5, "0123456789") : 0;

        if (digits > 0) {
            next = stpcpy(next, "rank *");
            text += 5 + digits;
        } else {
            *next++ = *text++;
        }
    }
    return pattern;
}

static int compare_entries(const void *left, const void *right)
{
    const entry_t *a = left;
    const entry_t *b = right;
    int order = strcmp(a->pattern, b->pattern);

    return order ? order : a->item->rank - b->item->rank;
}

static int *list_ranks(const uint8_t *set, int size, int *count)
{
    int *ranks = top_allocate((size_t)tt_set_count(set, size), sizeof *ranks);

    *count = 0;
    for (int rank = 0; rank < size; rank++)
        if (tt_set_has(set, rank))
            ranks[(*count)++] = rank;
    return ranks;
}

static void make_group(const tt_snapshot_t *snapshot, const entry_t *entries, size_t count,
                       top_group_t *group)
{
    uint8_t *awaited = top_allocate(tt_set_bytes(snapshot->size), 1);
    bool all_say_the_same = true;

    *group = (top_group_t){.state = entries->state,
                           .ranks = top_allocate(count, sizeof *group->ranks),
                           .shortest = INFINITY,
                           .fewest_calls = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        const tt_item_t *item = entries[i].item;

        if (i == 0 || item->rank != entries[i - 1].item->rank)
            group->ranks[group->rank_count++] = item->rank;
        /* Ranks that wait for the same ones differ only in leaving themselves out. */
        if (is_stalled(item) && (i < 2 || item->member.peer != TT_NOBODY))
            tt_find_awaited(snapshot, item, awaited);
        group->shortest = fmin(group->shortest, item->member.seconds);
        group->longest = fmax(group->longest, item->member.seconds);
        group->fewest_calls = tt_min(group->fewest_calls, item->member.completed);
        group->most_calls = tt_max(group->most_calls, item->member.completed);
        all_say_the_same &= strcmp(entries[i].doing, entries->doing) == 0;
    }
    group->count = group->rank_count;
    group->awaited = list_ranks(awaited, snapshot->size, &group->awaited_count);
    tt_append(&group->doing, "%s", all_say_the_same ? entries->doing : entries->pattern);
    free(awaited);
}

/* The world's members are all the ranks. Of a part's, the items name only some that have none. */
static bool make_absent_group(const tt_snapshot_t *snapshot, tt_comm_view_t members,
                              top_group_t *group)
{
    uint8_t *absent = top_allocate(tt_set_bytes(snapshot->size), 1);
    int count = members.members->member.comm_size;

    if (members.members->member.comm == 0)
        memset(absent, 0xff, tt_set_bytes(snapshot->size));
    for (size_t i = 0; i < members.count; i++)
        tt_set_add(absent, members.members[i].member.next);
    for (size_t i = 0; i < members.count; i++) {
        int rank = members.members[i].rank;

        absent[rank / 8] &= (uint8_t) ~(1 << rank % 8);
        count -= i == 0 || rank != members.members[i - 1].rank;
    }
    if (count > 0) {
        *group = (top_group_t){.state = "absent", .count = count};
        group->ranks = list_ranks(absent, snapshot->size, &group->rank_count);
        tt_append(&group->doing, "is silent, gone, or yet to come");
    }
    free(absent);
    return count > 0;
}

static int compare_groups(const void *left, const void *right)
{
    const top_group_t *a = left;
    const top_group_t *b = right;

    return a->count != b->count ? b->count - a->count : *a->ranks - *b->ranks;
}

static void make_comm(const tt_snapshot_t *snapshot, tt_comm_view_t members, top_comm_t *comm)
{
    entry_t *entries = top_allocate(members.count, sizeof *entries);
    size_t patterns = 1;

    *comm = (top_comm_t){.first = members.members, .is_unused = true};
    for (size_t i = 0; i < members.count; i++) {
        const tt_item_t *item = &members.members[i];
        tt_text_t doing = {0};
        const char *state = describe(snapshot, item, &doing);
        bool names_peer = item->member.state == TT_MEMBER_IN_REQUEST;

        entries[i] = (entry_t){item, state, copy_text(doing.text),
                               names_peer ? hide_peers(doing.text) : copy_text(doing.text)};
        comm->is_stalled |= is_stalled(item);
        comm->is_unused &= strcmp(state, "elsewhere") == 0;
    }
    qsort(entries, members.count, sizeof *entries, compare_entries);
    for (size_t i = 1; i < members.count; i++)
        patterns += strcmp(entries[i - 1].pattern, entries[i].pattern) != 0;
    comm->groups = top_allocate(patterns + 1, sizeof *comm->groups);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && strcmp(entries[first].pattern, entries[end].pattern) == 0)
            end++;
        make_group(snapshot, entries + first, end - first, &comm->groups[comm->group_count++]);
    }
    comm->group_count += make_absent_group(snapshot, members, &comm->groups[comm->group_count]);
    qsort(comm->groups, comm->group_count, sizeof *comm->groups, compare_groups);
    for (size_t i = 0; i < members.count; i++) {
        free(entries[i].doing);
        free(entries[i].pattern);
    }
    free(entries);
}

static int compare_comms(const void *left, const void *right)
{
    const top_comm_t *a = left;
    const top_comm_t *b = right;
    int order = strverscmp(a->first->name, b->first->name);

    if (a->is_stalled != b->is_stalled)
        return b->is_stalled - a->is_stalled;
    if (a->is_unused != b->is_unused)
        return a->is_unused - b->is_unused;
    if (a->first->member.comm_size != b->first->member.comm_size)
        return b->first->member.comm_size - a->first->member.comm_size;
    return order ? order : (a->first > b->first) - (a->first < b->first);
}

static bool is_in_use(tt_comm_view_t members)
{
    for (size_t i = 0; i < members.count; i++)
        if (members.members[i].member.state != TT_MEMBER_LEFT)
            return true;
    return false;
}

static void make_comms(top_view_t *view)
{
    const tt_snapshot_t *snapshot = view->snapshot;
    tt_comm_view_t members;

    view->comms = top_allocate(snapshot->counts[TT_ITEM_MEMBER], sizeof *view->comms);
    for (size_t first = 0; first < snapshot->counts[TT_ITEM_MEMBER]; first += members.count) {
        members = tt_snapshot_comm(snapshot, snapshot->items[TT_ITEM_MEMBER][first].member.comm);
        if (is_in_use(members))
            make_comm(snapshot, members, &view->comms[view->comm_count++]);
    }
    qsort(view->comms, view->comm_count, sizeof *view->comms, compare_comms);
}

/* A death ends the waits, but a rank that holds on to the failed communicator is still held up. */
static bool needs_a_cause(const tt_snapshot_t *snapshot, const tt_item_t *item)
{
    return is_stalled(item) ||
           (item->member.state == TT_MEMBER_FAILED && item->member.peer != TT_NOBODY &&
            snapshot->processes[item->member.peer].process.state == TT_PROCESS_DEAD);
}

static bool await_the_same(const tt_member_item_t *a, const tt_member_item_t *b)
{
    return a->comm == b->comm && a->state == b->state && a->peer == b->peer &&
           (a->state != TT_MEMBER_IN_CALL || a->completed == b->completed);
}

/* Of two paths to one cause, the longer explains more. */
static void add_cause(top_view_t *view, const tt_cause_t *cause)
{
    for (int i = 0; i < view->cause_count; i++) {
        tt_cause_t *known = &view->causes[i];

        if (known->kind == cause->kind && known->rank == cause->rank) {
            if (cause->step_count > known->step_count)
                *known = *cause;
            return;
        }
    }
    if (view->cause_count < TOP_CAUSES)
        view->causes[view->cause_count++] = *cause;
}

static void find_causes(top_view_t *view)
{
    const tt_snapshot_t *snapshot = view->snapshot;
    uint8_t *reached = top_allocate(tt_set_bytes(snapshot->size), 1);
    const tt_item_t *previous = NULL;
    int searches = 0;

    for (size_t i = 0; i < snapshot->counts[TT_ITEM_MEMBER] && searches < MOST_SEARCHES; i++) {
        const tt_item_t *item = &snapshot->items[TT_ITEM_MEMBER][i];
        tt_cause_t cause;

        if (!needs_a_cause(snapshot, item) || tt_set_has(reached, item->rank) ||
            (previous && await_the_same(&previous->member, &item->member) &&
             !item->member.has_other_tag))
            continue;
        previous = item;
        searches++;
        if (!tt_find_cause(snapshot, item, &cause, reached))
            errx(EXIT_FAILURE, "out of memory");
        if (!tt_member_waits(item))
            cause.step_count = 0;
        add_cause(view, &cause);
    }
    free(reached);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int count_hosts(const tt_snapshot_t *snapshot)
{
    const char **names = top_allocate((size_t)snapshot->size, sizeof(char *));
    int hosts = 1;

    for (int rank = 0; rank < snapshot->size; rank++)
        names[rank] = snapshot->processes[rank].name;
    qsort((void *)names, (size_t)snapshot->size, sizeof(char *), compare_texts);
    for (int i = 1; i < snapshot->size; i++)
        hosts += strcmp(names[i - 1], names[i]) != 0;
    free((void *)names);
    return hosts;
}

void top_make_view(const top_job_t *job, const tt_snapshot_t *snapshot,
                   const tt_snapshot_t *earlier, top_view_t *view)
{
    *view = (top_view_t){.name = job->names, .snapshot = snapshot};
    if (!snapshot) {
        tt_cause_t *cause = &view->causes[view->cause_count++];

        *cause = (tt_cause_t){.kind = TT_CAUSE_SILENT, .rank = job->names->rank};
        tt_append(&cause->text,
                  "job rank %d (pid %d on this host) does not answer: it is stopped, and so is any "
                  "other rank here; for the rest of the job, ask on another host",
                  job->names->rank, job->names->pid);
        return;
    }
    view->hosts = count_hosts(snapshot);
    view->stragglers = tt_find_stragglers(snapshot, earlier);
    view->period = earlier ? "since tutti-top began" : "since the job began";
    find_causes(view);
    make_comms(view);
}

void top_free_view(top_view_t *view)
{
    for (top_comm_t *comm = view->comms; view->comm_count-- > 0; comm++) {
        for (size_t i = 0; i < comm->group_count; i++) {
            free(comm->groups[i].ranks);
            free(comm->groups[i].awaited);
        }
        free(comm->groups);
    }
    free(view->comms);
}
