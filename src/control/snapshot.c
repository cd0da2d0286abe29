#include "control/snapshot.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/ranks.h"

#define STRING_BYTES TT_ERROR_BYTES
#define MESSAGE_BYTES (64 * TT_KIB)
#define LABEL_BYTES 80

typedef struct {
    uint16_t kind;
    uint16_t bytes; /* of the whole item */
    int32_t rank;
} item_head_t;

static const size_t fixed_bytes[TT_ITEM_KINDS] = {sizeof(tt_process_item_t),
                                                  sizeof(tt_member_item_t), sizeof(tt_delay_item_t),
                                                  sizeof(tt_tally_item_t)};

void tt_stream_append(tt_stream_t *stream, const void *bytes, size_t count)
{
    size_t needed = stream->length + count;

    stream->is_cut |= needed > TT_STREAM_LIMIT;
    if (!stream->is_cut && needed > stream->capacity) {
        size_t capacity = tt_min(2 * needed, TT_STREAM_LIMIT);
        uint8_t *grown = realloc(stream->bytes, capacity);

        stream->is_cut = !grown;
        if (grown) {
            stream->bytes = grown;
            stream->capacity = capacity;
        }
    }
    if (stream->is_cut || count == 0)
        return;
    memcpy(stream->bytes + stream->length, bytes, count);
    stream->length = needed;
}

void tt_stream_add(tt_stream_t *stream, const tt_item_t *item)
{
    uint8_t bytes[sizeof(item_head_t) + sizeof *item + 2 * (size_t)STRING_BYTES];
    const char *strings[] = {item->name ? item->name : "", item->text ? item->text : ""};
    size_t length = sizeof(item_head_t);

    memcpy(bytes + length, &item->member, fixed_bytes[item->kind]);
    length += fixed_bytes[item->kind];
    for (size_t i = 0; i < TT_COUNT(strings); i++) {
        size_t letters = strnlen(strings[i], STRING_BYTES - 1);

        memcpy(bytes + length, strings[i], letters);
        length += letters;
        bytes[length++] = '\0';
    }
    memcpy(bytes, &(item_head_t){(uint16_t)item->kind, (uint16_t)length, item->rank},
           sizeof(item_head_t));
    tt_stream_append(stream, bytes, length);
}

void tt_stream_free(tt_stream_t *stream)
{
    free(stream->bytes);
    *stream = (tt_stream_t){0};
}

static bool is_rank(int64_t rank)
{
    return rank >= 0 && rank < TUTTI_MAX_RANKS;
}

static bool is_duration(double seconds)
{
    return isfinite(seconds) && seconds >= 0 && seconds < 1e15;
}

static bool is_sound(const tt_item_t *item)
{
    const tt_member_item_t *member = &item->member;

    switch (item->kind) {
    case TT_ITEM_PROCESS:
        return item->process.state <= TT_PROCESS_DEAD && is_duration(item->process.waited);
    case TT_ITEM_MEMBER:
        return member->state <= TT_MEMBER_IN_SHRINK && is_duration(member->seconds) &&
               is_rank(member->comm_rank) && member->comm_rank < member->comm_size &&
               is_rank(member->next) && (member->peer == TT_NOBODY || is_rank(member->peer));
    case TT_ITEM_DELAY:
        return is_rank(item->delay.peer) && is_duration(item->delay.seconds);
    default:
        return item->tally.operation < TT_TALLY_OPERATIONS && item->tally.range < TT_TALLY_RANGES &&
               is_duration(item->tally.seconds);
    }
}

bool tt_item_read(const uint8_t *bytes, size_t length, size_t *offset, tt_item_t *item)
{
    item_head_t head;

    if (length - *offset < sizeof head)
        return false;
    memcpy(&head, bytes + *offset, sizeof head);
    if (head.kind >= TT_ITEM_KINDS || !is_rank(head.rank) || head.bytes > length - *offset ||
        head.bytes < sizeof head + fixed_bytes[head.kind] + 2)
        return false;

    const uint8_t *fixed = bytes + *offset + sizeof head;
    const char *last = (const char *)bytes + *offset + head.bytes - 1;
    *item = (tt_item_t){.kind = (tt_item_kind_t)head.kind,
                        .rank = head.rank,
                        .name = (const char *)fixed + fixed_bytes[head.kind]};
    memcpy(&item->member, fixed, fixed_bytes[head.kind]);
    if (*last != '\0')
        return false;
    item->text = item->name + strlen(item->name) + 1;
    if (item->text > last || !is_sound(item))
        return false;
    *offset += head.bytes;
    return true;
}

bool tt_items_are_sound(const uint8_t *bytes, size_t length)
{
    size_t offset = 0;

    for (tt_item_t item; tt_item_read(bytes, length, &offset, &item);)
        continue;
    return offset == length;
}

size_t tt_items_for_message(const uint8_t *bytes, size_t length)
{
    size_t offset = 0;

    for (tt_item_t item; tt_item_read(bytes, tt_min(length, MESSAGE_BYTES), &offset, &item);)
        continue;
    return offset;
}

static int compare_members(const void *left, const void *right)
{
    const tt_member_item_t *a = &((const tt_item_t *)left)->member;
    const tt_member_item_t *b = &((const tt_item_t *)right)->member;

    if (a->comm != b->comm)
        return a->comm < b->comm ? -1 : 1;
    if (a->comm_rank != b->comm_rank)
        return a->comm_rank - b->comm_rank;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

/* The job may have grown while it was asked, so its size is that which the items need. */
static int highest_rank_in(const tt_item_t *item)
{
    int64_t other = item->kind == TT_ITEM_DELAY ? item->delay.peer : 0;

    if (item->kind == TT_ITEM_MEMBER)
        other = item->member.peer > item->member.next ? item->member.peer : item->member.next;
    return other > item->rank ? (int)other : item->rank;
}

static void index_members(tt_snapshot_t *snapshot)
{
    tt_item_t *members = snapshot->items[TT_ITEM_MEMBER];
    size_t count = snapshot->counts[TT_ITEM_MEMBER];

    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++)
        snapshot->first_of[members[i].rank]++;
    for (int rank = 1; rank <= snapshot->size; rank++)
        snapshot->first_of[rank] += snapshot->first_of[rank - 1];
    for (size_t i = count; i-- > 0;)
        snapshot->by_rank[--snapshot->first_of[members[i].rank]] = &members[i];
}

tutti_status_t tt_snapshot_decode(const tt_stream_t *stream, tt_snapshot_t *snapshot)
{
    size_t counts[TT_ITEM_KINDS] = {0};
    size_t offset = 0;
    tt_item_t item;

    *snapshot = (tt_snapshot_t){0};
    while (tt_item_read(stream->bytes, stream->length, &offset, &item)) {
        counts[item.kind]++;
        snapshot->size = (int)tt_max((size_t)snapshot->size, (size_t)highest_rank_in(&item) + 1);
    }
    if (offset != stream->length || snapshot->size == 0)
        return tt_fail(TUTTI_ERR_INVALID, "the job's answer is empty or malformed");

    bool has_memory = true;
    for (int kind = 0; kind < TT_ITEM_KINDS; kind++)
        has_memory &= (snapshot->items[kind] = calloc(counts[kind] + 1, sizeof item)) != NULL;
    snapshot->processes = calloc((size_t)snapshot->size, sizeof item);
    snapshot->by_rank = calloc(counts[TT_ITEM_MEMBER] + 1, sizeof(tt_item_t *));
    snapshot->first_of = calloc((size_t)snapshot->size + 1, sizeof *snapshot->first_of);
    if (!has_memory || !snapshot->processes || !snapshot->by_rank || !snapshot->first_of)
        return tt_no_memory("a snapshot of the job");
    for (int rank = 0; rank < snapshot->size; rank++)
        snapshot->processes[rank] = (tt_item_t){.rank = rank, .name = "", .text = ""};
    for (offset = 0; tt_item_read(stream->bytes, stream->length, &offset, &item);) {
        snapshot->items[item.kind][snapshot->counts[item.kind]++] = item;
        if (item.kind == TT_ITEM_PROCESS)
            snapshot->processes[item.rank] = item;
    }
    index_members(snapshot);
    return TUTTI_OK;
}

void tt_snapshot_free(tt_snapshot_t *snapshot)
{
    for (int kind = 0; kind < TT_ITEM_KINDS; kind++)
        free(snapshot->items[kind]);
    free(snapshot->processes);
    free(snapshot->by_rank);
    free(snapshot->first_of);
    *snapshot = (tt_snapshot_t){0};
}

static size_t members_before(const tt_snapshot_t *snapshot, uint64_t comm, bool or_equal)
{
    size_t low = 0;

    for (size_t high = snapshot->counts[TT_ITEM_MEMBER]; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t found = snapshot->items[TT_ITEM_MEMBER][middle].member.comm;

        if (found < comm || (or_equal && found == comm))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

tt_comm_view_t tt_snapshot_comm(const tt_snapshot_t *snapshot, uint64_t comm)
{
    size_t first = members_before(snapshot, comm, false);

    return (tt_comm_view_t){snapshot->items[TT_ITEM_MEMBER] + first,
                            members_before(snapshot, comm, true) - first};
}

const tt_item_t *tt_latest_member(const tt_snapshot_t *snapshot, int rank)
{
    const tt_item_t *latest = NULL;

    for (size_t i = snapshot->first_of[rank]; i < snapshot->first_of[rank + 1]; i++) {
        const tt_item_t *item = snapshot->by_rank[i];
        const tt_member_item_t *member = &item->member;

        if (member->state == TT_MEMBER_IDLE && member->started > member->completed &&
            member->seconds >= TT_STALLED_SECONDS)
            return item;
        if (member->state != TT_MEMBER_LEFT &&
            (!latest || member->seconds < latest->member.seconds))
            latest = item;
    }
    return latest;
}

tt_who_t tt_snapshot_who(const tt_snapshot_t *snapshot, int rank)
{
    const tt_item_t *process = &snapshot->processes[rank];
    char host[LABEL_BYTES];
    tt_who_t who;

    tt_copy_printable(host, sizeof host, process->name);
    snprintf(who.text, sizeof who.text, "job rank %d (pid %" PRId64 " on host %s)", rank,
             process->process.pid, host);
    return who;
}

tt_who_t tt_comm_label(const tt_item_t *member)
{
    tt_who_t label;

    tt_copy_printable(label.text, LABEL_BYTES, *member->name ? member->name : "world");
    return label;
}

void tt_append_member_wait(tt_text_t *text, const tt_item_t *member)
{
    char what[sizeof((tt_wait_t *)0)->what];

    switch (member->member.state) {
    case TT_MEMBER_IN_REQUEST:
        tt_copy_printable(what, sizeof what, member->text);
        tt_append(text, "%s", what);
        break;
    case TT_MEMBER_IN_SETUP:
        tt_append(text, "the making of the communicator");
        break;
    case TT_MEMBER_IN_SHRINK:
        tt_append(text, "the recovery from a fault");
        break;
    default:
        tt_append(text, "call %" PRIu64, member->member.completed + 1);
        if (member->member.running.kind < TT_CALL_UNKNOWN) {
            tt_append(text, ", ");
            tt_append_call(text, &member->member.running);
        }
    }
}
