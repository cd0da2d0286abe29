#include "mpi/layer/datatype.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

datatype_t predefined_types[1 << PREDEFINED_BITS];

static tutti_type_t tutti_type_of(kind_t kind, size_t size)
{
    static const struct {
        kind_t kind;
        unsigned size;
        tutti_type_t type;
    } types[] = {
        {KIND_SIGNED, 1, TUTTI_INT8},
        {KIND_SIGNED, 2, TUTTI_INT16},
        {KIND_SIGNED, 4, TUTTI_INT32},
        {KIND_SIGNED, 8, TUTTI_INT64},
        {KIND_UNSIGNED, 1, TUTTI_UINT8},
        {KIND_UNSIGNED, 2, TUTTI_UINT16},
        {KIND_UNSIGNED, 4, TUTTI_UINT32},
        {KIND_UNSIGNED, 8, TUTTI_UINT64},
        {KIND_REAL, 4, TUTTI_FLOAT32},
        {KIND_REAL, 8, TUTTI_FLOAT64},
        {KIND_COMPLEX, 8, TUTTI_COMPLEX64},
        {KIND_COMPLEX, 16, TUTTI_COMPLEX128},
        {KIND_INTEGER_AND_INT, 8, TUTTI_INT32_LOC},
        {KIND_INTEGER_AND_INT, 12, TUTTI_INT64_LOC},
        {KIND_REAL_AND_INT, 8, TUTTI_FLOAT32_LOC},
        {KIND_REAL_AND_INT, 12, TUTTI_FLOAT64_LOC},
    };

    if (kind == KIND_LOGICAL || kind == KIND_BYTE)
        kind = KIND_UNSIGNED;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].kind == kind && types[i].size == size)
            return types[i].type;
    return TUTTI_FIRST_RECORD;
}

/* A type without holes may still list its bytes out of order, so this looks at how it was made. */
static bool is_in_order(MPI_Datatype mpi)
{
    MPI_Datatype inner;
    MPI_Count large_count;
    MPI_Aint address;
    int count;
    int combiner;

#if MPI_VERSION >= 4
    MPI_Count lengths[4];
    PMPI_Type_get_envelope_c(mpi, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
#else
    int lengths[3];
    PMPI_Type_get_envelope(mpi, &lengths[0], &lengths[1], &lengths[2], &combiner);
#endif
    if (combiner != MPI_COMBINER_CONTIGUOUS && combiner != MPI_COMBINER_DUP)
        return combiner == MPI_COMBINER_NAMED;
#if MPI_VERSION >= 4
    PMPI_Type_get_contents_c(mpi, 1, 1, 1, 1, &count, &address, &large_count, &inner);
    PMPI_Type_get_envelope_c(inner, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
#else
    (void)large_count;
    PMPI_Type_get_contents(mpi, 1, 1, 1, &count, &address, &inner);
    PMPI_Type_get_envelope(inner, &lengths[0], &lengths[1], &lengths[2], &combiner);
#endif
    bool in_order = is_in_order(inner);
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
        combiner != MPI_COMBINER_F90_COMPLEX && combiner != MPI_COMBINER_F90_INTEGER)
        PMPI_Type_free(&inner);
    return in_order;
}

const datatype_t *datatype_describe(MPI_Datatype mpi, datatype_t *derived)
{
    MPI_Count size;
    MPI_Count lower;
    MPI_Count extent;

    if (mpi == MPI_DATATYPE_NULL || PMPI_Type_size_x(mpi, &size) != MPI_SUCCESS)
        return NULL;
    PMPI_Type_get_extent_x(mpi, &lower, &extent);
    *derived = (datatype_t){.mpi = mpi,
                            .dense = lower == 0 && size == extent && is_in_order(mpi),
                            .size = (size_t)size,
                            .extent = extent,
                            .tutti = TUTTI_FIRST_RECORD};
    return derived;
}

static void add_kind(kind_t kind, const MPI_Datatype *types, size_t count)
{
    for (const MPI_Datatype *mpi = types; mpi < types + count; mpi++) {
        size_t i = HASH_HANDLE(*mpi, PREDEFINED_BITS);
        datatype_t type;

        /* An MPI without a Fortran compiler has null or empty types in their place. */
        if (!datatype_describe(*mpi, &type) || type.size == 0)
            continue;
        type.kind = kind;
        type.tutti = tutti_type_of(kind, type.size);
        type.alignment = (size_t)type.extent / (kind >= KIND_COMPLEX ? 2 : 1);
        while (predefined_types[i].size)
            i = (i + 1) % COUNT_OF(predefined_types);
        predefined_types[i] = type;
    }
}

#define ADD_KIND(kind, ...)                                                                        \
    add_kind(kind, (MPI_Datatype[]){__VA_ARGS__},                                                  \
             sizeof((MPI_Datatype[]){__VA_ARGS__}) / sizeof(MPI_Datatype))

void datatype_start(void)
{
    ADD_KIND(KIND_REAL, MPI_DOUBLE, MPI_FLOAT, MPI_DOUBLE_PRECISION, MPI_REAL, MPI_LONG_DOUBLE);
    ADD_KIND(KIND_SIGNED, MPI_INT, MPI_INTEGER, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR,
             MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT);
    ADD_KIND(KIND_UNSIGNED, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
             MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
             MPI_UINT64_T);
    ADD_KIND(KIND_BYTE, MPI_BYTE);
    ADD_KIND(KIND_LOGICAL, MPI_LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL);
    ADD_KIND(KIND_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_C_FLOAT_COMPLEX,
             MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
             MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
    ADD_KIND(KIND_INTEGER_AND_INT, MPI_2INT, MPI_2INTEGER, MPI_SHORT_INT, MPI_LONG_INT);
    ADD_KIND(KIND_REAL_AND_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT);
    ADD_KIND(KIND_TWO_REALS, MPI_2REAL, MPI_2DOUBLE_PRECISION);
    ADD_KIND(KIND_OTHER, MPI_CHAR, MPI_WCHAR, MPI_CHARACTER, MPI_PACKED);
#ifdef MPI_REAL8 /* Open MPI declares the sized types only if it was built with Fortran */
    ADD_KIND(KIND_SIGNED, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
    ADD_KIND(KIND_REAL, MPI_REAL4, MPI_REAL8);
    ADD_KIND(KIND_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
#endif
#ifdef MPI_REAL16
    ADD_KIND(KIND_REAL, MPI_REAL16);
    ADD_KIND(KIND_COMPLEX, MPI_COMPLEX32);
#endif
}

/* `bytes` packed bytes, as a type whose count is 1. */
static MPI_Datatype make_packed_type(size_t bytes)
{
    const size_t gib = (size_t)1 << 30;
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_PACKED};
    MPI_Datatype whole;

    PMPI_Type_contiguous((int)gib, MPI_PACKED, &parts[0]);
    PMPI_Type_create_struct(2, (int[]){(int)(bytes / gib), (int)(bytes % gib)},
                            (MPI_Aint[]){0, (MPI_Aint)(bytes - bytes % gib)}, parts, &whole);
    PMPI_Type_commit(&whole);
    PMPI_Type_free(&parts[0]);
    return whole;
}

#if MPI_VERSION >= 4
#define SENDRECV PMPI_Sendrecv_c
typedef MPI_Count count_t;
#else
#define SENDRECV PMPI_Sendrecv
typedef int count_t;
#endif

/* MPI_Pack stops at 2 GiB, and some refuse MPI_BOTTOM. A message to this rank does neither. */
static int copy_by_message(direction_t direction, const datatype_t *type, void *elements,
                           count_t count, void *packed)
{
    static atomic_uint copies;
    MPI_Datatype bytes = make_packed_type((size_t)count * type->size);
    int tag = (int)(copies++ % IDLE_TAG);
    int self = layer.rank;
    int code = direction == PACK ? SENDRECV(elements, count, type->mpi, self, tag, packed, 1, bytes,
                                            self, tag, layer.world, MPI_STATUS_IGNORE)
                                 : SENDRECV(packed, 1, bytes, self, tag, elements, count, type->mpi,
                                            self, tag, layer.world, MPI_STATUS_IGNORE);

    PMPI_Type_free(&bytes);
    return code;
}

int datatype_copy(direction_t direction, const datatype_t *type, void *elements, MPI_Count count,
                  void *packed)
{
    size_t bytes = (size_t)count * type->size;
    char text[MPI_MAX_ERROR_STRING];
    int position = 0;
    int code = MPI_SUCCESS;

    if (bytes == 0)
        return MPI_SUCCESS;
    if (type->dense && elements)
        memcpy(direction == PACK ? packed : elements, direction == PACK ? elements : packed, bytes);
    else if (bytes > INT_MAX || elements == MPI_BOTTOM)
        code = copy_by_message(direction, type, elements, (count_t)count, packed);
    else if (direction == PACK)
        code =
            PMPI_Pack(elements, (int)count, type->mpi, packed, (int)bytes, &position, layer.world);
    else
        code = PMPI_Unpack(packed, (int)bytes, &position, elements, (int)count, type->mpi,
                           layer.world);
    if (code == MPI_SUCCESS)
        return MPI_SUCCESS;
    PMPI_Error_string(code, text, &position);
    PMPI_Error_class(code, &code);
    return FAIL(code, "MPI cannot pack the buffer: %s", text);
}
