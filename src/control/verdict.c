/* Puts a comparison into words. A majority goes unnamed, so that "rank N" is always a suspect. */
#include <inttypes.h>
#include <string.h>

#include "control/monitor_state.h"

#define SHOWN_GROUPS 4

/* Another group's call that has the same arguments but a different plan, or NULL. */
static const tt_call_t *other_plan(const tt_vote_t *vote, const tt_call_t *call)
{
    for (int group = 0; group < vote->group_count; group++) {
        const tt_call_t *other = &vote->groups[group].reply.call;

        if (other->plan != call->plan && memcmp(other, call, offsetof(tt_call_t, plan)) == 0)
            return other;
    }
    return NULL;
}

static void append_reply(tt_text_t *text, const tt_vote_t *vote, int group)
{
    const tt_reply_t *reply = &vote->groups[group].reply;
    const tt_call_t *other = other_plan(vote, &reply->call);

    if (reply->call.kind == TT_CALL_REFUSED) {
        tt_append(text, " had the call refused (%s)", *reply->reason ? reply->reason : "invalid");
        return;
    }
    tt_append(text, " called ");
    tt_append_call(text, &reply->call);
    if (other && (other->plan ^ reply->call.plan) & TT_PLAN_IN_RANK_ORDER)
        tt_append(text, " with a reduction created as %scommutative",
                  reply->call.plan & TT_PLAN_IN_RANK_ORDER ? "not " : "");
    else if (other)
        tt_append(text, " with a build of Tutti that chose the algorithm and slice %08" PRIx32,
                  (uint32_t)(reply->call.plan >> 32));
}

/* Gives -1 if there is none. Refused ranks are at fault however many they are. */
static int find_majority(const tt_monitor_t *monitor, int *majority_count)
{
    const tt_vote_t *vote = &monitor->comparison.vote;
    int replies = 0;
    int largest = 0;

    *majority_count = 0;
    for (int group = 0; group < vote->group_count; group++) {
        int count = tt_set_count(vote->groups[group].ranks, monitor->size);

        replies += count;
        if (count > *majority_count && vote->groups[group].reply.call.kind != TT_CALL_REFUSED) {
            *majority_count = count;
            largest = group;
        }
    }
    return 2 * *majority_count > replies ? largest : -1;
}

static bool agreed_until_now(const tt_vote_t *vote)
{
    for (int group = 1; group < vote->group_count; group++)
        if (vote->groups[group].reply.previous_signature !=
            vote->groups[0].reply.previous_signature)
            return false;
    return true;
}

tt_fault_t tt_judge(const tt_monitor_t *monitor)
{
    const tt_vote_t *vote = &monitor->comparison.vote;
    bool exact = agreed_until_now(vote);
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_MISMATCH, exact ? vote->topic : 1,
                                     exact ? "ranks disagree on call %" PRIu64 ": "
                                           : "ranks disagree on a call before call %" PRIu64
                                             ", too long ago to show; in this one, ",
                                     vote->topic);
    int majority_count;
    int majority = find_majority(monitor, &majority_count);
    int shown = 0;

    for (int group = 0; group < vote->group_count && shown < SHOWN_GROUPS; group++) {
        if (group == majority)
            continue;
        tt_append(&fault.why, "%s", shown++ ? "; " : "");
        tt_append_members(&fault.why, monitor, vote->groups[group].ranks);
        append_reply(&fault.why, vote, group);
    }
    if (shown + (majority >= 0) < vote->group_count)
        tt_append(&fault.why, "; others differ too");
    if (majority >= 0) {
        tt_append(&fault.why, ", but %d other ranks", majority_count);
        append_reply(&fault.why, vote, majority);
    }
    return fault;
}
