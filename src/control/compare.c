/* Finds ranks that disagree about a call.
 *
 * 1. Neighbours announce their last call and its signature, which covers all the calls before it.
 * 2. A rank whose journal has another signature there sends the journal to that neighbour.
 * 3. The neighbour finds the first call that differs, and opens a vote of it.
 * 4. When all have replied, or after a short wait, the first rank to notice raises the fault.
 *
 * The vote of the earliest call wins. A rank that is about to leave opens one for its last call,
 * and its reply then stays behind for ranks that come late. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/state.h"

#define ANNOUNCE_SECONDS 0.19
#define VOTE_SECONDS 0.5
#define SUSPICION_SECONDS 0.8
#define BROKEN_LINK_SECONDS 0.5
/* While a vote is young, a rank that has not reached its call looks this often. */
#define YOUNG_SECONDS 1.5
#define EAGER_SECONDS 0.005

struct tt_history {
    tt_history_t *next;
    int rank;
    uint64_t first;
    size_t count;
    size_t compared;
    tt_record_t records[];
};

/* The engine overwrites an entry before it counts the new call, hence the margin of one. */
bool tt_read_journal(const tt_control_t *control, uint64_t call, tt_record_t *record)
{
    const tt_journal_entry_t *entry =
        &control->options.watch->journal.entries[call % TT_JOURNAL_CALLS];

    if (call > tt_calls_started(control))
        return false;
    for (int i = 0; i < 3; i++)
        record->call.words[i] = atomic_load(&entry->words[i]);
    record->signature = atomic_load(&entry->signature);
    return tt_calls_started(control) - call < TT_JOURNAL_CALLS - 1;
}

/* Where the call before is forgotten, the reply claims no agreement on it with any other group. */
static tt_reply_t make_reply(const tt_record_t *record, const tt_record_t *previous)
{
    return (tt_reply_t){.key = record->signature,
                        .previous_signature = (previous ? previous : record)->signature,
                        .call = record->call};
}

static void reply_for_self(tt_control_t *control)
{
    tt_vote_t *vote = &control->comparison;
    tt_record_t record;
    tt_record_t previous;

    if (vote->topic == control->replied_call)
        return;
    if (!tt_read_journal(control, vote->topic, &record)) {
        if (control->clock < vote->opened_at + YOUNG_SECONDS)
            tt_timer_is_due(control, control->clock + EAGER_SECONDS);
        return;
    }

    bool has_previous = tt_read_journal(control, vote->topic - 1, &previous);
    tt_reply_t reply = make_reply(&record, has_previous ? &previous : NULL);
    control->replied_call = vote->topic;
    for (int i = 0; i < TT_KEPT_REFUSALS; i++)
        if (control->refusals[i].call == vote->topic)
            memcpy(reply.reason, control->refusals[i].reason, sizeof reply.reason);
    tt_vote_add(control, vote, &reply, control->rank);
}

void tt_compare_call(tt_control_t *control, uint64_t call)
{
    if (call > 0 && (!control->comparison.topic || call < control->comparison.topic))
        tt_vote_open(control, &control->comparison, call);
    reply_for_self(control);
}

void tt_suspect(tt_control_t *control, tutti_status_t status, uint64_t call, const char *text)
{
    bool is_mismatch = status == TUTTI_ERR_MISMATCH;

    if (!control->suspicion.from)
        control->suspicion = tt_make_fault(status, 1, "%s", text);
    if (!control->running) {
        tt_take_fault(control, &control->suspicion);
        return;
    }
    tt_timer_arm(control, &control->suspicion_at,
                 is_mismatch ? SUSPICION_SECONDS : BROKEN_LINK_SECONDS);
    tt_timer_arm(control, &control->announce_at, 0);
    if (is_mismatch)
        tt_compare_call(control, call);
}

static void suspect_neighbour(tt_control_t *control, int rank, uint64_t call)
{
    tt_text_t text = {0};

    tt_append(&text,
              "rank %d and rank %d disagree on call %" PRIu64 " or an earlier one, which is too "
              "long ago to show",
              rank, control->rank, call);
    tt_suspect(control, TUTTI_ERR_MISMATCH, call, text.text);
}

void tt_send_history(tt_control_t *control, tt_neighbour_t *neighbour)
{
    tt_record_t *records = malloc(TT_JOURNAL_CALLS * sizeof *records);
    uint64_t first = tt_calls_started(control) + 1;
    size_t unused = TT_JOURNAL_CALLS;

    if (!records) {
        tt_break_down(control, tt_no_memory("comparing the ranks"));
        return;
    }
    while (first > 1 && unused > 0 && tt_read_journal(control, first - 1, &records[unused - 1]))
        first--, unused--;
    tt_control_message_send(&neighbour->connection, TT_HISTORY, &first, records + unused,
                            (TT_JOURNAL_CALLS - unused) * sizeof *records);
    neighbour->has_history = true;
    free(records);
}

void tt_hear_history(tt_control_t *control, int sender, const tt_control_message_t *message)
{
    size_t bytes = message->items * sizeof(tt_record_t);
    tt_history_t *history = malloc(sizeof *history + bytes);

    if (!history) {
        tt_break_down(control, tt_no_memory("comparing the ranks"));
        return;
    }
    *history = (tt_history_t){control->histories, sender, message->head.first, message->items, 0};
    memcpy(history->records, message->tail, bytes);
    control->histories = history;
}

void tt_free_histories(tt_control_t *control)
{
    while (control->histories) {
        tt_history_t *history = control->histories;

        control->histories = history->next;
        free(history);
    }
}

/* This rank replies for the owner too, who may have left. */
static void dispute(tt_control_t *control, const tt_history_t *history, size_t index)
{
    uint64_t call = history->first + index;
    const tt_record_t *record = &history->records[index];
    const tt_record_t origin = {0};
    tt_reply_t reply = make_reply(record, index > 0 ? record - 1 : call == 1 ? &origin : NULL);

    suspect_neighbour(control, history->rank, call);
    if (control->comparison.topic == call)
        tt_vote_add(control, &control->comparison, &reply, history->rank);
}

static void check_history(tt_control_t *control, tt_history_t *history)
{
    uint64_t started = tt_calls_started(control);
    tt_record_t mine;

    while (history->compared < history->count && history->first + history->compared <= started) {
        size_t index = history->compared++;

        if (tt_read_journal(control, history->first + index, &mine) &&
            mine.signature != history->records[index].signature) {
            dispute(control, history, index);
            history->compared = history->count;
        }
    }
}

static void check_progress(tt_control_t *control, tt_neighbour_t *neighbour)
{
    uint64_t call = neighbour->progress.call;
    tt_record_t mine;

    if (call == 0 || !tt_read_journal(control, call, &mine))
        return;
    neighbour->progress.call = 0;
    if (mine.signature != neighbour->progress.signature && !neighbour->has_history) {
        tt_send_history(control, neighbour);
        suspect_neighbour(control, neighbour->rank, call);
    }
}

void tt_announce_progress(tt_control_t *control, tt_neighbour_t *newcomer)
{
    tt_last_call_t progress = {.call = tt_calls_started(control)};
    tt_record_t record;

    if (progress.call == 0 || !tt_read_journal(control, progress.call, &record))
        return;
    progress.signature = record.signature;
    if (newcomer) {
        tt_control_message_send(&newcomer->connection, TT_LAST_CALL, &progress, NULL, 0);
    } else if (progress.call != control->announced_call) {
        control->announced_call = progress.call;
        control->announce_at = control->clock + ANNOUNCE_SECONDS;
        tt_mesh_send(control, NULL, TT_LAST_CALL, &progress, NULL, 0);
    }
}

bool tt_is_disputing(const tt_control_t *control)
{
    return !tt_has_failed(control) &&
           (control->suspicion.from || control->comparison.group_count > 1);
}

static bool lacks_a_reason(const tt_vote_t *vote)
{
    for (int group = 0; group < vote->group_count; group++)
        if (vote->groups[group].reply.call.kind == TT_CALL_REFUSED &&
            !*vote->groups[group].reply.reason)
            return true;
    return false;
}

/* A vote whose ranks already differed before its call waits for the one of that earlier call. */
static void conclude(tt_control_t *control)
{
    const tt_vote_t *vote = &control->comparison;

    if (vote->group_count > 1 && (!tt_has_failed(control) || control->fault.from > vote->topic)) {
        tt_timer_arm(control, &control->verdict_at, VOTE_SECONDS);

        bool late = tt_timer_is_due(control, fmin(control->verdict_at, control->suspicion_at));
        if (late || (tt_vote_is_complete(control, vote) && !lacks_a_reason(vote))) {
            tt_fault_t fault = tt_judge(control);

            if (late || fault.from == vote->topic)
                tt_take_fault(control, &fault);
        }
    }
    if (!tt_has_failed(control) && tt_timer_is_due(control, control->suspicion_at))
        tt_take_fault(control, &control->suspicion);
}

void tt_poll_comparison(tt_control_t *control)
{
    if (control->clock >= control->announce_at)
        tt_announce_progress(control, NULL);
    for (tt_neighbour_t *neighbour = control->neighbours; neighbour; neighbour = neighbour->next)
        check_progress(control, neighbour);
    for (tt_history_t *history = control->histories; history; history = history->next)
        check_history(control, history);
    reply_for_self(control);
    conclude(control);
    if (tt_timer_is_due(control, control->comparison.send_at))
        tt_vote_send(control, &control->comparison, NULL);
}

void tt_control_suspect(tt_control_t *control, tutti_status_t status, int peer, uint64_t call,
                        const char *text)
{
    (void)peer; /* every rank is asked */
    tt_control_lock(control);
    tt_suspect(control, status, call, text);
    tt_control_unlock(control);
}

void tt_control_note_refusal(tt_control_t *control, uint64_t call, const char *text)
{
    tt_control_lock(control);

    unsigned slot = control->refusal_count++ % TT_KEPT_REFUSALS;
    control->refusals[slot].call = call;
    snprintf(control->refusals[slot].reason, TT_REASON_BYTES, "%s", text);
    tt_control_unlock(control);
}
