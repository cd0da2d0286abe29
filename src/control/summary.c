/* TUTTI_SUMMARY. As they leave, the ranks pass their figures up a binomial tree, whose edges are
 * all in the mesh, and rank 0 prints them. A rank waits only briefly for those below it, and one
 * that finds nobody left above it prints what it has, so ranks that end far apart print several. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "control/state.h"
#include "control/stragglers.h"

#define WAIT_SECONDS 2.0
/* A rank gives up this much sooner than the one above it, so that its figures are still taken. */
#define LEVEL_SECONDS 0.05
#define HAND_OVER_SECONDS 1.0

/* One line of the table. */
typedef struct {
    tt_tally_item_t sum;
    int ranks;
    double longest;
} line_t;

/* A message without items acknowledges one with items. */
void tt_hear_summary(tt_control_t *control, int sender, const tt_control_message_t *message)
{
    tt_summary_t *summary = &control->summary;
    tt_stream_t *items = &summary->items;
    tt_connection_t *connection = tt_mesh_connection(control, sender);

    if (message->tail_bytes > 0 && !summary->is_closed && connection) {
        tt_stream_append(items, message->tail, message->tail_bytes);
        tt_control_message_send(connection, TT_SUMMARY, NULL, NULL, 0);
    } else if (message->tail_bytes == 0 && summary->is_closed && sender == summary->above &&
               items->length > 0) {
        size_t taken = tt_items_for_message(items->bytes, items->length);

        memmove(items->bytes, items->bytes + taken, items->length -= taken);
    }
    control->must_signal = true;
}

/* What a rank sent before it left may still be in its connection. */
static bool may_still_send(tt_control_t *control, int rank)
{
    return !tt_is_gone(&control->roster, rank) || tt_mesh_find(control, rank);
}

static void await_subtree(tt_control_t *control)
{
    int rank = control->rank;
    int end = rank ? rank + (rank & -rank) : control->size;
    double deadline =
        control->now + WAIT_SECONDS - LEVEL_SECONDS * __builtin_popcount((unsigned)rank);

    for (int below = rank + 1; below < end && below < control->size; below++)
        while (may_still_send(control, below) && control->thread.running && control->now < deadline)
            tt_control_wait(control, TT_WAIT_SECONDS);
}

/* Leaves in the stream what no rank has taken. One that is leaving too takes no more. */
static void pass_up(tt_control_t *control)
{
    tt_summary_t *summary = &control->summary;
    const tt_stream_t *items = &summary->items;
    double deadline = control->now + HAND_OVER_SECONDS;

    summary->is_closed = true;
    for (summary->above = control->rank; summary->above > 0;) {
        int above = summary->above &= summary->above - 1;
        bool has_sent = false;

        while (items->length > 0 && may_still_send(control, above) && control->thread.running &&
               control->now < deadline) {
            if (!tt_is_gone(&control->roster, above))
                tt_mesh_dial(control, above, false);
            if (!has_sent && (has_sent = tt_mesh_connection(control, above) != NULL))
                tt_send_items(control, above, TT_SUMMARY, NULL, items->bytes, items->length);
            tt_control_wait(control, TT_WAIT_SECONDS);
        }
    }
}

static void print_line(FILE *file, int operation, int range, const line_t *line)
{
    static const char *const ranges[TT_TALLY_RANGES] = {"0-64",    "65-1K",  "1K-16K", "16K-256K",
                                                        "256K-4M", "4M-64M", "64M-1G", "over 1G"};
    uint64_t ranks = (uint64_t)line->ranks;

    fprintf(file, "  %-15s %-9s %6d %10" PRIu64 " %14" PRIu64 " %9s %9s %9s\n",
            tt_operation_name(operation), ranges[range], line->ranks,
            (line->sum.calls + ranks / 2) / ranks, (line->sum.bytes + ranks / 2) / ranks,
            tt_duration(line->sum.seconds / (double)ranks).text, tt_duration(line->longest).text,
            tt_duration(line->sum.seconds / (double)line->sum.calls).text);
}

static void print_table(FILE *file, const tt_snapshot_t *snapshot)
{
    line_t lines[TT_TALLY_OPERATIONS][TT_TALLY_RANGES] = {0};

    for (size_t i = 0; i < snapshot->counts[TT_ITEM_TALLY]; i++) {
        const tt_tally_item_t *tally = &snapshot->items[TT_ITEM_TALLY][i].tally;
        line_t *line = &lines[tally->operation][tally->range];

        line->sum.calls += tally->calls;
        line->sum.bytes += tally->bytes;
        line->sum.seconds += tally->seconds;
        line->longest = fmax(line->longest, tally->seconds);
        line->ranks++;
    }
    fprintf(file, "  %-15s %-9s %6s %10s %14s %9s %9s %9s\n", "OPERATION", "SIZE", "RANKS", "CALLS",
            "BYTES", "TIME", "MAX TIME", "PER CALL");
    for (int operation = 0; operation < TT_TALLY_OPERATIONS; operation++)
        for (int range = 0; range < TT_TALLY_RANGES; range++)
            if (lines[operation][range].sum.calls)
                print_line(file, operation, range, &lines[operation][range]);
}

/* In one write, so that other ranks' lines do not come between. */
static void print_summary(const tt_stream_t *items, size_t reported, int size)
{
    tt_snapshot_t snapshot;
    char *text = NULL;
    size_t length;
    FILE *file = tt_snapshot_decode(items, &snapshot) == TUTTI_OK && !items->is_cut
                     ? open_memstream(&text, &length)
                     : NULL;

    if (file) {
        tt_stragglers_t stragglers = tt_find_stragglers(&snapshot, NULL);

        fprintf(file,
                "tutti: summary of %zu of %d ranks; calls, bytes and time are a rank's mean\n",
                reported, size);
        print_table(file, &snapshot);
        tt_print_stragglers(file, &snapshot, &stragglers, "of the job");
    }
    fputs(file && fclose(file) == 0 ? text : "tutti: there is no memory for the summary\n", stderr);
    free(text);
    tt_snapshot_free(&snapshot);
}

/* Names the ranks whose figures have not come, since they may be stragglers. Returns how many have.
 */
static size_t add_absentees(tt_control_t *control)
{
    tt_stream_t *items = &control->summary.items;
    uint8_t *reported = calloc(tt_set_bytes(control->size), 1);
    size_t offset = 0;
    size_t count = 0;

    items->is_cut |= !reported;
    for (tt_item_t item; reported && tt_item_read(items->bytes, items->length, &offset, &item);) {
        if (item.kind == TT_ITEM_PROCESS && item.rank < control->size) {
            tt_set_add(reported, item.rank);
            count++;
        }
    }
    for (int rank = 0; reported && rank < control->size; rank++)
        if (!tt_set_has(reported, rank))
            tt_describe_absentee(control, rank, items);
    free(reported);
    return count;
}

void tt_control_summarize(tt_control_t *control, const tt_tally_item_t *tallies, size_t count)
{
    tt_stream_t *items = &control->summary.items;

    tt_control_lock(control);
    for (size_t i = 0; i < count; i++)
        if (tallies[i].calls)
            tt_stream_add(items, &(tt_item_t){TT_ITEM_TALLY, control->rank, .tally = tallies[i]});
    tt_describe_process(control, 0, items);
    await_subtree(control);
    pass_up(control);

    bool prints = items->length > 0 || items->is_cut;
    size_t reported = prints ? add_absentees(control) : 0;
    int size = control->size;
    tt_stream_t taken = *items;
    *items = (tt_stream_t){0};
    tt_control_unlock(control);
    if (prints)
        print_summary(&taken, reported, size);
    tt_stream_free(&taken);
}
