#include <stdlib.h>
#include <string.h>

#include "control/state.h"

bool tt_roster_init(tt_roster_t *roster, int size)
{
    *roster = (tt_roster_t){.ranks = calloc((size_t)size, sizeof *roster->ranks),
                            .unsent = calloc((size_t)size, sizeof *roster->unsent),
                            .send_at = TT_NEVER};
    return roster->ranks && roster->unsent;
}

void tt_roster_free(tt_roster_t *roster)
{
    free(roster->ranks);
    free(roster->unsent);
}

bool tt_roster_update(tt_roster_t *roster, const tt_update_t *update, bool spread)
{
    int rank = update->rank;

    if (update->state <= roster->ranks[rank].state)
        return false;
    roster->gone_count += !tt_is_gone(roster, rank) && update->state >= TT_VANISHED;
    roster->ranks[rank].state = (uint8_t)update->state;
    roster->ranks[rank].calls = update->calls;
    if (spread && !roster->ranks[rank].unsent) {
        roster->ranks[rank].unsent = true;
        roster->unsent[roster->unsent_count++] = rank;
    }
    return true;
}

tt_update_t tt_roster_entry(const tt_roster_t *roster, int rank)
{
    return (tt_update_t){rank, roster->ranks[rank].state, roster->ranks[rank].calls};
}

size_t tt_roster_take_unsent(tt_roster_t *roster, tt_update_t updates[TT_UPDATES_PER_MESSAGE])
{
    size_t count = 0;

    roster->send_at = TT_NEVER;
    while (roster->unsent_count > 0 && count < TT_UPDATES_PER_MESSAGE) {
        int rank = roster->unsent[--roster->unsent_count];

        roster->ranks[rank].unsent = false;
        updates[count++] = tt_roster_entry(roster, rank);
    }
    return count;
}

tt_update_t tt_update_at(const tt_control_message_t *message, size_t index)
{
    tt_update_t update;

    memcpy(&update, message->tail + index * sizeof update, sizeof update);
    return update;
}
