/* Runs the schedules on symbols, with sends that wait for their receives. As no two actions race,
 * one order of running gives the result of all, and one that ends shows that none deadlocks. */
#include "algo/checker.h"

#include <stdlib.h>

#include "util/names.h"

typedef enum { UNWRITTEN, PLAIN, WIDE, FINISHED } form_t;

/* An expression, as two 64-bit fingerprints: of its inputs in any order, and of its exact tree. */
typedef struct {
    uint64_t inputs, tree;
    form_t form;
} symbol_t;

typedef struct {
    uint64_t words[CHECKER_MAX_RANKS / 64];
} rank_set_t;

typedef struct {
    symbol_t *cells;
    rank_set_t heard;   /* through the receives that are sure to have ended */
    rank_set_t *echoes; /* for each message, whom its sender had heard from */
} state_t;

typedef struct {
    int rank, action;
} ready_t;

typedef struct {
    machine_t *machine;
    const tt_shape_t *shape; /* what all ranks share */
    int size;
    state_t states[CHECKER_MAX_RANKS];
    ready_t *ready; /* local actions, and receives whose send has started too */
    int ready_count;
} checker_t;

static symbol_t input_symbol(int rank, int block)
{
    uint64_t print = tt_mix(tt_mix(tt_mix(1, (uint64_t)rank), (uint64_t)block), 2);

    return (symbol_t){print, print, PLAIN};
}

static symbol_t join(symbol_t left, symbol_t right)
{
    return (symbol_t){left.inputs + right.inputs, tt_mix(tt_mix(3, left.tree), right.tree),
                      left.form};
}

/* The documented order, over ranks first to end - 1. */
static symbol_t documented_tree(int first, int end, int block)
{
    int left = 1;

    if (end - first == 1)
        return input_symbol(first, block);
    while (2 * left < end - first)
        left *= 2;
    return join(documented_tree(first, first + left, block),
                documented_tree(first + left, end, block));
}

static symbol_t expected_output(const checker_t *checker, const tt_shape_t *shape, int block)
{
    switch (shape->collective) {
    case TUTTI_ALLGATHER:
    case TUTTI_ALLGATHERV:
    case TUTTI_GATHER:
    case TUTTI_GATHERV:
        return input_symbol(block, block);
    case TUTTI_BROADCAST:
    case TUTTI_SCATTER:
    case TUTTI_SCATTERV:
        return input_symbol(shape->root, block);
    case TUTTI_ALLTOALL:
    case TUTTI_ALLTOALLV:
        return input_symbol(block, shape->rank);
    case TUTTI_PERMUTE:
        return input_symbol(shape->source, block);
    case TUTTI_SCAN:
    case TUTTI_EXSCAN:
        return documented_tree(0, shape->rank + (shape->collective == TUTTI_SCAN), block);
    default:
        return documented_tree(0, checker->size, block);
    }
}

static void merge(rank_set_t *into, const rank_set_t *set)
{
    for (size_t i = 0; i < TT_COUNT(set->words); i++)
        into->words[i] |= set->words[i];
}

static void on_start(void *context, int index, int number)
{
    checker_t *checker = context;
    const rank_t *rank = &checker->machine->ranks[index];
    const tt_action_t *action = &rank->schedule.actions[number];
    const progress_t *progress = &rank->progress[number];
    state_t *state = &checker->states[index];
    ready_t ready = {index, number};

    for (int i = 0; i < action->dependency_count && progress->started == 1; i++)
        merge(&state->heard,
              &state->echoes[rank->schedule.dependencies[action->first_dependency + i]]);
    if (action->kind == TT_SEND) {
        ready = (ready_t){progress->peer, progress->peer_action};
        if (progress->started == 1)
            checker->states[ready.rank].echoes[ready.action] = state->heard;
    }
    if (!is_message(action) ||
        checker->machine->ranks[progress->peer].progress[progress->peer_action].started ==
            progress->started)
        checker->ready[checker->ready_count++] = ready;
}

static symbol_t load(checker_t *checker, int rank, tt_place_t place)
{
    symbol_t symbol = checker->states[rank].cells[cell_of(&checker->machine->ranks[rank], place)];

    if (symbol.form == UNWRITTEN)
        machine_fail(checker->machine, "rank %d reads memory that was never written", rank);
    return symbol;
}

static symbol_t expect_form(checker_t *checker, int rank, symbol_t symbol, form_t form)
{
    if (symbol.form != form)
        machine_fail(checker->machine, "rank %d works on data in the wrong form", rank);
    return symbol;
}

/* An alltoall's blocks all have one length. Any other two may differ. */
static void expect_length(checker_t *checker, int rank, tt_place_t a, tt_place_t b)
{
    if (a.block != b.block && checker->shape->collective != TUTTI_ALLTOALL)
        machine_fail(checker->machine, "rank %d mixes blocks of different lengths", rank);
}

static symbol_t reduce(checker_t *checker, int rank, symbol_t left, symbol_t right)
{
    form_t form = checker->shape->widened ? WIDE : PLAIN;

    return join(expect_form(checker, rank, left, form), expect_form(checker, rank, right, form));
}

static symbol_t evaluate(checker_t *checker, int rank, const tt_action_t *action,
                         const tt_piece_t *piece, symbol_t incoming)
{
    if (action->kind == TT_RECV)
        return incoming;
    symbol_t from = load(checker, rank, piece->from);

    expect_length(checker, rank, piece->to, piece->from);
    switch (action->kind) {
    case TT_RECV_REDUCE:
        return action->incoming_first ? reduce(checker, rank, incoming, from)
                                      : reduce(checker, rank, from, incoming);
    case TT_REDUCE:
        expect_length(checker, rank, piece->to, piece->other);
        return reduce(checker, rank, from, load(checker, rank, piece->other));
    case TT_WIDEN:
    case TT_FINISH:
        expect_form(checker, rank, from,
                    action->kind == TT_FINISH && checker->shape->widened ? WIDE : PLAIN);
        from.form = action->kind == TT_WIDEN ? WIDE : FINISHED;
        return from;
    default:
        return from;
    }
}

static void store(checker_t *checker, int rank, tt_place_t place, symbol_t symbol)
{
    if (checker->shape->widened)
        expect_form(checker, rank, symbol, place.buffer == TT_SCRATCH ? WIDE : FINISHED);
    checker->states[rank].cells[cell_of(&checker->machine->ranks[rank], place)] = symbol;
}

static bool is_between(int sender, int receiver, int a, int b)
{
    return (sender == a && receiver == b) || (sender == b && receiver == a);
}

/* In an alltoallv, the sender's block r and rank r's block for the sender are the same length. In a
 * gatherv or scatterv, only the root and rank r know the length of block r. */
static symbol_t transfer(checker_t *checker, int sender, tt_place_t from, int rank, tt_place_t to)
{
    symbol_t symbol = load(checker, sender, from);
    bool is_rooted_v =
        checker->shape->collective == TUTTI_GATHERV || checker->shape->collective == TUTTI_SCATTERV;

    if (is_rooted_v && !is_between(sender, rank, checker->shape->root, from.block))
        machine_fail(checker->machine, "rank %d gets a block of a length it cannot know", rank);
    if (checker->shape->collective != TUTTI_ALLTOALLV)
        expect_length(checker, rank, from, to);
    else if (from.block != rank || to.block != sender)
        machine_fail(checker->machine, "rank %d mixes blocks of different lengths", rank);
    return checker->shape->widened ? expect_form(checker, sender, symbol, WIDE) : symbol;
}

static void perform(checker_t *checker, ready_t ready)
{
    const rank_t *rank = &checker->machine->ranks[ready.rank];
    const tt_action_t *action = &rank->schedule.actions[ready.action];
    const tt_piece_t *pieces = rank->schedule.pieces + action->first_piece, *sent = NULL;
    int sender = action->peer;

    if (is_message(action)) {
        const tt_schedule_t *theirs = &checker->machine->ranks[sender].schedule;
        const tt_action_t *send = &theirs->actions[rank->progress[ready.action].peer_action];

        sent = theirs->pieces + send->first_piece;
        if (send->piece_count != action->piece_count || send->stage != action->stage) {
            machine_fail(checker->machine, "ranks %d and %d differ on a message's %s", sender,
                         ready.rank, send->stage != action->stage ? "stage" : "pieces");
            return;
        }
    }
    for (int i = 0; i < action->piece_count; i++) {
        symbol_t incoming = {0};

        if (sent)
            incoming = transfer(checker, sender, sent[i].from, ready.rank, pieces[i].to);
        store(checker, ready.rank, pieces[i].to,
              evaluate(checker, ready.rank, action, &pieces[i], incoming));
    }
}

/* Slices touch different memory, so symbols are needed for the first alone. */
static bool run(checker_t *checker)
{
    machine_t *machine = checker->machine;

    machine->on_start = on_start;
    machine->context = checker;
    machine_start(machine);
    while (checker->ready_count > 0 && !machine->fault[0]) {
        ready_t ready = checker->ready[--checker->ready_count];
        const rank_t *rank = &machine->ranks[ready.rank];
        progress_t progress = rank->progress[ready.action];

        if (progress.ended == 0)
            perform(checker, ready);
        if (is_message(&rank->schedule.actions[ready.action]))
            machine_end(machine, progress.peer, progress.peer_action);
        machine_end(machine, ready.rank, ready.action);
    }
    return !machine->fault[0] && machine_finished(machine);
}

static bool check_output(checker_t *checker, int index, int block)
{
    machine_t *machine = checker->machine;
    const tt_shape_t *shape = &machine->ranks[index].shape;
    symbol_t got = checker->states[index].cells[block];

    if (shape->collective == TUTTI_ALLREDUCE && index > 0) {
        symbol_t first = checker->states[0].cells[block];

        return (got.tree == first.tree && got.form == first.form) ||
               machine_fail(machine, "ranks 0 and %d get different bits in block %d", index, block);
    }
    symbol_t expected = expected_output(checker, shape, block);

    if (got.inputs != expected.inputs)
        return machine_fail(machine, "rank %d gets the wrong inputs in block %d", index, block);
    if (shape->ordered && got.tree != expected.tree)
        return machine_fail(machine, "rank %d gets block %d in the wrong order", index, block);
    return got.form == (shape->widened || shape->divided ? FINISHED : PLAIN) ||
           machine_fail(machine, "rank %d leaves block %d in the wrong form", index, block);
}

static bool check_result(checker_t *checker, int index)
{
    const rank_t *rank = &checker->machine->ranks[index];
    state_t *state = &checker->states[index];
    int heard = 0;

    for (int block = 0; block < rank->schedule.blocks; block++)
        if (tt_has_output(&rank->shape, block) && !check_output(checker, index, block))
            return false;
    for (int i = 0; i < rank->schedule.action_count; i++)
        merge(&state->heard, &state->echoes[i]);
    for (size_t i = 0; i < TT_COUNT(state->heard.words); i++)
        heard += __builtin_popcountll(state->heard.words[i]);
    return heard == checker->size || !tt_collective_synchronizes(rank->shape.collective) ||
           machine_fail(checker->machine, "rank %d does not hear from everyone", index);
}

static state_t first_state(const rank_t *rank)
{
    int self = rank->shape.rank;
    state_t state = {
        .cells = allocate((size_t)cell_count(rank), sizeof(symbol_t)),
        .echoes = allocate((size_t)rank->schedule.action_count, sizeof(rank_set_t)),
    };

    state.heard.words[self / 64] = (uint64_t)1 << self % 64;
    for (int block = 0; block < rank->schedule.blocks; block++)
        if (tt_has_input(&rank->shape, block))
            state.cells[cell_of(rank, (tt_place_t){TT_INPUT, block, 0})] =
                input_symbol(self, block);
    return state;
}

static bool check_rank(machine_t *machine, const rank_t *rank)
{
    bool per_rank = tt_collective_is_per_rank(rank->shape.collective);
    int blocks = per_rank ? machine->topology->size : machine->ranks[0].schedule.blocks;

    if (rank->schedule.blocks != blocks)
        return machine_fail(machine, "rank %d has the wrong number of blocks", rank->shape.rank);
    return check_hazards(machine, rank);
}

bool check_schedules(machine_t *machine)
{
    checker_t checker = {machine, &machine->ranks[0].shape, .size = machine->topology->size};
    size_t actions = 0;

    machine->slices = 2;
    for (int i = 0; i < checker.size; i++) {
        const rank_t *rank = &machine->ranks[i];

        if (!check_rank(machine, rank))
            return false;
        machine->slices = tt_most(machine->slices, rank->schedule.stages + 1);
        actions += (size_t)rank->schedule.action_count;
    }
    checker.ready = allocate(actions, sizeof(ready_t));
    for (int i = 0; i < checker.size; i++)
        checker.states[i] = first_state(&machine->ranks[i]);
    bool proved = machine_match(machine) && run(&checker);

    for (int i = 0; i < checker.size && proved; i++)
        proved = check_result(&checker, i);
    for (int i = 0; i < checker.size; i++) {
        free(checker.states[i].cells);
        free(checker.states[i].echoes);
    }
    free(checker.ready);
    return proved;
}
