/* Puts a comparison into words. A majority goes unnamed, so that "rank N" is always a suspect. */
#include <inttypes.h>

#include "control/state.h"

#define SHOWN_GROUPS 4

static void append_deed(tt_text_t *text, const tt_reply_t *reply)
{
    if (reply->call.kind == TT_CALL_REFUSED) {
        tt_append(text, " had the call refused (%s)", *reply->reason ? reply->reason : "invalid");
    } else {
        tt_append(text, " called ");
        tt_append_call(text, &reply->call);
    }
}

/* Gives -1 if there is none. Refused ranks are at fault however many they are. */
static int find_majority(const tt_control_t *control, int *majority_count)
{
    const tt_vote_t *vote = &control->comparison;
    int replies = 0;
    int largest = 0;

    *majority_count = 0;
    for (int group = 0; group < vote->group_count; group++) {
        int count = tt_set_count(vote->groups[group].ranks, control->size);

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

tt_fault_t tt_judge(const tt_control_t *control)
{
    const tt_vote_t *vote = &control->comparison;
    bool exact = agreed_until_now(vote);
    tt_fault_t fault = tt_make_fault(TUTTI_ERR_MISMATCH, exact ? vote->topic : 1,
                                     exact ? "ranks disagree on call %" PRIu64 ": "
                                           : "ranks disagree on a call before call %" PRIu64
                                             ", too long ago to show; in this one, ",
                                     vote->topic);
    int majority_count;
    int majority = find_majority(control, &majority_count);
    int shown = 0;

    for (int group = 0; group < vote->group_count && shown < SHOWN_GROUPS; group++) {
        if (group == majority)
            continue;
        tt_append(&fault.why, "%s", shown++ ? "; " : "");
        tt_append_ranks(&fault.why, vote->groups[group].ranks, control->size);
        append_deed(&fault.why, &vote->groups[group].reply);
    }
    if (shown + (majority >= 0) < vote->group_count)
        tt_append(&fault.why, "; others differ too");
    if (majority >= 0) {
        tt_append(&fault.why, ", but %d other ranks", majority_count);
        append_deed(&fault.why, &vote->groups[majority].reply);
    }
    return fault;
}
