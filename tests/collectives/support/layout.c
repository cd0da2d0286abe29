/* The meaning of each collective: which ranges a rank gives, and which it gets. */
#include "collectives/support/reference.h"
#include "util/names.h"

enum { COUNTS = 1000, GAPS, ORDER };

void shuffle(uint64_t seed, int size, int *order)
{
    for (int i = 0; i < size; i++) {
        int other = (int)(draw(seed, ORDER, (uint64_t)i) % (uint64_t)(i + 1));

        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static bool is_uneven(const case_t *c)
{
    return c->collective == TUTTI_ALLGATHERV || c->collective == TUTTI_REDUCE_SCATTERV ||
           tt_collective_has_private_counts(c->collective);
}

static bool is_gather(tutti_collective_t collective)
{
    return collective == TUTTI_GATHER || collective == TUTTI_GATHERV;
}

static bool is_scatter(tutti_collective_t collective)
{
    return collective == TUTTI_SCATTER || collective == TUTTI_SCATTERV;
}

static bool splits_input(tutti_collective_t collective)
{
    return collective == TUTTI_REDUCE_SCATTER || collective == TUTTI_REDUCE_SCATTERV ||
           is_scatter(collective) || collective == TUTTI_ALLTOALL || collective == TUTTI_ALLTOALLV;
}

static bool splits_output(tutti_collective_t collective)
{
    return collective == TUTTI_ALLGATHER || collective == TUTTI_ALLGATHERV ||
           is_gather(collective) || collective == TUTTI_ALLTOALL || collective == TUTTI_ALLTOALLV;
}

/* The elements that one rank has for another. */
static size_t block_count(const case_t *c, int from, int to, int size)
{
    /* In place, two ranks of an alltoallv exchange equal counts. */
    int pair = c->in_place != ON_NO_RANK && from > to ? to * size + from : from * size + to;
    int block = !splits_input(c->collective) ? from : !splits_output(c->collective) ? to : pair;
    uint64_t word = draw(c->seed, COUNTS, (uint64_t)block);

    if (!is_uneven(c) || c->seed % (uint64_t)size == (uint64_t)block)
        return c->count;
    return word % 4 == 0 ? 0 : (word >> 2) % (c->count + 1);
}

static int source_of(const case_t *c, int rank, int size)
{
    int destinations[CASE_MAX_RANKS];
    int source = 0;

    shuffle(c->seed, size, destinations);
    for (int r = 0; r < size; r++)
        if (destinations[r] == rank)
            source = r;
    return source;
}

static piece_t output_piece(const case_t *c, int rank, int size, int index)
{
    piece_t piece = {.count = block_count(c, index, rank, size),
                     .block = splits_input(c->collective) ? rank : 0,
                     .first = index,
                     .last = index,
                     .reduced = tt_collective_reduces(c->collective)};

    if (c->collective == TUTTI_BROADCAST || is_scatter(c->collective))
        piece.first = piece.last = c->root;
    else if (c->collective == TUTTI_PERMUTE)
        piece.first = piece.last = source_of(c, rank, size);
    else if (c->collective == TUTTI_SCAN)
        piece.last = rank;
    else if (c->collective == TUTTI_EXSCAN)
        piece.last = rank - 1;
    else if (piece.reduced)
        piece.last = size - 1;
    return piece;
}

/* Packs the pieces in order or, if a seed is given, in any order and with gaps. */
static void place(layout_t *layout, uint64_t seed)
{
    int order[CASE_MAX_RANKS];

    shuffle(seed, layout->count, order);
    layout->extent = 0;
    for (int i = 0; i < layout->count; i++) {
        piece_t *piece = &layout->pieces[seed ? order[i] : i];

        piece->offset = layout->extent + (seed ? draw(seed, GAPS, (uint64_t)i) % 4 : 0);
        layout->extent = piece->offset + piece->count;
    }
}

void lay_out(const case_t *c, int rank, int size, layout_t *input, layout_t *output)
{
    tutti_collective_t collective = c->collective;
    bool is_root = rank == c->root;
    uint64_t seed = draw(c->seed, GAPS, (uint64_t)rank);
    bool gapped = (is_uneven(c) || (collective == TUTTI_SCATTER && c->scatter_buffers)) && seed % 4;

    CHECK(size <= CASE_MAX_RANKS);
    input->used = collective != TUTTI_BARRIER;
    output->used = input->used && (collective != TUTTI_EXSCAN || rank > 0);
    if (collective == TUTTI_BROADCAST || is_scatter(collective))
        input->used = is_root;
    if (collective == TUTTI_REDUCE || is_gather(collective))
        output->used = is_root;

    input->is_split = splits_input(collective);
    output->is_split = splits_output(collective);
    input->count = input->is_split ? size : 1;
    for (int i = 0; i < input->count; i++)
        input->pieces[i] = (piece_t){
            .count = block_count(c, rank, i, size), .block = i, .first = rank, .last = rank};
    output->count = output->is_split ? size : 1;
    for (int i = 0; i < output->count; i++)
        output->pieces[i] = output_piece(c, rank, size, i);
    place(input, gapped && input->is_split ? seed : 0);
    place(output, gapped && output->is_split ? seed + (c->in_place == ON_NO_RANK) : 0);
}
