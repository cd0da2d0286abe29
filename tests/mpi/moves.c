/* The collectives that only move data. Each rank describes the same integers with its own datatype,
 * and every byte around the result must be as MPI leaves it. */
#include "conformance.h"

typedef enum {
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    MOVE_COUNT
} move_t;

/* Ways to describe two integers. ABSOLUTE is for MPI_BOTTOM. */
typedef enum { PLAIN, CONTIGUOUS, GAPPED, SWAPPED, ABSOLUTE, FORM_COUNT } form_t;

#define MOST_PAIRS 3000
#define ARENA (8 * MOST_RANKS * MOST_PAIRS + 1000)

typedef struct {
    void *base;
    MPI_Datatype type;
    int count;
    int counts[MOST_RANKS], displs[MOST_RANKS], byte_displs[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
} side_t;

typedef struct {
    move_t move;
    int pairs;
    int root;
    bool in_place;
} case_t;

static MPI_Datatype make_type(form_t form, const int *middle)
{
    MPI_Datatype type;
    MPI_Aint address;

    MPI_Get_address(middle, &address);
    if (form == PLAIN)
        return MPI_INT;
    if (form == CONTIGUOUS)
        MPI_Type_contiguous(2, MPI_INT, &type);
    else if (form == GAPPED)
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    else if (form == SWAPPED)
        MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &type);
    else
        MPI_Type_create_hindexed(1, (int[]){2}, &address, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* What two ranks exchange in a `v` call, either way. Some exchange nothing. */
static int pairs_between(const case_t *c, int a, int b)
{
    return c->pairs * ((a + b + c->root) % 3) / 2;
}

/* The blocks lie in falling order around the middle of the arena, so some displacements are
 * negative. */
static side_t make_side(const case_t *c, form_t form, int *arena)
{
    bool is_uneven = c->move == GATHERV || c->move == SCATTERV || c->move == ALLGATHERV;
    int *middle = arena + ARENA / 2;
    side_t side = {.base = form == ABSOLUTE ? MPI_BOTTOM : middle, .type = make_type(form, middle)};
    int per_pair = form == PLAIN ? 2 : 1;
    MPI_Aint lower;
    MPI_Aint extent;

    MPI_Type_get_extent(side.type, &lower, &extent);
    side.count = per_pair * (is_uneven ? pairs_between(c, rank, 0) : c->pairs);
    for (int r = 0; r < size; r++) {
        side.counts[r] = per_pair * pairs_between(c, r, is_uneven ? 0 : rank);
        side.displs[r] = per_pair * (1 - r) * (c->pairs + 1);
        side.byte_displs[r] = side.displs[r] * (int)extent;
        side.types[r] = side.type;
    }
    return side;
}

static void call(const case_t *c, const side_t *s, const side_t *r, bool by_layer)
{
    bool is_rooted = c->move <= SCATTERV;
    bool in_place = c->in_place && (!is_rooted || rank == c->root);
    void *in = in_place ? MPI_IN_PLACE : s->base;
    void *out = in_place ? MPI_IN_PLACE : r->base;
    MPI_Datatype in_type = in_place ? MPI_DATATYPE_NULL : s->type; /* which MPI ignores */

    switch (c->move) {
    case BCAST:
        EITHER(Bcast, r->base, r->count, r->type, c->root, WORLD);
        break;
    case GATHER:
        EITHER(Gather, in, s->count, in_type, r->base, r->count, r->type, c->root, WORLD);
        break;
    case GATHERV:
        EITHER(Gatherv, in, s->count, in_type, r->base, rank == c->root ? r->counts : NULL,
               rank == c->root ? r->displs : NULL, r->type, c->root, WORLD);
        break;
    case SCATTER:
        EITHER(Scatter, s->base, s->count, s->type, out, r->count, r->type, c->root, WORLD);
        break;
    case SCATTERV:
        EITHER(Scatterv, s->base, rank == c->root ? s->counts : NULL,
               rank == c->root ? s->displs : NULL, s->type, out, r->count, r->type, c->root, WORLD);
        break;
    case ALLGATHER:
        EITHER(Allgather, in, s->count, in_type, r->base, r->count, r->type, WORLD);
        break;
    case ALLGATHERV:
        EITHER(Allgatherv, in, s->count, in_type, r->base, r->counts, r->displs, r->type, WORLD);
        break;
    case ALLTOALL:
        EITHER(Alltoall, in, s->count, in_type, r->base, r->count, r->type, WORLD);
        break;
    case ALLTOALLV:
        EITHER(Alltoallv, in, s->counts, s->displs, in_type, r->base, r->counts, r->displs, r->type,
               WORLD);
        break;
    default:
        EITHER(Alltoallw, in, s->counts, s->byte_displs, s->types, r->base, r->counts,
               r->byte_displs, r->types, WORLD);
    }
}

static void compare(const case_t *c, form_t send_form, form_t recv_form)
{
    static int arenas[2][2][ARENA];

    for (int by_layer = 0; by_layer < 2; by_layer++) {
        for (int i = 0; i < ARENA; i++) {
            arenas[by_layer][0][i] = i * MOST_RANKS + rank;
            arenas[by_layer][1][i] = -i * MOST_RANKS - rank;
        }
        side_t send = make_side(c, send_form, arenas[by_layer][0]);
        side_t recv = make_side(c, recv_form, arenas[by_layer][1]);
        call(c, &send, &recv, by_layer);
        if (send_form != PLAIN)
            MPI_Type_free(&send.type);
        if (recv_form != PLAIN)
            MPI_Type_free(&recv.type);
    }
    CHECK_THAT(memcmp(arenas[0], arenas[1], sizeof arenas[0]) == 0,
               "collective %d of %d pairs, root %d, in place %d, forms %d and %d", c->move,
               c->pairs, c->root, c->in_place, send_form, recv_form);
}

void test_moves(void)
{
    static const int pairs[] = {2, MOST_PAIRS, 0, 30};
    int turn = 0;

    for (move_t move = 0; move < MOVE_COUNT; move++) {
        for (int form = 0; form < 2 * FORM_COUNT; form++, turn++) {
            case_t c = {move, pairs[turn % 11 % COUNT_OF(pairs)], turn % size, form % 2};
            /* MPI itself takes two buffers at MPI_BOTTOM for one. */
            form_t send = (form_t)((form / 2 + rank) % FORM_COUNT);
            form_t recv = (form_t)((send + 1 + move % 4) % FORM_COUNT);

            compare(&c, send, recv);
        }
        compare(&(case_t){move, MOST_PAIRS, 0, false}, PLAIN, PLAIN);
    }
    SERVED(MPI_Barrier(WORLD));
}

#if MPI_VERSION >= 4
/* Their arrays have wider entries. Rank r has r + 1 integers for every rank. */
void test_large_counts(void)
{
    enum { INTS = MOST_RANKS * MOST_RANKS, CALLS = 16 };
    static int results[2][CALLS][INTS];
    MPI_Count counts[MOST_RANKS], own[MOST_RANKS], n = rank + 1;
    MPI_Aint at[MOST_RANKS], bytes_at[MOST_RANKS];
    MPI_Datatype t = MPI_INT, types[MOST_RANKS];
    int in[INTS];

    for (int r = 0; r < size; r++) {
        counts[r] = r + 1, own[r] = n, types[r] = t;
        at[r] = r * MOST_RANKS, bytes_at[r] = at[r] * (MPI_Aint)sizeof(int);
    }
    for (int i = 0; i < INTS; i++)
        results[0][0][i] = results[1][0][i] = in[i] = 100 * rank + i;
    for (int by_layer = 0; by_layer < 2; by_layer++) {
        int(*out)[INTS] = results[by_layer];

        EITHER(Bcast_c, *out++, 3, t, 1, WORLD);
        EITHER(Gather_c, in, 3, t, *out++, 3, t, 1, WORLD);
        EITHER(Gatherv_c, in, n, t, *out++, counts, at, t, 1, WORLD);
        EITHER(Scatter_c, in, 3, t, *out++, 3, t, 1, WORLD);
        EITHER(Scatterv_c, in, counts, at, t, *out++, n, t, 1, WORLD);
        EITHER(Allgather_c, in, 3, t, *out++, 3, t, WORLD);
        EITHER(Allgatherv_c, in, n, t, *out++, counts, at, t, WORLD);
        EITHER(Alltoall_c, in, 3, t, *out++, 3, t, WORLD);
        EITHER(Alltoallv_c, in, own, at, t, *out++, counts, at, t, WORLD);
        EITHER(Alltoallw_c, in, own, bytes_at, types, *out++, counts, bytes_at, types, WORLD);
        EITHER(Reduce_c, in, *out++, 3, t, MPI_SUM, 1, WORLD);
        EITHER(Allreduce_c, in, *out++, 3, t, MPI_SUM, WORLD);
        EITHER(Reduce_scatter_block_c, in, *out++, 3, t, MPI_SUM, WORLD);
        EITHER(Reduce_scatter_c, in, *out++, counts, t, MPI_SUM, WORLD);
        EITHER(Scan_c, in, *out++, 3, t, MPI_SUM, WORLD);
        EITHER(Exscan_c, in, *out, 3, t, MPI_SUM, WORLD);
    }
    for (int i = 0; i < CALLS - (rank == 0); i++)
        CHECK_THAT(memcmp(results[0][i], results[1][i], sizeof in) == 0, "large call %d", i);
}
#else
void test_large_counts(void)
{
    if (rank == 0)
        puts("SKIPPED: this MPI has no calls with large counts");
}
#endif

/* Rank 0 has them in order; the others have one element of more than 2 GiB, with its halves
 * swapped. Few words are set, so that the sender touches few pages. */
void test_beyond_2_gib(void)
{
    const int half = (1 << 27) + 512;
    long *words = calloc(2 * (size_t)half, sizeof *words);
    MPI_Datatype swapped;

    CHECK(words);
    MPI_Type_indexed(2, (int[]){half, half}, (int[]){half, 0}, MPI_LONG, &swapped);
    MPI_Type_commit(&swapped);
    for (long i = 0; rank == 0 && i < 2L * half; i += 65537)
        words[i] = i + 1;
    SERVED(MPI_Bcast(words, rank ? 1 : 2 * half, rank ? swapped : MPI_LONG, 0, WORLD));
    for (long i = 0; rank > 0 && i < 2L * half; i += 65537)
        CHECK(words[(i + half) % (2L * half)] == i + 1);
    MPI_Type_free(&swapped);
    free(words);
}
