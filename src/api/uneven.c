/* The collectives whose blocks each have their own place or length. */
#include "api/uneven.h"

#include "api/launch.h"

/* One buffer as the caller describes it. */
typedef struct {
    enum { OWN_BLOCK, ALL_BLOCKS, UNUSED } holds;
    const void *base;
    const size_t *counts; /* if NULL, every block has the call's count */
    const size_t *displs; /* if NULL, and without pointers, the blocks follow each other */
    const void *const *pointers;
} side_t;

typedef struct {
    tutti_collective_t collective;
    side_t send, recv;
    size_t count;
    tutti_type_t type;
    tutti_op_t op;
    int root;
    const char *missing; /* the name of an array that is NULL */
} arguments_t;

typedef struct {
    uintptr_t begin, end;
    bool written;
} range_t;

/* The request, and the copies of the caller's arrays. On the heap they lie behind it. */
typedef struct {
    tt_collective_t collective;
    tt_call_t call;
    /* Each has an entry for each rank of the input, and then of the output. */
    range_t *ranges;
    char **blocks;
    size_t *lengths;
} uneven_t;

#define BYTES_PER_RANK (2 * (sizeof(range_t) + sizeof(char *) + sizeof(size_t)))
/* A blocking call on this many ranks keeps them on the stack. */
#define RANKS_ON_STACK 64

static const char *const buffer_names[] = {[TT_INPUT] = "send", [TT_OUTPUT] = "recv"};

static char **blocks_of(const uneven_t *uneven, size_t size, tt_buffer_t buffer)
{
    return uneven->blocks + size * buffer;
}

static size_t *lengths_of(const uneven_t *uneven, size_t size, tt_buffer_t buffer)
{
    return uneven->lengths + size * buffer;
}

/* Behind the tables come `more` bytes, at *rest. */
static uneven_t *allocate(size_t size, size_t more, char **rest)
{
    size_t bytes = tt_round_up(sizeof(uneven_t) + size * BYTES_PER_RANK, _Alignof(max_align_t));
    uneven_t *uneven = malloc(bytes + more);

    if (!uneven)
        return NULL;
    uneven->ranges = (range_t *)(uneven + 1);
    uneven->blocks = (char **)(uneven->ranges + 2 * size);
    uneven->lengths = (size_t *)(uneven->blocks + 2 * size);
    *rest = (char *)uneven + bytes;
    return uneven;
}

static tutti_status_t check_displacement(size_t displ, size_t unit)
{
    size_t bytes;

    if (TT_LIKELY(!__builtin_mul_overflow(displ, unit, &bytes) && bytes <= TT_MAX_BYTES))
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID,
                   "displacement %zu is too large; a buffer holds at most 2^60 bytes", displ);
}

/* A block that is empty, or that this rank does not hold, is NULL. Checking the longest block and
 * the farthest one covers them all. */
TT_INLINE tutti_status_t add_side(const tt_engine_t *engine, const arguments_t *call,
                                  uneven_t *uneven, tt_buffer_t buffer)
{
    const side_t side = buffer == TT_INPUT ? call->send : call->recv;
    size_t size = (size_t)engine->size;
    size_t rank = (size_t)engine->rank;
    size_t unit = tt_type_size(call->type);
    size_t count = side.holds == UNUSED ? 0 : call->count;
    char **blocks = blocks_of(uneven, size, buffer);
    size_t *lengths = lengths_of(uneven, size, buffer);
    size_t longest = 0, longest_held = 0, farthest = 0;

    for (size_t r = 0; r < size; r++) {
        size_t length = side.counts && side.holds != UNUSED ? side.counts[r] : count;

        lengths[r] = length;
        blocks[r] = NULL;
        longest = tt_max(longest, length);
        if (!length || (side.holds == OWN_BLOCK && r != rank))
            continue;
        if (TT_UNLIKELY(side.pointers)) {
            TT_TRY(tt_check_array(buffer_names[buffer], side.pointers[r], length, call->type));
            blocks[r] = (char *)side.pointers[r];
            continue;
        }

        size_t displ = side.displs ? side.displs[r] : side.holds == ALL_BLOCKS ? r * count : 0;
        blocks[r] = (char *)((uintptr_t)side.base + displ * unit);
        longest_held = tt_max(longest_held, length);
        farthest = tt_max(farthest, displ);
    }
    uneven->collective.operation.count = tt_max(uneven->collective.operation.count, longest);
    TT_TRY(tt_check_count(longest, size, call->type));
    TT_TRY(tt_check_buffer(buffer_names[buffer], side.base, longest_held * unit, call->type));
    return check_displacement(farthest, unit);
}

static bool is_alltoall(tutti_collective_t collective)
{
    return collective == TUTTI_ALLTOALL || collective == TUTTI_ALLTOALLV;
}

/* In place, this rank's block is the same memory on both sides; in an alltoall, every block is. */
static bool is_in_place(const tt_engine_t *engine, const arguments_t *call, uneven_t *uneven)
{
    size_t size = (size_t)engine->size;
    char **in = blocks_of(uneven, size, TT_INPUT);
    char **out = blocks_of(uneven, size, TT_OUTPUT);

    if (!is_alltoall(call->collective))
        return in[engine->rank] && in[engine->rank] == out[engine->rank];
    return memcmp(in, out, size * sizeof *in) == 0 &&
           memcmp(uneven->lengths, uneven->lengths + size, size * sizeof(size_t)) == 0;
}

static int by_beginning(const void *a, const void *b)
{
    uintptr_t first = ((const range_t *)a)->begin;
    uintptr_t second = ((const range_t *)b)->begin;

    return (first > second) - (first < second);
}

/* A block that is in place counts once: as read in a scatter, and otherwise as written. */
static size_t list_ranges(size_t size, const arguments_t *call, uneven_t *uneven, bool in_place)
{
    bool is_scatter = call->collective == TUTTI_SCATTER || call->collective == TUTTI_SCATTERV;
    size_t unit = tt_type_size(call->type);
    size_t count = 0;

    for (tt_buffer_t buffer = TT_INPUT; buffer <= TT_OUTPUT; buffer++) {
        char **blocks = blocks_of(uneven, size, buffer);
        char **others = blocks_of(uneven, size, buffer == TT_INPUT ? TT_OUTPUT : TT_INPUT);
        bool may_skip = in_place && (buffer == TT_OUTPUT) == is_scatter;

        for (size_t r = 0; r < size; r++) {
            size_t bytes = lengths_of(uneven, size, buffer)[r] * unit;

            if (blocks[r] && !(may_skip && blocks[r] == others[r]))
                uneven->ranges[count++] = (range_t){
                    (uintptr_t)blocks[r], (uintptr_t)blocks[r] + bytes, buffer == TT_OUTPUT};
        }
    }
    return count;
}

/* Returns the index from which the ranges rise, going round. The blocks of each buffer usually come
 * in order, and then need no sorting. */
static size_t find_first(range_t *ranges, size_t count)
{
    size_t first = 0;
    size_t descents = 0;

    for (size_t i = 0; i < count; i++) {
        if (ranges[i].begin < ranges[i ? i - 1 : count - 1].begin) {
            first = i;
            descents++;
        }
    }
    if (descents <= 1)
        return first;
    qsort(ranges, count, sizeof(range_t), by_beginning);
    return 0;
}

/* Ranges that are only read may overlap each other. */
static tutti_status_t check_overlaps(range_t *ranges, size_t count)
{
    uintptr_t read_end = 0;
    uintptr_t written_end = 0;

    for (size_t left = count, i = find_first(ranges, count); left--;
         i = i + 1 < count ? i + 1 : 0) {
        const range_t *range = &ranges[i];
        uintptr_t *end = range->written ? &written_end : &read_end;

        if (range->written && range->begin < written_end)
            return tt_fail(TUTTI_ERR_INVALID, "two ranges of recv overlap at %#zx", range->begin);
        if (range->begin < (range->written ? read_end : written_end))
            return tt_fail(
                TUTTI_ERR_INVALID,
                "send and recv overlap at %#zx, but not as the call's in-place form does",
                range->begin);
        *end = tt_max(*end, range->end);
    }
    return TUTTI_OK;
}

/* Where counts are private, the links compare those of the other blocks. */
static tutti_status_t check_own_block(const tt_engine_t *engine, const arguments_t *call,
                                      uneven_t *uneven)
{
    size_t sent = lengths_of(uneven, (size_t)engine->size, TT_INPUT)[engine->rank];
    size_t received = lengths_of(uneven, (size_t)engine->size, TT_OUTPUT)[engine->rank];

    if (sent == received || call->send.holds == UNUSED || call->recv.holds == UNUSED)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "rank %d sends itself %zu elements, but receives %zu",
                   engine->rank, sent, received);
}

/* An in-place alltoall sends from a copy. Doing without one would take scratch for every peer, and
 * so shorter slices, also on ranks that are not in place. This makes a new request, which holds the
 * copy. */
static uneven_t *copy_input(size_t size, size_t unit, const uneven_t *uneven)
{
    size_t bytes = 0;
    char *next;

    for (size_t r = 0; r < size; r++)
        bytes += uneven->lengths[r] * unit;

    uneven_t *copy = allocate(size, bytes, &next);
    if (!copy)
        return NULL;
    copy->call = uneven->call;
    copy->collective.operation.count = uneven->collective.operation.count;
    memcpy(copy->blocks, uneven->blocks, 2 * size * sizeof(char *));
    memcpy(copy->lengths, uneven->lengths, 2 * size * sizeof(size_t));
    for (size_t r = 0; r < size; next += copy->lengths[r++] * unit)
        if (copy->blocks[r])
            copy->blocks[r] = memcpy(next, copy->blocks[r], copy->lengths[r] * unit);
    return copy;
}

/* What the ranks must agree on, and what the plan may depend on. */
static void add_counts(size_t size, const arguments_t *call, uneven_t *uneven, tt_plan_key_t *key)
{
    if (tt_collective_has_private_counts(call->collective))
        return;
    key->count = uneven->collective.operation.count;
    uneven->call.count = call->count;
    for (size_t r = 0; call->send.counts && r < size; r++) {
        uneven->call.count += call->send.counts[r];
        uneven->call.detail = tt_mix(uneven->call.detail + 1, call->send.counts[r]);
    }
}

static tutti_status_t describe(const tutti_comm_t *comm, const arguments_t *call, uneven_t *uneven,
                               tt_plan_key_t *key)
{
    const tt_engine_t *engine = &comm->engine;
    size_t size = (size_t)engine->size;

    TT_TRY(tt_check_call(comm, call->collective, call->type, call->op, call->root, &uneven->call));
    if (call->missing)
        return tt_check_given(call->missing, NULL);
    uneven->collective.operation.count = 0;
    TT_TRY(add_side(engine, call, uneven, TT_INPUT));
    TT_TRY(add_side(engine, call, uneven, TT_OUTPUT));
    TT_TRY(check_own_block(engine, call, uneven));

    key->in_place = is_in_place(engine, call, uneven);
    TT_TRY(check_overlaps(uneven->ranges, list_ranges(size, call, uneven, key->in_place)));
    add_counts(size, call, uneven, key);
    return TUTTI_OK;
}

/* With a handle, the request is on the heap, and this takes it over. */
static tutti_status_t launch(tutti_comm_t *comm, tt_plan_key_t *key, uneven_t *uneven,
                             tutti_request_t **handle)
{
    size_t size = (size_t)comm->engine.size;

    for (tt_buffer_t buffer = TT_INPUT; buffer <= TT_OUTPUT; buffer++)
        uneven->collective.operation.layouts[buffer] = (tt_layout_t){
            .blocks = blocks_of(uneven, size, buffer), .lengths = lengths_of(uneven, size, buffer)};
    return tt_launch(comm, &uneven->call, key, &uneven->collective, handle);
}

static tutti_status_t run(tutti_comm_t *comm, const arguments_t *call, tutti_request_t **handle)
{
    range_t ranges[2 * RANKS_ON_STACK];
    char *blocks[2 * RANKS_ON_STACK];
    size_t lengths[2 * RANKS_ON_STACK];
    uneven_t on_stack;
    tt_plan_key_t key = {0};
    char *unused;

    if (handle)
        *handle = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    on_stack.ranges = ranges;
    on_stack.blocks = blocks;
    on_stack.lengths = lengths;

    size_t size = (size_t)comm->engine.size;
    uneven_t *uneven = handle || size > RANKS_ON_STACK ? allocate(size, 0, &unused) : &on_stack;
    tutti_status_t status = uneven ? describe(comm, call, uneven, &key) : tt_no_memory("a request");
    if (status == TUTTI_OK && key.in_place && is_alltoall(call->collective)) {
        uneven_t *copy = copy_input(size, tt_type_size(call->type), uneven);

        if (uneven != &on_stack)
            free(uneven);
        uneven = copy;
        key.in_place = false;
        status = copy ? TUTTI_OK : tt_no_memory("a copy of send");
    }

    bool is_handed_over = status == TUTTI_OK && handle;
    status = status == TUTTI_OK ? launch(comm, &key, uneven, handle)
                                : tt_refuse(comm, call->collective, status);
    if (uneven != &on_stack && !is_handed_over)
        free(uneven);
    return status;
}

#define MISSING(a, b) (!(a) ? #a : !(b) ? #b : NULL)

tutti_status_t tutti_allgatherv(tutti_comm_t *comm, const void *send, void *recv,
                                const size_t *counts, const size_t *displs, tutti_type_t type,
                                tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_ALLGATHERV,
                        .send = {OWN_BLOCK, .base = send, .counts = counts},
                        .recv = {ALL_BLOCKS, recv, counts, displs, NULL},
                        .type = type,
                        .missing = MISSING(counts, displs)};

    return run(comm, &call, request);
}

tutti_status_t tutti_reduce_scatterv(tutti_comm_t *comm, const void *send, const size_t *counts,
                                     const size_t *displs, void *recv, tutti_type_t type,
                                     tutti_op_t op, tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_REDUCE_SCATTERV,
                        .send = {ALL_BLOCKS, send, counts, displs, NULL},
                        .recv = {OWN_BLOCK, .base = recv, .counts = counts},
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
                        .send = {ALL_BLOCKS, send, send_counts, send_displs, NULL},
                        .recv = {ALL_BLOCKS, recv, recv_counts, recv_displs, NULL},
                        .type = type,
                        .missing = MISSING(send_counts, send_displs)};

    if (!call.missing)
        call.missing = MISSING(recv_counts, recv_displs);
    return run(comm, &call, request);
}

tutti_status_t tt_alltoall_in_place(tutti_comm_t *comm, void *buffer, size_t count,
                                    tutti_type_t type, tutti_request_t **request)
{
    side_t both = {ALL_BLOCKS, .base = buffer};
    arguments_t call = {
        .collective = TUTTI_ALLTOALL, .send = both, .recv = both, .count = count, .type = type};

    return run(comm, &call, request);
}

tutti_status_t tutti_gatherv(tutti_comm_t *comm, const void *send, size_t count, void *recv,
                             const size_t *counts, const size_t *displs, tutti_type_t type,
                             int root, tutti_request_t **request)
{
    bool is_root = tutti_comm_rank(comm) == root;
    arguments_t call = {.collective = TUTTI_GATHERV,
                        .send = {OWN_BLOCK, .base = send},
                        .recv = {is_root ? ALL_BLOCKS : UNUSED, recv, counts, displs, NULL},
                        .count = count,
                        .type = type,
                        .root = root,
                        .missing = is_root ? MISSING(counts, displs) : NULL};

    return run(comm, &call, request);
}

tutti_status_t tutti_scatterv(tutti_comm_t *comm, const void *send, const size_t *counts,
                              const size_t *displs, void *recv, size_t count, tutti_type_t type,
                              int root, tutti_request_t **request)
{
    bool is_root = tutti_comm_rank(comm) == root;
    arguments_t call = {.collective = TUTTI_SCATTERV,
                        .send = {is_root ? ALL_BLOCKS : UNUSED, send, counts, displs, NULL},
                        .recv = {OWN_BLOCK, .base = recv},
                        .count = count,
                        .type = type,
                        .root = root,
                        .missing = is_root ? MISSING(counts, displs) : NULL};

    return run(comm, &call, request);
}

tutti_status_t tutti_scatter_buffers(tutti_comm_t *comm, const void *const *send, void *recv,
                                     size_t count, tutti_type_t type, int root,
                                     tutti_request_t **request)
{
    arguments_t call = {.collective = TUTTI_SCATTER,
                        .send = {ALL_BLOCKS, .pointers = send},
                        .recv = {OWN_BLOCK, .base = recv},
                        .count = count,
                        .type = type,
                        .root = root,
                        .missing = send ? NULL : "send"};

    if (tutti_comm_rank(comm) != root || !count)
        return tutti_scatter(comm, NULL, recv, count, type, root, request);
    return run(comm, &call, request);
}
