/* One rank's part in a case: its buffers, its call and its checks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/support/buffer.h"
#include "collectives/support/reference.h"
#include "util/names.h"

enum { IN_PLACE = 2000, NONBLOCKING, OFFSET, MEMORY, PASSES_NULL };

typedef struct {
    layout_t layout;
    buffer_t buffer; /* in place, only the larger side has one */
    char *data;
} side_t;

struct trial {
    tutti_comm_t *comm;
    case_t c;
    int rank;
    size_t element;
    side_t input;
    side_t output;
};

static uint64_t own_draw(const trial_t *trial, unsigned topic, const side_t *side)
{
    return draw(trial->c.seed, topic, 2 * (uint64_t)trial->rank + (side == &trial->output));
}

static bool applies_here(const trial_t *trial, ranks_t ranks, unsigned topic)
{
    return ranks == ON_ALL_RANKS || (ranks == ON_SOME_RANKS && own_draw(trial, topic, NULL) % 2);
}

static bool is_in_place(const trial_t *trial)
{
    return trial->c.collective != TUTTI_PERMUTE && applies_here(trial, trial->c.in_place, IN_PLACE);
}

/* The side that holds the other one in place. */
static side_t *outer_side(trial_t *trial)
{
    return trial->output.layout.is_split ? &trial->output : &trial->input;
}

static tutti_status_t create_buffer(trial_t *trial, side_t *side, bool needed)
{
    const case_t *c = &trial->c;
    size_t alignment = tt_type_alignment(c->type);
    size_t odd = (own_draw(trial, OFFSET, side) % 8 | 1) * alignment;
    memory_t memory = c->memory;

    if (memory == MEMORY_MIXED)
        memory = (memory_t)(own_draw(trial, MEMORY, side) % MEMORY_MIXED);
    TT_TRY(buffer_create(trial->comm, memory,
                         c->memory == MEMORY_ALLOCATED || c->memory == MEMORY_MIXED,
                         needed ? side->layout.extent * trial->element : 0,
                         applies_here(trial, c->odd_offset, OFFSET) ? odd : 0, &side->buffer));
    side->data = side->buffer.data;
    return TUTTI_OK;
}

static char *address_of(const trial_t *trial, const side_t *side, int piece)
{
    return side->data + side->layout.pieces[piece].offset * trial->element;
}

static int used_pieces(const side_t *side)
{
    return side->layout.used ? side->layout.count : 0;
}

tutti_status_t trial_prepare(tutti_comm_t *comm, case_t c, trial_t **result)
{
    trial_t *trial = *result = calloc(1, sizeof *trial);

    CHECK(trial);
    trial->comm = comm;
    trial->c = c;
    trial->rank = tutti_comm_rank(comm);
    trial->element = tutti_type_size(c.type);
    lay_out(&c, trial->rank, tutti_comm_size(comm), &trial->input.layout, &trial->output.layout);

    bool in_place = is_in_place(trial);
    side_t *outer = outer_side(trial);
    side_t *inner = outer == &trial->input ? &trial->output : &trial->input;
    TT_TRY(create_buffer(trial, outer, true));
    TT_TRY(create_buffer(trial, inner, !in_place));
    if (in_place)
        inner->data = outer->layout.is_split && !inner->layout.is_split
                          ? address_of(trial, outer, trial->rank)
                          : outer->data;
    for (int i = 0; i < used_pieces(&trial->input); i++)
        fill_piece(&c, &trial->input.layout.pieces[i], address_of(trial, &trial->input, i));
    buffer_protect(&trial->input.buffer, !in_place);
    return TUTTI_OK;
}

tutti_status_t trial_free(trial_t *trial)
{
    side_t *outer = outer_side(trial);
    side_t *inner = outer == &trial->input ? &trial->output : &trial->input;
    tutti_status_t first = buffer_destroy(&inner->buffer);
    tutti_status_t second = buffer_destroy(&outer->buffer);

    free(trial);
    return first != TUTTI_OK ? first : second;
}

typedef struct {
    void *data;
    size_t counts[CASE_MAX_RANKS];
    size_t displs[CASE_MAX_RANKS];
    const void *pointers[CASE_MAX_RANKS];
} arguments_t;

static void describe_side(const trial_t *trial, const side_t *side, arguments_t *arguments)
{
    bool is_needed = side->layout.used && side->layout.extent > 0;

    arguments->data = is_needed || own_draw(trial, PASSES_NULL, side) % 2 ? side->data : NULL;
    for (int i = 0; i < side->layout.count; i++) {
        arguments->counts[i] = side->layout.pieces[i].count;
        arguments->displs[i] = side->layout.pieces[i].offset;
        arguments->pointers[i] = address_of(trial, side, i);
    }
}

static tutti_status_t call(tutti_comm_t *comm, const case_t *c, const arguments_t *in,
                           const arguments_t *out, const int *destinations, tutti_request_t **q)
{
    const void *send = in->data;
    void *recv = out->data;
    bool is_root = tutti_comm_rank(comm) == c->root;

    switch (c->collective) {
    case TUTTI_ALLREDUCE:
        return tutti_allreduce(comm, send, recv, c->count, c->type, c->op, q);
    case TUTTI_ALLGATHER:
        return tutti_allgather(comm, send, recv, c->count, c->type, q);
    case TUTTI_ALLGATHERV:
        return tutti_allgatherv(comm, send, recv, out->counts, out->displs, c->type, q);
    case TUTTI_REDUCE_SCATTER:
        return tutti_reduce_scatter(comm, send, recv, c->count, c->type, c->op, q);
    case TUTTI_REDUCE_SCATTERV:
        return tutti_reduce_scatterv(comm, send, in->counts, in->displs, recv, c->type, c->op, q);
    case TUTTI_BROADCAST:
        return tutti_broadcast(comm, send, recv, c->count, c->type, c->root, q);
    case TUTTI_REDUCE:
        return tutti_reduce(comm, send, recv, c->count, c->type, c->op, c->root, q);
    case TUTTI_GATHER:
        return tutti_gather(comm, send, recv, c->count, c->type, c->root, q);
    case TUTTI_SCATTER:
        if (c->scatter_buffers)
            return tutti_scatter_buffers(comm, send ? in->pointers : NULL, recv, c->count, c->type,
                                         c->root, q);
        return tutti_scatter(comm, send, recv, c->count, c->type, c->root, q);
    case TUTTI_GATHERV:
        return tutti_gatherv(comm, send, in->counts[0], recv, is_root ? out->counts : NULL,
                             is_root ? out->displs : NULL, c->type, c->root, q);
    case TUTTI_SCATTERV:
        return tutti_scatterv(comm, send, is_root ? in->counts : NULL, is_root ? in->displs : NULL,
                              recv, out->counts[0], c->type, c->root, q);
    case TUTTI_ALLTOALL:
        return tutti_alltoall(comm, send, recv, c->count, c->type, q);
    case TUTTI_ALLTOALLV:
        return tutti_alltoallv(comm, send, in->counts, in->displs, recv, out->counts, out->displs,
                               c->type, q);
    case TUTTI_SCAN:
        return tutti_scan(comm, send, recv, c->count, c->type, c->op, q);
    case TUTTI_EXSCAN:
        return tutti_exscan(comm, send, recv, c->count, c->type, c->op, q);
    case TUTTI_PERMUTE:
        return tutti_permute(comm, send, recv, c->count, c->type, destinations, q);
    default:
        return tutti_barrier(comm, q);
    }
}

tutti_status_t trial_start(trial_t *trial, tutti_request_t **request)
{
    struct {
        arguments_t in;
        arguments_t out;
        int destinations[CASE_MAX_RANKS];
    } arguments;

    describe_side(trial, &trial->input, &arguments.in);
    describe_side(trial, &trial->output, &arguments.out);
    shuffle(trial->c.seed, tutti_comm_size(trial->comm), arguments.destinations);

    tutti_status_t status = call(trial->comm, &trial->c, &arguments.in, &arguments.out,
                                 arguments.destinations, request);
    explicit_bzero(&arguments, sizeof arguments); /* the call must have copied the arrays */
    return status;
}

tutti_status_t trial_run(trial_t *trial)
{
    tutti_request_t *request;

    if (!applies_here(trial, trial->c.nonblocking, NONBLOCKING))
        return trial_start(trial, NULL);
    TT_TRY(trial_start(trial, &request));
    return tutti_wait(request);
}

const void *trial_send_buffer(const trial_t *trial)
{
    return trial->input.data;
}

const void *trial_recv_buffer(const trial_t *trial)
{
    return trial->output.data;
}

uint64_t trial_digest(const trial_t *trial)
{
    uint64_t hash = 0;

    for (int i = 0; i < used_pieces(&trial->output); i++) {
        const char *data = address_of(trial, &trial->output, i);

        for (size_t j = 0; j < trial->output.layout.pieces[i].count * trial->element; j++)
            hash = tt_mix(hash, (unsigned char)data[j]);
    }
    return hash;
}

static void check_piece(const trial_t *trial, const side_t *side, int index)
{
    const piece_t *piece = &side->layout.pieces[index];
    const char *data = address_of(trial, side, index);
    size_t wrong = first_wrong_element(&trial->c, piece, data);
    uint64_t wanted[TUTTI_MAX_RECORD_BYTES / sizeof(uint64_t)];
    uint64_t got = 0;

    if (wrong == piece->count)
        return;
    wanted[0] = 0;
    expected_element(&trial->c, piece, wrong, wanted);
    memcpy(&got, data + wrong * trial->element, tt_min(trial->element, sizeof got));
    fail_rank(__FILE__, __LINE__,
              "%s: element %zu of %zu in %s block %d of rank %d%s is %#" PRIx64 ", not %#" PRIx64,
              describe_case(&trial->c), wrong, piece->count,
              side == &trial->input ? "input" : "output", index, trial->rank,
              is_in_place(trial) ? " (in place)" : "", got, wanted[0]);
}

static bool is_output(const trial_t *trial, const char *address)
{
    for (int i = 0; i < used_pieces(&trial->output); i++)
        if (address == address_of(trial, &trial->output, i))
            return true;
    return false;
}

static void wipe(const trial_t *trial, const side_t *side)
{
    for (int i = 0; i < used_pieces(side); i++)
        memset(address_of(trial, side, i), GUARD_BYTE,
               side->layout.pieces[i].count * trial->element);
}

static void check_guards(const trial_t *trial, const side_t *side)
{
    const char *change = buffer_first_change(&side->buffer);

    CHECK_THAT(!change, "%s: rank %d's byte at %s%+td was written", describe_case(&trial->c),
               trial->rank, side == &trial->input ? "send" : "recv", change - side->buffer.data);
}

void trial_check_bounds(trial_t *trial)
{
    for (int i = 0; i < used_pieces(&trial->input); i++)
        if (!is_output(trial, address_of(trial, &trial->input, i)))
            check_piece(trial, &trial->input, i);
    buffer_protect(&trial->input.buffer, false);
    wipe(trial, &trial->input);
    wipe(trial, &trial->output);
    check_guards(trial, &trial->input);
    check_guards(trial, &trial->output);
}

void trial_check(trial_t *trial)
{
    for (int i = 0; i < used_pieces(&trial->output); i++)
        check_piece(trial, &trial->output, i);
    trial_check_bounds(trial);
}
