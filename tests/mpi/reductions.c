/* Every predefined type with every operator that takes it, and user operators. */
#include <complex.h>
#include <stddef.h>
#include <stdint.h>

#include "conformance.h"

typedef enum { REDUCE, ALLREDUCE, SCATTER_BLOCK, SCATTER, SCAN, EXSCAN, REDUCTION_COUNT } kind_t;

typedef struct {
    const char *name;
    MPI_Datatype type;
    const MPI_Op *ops; /* ends in MPI_OP_NULL */
    size_t bytes;
    void (*store)(void *element, int value);
    bool (*equal)(const void *by_mpi, const void *by_layer);
    const MPI_Datatype *for_mpi; /* if not NULL, what the PMPI_ call gets in place of `type` */
} type_t;

#define ELEMENT(name, c_type, set, same)                                                           \
    static void store_##name(void *element, int value)                                             \
    {                                                                                              \
        c_type x;                                                                                  \
        memcpy(&x, element, sizeof x);                                                             \
        set;                                                                                       \
        memcpy(element, &x, sizeof x);                                                             \
    }                                                                                              \
    static bool equal_##name(const void *a, const void *b)                                         \
    {                                                                                              \
        c_type x, y;                                                                               \
        memcpy(&x, a, sizeof x);                                                                   \
        memcpy(&y, b, sizeof y);                                                                   \
        return same;                                                                               \
    }                                                                                              \
    enum { BYTES_##name = sizeof(c_type) };

#define NUMBER(name, c_type) ELEMENT(name, c_type, x = (c_type)value, x == y)
#define COMPLEX(name, c_type) ELEMENT(name, c_type, x = (c_type)(value + rank * I), x == y)
#define PAIR(name, first_t, second_t)                                                              \
    typedef struct {                                                                               \
        first_t first;                                                                             \
        second_t second;                                                                           \
    } name##_t;                                                                                    \
    ELEMENT(name, name##_t, (x.first = (first_t)value, x.second = (second_t)(9 - rank)),           \
            x.first == y.first && x.second == y.second)

/* clang-format off */
NUMBER(i8, int8_t) NUMBER(i16, int16_t) NUMBER(i32, int32_t) NUMBER(i64, int64_t)
NUMBER(bool8, bool) ELEMENT(bool32, int32_t, x = value != 0, x == y)
NUMBER(f32, float) NUMBER(f64, double) NUMBER(f80, long double)
COMPLEX(c32, float complex) COMPLEX(c64, double complex) COMPLEX(c80, long double complex)
PAIR(two_ints, int, int) PAIR(short_int, short, int) PAIR(long_int, long, int)
PAIR(float_int, float, int) PAIR(double_int, double, int) PAIR(long_double_int, long double, int)
PAIR(two_floats, float, float) PAIR(two_doubles, double, double)

#define OPS(...) ((const MPI_Op[]){__VA_ARGS__, MPI_OP_NULL})
#define TYPE(mpi, name, ops) {#mpi, mpi, ops, BYTES_##name, store_##name, equal_##name, NULL}
    /* clang-format on */

    typedef struct {
    kind_t kind;
    int count;
    bool in_place;
    size_t offset; /* of the buffers, from an aligned address */
} case_t;

/* Returns how many elements this rank gets. */
static int call(const case_t *c, const void *in, void *out, MPI_Datatype type, MPI_Op op,
                bool by_layer)
{
    int root = c->count % size;
    int counts[MOST_RANKS];

    for (int r = 0; r < size; r++)
        counts[r] = r == 1 ? 0 : c->count / (r + 1);
    if (c->in_place && (c->kind != REDUCE || rank == root))
        in = MPI_IN_PLACE;
    switch (c->kind) {
    case REDUCE:
        EITHER(Reduce, in, rank == root ? out : NULL, c->count, type, op, root, WORLD);
        return rank == root ? c->count : 0;
    case ALLREDUCE:
        EITHER(Allreduce, in, out, c->count, type, op, WORLD);
        return c->count;
    case SCATTER_BLOCK:
        EITHER(Reduce_scatter_block, in, out, c->count, type, op, WORLD);
        return c->count;
    case SCATTER:
        EITHER(Reduce_scatter, in, out, counts, type, op, WORLD);
        return counts[rank];
    case SCAN:
        EITHER(Scan, in, out, c->count, type, op, WORLD);
        return c->count;
    default:
        EITHER(Exscan, in, out, c->count, type, op, WORLD);
        return rank ? c->count : 0;
    }
}

/* Small values keep every result exact. An operand alone comes out of Tutti's logical operators as
 * 0 or 1, and out of MPI's as it is, so those get no other. */
static int input(size_t index, MPI_Op op)
{
    int value = (int)((index * 7 + (size_t)rank * (index + 3)) % 4);

    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        return value != 0;
    return op == MPI_PROD ? value : value - 1;
}

static void compare(const case_t *c, const type_t *type, MPI_Op op)
{
    size_t elements = (size_t)c->count * (size_t)size + 1;
    size_t bytes = elements * type->bytes + 16;
    char *memory = calloc(4, bytes);
    char *results[2];
    int count = 0;

    CHECK(memory);
    for (int by_layer = 0; by_layer < 2; by_layer++) {
        char *in = memory + 2 * bytes * (size_t)by_layer + (by_layer ? c->offset : 0);
        char *out = results[by_layer] = in + bytes;
        case_t theirs = *c;

        for (size_t i = 0; i < elements; i++) {
            type->store(in + i * type->bytes, input(i, op));
            type->store(out + i * type->bytes, c->in_place ? input(i, op) : 1);
        }
        theirs.in_place = false;
        count = call(by_layer ? c : &theirs, in, out,
                     by_layer || !type->for_mpi ? type->type : *type->for_mpi, op, by_layer);
    }
    for (size_t i = 0; i < (c->in_place || c->kind == EXSCAN ? (size_t)count : elements); i++)
        CHECK_THAT(type->equal(results[0] + i * type->bytes, results[1] + i * type->bytes),
                   "reduction %d of %d %s, in place %d: element %zu", c->kind, c->count, type->name,
                   c->in_place, i);
    free(memory);
}

static void compare_every_kind(const type_t *type, MPI_Op op, int count)
{
    for (int i = 0; i < 2 * REDUCTION_COUNT; i++)
        compare(&(case_t){(kind_t)(i / 2), count, i % 2, 0}, type, op);
}

static void keep_what_follows_a_pair(void)
{
    struct {
        double value;
        int location;
        int other;
    } in = {-rank, rank, 1}, out = {0, 0, 2};

    SERVED(MPI_Allreduce(&in, &out, 1, MPI_DOUBLE_INT, MPI_MINLOC, WORLD));
    CHECK(out.value == 1 - size && out.location == size - 1 && out.other == 2);
}

void test_reductions(void)
{
    const MPI_Op *c_integer = OPS(MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR,
                                  MPI_BAND, MPI_BOR, MPI_BXOR);
    const MPI_Op *integer = OPS(MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR);
    /* Some MPIs compare unsigned types as signed. */
    const MPI_Op *unordered = OPS(MPI_SUM, MPI_PROD, MPI_LAND, MPI_LXOR, MPI_BAND, MPI_BOR);
    const MPI_Op *real = OPS(MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX);
    const MPI_Op *logical = OPS(MPI_LAND, MPI_LOR, MPI_LXOR);
    const MPI_Op *arithmetic = OPS(MPI_SUM, MPI_PROD);
    const MPI_Op *locating = OPS(MPI_MINLOC, MPI_MAXLOC);
    /* clang-format off */
    const type_t types[] = {
        TYPE(MPI_DOUBLE, f64, real), TYPE(MPI_DOUBLE_INT, double_int, locating),
        TYPE(MPI_LONG_DOUBLE, f80, real), TYPE(MPI_FLOAT, f32, real), TYPE(MPI_REAL, f32, real),
        TYPE(MPI_DOUBLE_PRECISION, f64, real), TYPE(MPI_REAL4, f32, real),
        TYPE(MPI_REAL8, f64, real), TYPE(MPI_SIGNED_CHAR, i8, c_integer),
        TYPE(MPI_SHORT, i16, c_integer), TYPE(MPI_INT, i32, c_integer),
        TYPE(MPI_LONG, i64, c_integer), TYPE(MPI_LONG_LONG, i64, integer),
        TYPE(MPI_INT8_T, i8, real), TYPE(MPI_INT16_T, i16, real), TYPE(MPI_INT32_T, i32, real),
        TYPE(MPI_INT64_T, i64, real), TYPE(MPI_UNSIGNED_CHAR, i8, unordered),
        TYPE(MPI_UNSIGNED_SHORT, i16, unordered), TYPE(MPI_UNSIGNED, i32, unordered),
        TYPE(MPI_UNSIGNED_LONG, i64, unordered), TYPE(MPI_UNSIGNED_LONG_LONG, i64, arithmetic),
        TYPE(MPI_UINT8_T, i8, arithmetic), TYPE(MPI_UINT16_T, i16, arithmetic),
        TYPE(MPI_UINT32_T, i32, arithmetic), TYPE(MPI_UINT64_T, i64, arithmetic),
        TYPE(MPI_INTEGER, i32, integer), TYPE(MPI_INTEGER1, i8, real),
        TYPE(MPI_INTEGER2, i16, real), TYPE(MPI_INTEGER4, i32, real), TYPE(MPI_INTEGER8, i64, real),
        TYPE(MPI_AINT, i64, real), TYPE(MPI_OFFSET, i64, arithmetic), TYPE(MPI_COUNT, i64, real),
        TYPE(MPI_BYTE, i8, OPS(MPI_BAND, MPI_BOR, MPI_BXOR)), TYPE(MPI_C_BOOL, bool8, logical),
        TYPE(MPI_CXX_BOOL, bool8, logical), TYPE(MPI_LOGICAL, bool32, logical),
        TYPE(MPI_C_FLOAT_COMPLEX, c32, arithmetic), TYPE(MPI_C_DOUBLE_COMPLEX, c64, arithmetic),
        TYPE(MPI_C_LONG_DOUBLE_COMPLEX, c80, arithmetic), TYPE(MPI_COMPLEX, c32, arithmetic),
        TYPE(MPI_DOUBLE_COMPLEX, c64, arithmetic), TYPE(MPI_CXX_DOUBLE_COMPLEX, c64, arithmetic),
        TYPE(MPI_2INT, two_ints, locating), TYPE(MPI_2INTEGER, two_ints, locating),
        TYPE(MPI_SHORT_INT, short_int, locating), TYPE(MPI_LONG_INT, long_int, locating),
        TYPE(MPI_FLOAT_INT, float_int, locating), TYPE(MPI_2REAL, two_floats, locating),
        TYPE(MPI_LONG_DOUBLE_INT, long_double_int, locating),
        TYPE(MPI_2DOUBLE_PRECISION, two_doubles, locating)};
    /* clang-format on */
    int turn = 0;

    for (const type_t *type = types; type < types + COUNT_OF(types); type++)
        for (const MPI_Op *op = type->ops; *op != MPI_OP_NULL; op++, turn++)
            compare(&(case_t){(kind_t)(turn % REDUCTION_COUNT), 9 + turn % 5, turn % 7 < 3, 0},
                    type, *op);
    /* One type that Tutti has, one that it pads, and one that it lacks. */
    for (int i = 0; i < 3; i++)
        compare_every_kind(&types[i], types[i].ops[0], 5000);
    compare_every_kind(&types[0], MPI_SUM, 0);
    /* In a Fortran common block, a double need not be aligned. */
    for (kind_t kind = 0; kind < REDUCTION_COUNT; kind++)
        compare(&(case_t){kind, 100, kind % 2, rank % 2 ? 4 : 0}, &types[0], MPI_SUM);
    keep_what_follows_a_pair();
}

/* Apart from the rest, since MPICH 4.0 gets this wrong, and --verify says so. */
void test_unsigned_order(void)
{
    unsigned long large = rank ? 1 : -1UL;

    SERVED(MPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_UNSIGNED_LONG, MPI_MAX, WORLD));
    CHECK(large == -1UL);
}

/* The map x -> factor * x + term. The datatype leaves out `own`, and so has holes at both ends. */
typedef struct {
    int own;
    unsigned factor;
    unsigned term;
    int own_too;
} map_t;

static void store_map(void *element, int value)
{
    *(map_t *)element = (map_t){rank, (unsigned)(2 * value + 3), (unsigned)(value + rank), -rank};
}

static bool equal_maps(const void *by_mpi, const void *by_layer)
{
    const map_t *a = by_mpi;
    const map_t *b = by_layer;

    return a->factor == b->factor && a->term == b->term && b->own == rank && b->own_too == -rank;
}

static void compose(void *first, void *then, int *count, MPI_Datatype *type)
{
    const map_t *a = first;
    map_t *b = then;

    (void)type;
    for (int i = 0; i < *count; i++) {
        b[i].term += b[i].factor * a[i].term;
        b[i].factor *= a[i].factor;
    }
}

static void add_integers(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    int bytes;

    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < (size_t)*count * (size_t)bytes / sizeof(int); i++)
        ((int *)in_out)[i] += ((const int *)in)[i];
}

void test_user_operators(void)
{
    enum { HUGE = 1025 };
    type_t maps = {"maps", .bytes = sizeof(map_t), .store = store_map, .equal = equal_maps};
    type_t integers = TYPE(MPI_INT, i32, NULL);
    MPI_Datatype fields;
    MPI_Datatype whole;
    MPI_Datatype huge;
    MPI_Op op;
    int sums[HUGE] = {[HUGE - 1] = 1};

    MPI_Type_create_hindexed(1, (int[]){2}, (MPI_Aint[]){offsetof(map_t, factor)}, MPI_UNSIGNED,
                             &fields);
    MPI_Type_create_resized(fields, 0, sizeof(map_t), &maps.type);
    MPI_Type_commit(&maps.type);
    /* MPICH 4.0 overruns its own scratch with a type that begins with a hole. */
    MPI_Type_contiguous(4, MPI_UNSIGNED, &whole);
    MPI_Type_commit(&whole);
    maps.for_mpi = &whole;
    MPI_Op_create(compose, false, &op);
    compare_every_kind(&maps, op, 3);
    compare_every_kind(&maps, op, 2000);
    MPI_Op_free(&op);

    MPI_Op_create(add_integers, true, &op);
    compare_every_kind(&integers, op, 5000);
    MPI_Type_contiguous(HUGE, MPI_INT, &huge);
    MPI_Type_commit(&huge);
    LEFT(MPI_Allreduce(MPI_IN_PLACE, sums, 1, huge, op, WORLD));
    CHECK(sums[HUGE - 1] == size);
    MPI_Op_free(&op);
    MPI_Type_free(&huge);
    MPI_Type_free(&maps.type);
    MPI_Type_free(&whole);
    MPI_Type_free(&fields);
}

/* For --verify: large terms that cancel, so that the order of a sum changes most of its digits. */
void test_rounding(void)
{
    enum { COUNT = 4096 };
    static float in[COUNT], out[COUNT];

    for (int i = 0; i < COUNT; i++)
        in[i] = (const float[]){1e7F, -1e7F, 0.3F}[(i + rank) % 3] + (float)i / 7;
    SERVED(MPI_Allreduce(in, out, COUNT, MPI_FLOAT, MPI_SUM, WORLD));
    SERVED(MPI_Allreduce(in, out, COUNT, MPI_FLOAT, MPI_PROD, WORLD));
    SERVED(MPI_Reduce(in, out, COUNT / 2, MPI_COMPLEX, MPI_SUM, 1, WORLD));
    SERVED(MPI_Scan(in, out, COUNT, MPI_FLOAT, MPI_SUM, WORLD));
}
