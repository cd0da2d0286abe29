/* The collectives whose blocks each have their own place or length. */
#include "api/launch.h"

/* One buffer as the caller describes it. Without displs or pointers, it holds this rank's block. */
typedef struct {
    const void *base;
    const size_t *counts;
    const size_t *displs;
    const void *const *pointers;
} side_t;

typedef struct {
    uintptr_t begin, end;
    bool written;
} range_t;

/* The request, and behind it the copies of the caller's arrays. */
typedef struct {
    tt_collective_t collective;
    tt_call_t call;
    size_t range_count;
    range_t ranges[]; /* then, for each side, the blocks and the lengths */
} uneven_t;

#define BYTES_PER_RANK (2 * (sizeof(range_t) + sizeof(char *) + sizeof(size_t)))

static const char *const buffer_names[] = {[TT_INPUT] = "send", [TT_OUTPUT] = "recv"};

static tutti_status_t add_block(uneven_t *uneven, tt_buffer_t buffer, const void *base,
                                size_t displ, size_t count, char **block)
{
    tutti_type_t type = (tutti_type_t)uneven->call.type;
    size_t unit = tt_type_size(type);

    *block = NULL;
    if (!count)
        return TUTTI_OK;
    TT_TRY(tt_check_array(buffer_names[buffer], base, count, type));
    if (displ > TT_MAX_BYTES / unit)
        return tt_fail(TUTTI_ERR_INVALID,
                       "displacement %zu is too large; a buffer holds at most 2^60 bytes", displ);
    *block = (char *)base + displ * unit;
    uneven->ranges[uneven->range_count++] =
        (range_t){(uintptr_t)*block, (uintptr_t)*block + count * unit, buffer == TT_OUTPUT};
    return TUTTI_OK;
}

/* Without counts, every block has `count` elements. */
static tutti_status_t add_side(const tt_engine_t *engine, uneven_t *uneven, tt_buffer_t buffer,
                               const side_t *side, size_t count)
{
    size_t size = (size_t)engine->size;
    tt_operation_t *operation = &uneven->collective.operation;
    char **blocks = (char **)(uneven->ranges + 2 * size) + 2 * size * buffer;
    size_t *lengths = (size_t *)(blocks + size);

    for (int r = 0; r < engine->size; r++) {
        bool held = side->displs || side->pointers || r == engine->rank;

        lengths[r] = side->counts ? side->counts[r] : count;
        TT_TRY(tt_check_count(lengths[r], size, (tutti_type_t)uneven->call.type));
        TT_TRY(add_block(uneven, buffer, side->pointers ? side->pointers[r] : side->base,
                         side->displs ? side->displs[r] : 0, held ? lengths[r] : 0, &blocks[r]));
        operation->count = tt_max(operation->count, lengths[r]);
    }
    operation->layouts[buffer] = (tt_layout_t){.blocks = blocks, .lengths = lengths};
    return TUTTI_OK;
}

static int by_beginning(const void *a, const void *b)
{
    uintptr_t first = ((const range_t *)a)->begin;
    uintptr_t second = ((const range_t *)b)->begin;

    return (first > second) - (first < second);
}

/* Ranges that are only read may overlap each other. */
static tutti_status_t check_overlaps(uneven_t *uneven)
{
    uintptr_t read_end = 0;
    uintptr_t written_end = 0;

    qsort(uneven->ranges, uneven->range_count, sizeof(range_t), by_beginning);
    for (const range_t *range = uneven->ranges; range < uneven->ranges + uneven->range_count;
         range++) {
        uintptr_t *end = range->written ? &written_end : &read_end;

        if (range->written && range->begin < written_end)
            return tt_fail(TUTTI_ERR_INVALID, "two ranges of recv overlap at %#zx", range->begin);
        if (range->begin < (range->written ? read_end : written_end))
            return tt_fail(TUTTI_ERR_INVALID,
                           "send and recv overlap at %#zx; this call is out of place only",
                           range->begin);
        *end = tt_max(*end, range->end);
    }
    return TUTTI_OK;
}

typedef struct {
    tutti_collective_t collective;
    side_t send, recv;
    size_t count;
    tutti_type_t type;
    tutti_op_t op;
    int root;
    const char *missing; /* the name of an array that is NULL */
} arguments_t;

/* The links compare the other counts of an alltoallv. */
static tutti_status_t check_own_block(int rank, const arguments_t *call)
{
    if (call->send.counts[rank] == call->recv.counts[rank])
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "rank %d sends itself %zu elements, but receives %zu", rank,
                   call->send.counts[rank], call->recv.counts[rank]);
}

static tutti_status_t describe(const tutti_comm_t *comm, const arguments_t *call, uneven_t *uneven,
                               tt_plan_key_t *key)
{
    const tt_engine_t *engine = &comm->engine;
    tt_collective_t *collective = &uneven->collective;
    bool is_scatter = call->collective == TUTTI_SCATTER;

    TT_TRY(tt_check_call(comm, call->collective, call->type, call->op, call->root, &uneven->call));
    if (call->missing)
        return tt_check_given(call->missing, NULL);
    key->in_place =
        is_scatter && call->count && call->send.pointers[engine->rank] == call->recv.base;
    TT_TRY(add_side(engine, uneven, TT_INPUT, &call->send, call->count));
    TT_TRY(add_side(engine, uneven, TT_OUTPUT, &call->recv, call->count));
    /* In place, recv is the root's own source, and is not written. */
    uneven->range_count -= key->in_place;
    TT_TRY(check_overlaps(uneven));
    if (call->collective == TUTTI_ALLTOALLV)
        return check_own_block(engine->rank, call);
    key->count = collective->operation.count;
    uneven->call.count = call->count;
    for (int r = 0; !is_scatter && r < engine->size; r++) {
        uneven->call.count += call->send.counts[r];
        uneven->call.detail = tt_mix(uneven->call.detail + 1, call->send.counts[r]);
    }
    return TUTTI_OK;
}

static tutti_status_t run(tutti_comm_t *comm, const arguments_t *call, tutti_request_t **handle)
{
    tt_plan_key_t key = {0};

    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    uneven_t *uneven = calloc(1, sizeof *uneven + (size_t)comm->engine.size * BYTES_PER_RANK);
    tutti_status_t status = uneven ? describe(comm, call, uneven, &key) : tt_no_memory("a request");
    if (status != TUTTI_OK) {
        free(uneven);
        return tt_refuse(comm, call->collective, status);
    }
    status = tt_launch(comm, &uneven->call, &key, &uneven->collective, handle);
    if (!handle)
        free(uneven);
    return status;
}

#define MISSING(a, b) (!(a) ? #a : !(b) ? #b : NULL)

tutti_status_t tutti_allgatherv(tutti_comm_t *comm, const void *send, void *recv,
                                const size_t *counts, const size_t *displs, tutti_type_t type,
                                tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_ALLGATHERV,
                        .send = {.base = send, .counts = counts},
                        .recv = {.base = recv, .counts = counts, .displs = displs},
                        .type = type,
                        .missing = MISSING(counts, displs)};

    return run(comm, &call, request);
}

tutti_status_t tutti_reduce_scatterv(tutti_comm_t *comm, const void *send, const size_t *counts,
                                     const size_t *displs, void *recv, tutti_type_t type,
                                     tutti_op_t op, tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_REDUCE_SCATTERV,
                        .send = {.base = send, .counts = counts, .displs = displs},
                        .recv = {.base = recv, .counts = counts},
                        .type = type,
                        .op = op,
                        .missing = MISSING(counts, displs)};

    return run(comm, &call, request);
}

tutti_status_t tutti_alltoallv(tutti_comm_t *comm, const void *send, const size_t *send_counts,
                               const size_t *send_displs, void *recv, const size_t *recv_counts,
                               const size_t *recv_displs, tutti_type_t type,
                               tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_ALLTOALLV,
                        .send = {.base = send, .counts = send_counts, .displs = send_displs},
                        .recv = {.base = recv, .counts = recv_counts, .displs = recv_displs},
                        .type = type,
                        .missing = MISSING(send_counts, send_displs)};

    if (!call.missing)
        call.missing = MISSING(recv_counts, recv_displs);
    return run(comm, &call, request);
}

tutti_status_t tutti_scatter_buffers(tutti_comm_t *comm, const void *const *send, void *recv,
                                     size_t count, tutti_type_t type, int root,
                                     tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_SCATTER,
                        .send = {.pointers = send},
                        .recv = {.base = recv},
                        .count = count,
                        .type = type,
                        .root = root,
                        .missing = send ? NULL : "send"};

    if (tutti_comm_rank(comm) != root || !count)
        return tutti_scatter(comm, NULL, recv, count, type, root, request);
    return run(comm, &call, request);
}
