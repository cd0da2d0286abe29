/* Gives the same seeded inputs to Tutti and to MPI, and compares every operation that both have.
 * against_mpi.sh builds and starts it. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "collectives/support/pairs.h"
#include "collectives/support/pattern.h"
#include "collectives/support/reference.h"
#include "util/names.h"

#define ROUNDS 40
#define WORLD MPI_COMM_WORLD

static int rank;
static int size;

/* MPI's user functions take no context. */
static case_t running;

static void apply_user_op(void *left, void *right, int *count, MPI_Datatype *type)
{
    size_t bytes = tutti_type_size(running.type);
    char element[TUTTI_MAX_RECORD_BYTES];

    (void)type;
    for (size_t i = 0; i < (size_t)*count; i++) {
        memcpy(element, (char *)left + i * bytes, bytes);
        combine_bytes(element, (char *)right + i * bytes, running.type, running.op);
        memcpy((char *)right + i * bytes, element, bytes);
    }
}

static bool is_logical(const case_t *c)
{
    return tt_collective_reduces(c->collective) && tt_op_is_logical(c->op);
}

static bool mpi_has(const case_t *c)
{
    if (!tt_collective_reduces(c->collective) || c->op >= TUTTI_FIRST_USER_OP)
        return true;
    return c->type != TUTTI_FLOAT16 && c->type != TUTTI_BFLOAT16 && c->op != TUTTI_AVG &&
           !(is_logical(c) && tt_type_is_float(c->type));
}

/* The caller frees it. */
static MPI_Datatype bytes_type(tutti_type_t type)
{
    MPI_Datatype result;

    MPI_Type_contiguous((int)tutti_type_size(type), MPI_BYTE, &result);
    MPI_Type_commit(&result);
    return result;
}

typedef struct {
    const char *send;
    char *recv;
    MPI_Datatype type;
    MPI_Op op;
    int count;
    int send_counts[CASE_MAX_RANKS], send_displs[CASE_MAX_RANKS];
    int recv_counts[CASE_MAX_RANKS], recv_displs[CASE_MAX_RANKS];
} call_t;

static void list_ranges(const layout_t *layout, int *counts, int *displs)
{
    for (int i = 0; i < layout->count; i++) {
        counts[i] = (int)layout->pieces[i].count;
        displs[i] = (int)layout->pieces[i].offset;
    }
}

/* MPI's has no displacements. */
static void reduce_scatter_packed(const call_t *m, const layout_t *input, size_t bytes)
{
    char *packed = malloc(input->extent * bytes + 1);
    size_t done = 0;

    CHECK(packed);
    for (int i = 0; i < size; done += input->pieces[i++].count * bytes)
        memcpy(packed + done, m->send + input->pieces[i].offset * bytes,
               input->pieces[i].count * bytes);
    MPI_Reduce_scatter(packed, m->recv, m->send_counts, m->type, m->op, WORLD);
    free(packed);
}

static void call_mpi(const case_t *c, const call_t *m, const layout_t *input,
                     const layout_t *output)
{
    int destinations[CASE_MAX_RANKS];

    switch (c->collective) {
    case TUTTI_ALLREDUCE:
        MPI_Allreduce(m->send, m->recv, m->count, m->type, m->op, WORLD);
        break;
    case TUTTI_ALLGATHER:
        MPI_Allgather(m->send, m->count, m->type, m->recv, m->count, m->type, WORLD);
        break;
    case TUTTI_ALLGATHERV:
        MPI_Allgatherv(m->send, m->send_counts[0], m->type, m->recv, m->recv_counts, m->recv_displs,
                       m->type, WORLD);
        break;
    case TUTTI_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(m->send, m->recv, m->count, m->type, m->op, WORLD);
        break;
    case TUTTI_REDUCE_SCATTERV:
        reduce_scatter_packed(m, input, tutti_type_size(c->type));
        break;
    case TUTTI_BROADCAST:
        memcpy(m->recv, m->send, c->count * tutti_type_size(c->type));
        MPI_Bcast(m->recv, m->count, m->type, c->root, WORLD);
        break;
    case TUTTI_REDUCE:
        MPI_Reduce(m->send, m->recv, m->count, m->type, m->op, c->root, WORLD);
        break;
    case TUTTI_GATHER:
        MPI_Gather(m->send, m->count, m->type, m->recv, m->count, m->type, c->root, WORLD);
        break;
    case TUTTI_GATHERV:
        MPI_Gatherv(m->send, m->send_counts[0], m->type, m->recv, m->recv_counts, m->recv_displs,
                    m->type, c->root, WORLD);
        break;
    case TUTTI_SCATTER:
    case TUTTI_SCATTERV:
        MPI_Scatterv(m->send, m->send_counts, m->send_displs, m->type, m->recv, m->recv_counts[0],
                     m->type, c->root, WORLD);
        break;
    case TUTTI_ALLTOALL:
        MPI_Alltoall(m->send, m->count, m->type, m->recv, m->count, m->type, WORLD);
        break;
    case TUTTI_ALLTOALLV:
        MPI_Alltoallv(m->send, m->send_counts, m->send_displs, m->type, m->recv, m->recv_counts,
                      m->recv_displs, m->type, WORLD);
        break;
    case TUTTI_SCAN:
        MPI_Scan(m->send, m->recv, m->count, m->type, m->op, WORLD);
        break;
    case TUTTI_EXSCAN:
        MPI_Exscan(m->send, m->recv, m->count, m->type, m->op, WORLD);
        break;
    case TUTTI_PERMUTE:
        shuffle(c->seed, size, destinations);
        MPI_Sendrecv(m->send, m->count, m->type, destinations[rank], 0, m->recv, m->count, m->type,
                     output->pieces[0].first, 0, WORLD, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Barrier(WORLD);
    }
}

/* MPI does not say what MINLOC and MAXLOC make of a NaN. */
static bool is_located_nan(const case_t *c, const char *element)
{
    return (c->type == TUTTI_FLOAT32_LOC && isnan(load_float(element, TUTTI_FLOAT32))) ||
           (c->type == TUTTI_FLOAT64_LOC && isnan(load_float(element, TUTTI_FLOAT64)));
}

/* MPI leaves NaN payloads open, and passes a lone operand of a logical reduction on as it is. */
static bool agree(const case_t *c, const char *ours, const char *theirs)
{
    size_t bytes = tutti_type_size(c->type);

    if (memcmp(ours, theirs, bytes) == 0)
        return true;
    if (tt_collective_reduces(c->collective) && c->op < TUTTI_FIRST_USER_OP &&
        tt_type_is_pair(c->type))
        return pairs_equal(ours, theirs, c->type) || is_located_nan(c, ours);
    if (is_logical(c))
        return load_bits(ours, bytes) == 1 && load_bits(theirs, bytes) != 0;
    return tt_collective_reduces(c->collective) && tt_type_is_float(c->type) &&
           isnan(load_float(ours, c->type)) && isnan(load_float(theirs, c->type));
}

static void compare_outputs(const case_t *c, const layout_t *output, const char *ours,
                            const char *theirs)
{
    size_t bytes = tutti_type_size(c->type);

    for (int i = 0; output->used && i < output->count; i++) {
        const piece_t *piece = &output->pieces[i];

        for (size_t j = piece->offset; j < piece->offset + piece->count; j++)
            CHECK_THAT(agree(c, ours + j * bytes, theirs + j * bytes),
                       "%s: element %zu of rank %d differs from MPI's", describe_case(c), j, rank);
    }
}

static void compare_case(tutti_comm_t *comm, const case_t *c, MPI_Datatype type, MPI_Op op)
{
    call_t call = {.type = type, .op = op, .count = (int)c->count};
    layout_t input;
    layout_t output;
    trial_t *trial;

    CHECK_OK(trial_prepare(comm, *c, &trial));
    CHECK_OK(trial_run(trial));
    lay_out(c, rank, size, &input, &output);
    list_ranges(&input, call.send_counts, call.send_displs);
    list_ranges(&output, call.recv_counts, call.recv_displs);
    call.send = trial_send_buffer(trial);
    call.recv = calloc(output.extent + 1, tutti_type_size(c->type));
    CHECK(call.recv);
    running = *c;
    call_mpi(c, &call, &input, &output);
    compare_outputs(c, &output, trial_recv_buffer(trial), call.recv);
    free(call.recv);
    CHECK_OK(trial_free(trial));
}

static void compare_collective(tutti_comm_t *comm, tutti_collective_t collective, uint64_t seed)
{
    const MPI_Datatype types[TT_TYPE_COUNT] = {
        MPI_INT8_T,    MPI_UINT8_T,         MPI_INT16_T,
        MPI_UINT16_T,  MPI_INT32_T,         MPI_UINT32_T,
        MPI_INT64_T,   MPI_UINT64_T,        [TUTTI_FLOAT32] = MPI_FLOAT,
        MPI_DOUBLE,    MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
        MPI_2INT,      MPI_LONG_INT,        MPI_FLOAT_INT,
        MPI_DOUBLE_INT};
    const MPI_Op ops[TT_OP_COUNT] = {MPI_SUM,  MPI_PROD,   MPI_MIN,   MPI_MAX,  MPI_OP_NULL,
                                     MPI_BAND, MPI_BOR,    MPI_BXOR,  MPI_LAND, MPI_LOR,
                                     MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
    case_t c;

    do
        c = random_case(collective, size, 64 * TT_KIB, seed += ROUNDS);
    while (!mpi_has(&c));
    c.in_place = ON_NO_RANK;
    c.odd_offset = ON_NO_RANK;
    if (c.op == TUTTI_MIN || c.op == TUTTI_MAX)
        c.floats = FLOATS_ROUNDED; /* MPI does not say what they make of NaN and -0 */
    if (tt_collective_reduces(collective) && c.op < TUTTI_FIRST_USER_OP) {
        compare_case(comm, &c, types[c.type], ops[c.op]);
        return;
    }

    MPI_Datatype type = bytes_type(c.type);
    MPI_Op op;
    MPI_Op_create(apply_user_op, c.op == OP_CARRY, &op);
    compare_case(comm, &c, type, op);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
}

static void compare_split(tutti_comm_t *comm, uint64_t seed)
{
    int color = (int)(draw(seed, 0, (uint64_t)rank) % 2);
    int key = (int)(draw(seed, 1, (uint64_t)rank) % 3) - 1;
    tutti_comm_t *ours;
    MPI_Comm theirs;
    int their_rank;
    int their_size;

    CHECK_OK(tutti_comm_split(comm, color, key, &ours));
    MPI_Comm_split(WORLD, color, key, &theirs);
    MPI_Comm_rank(theirs, &their_rank);
    MPI_Comm_size(theirs, &their_size);
    CHECK(tutti_comm_rank(ours) == their_rank && tutti_comm_size(ours) == their_size);
    MPI_Comm_free(&theirs);
    CHECK_OK(tutti_comm_destroy(ours));
}

enum { WORDS = 5000, HALF = WORDS / 2 };

static void compare_messages(tutti_comm_t *comm, int next, int previous)
{
    uint32_t sent[WORDS];
    uint32_t ours[WORDS];
    uint32_t theirs[WORDS];
    tutti_request_t *request;

    fill_pattern(sent, WORDS, rank);
    CHECK_OK(tutti_send(comm, sent, WORDS, TUTTI_UINT32, next, 5, &request));
    CHECK_OK(tutti_recv(comm, ours, WORDS, TUTTI_UINT32, previous, 5, NULL));
    CHECK_OK(tutti_wait(request));
    MPI_Sendrecv(sent, WORDS, MPI_UINT32_T, next, 5, theirs, WORDS, MPI_UINT32_T, previous, 5,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK(memcmp(ours, theirs, sizeof ours) == 0);
}

/* Each rank copies the first half of one neighbour's range into the second half of the other's. */
static void compare_windows(tutti_comm_t *comm, int next, int previous)
{
    uint32_t *ours = new_pattern(WORDS, rank);
    uint32_t *theirs;
    uint32_t carried[HALF];
    tutti_window_t *window;
    MPI_Win win;

    CHECK_OK(tutti_window_create(comm, ours, WORDS * sizeof *ours, 0, &window));
    CHECK_OK(tutti_window_read(window, carried, HALF, TUTTI_UINT32, previous, 0, NULL));
    CHECK_OK(tutti_window_write(window, carried, HALF, TUTTI_UINT32, next, sizeof carried, NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_window_destroy(window));

    MPI_Win_allocate(WORDS * sizeof *theirs, 1, MPI_INFO_NULL, WORLD, &theirs, &win);
    fill_pattern(theirs, WORDS, rank);
    fill_pattern(carried, HALF, -1);
    MPI_Win_fence(0, win);
    MPI_Get(carried, HALF, MPI_UINT32_T, previous, 0, HALF, MPI_UINT32_T, win);
    MPI_Win_fence(0, win);
    MPI_Put(carried, HALF, MPI_UINT32_T, next, sizeof carried, HALF, MPI_UINT32_T, win);
    MPI_Win_fence(0, win);
    CHECK(memcmp(ours, theirs, WORDS * sizeof *ours) == 0);
    MPI_Win_free(&win);
    free(ours);
}

static int gather_with_mpi(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, WORLD);
}

int main(void)
{
    tutti_comm_params_t params = {.struct_size = sizeof params, .allgather = gather_with_mpi};
    tutti_comm_t *comm;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    params.rank = rank;
    params.size = size;
    CHECK_OK(tutti_comm_create(&params, &comm));
    add_user_ops(comm);
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++)
        for (uint64_t round = 0; round < ROUNDS; round++)
            compare_collective(comm, collective, round);
    for (uint64_t seed = 0; seed < 3; seed++)
        compare_split(comm, seed);
    compare_messages(comm, (rank + 1) % size, (rank + size - 1) % size);
    compare_windows(comm, (rank + 1) % size, (rank + size - 1) % size);
    CHECK_OK(tutti_comm_destroy(comm));
    if (rank == 0)
        printf(
            "%d ranks: Tutti and MPI agree on %d collective calls, split, messages and windows\n",
            size, ROUNDS * TT_COLLECTIVE_COUNT);
    return MPI_Finalize();
}
