/* Gossip that gives every rank all ranks' replies, grouped. Merging sets is idempotent, so it needs
 * no leader and survives the loss of any rank. */
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

#define GOSSIP_SECONDS 0.001

void tt_vote_free(tt_vote_t *vote)
{
    while (vote->group_count > 0)
        free(vote->groups[--vote->group_count].ranks);
}

void tt_vote_open(tt_monitor_t *monitor, tt_vote_t *vote, uint64_t topic)
{
    tt_vote_free(vote);
    vote->topic = topic;
    vote->opened_at = monitor->control->now;
}

/* Gives -1 if there is no room for another group. */
static int find_group(tt_monitor_t *monitor, tt_vote_t *vote, const tt_reply_t *reply)
{
    int group = 0;

    while (group < vote->group_count && vote->groups[group].reply.key != reply->key)
        group++;
    if (group == TT_VOTE_GROUPS)
        return -1;
    if (group == vote->group_count) {
        vote->groups[group].ranks = calloc(tt_set_bytes(monitor->size), 1);
        if (!vote->groups[group].ranks) {
            tt_break_down(monitor->control, tt_no_memory("comparing the ranks"));
            return -1;
        }
        vote->groups[vote->group_count++].reply = *reply;
    }
    return group;
}

static void merge(tt_monitor_t *monitor, tt_vote_t *vote, const tt_reply_t *reply,
                  const uint8_t *ranks)
{
    int group = find_group(monitor, vote, reply);

    if (group < 0)
        return;

    char *reason = vote->groups[group].reply.reason;
    bool gains_reason = !*reason && *reply->reason;
    if (gains_reason)
        memcpy(reason, reply->reason, sizeof reply->reason);
    if (tt_set_merge(vote->groups[group].ranks, ranks, monitor->size) || gains_reason) {
        vote->groups[group].unsent = monitor->control->must_signal = true;
        tt_monitor_arm(monitor, &vote->send_at, GOSSIP_SECONDS);
    }
}

void tt_vote_add(tt_monitor_t *monitor, tt_vote_t *vote, const tt_reply_t *reply, int rank)
{
    memset(monitor->scratch_set, 0, tt_set_bytes(monitor->size));
    tt_set_add(monitor->scratch_set, rank);
    merge(monitor, vote, reply, monitor->scratch_set);
}

void tt_vote_hear(tt_monitor_t *monitor, tt_vote_t *vote, const tt_control_message_t *message)
{
    if (message->head.ballot.topic == vote->topic)
        merge(monitor, vote, &message->head.ballot.reply, message->tail);
}

void tt_vote_send(tt_monitor_t *monitor, tt_vote_t *vote, int partner)
{
    size_t bytes = tt_set_bytes(monitor->size);

    for (int group = 0; group < vote->group_count; group++) {
        tt_ballot_t ballot = {vote->topic, vote->groups[group].reply};
        const uint8_t *ranks = vote->groups[group].ranks;

        if (partner != TT_NOBODY) {
            tt_overlay_send(monitor, partner, vote->type, &ballot, ranks, bytes);
        } else if (vote->groups[group].unsent) {
            vote->groups[group].unsent = false;
            tt_overlay_send(monitor, TT_NOBODY, vote->type, &ballot, ranks, bytes);
        }
    }
    if (partner == TT_NOBODY)
        vote->send_at = TT_NEVER;
}

int tt_vote_group_of(const tt_vote_t *vote, int rank)
{
    for (int group = 0; group < vote->group_count; group++)
        if (tt_set_has(vote->groups[group].ranks, rank))
            return group;
    return -1;
}

bool tt_vote_is_complete(const tt_monitor_t *monitor, const tt_vote_t *vote)
{
    for (int rank = 0; rank < monitor->size; rank++)
        if (!tt_member_is_gone(monitor, rank) && tt_vote_group_of(vote, rank) < 0)
            return false;
    return true;
}
