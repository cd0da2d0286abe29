/* Finds ranks that disagree about a call.
 *
 * 1. Partners announce their last call and its signature, which covers all the calls before it.
 * 2. A rank whose journal has another signature there sends the journal to that partner.
 * 3. The partner finds the first call that differs, and opens a vote of it.
 * 4. When all have replied, or after a short wait, the first rank to notice raises the fault.
 *
 * The vote of the earliest call wins. A rank that is about to leave opens one for its last call,
 * and its reply then stays behind for ranks that come late. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

#define ANNOUNCE_SECONDS 0.19
#define VOTE_SECONDS 0.5
#define SUSPICION_SECONDS 0.8
#define BROKEN_LINK_SECONDS 0.5
/* While a vote is young, a rank that has not reached its call looks this often. */
#define YOUNG_SECONDS 1.5
#define EAGER_SECONDS 0.005
/* How long a leaving rank waits for the others to compare its last call, and to settle a dispute.
 */
#define LEAVING_SECONDS 1.5
#define DISPUTE_SECONDS 1.0

/* A partner's journal. */
typedef struct tt_history {
    struct tt_history *next;
    int rank;
    uint64_t first;
    size_t count;
    size_t compared;
    tt_record_t records[];
} tt_history_t;

/* The engine overwrites an entry before it counts the new call, so the oldest is never trusted. */
bool tt_read_journal(const tt_monitor_t *monitor, uint64_t call, tt_record_t *record)
{
    if (!monitor->options.watch || call > tt_calls_started(monitor))
        return false;

    const tt_journal_entry_t *entry =
        &monitor->options.watch->journal.entries[call % TT_JOURNAL_CALLS];
    for (int i = 0; i < TT_CALL_WORDS; i++)
        record->call.words[i] = atomic_load(&entry->words[i]);
    record->signature = atomic_load(&entry->signature);
    return tt_calls_started(monitor) - call < TT_JOURNAL_CALLS - 1;
}

/* Where the call before is forgotten, the reply claims no agreement on it with any other group. */
static tt_reply_t make_reply(const tt_record_t *record, const tt_record_t *previous)
{
    return (tt_reply_t){.key = record->signature,
                        .previous_signature = (previous ? previous : record)->signature,
                        .call = record->call};
}

static void reply_for_self(tt_monitor_t *monitor)
{
    tt_vote_t *vote = &monitor->comparison.vote;
    tt_record_t record;
    tt_record_t previous;

    if (vote->topic == monitor->comparison.replied_call)
        return;
    if (!tt_read_journal(monitor, vote->topic, &record)) {
        if (monitor->options.watch && monitor->control->now < vote->opened_at + YOUNG_SECONDS)
            tt_timer_is_due(monitor->control, monitor->control->now + EAGER_SECONDS);
        return;
    }

    bool has_previous = tt_read_journal(monitor, vote->topic - 1, &previous);
    tt_reply_t reply = make_reply(&record, has_previous ? &previous : NULL);
    monitor->comparison.replied_call = vote->topic;
    for (int i = 0; i < TT_KEPT_REFUSALS; i++)
        if (monitor->comparison.refusals[i].call == vote->topic)
            memcpy(reply.reason, monitor->comparison.refusals[i].reason, sizeof reply.reason);
    tt_vote_add(monitor, vote, &reply, monitor->rank);
}

void tt_compare_call(tt_monitor_t *monitor, uint64_t call)
{
    if (call > 0 && (!monitor->comparison.vote.topic || call < monitor->comparison.vote.topic))
        tt_vote_open(monitor, &monitor->comparison.vote, call);
    reply_for_self(monitor);
}

void tt_suspect(tt_monitor_t *monitor, tutti_status_t status, uint64_t call, const char *text)
{
    bool is_mismatch = status == TUTTI_ERR_MISMATCH;

    if (!monitor->comparison.suspicion.from)
        monitor->comparison.suspicion = tt_make_fault(status, 1, "%s", text);
    if (!monitor->control->thread.running) {
        tt_take_fault(monitor, &monitor->comparison.suspicion);
        return;
    }
    tt_monitor_arm(monitor, &monitor->comparison.suspicion_at,
                   is_mismatch ? SUSPICION_SECONDS : BROKEN_LINK_SECONDS);
    tt_monitor_arm(monitor, &monitor->comparison.announce_at, 0);
    if (is_mismatch)
        tt_compare_call(monitor, call);
}

static void suspect_partner(tt_monitor_t *monitor, int rank, uint64_t call)
{
    tt_text_t text = {0};

    tt_append(&text,
              "%s and %s disagree on call %" PRIu64
              " or an earlier one, which is too long ago to show",
              tt_who(monitor, rank).text, tt_who(monitor, monitor->rank).text, call);
    tt_suspect(monitor, TUTTI_ERR_MISMATCH, call, text.text);
}

static void send_history(tt_monitor_t *monitor, tt_partner_t *partner)
{
    tt_record_t *records = malloc(TT_JOURNAL_CALLS * sizeof *records);
    uint64_t first = tt_calls_started(monitor) + 1;
    size_t unused = TT_JOURNAL_CALLS;

    if (!records) {
        tt_break_down(monitor->control, tt_no_memory("comparing the ranks"));
        return;
    }
    while (first > 1 && unused > 0 && tt_read_journal(monitor, first - 1, &records[unused - 1]))
        first--, unused--;
    tt_overlay_send(monitor, partner->rank, TT_HISTORY, &first, records + unused,
                    (TT_JOURNAL_CALLS - unused) * sizeof *records);
    partner->has_history = true;
    free(records);
}

void tt_hear_history(tt_monitor_t *monitor, int sender, const tt_control_message_t *message)
{
    size_t bytes = message->items * sizeof(tt_record_t);
    tt_history_t *history = malloc(sizeof *history + bytes);

    if (!history) {
        tt_break_down(monitor->control, tt_no_memory("comparing the ranks"));
        return;
    }
    *history = (tt_history_t){monitor->comparison.histories, sender, message->head.first,
                              message->items, 0};
    memcpy(history->records, message->tail, bytes);
    monitor->comparison.histories = history;
}

void tt_comparison_free(tt_comparison_t *comparison)
{
    for (tt_history_t *history = comparison->histories, *next; history; history = next) {
        next = history->next;
        free(history);
    }
    tt_vote_free(&comparison->vote);
}

/* This rank also replies for the rank whose journal it is, since that one may have left. */
static void dispute(tt_monitor_t *monitor, const tt_history_t *history, size_t index)
{
    uint64_t call = history->first + index;
    const tt_record_t *record = &history->records[index];
    const tt_record_t origin = {0};
    tt_reply_t reply = make_reply(record, index > 0 ? record - 1 : call == 1 ? &origin : NULL);

    suspect_partner(monitor, history->rank, call);
    if (monitor->comparison.vote.topic == call)
        tt_vote_add(monitor, &monitor->comparison.vote, &reply, history->rank);
}

static void check_history(tt_monitor_t *monitor, tt_history_t *history)
{
    uint64_t started = tt_calls_started(monitor);
    tt_record_t mine;

    while (history->compared < history->count && history->first + history->compared <= started) {
        size_t index = history->compared++;

        if (tt_read_journal(monitor, history->first + index, &mine) &&
            mine.signature != history->records[index].signature) {
            dispute(monitor, history, index);
            history->compared = history->count;
        }
    }
}

static void check_last_call(tt_monitor_t *monitor, tt_partner_t *partner)
{
    uint64_t call = partner->last_call.call;
    tt_record_t mine;

    if (call == 0 || !tt_read_journal(monitor, call, &mine))
        return;
    partner->last_call.call = 0;
    if (mine.signature != partner->last_call.signature && !partner->has_history) {
        send_history(monitor, partner);
        suspect_partner(monitor, partner->rank, call);
    }
}

void tt_announce_last_call(tt_monitor_t *monitor, int partner)
{
    tt_last_call_t last = {.call = tt_calls_started(monitor)};
    tt_record_t record;

    if (last.call == 0 || !tt_read_journal(monitor, last.call, &record))
        return;
    last.signature = record.signature;
    if (partner != TT_NOBODY) {
        tt_overlay_send(monitor, partner, TT_LAST_CALL, &last, NULL, 0);
    } else if (last.call != monitor->comparison.announced_call) {
        monitor->comparison.announced_call = last.call;
        monitor->comparison.announce_at = monitor->control->now + ANNOUNCE_SECONDS;
        tt_overlay_send(monitor, TT_NOBODY, TT_LAST_CALL, &last, NULL, 0);
    }
}

bool tt_is_disputing(const tt_monitor_t *monitor)
{
    return !tt_has_failed(monitor) &&
           (monitor->comparison.suspicion.from || monitor->comparison.vote.group_count > 1);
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
static void conclude(tt_monitor_t *monitor)
{
    const tt_vote_t *vote = &monitor->comparison.vote;

    if (vote->group_count > 1 && (!tt_has_failed(monitor) || monitor->fault.from > vote->topic)) {
        tt_monitor_arm(monitor, &monitor->comparison.verdict_at, VOTE_SECONDS);

        bool late = tt_timer_is_due(monitor->control, fmin(monitor->comparison.verdict_at,
                                                           monitor->comparison.suspicion_at));
        if (late || (tt_vote_is_complete(monitor, vote) && !lacks_a_reason(vote))) {
            tt_fault_t fault = tt_judge(monitor);

            if (late || fault.from == vote->topic)
                tt_take_fault(monitor, &fault);
        }
    }
    if (!tt_has_failed(monitor) &&
        tt_timer_is_due(monitor->control, monitor->comparison.suspicion_at))
        tt_take_fault(monitor, &monitor->comparison.suspicion);
}

static void compare_with_partners(tt_monitor_t *monitor)
{
    if (monitor->control->now >= monitor->comparison.announce_at)
        tt_announce_last_call(monitor, TT_NOBODY);
    for (tt_partner_t *partner = monitor->overlay.partners; partner; partner = partner->next)
        check_last_call(monitor, partner);
    for (tt_history_t *history = monitor->comparison.histories; history; history = history->next)
        check_history(monitor, history);
    reply_for_self(monitor);
    conclude(monitor);
}

void tt_poll_comparison(tt_monitor_t *monitor)
{
    if (!tt_member_is_gone(monitor, monitor->rank))
        compare_with_partners(monitor);
    if (tt_timer_is_due(monitor->control, monitor->comparison.vote.send_at))
        tt_vote_send(monitor, &monitor->comparison.vote, TT_NOBODY);
}

/* A vote on an earlier call was opened by another rank, which is leaving too soon. */
static bool is_confirmed(const tt_monitor_t *monitor)
{
    const tt_vote_t *vote = &monitor->comparison.vote;

    return vote->topic == tt_calls_started(monitor) && tt_vote_is_complete(monitor, vote) &&
           !tt_is_disputing(monitor);
}

/* Ranks that are still behind afterwards get this rank's journal, to compare when they come. */
void tt_compare_last_call(tt_monitor_t *monitor)
{
    tt_control_t *control = monitor->control;
    double deadline = control->now + LEAVING_SECONDS;

    tt_compare_call(monitor, tt_calls_started(monitor));
    tt_monitor_arm(monitor, &monitor->comparison.announce_at, 0);
    while (control->thread.running && !tt_has_failed(monitor) && !is_confirmed(monitor) &&
           control->now < deadline + (tt_is_disputing(monitor) ? DISPUTE_SECONDS : 0))
        tt_monitor_wait(monitor);
    tt_check_for_early_leaver(monitor);
    if (tt_has_failed(monitor) || is_confirmed(monitor))
        return;
    for (tt_partner_t *partner = monitor->overlay.partners; partner; partner = partner->next)
        send_history(monitor, partner);
}

void tt_monitor_suspect(tt_monitor_t *monitor, tutti_status_t status, uint64_t call,
                        const char *text)
{
    tt_control_lock(monitor->control);
    tt_suspect(monitor, status, call, text);
    tt_control_unlock(monitor->control);
}

void tt_monitor_note_refusal(tt_monitor_t *monitor, uint64_t call, const char *text)
{
    tt_control_lock(monitor->control);

    unsigned slot = monitor->comparison.refusal_count++ % TT_KEPT_REFUSALS;
    monitor->comparison.refusals[slot].call = call;
    snprintf(monitor->comparison.refusals[slot].reason, TT_REASON_BYTES, "%s", text);
    tt_control_unlock(monitor->control);
}
