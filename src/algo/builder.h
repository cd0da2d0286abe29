/* What an algorithm is written with.
 *
 * A rank has one variable for each block. It starts as that block of the input, if the rank has it,
 * and what it holds at the end is that block of the output. An algorithm only sends, receives and
 * reduces variables. The builder decides where each value lives (input, output or scratch), adds
 * the copies, widening and division that the call needs, and derives the dependencies.
 *
 * Work comes in rounds. A round's sends start first, so they cannot carry what the same round
 * receives. Consecutive sends to one peer in a round are one message, and so are receives. */
#ifndef TT_ALGO_BUILDER_H
#define TT_ALGO_BUILDER_H

#include "algo/levels.h"

typedef struct tt_builder tt_builder_t;

/* A list of variables. Sending an empty one is a bare signal. */
typedef struct {
    const int *variables;
    int count;
} tt_data_t;

/* The ranks that run an algorithm together: all of them, or one level of a hierarchy. */
typedef struct {
    tt_builder_t *builder;
    const tt_topology_t *topology;
    const tt_shape_t *shape;
    const tt_algorithm_t *algorithm; /* the one that the call chose */
    const tt_level_t *level;         /* how a hierarchical one groups this team */
    int size, rank, root;
    const int *members; /* each member's rank in the communicator; NULL if it is the same */
    tt_data_t data;
    const int *starts; /* where each member's share of the data starts, and the end; NULL if even */
    bool idle;         /* this rank is no member, and only counts the stages */
} tt_team_t;

/* Counts round the ring of members, for any index from -size to 2 * size - 1. */
static inline int tt_wrap(const tt_team_t *team, int index)
{
    if (index < 0)
        return index + team->size;
    return index < team->size ? index : index - team->size;
}

/* The shares of members first to end - 1. */
static inline tt_data_t tt_shares(const tt_team_t *team, int first, int end)
{
    int width = team->starts ? 0 : team->data.count / team->size;
    int from = team->starts ? team->starts[first] : first * width;
    int to = team->starts ? team->starts[end] : end * width;

    return (tt_data_t){team->data.variables + from, to - from};
}

static inline tt_data_t tt_share(const tt_team_t *team, int member)
{
    member = tt_wrap(team, member);
    return tt_shares(team, member, member + 1);
}

/* One of `parts` equal parts. */
static inline tt_data_t tt_part(tt_data_t data, int index, int parts)
{
    int width = data.count / parts, from = index * width;

    return (tt_data_t){data.variables + from, width};
}

/* Peers are members of the team, counted round the ring. */
void tt_send(const tt_team_t *team, int peer, tt_data_t data);
void tt_recv(const tt_team_t *team, int peer, tt_data_t data);

/* Reduces what comes into the data, with the lower member's on the left. */
void tt_recv_reduce(const tt_team_t *team, int peer, tt_data_t data);

/* The same, when the data came from member `owner`. */
void tt_recv_reduce_for(const tt_team_t *team, int peer, tt_data_t data, int owner);

/* to = left op right. Here and above, an unset variable adds nothing. */
void tt_reduce(const tt_team_t *team, tt_data_t to, tt_data_t left, tt_data_t right);

/* These move no data. tt_keep gives new variables that hold what `data` holds now. */
tt_data_t tt_keep(const tt_team_t *team, tt_data_t data);
void tt_assign(const tt_team_t *team, tt_data_t to, tt_data_t from);
void tt_unset(const tt_team_t *team, tt_data_t data);

/* Promises that the messages so far can end without anything that this rank does later. */
void tt_next_round(const tt_team_t *team);

/* Also starts a stage, which works one slice behind the last. Every member must call it. */
void tt_next_stage(const tt_team_t *team);

/* Says that the reducing is over, and that this rank will now spread `data`, so that AVG divides
 * each block on one rank only. If one member calls it, all must. Ends the round. */
void tt_reduced(const tt_team_t *team, tt_data_t data);

/* Zeroed memory that lasts until the schedule is built. Without memory, abandons the build. */
void *tt_allocate(tt_builder_t *builder, int count, size_t each);

#endif
