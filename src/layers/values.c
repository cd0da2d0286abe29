/* The calls behind the expressions of <tutti/values.h>. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "layers/common.h"

/* How a value travels. */
typedef struct {
    size_t count;
    tutti_type_t type;
} shape_t;

static _Thread_local tutti_status_t unreported;

tutti_status_t tutti_value_status(void)
{
    tutti_status_t status = unreported;

    unreported = TUTTI_OK;
    return status;
}

static shape_t shape_of(size_t bytes, tutti_value_kind_t kind)
{
    static const tutti_type_t types[][sizeof(int64_t) + 1] = {
        [TUTTI_VALUE_BOOL] = {[1] = TUTTI_UINT8},
        [TUTTI_VALUE_SIGNED] =
            {[1] = TUTTI_INT8, TUTTI_INT16, [4] = TUTTI_INT32, [8] = TUTTI_INT64},
        [TUTTI_VALUE_UNSIGNED] =
            {[1] = TUTTI_UINT8, TUTTI_UINT16, [4] = TUTTI_UINT32, [8] = TUTTI_UINT64},
        [TUTTI_VALUE_FLOAT] = {[4] = TUTTI_FLOAT32, [8] = TUTTI_FLOAT64}};

    if (kind != TUTTI_VALUE_BYTES && (size_t)kind < TT_COUNT(types) && bytes < TT_COUNT(types[0]) &&
        tutti_type_size(types[kind][bytes]) == bytes)
        return (shape_t){1, types[kind][bytes]};
    if (bytes <= TUTTI_MAX_RECORD_BYTES)
        return (shape_t){1, tutti_type_record(bytes)};
    return (shape_t){bytes, TUTTI_UINT8};
}

static void *finish(tutti_status_t status, void *value, size_t bytes, tutti_value_kind_t kind)
{
    if (status == TUTTI_OK)
        return value;
    unreported = status;
    if (!value)
        return NULL;
    memset(value, 0, bytes);
    if (kind == TUTTI_VALUE_FLOAT && bytes == sizeof(float))
        *(float *)value = NAN;
    else if (kind == TUTTI_VALUE_FLOAT && bytes == sizeof(double))
        *(double *)value = NAN;
    else if (kind == TUTTI_VALUE_FLOAT && bytes == sizeof(long double))
        *(long double *)value = NAN;
    return value;
}

/* Allocates an item for each rank. Without memory, it refuses the collective that would follow. */
static tutti_status_t allocate_for_ranks(tutti_comm_t *comm, size_t bytes, void **items)
{
    TT_TRY(tt_need(comm));
    *items = calloc((size_t)tutti_comm_size(comm), bytes);
    return *items ? TUTTI_OK : tt_comm_refuse(comm, tt_no_memory("a value from each rank"));
}

static long double combine_long_doubles(long double left, long double right, tutti_op_t op)
{
    bool right_is_less = right < left || (right == left && signbit(right));

    switch (op) {
    case TUTTI_PROD:
        return left * right;
    case TUTTI_MIN:
        return isnan(right) || right_is_less ? right : left;
    case TUTTI_MAX:
        return isnan(left) || right_is_less ? left : right;
    case TUTTI_LAND:
        return left != 0 && right != 0;
    case TUTTI_LOR:
        return left != 0 || right != 0;
    case TUTTI_LXOR:
        return (left != 0) != (right != 0);
    default:
        return left + right;
    }
}

/* No kernel takes long double, so each rank gathers the values and combines the first `count`. */
static tutti_status_t reduce_long_doubles(tutti_comm_t *comm, long double *value, tutti_op_t op,
                                          int root, int count)
{
    /* This checks op and root. Its count of 0 makes it a mismatch if another rank has a double. */
    TT_TRY(root == TUTTI_ALL_RANKS
               ? tutti_allreduce(comm, NULL, NULL, 0, TUTTI_FLOAT64, op, NULL)
               : tutti_reduce(comm, NULL, NULL, 0, TUTTI_FLOAT64, op, root, NULL));

    void *items;
    TT_TRY(allocate_for_ranks(comm, sizeof *value, &items));

    const long double *all = items;
    tutti_status_t status = tutti_allgather(comm, value, items, sizeof *value, TUTTI_UINT8, NULL);
    if (status == TUTTI_OK) {
        *value = op == TUTTI_LAND || op == TUTTI_LOR || op == TUTTI_LXOR ? all[0] != 0 : all[0];
        for (int r = 1; r < count; r++)
            *value = combine_long_doubles(*value, all[r], op);
        if (op == TUTTI_AVG)
            *value /= count;
    }
    free(items);
    return status;
}

static tutti_status_t reduce(tutti_comm_t *comm, void *value, size_t bytes, tutti_value_kind_t kind,
                             tutti_op_t op, int root, bool prefix)
{
    shape_t shape = shape_of(bytes, kind);

    TT_TRY(tt_need(comm));
    if (shape.count != 1)
        return tt_comm_refuse(comm,
                              tt_fail(TUTTI_ERR_INVALID,
                                      "a value of %zu bytes cannot be reduced; at most %d can",
                                      bytes, TUTTI_MAX_RECORD_BYTES));
    if (value && kind == TUTTI_VALUE_FLOAT && bytes > sizeof(double) &&
        bytes == sizeof(long double) && op < TUTTI_FIRST_USER_OP)
        return reduce_long_doubles(comm, value, op, root,
                                   prefix ? tutti_comm_rank(comm) + 1 : tutti_comm_size(comm));
    if (kind == TUTTI_VALUE_BOOL && op == TUTTI_SUM)
        op = TUTTI_LOR; /* as in C, where true + true is stored as true */
    if (prefix)
        return tutti_scan(comm, value, value, 1, shape.type, op, NULL);
    if (root == TUTTI_ALL_RANKS)
        return tutti_allreduce(comm, value, value, 1, shape.type, op, NULL);
    return tutti_reduce(comm, value, value, 1, shape.type, op, root, NULL);
}

void *tutti_value_reduce_at(tutti_comm_t *comm, void *value, size_t bytes, tutti_value_kind_t kind,
                            tutti_op_t op, int root)
{
    return finish(reduce(comm, value, bytes, kind, op, root, false), value, bytes, kind);
}

void *tutti_value_prefix_reduce_at(tutti_comm_t *comm, void *value, size_t bytes,
                                   tutti_value_kind_t kind, tutti_op_t op)
{
    return finish(reduce(comm, value, bytes, kind, op, TUTTI_ALL_RANKS, true), value, bytes, kind);
}

void *tutti_value_broadcast_at(tutti_comm_t *comm, void *value, size_t bytes,
                               tutti_value_kind_t kind, int root)
{
    shape_t shape = shape_of(bytes, kind);

    return finish(tutti_broadcast(comm, value, value, shape.count, shape.type, root, NULL), value,
                  bytes, kind);
}

void *tutti_value_scatter_at(tutti_comm_t *comm, void *value, size_t bytes, tutti_value_kind_t kind,
                             const void *array, int root)
{
    shape_t shape = shape_of(bytes, kind);

    return finish(tutti_scatter(comm, array, value, shape.count, shape.type, root, NULL), value,
                  bytes, kind);
}

static tutti_status_t gather(tutti_comm_t *comm, const void *value, size_t bytes, shape_t shape,
                             void *array, int root)
{
    void *discarded = NULL;

    if (!array && (root == TUTTI_ALL_RANKS || root == tutti_comm_rank(comm))) {
        TT_TRY(allocate_for_ranks(comm, bytes, &discarded));
        array = discarded;
    }

    tutti_status_t status =
        root == TUTTI_ALL_RANKS
            ? tutti_allgather(comm, value, array, shape.count, shape.type, NULL)
            : tutti_gather(comm, value, array, shape.count, shape.type, root, NULL);
    free(discarded);
    return status;
}

void *tutti_value_gather_at(tutti_comm_t *comm, const void *value, size_t bytes,
                            tutti_value_kind_t kind, void *array, int root)
{
    tutti_status_t status = gather(comm, value, bytes, shape_of(bytes, kind), array, root);

    return status == TUTTI_OK ? array : finish(status, NULL, bytes, kind);
}

/* Every rank learns all destinations, so that each refuses what is no permutation. */
static tutti_status_t permute(tutti_comm_t *comm, void *value, size_t bytes, shape_t shape,
                              int destination)
{
    TT_TRY(tt_need(comm));

    int *destinations = malloc((size_t)tutti_comm_size(comm) * sizeof(int));
    void *received = malloc(bytes);
    tutti_status_t status =
        destinations && received
            ? tutti_allgather(comm, &destination, destinations, 1, TUTTI_INT32, NULL)
            : tt_comm_refuse(comm, tt_no_memory("a permutation"));

    if (status == TUTTI_OK)
        status = tutti_permute(comm, value, received, shape.count, shape.type, destinations, NULL);
    if (status == TUTTI_OK && received)
        memcpy(value, received, bytes);
    free(destinations);
    free(received);
    return status;
}

void *tutti_value_permute_at(tutti_comm_t *comm, void *value, size_t bytes, tutti_value_kind_t kind,
                             int destination)
{
    return finish(permute(comm, value, bytes, shape_of(bytes, kind), destination), value, bytes,
                  kind);
}
