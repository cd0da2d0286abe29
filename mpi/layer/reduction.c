#include "mpi/layer/reduction.h"

#include <stdlib.h>

/* Operands are unpacked in batches that stay in the first-level cache. */
#define BATCH_BYTES 8192
#define OPERAND_ALIGNMENT 64

#define BIT(op) (1U << (op))
#define ARITHMETIC (BIT(TUTTI_SUM) | BIT(TUTTI_PROD))
#define ORDERING (BIT(TUTTI_MIN) | BIT(TUTTI_MAX))
#define LOGICAL (BIT(TUTTI_LAND) | BIT(TUTTI_LOR) | BIT(TUTTI_LXOR))
#define BITWISE (BIT(TUTTI_BAND) | BIT(TUTTI_BOR) | BIT(TUTTI_BXOR))
#define LOCATING (BIT(TUTTI_MINLOC) | BIT(TUTTI_MAXLOC))

/* What the standard defines. MPI itself decides whether any other pair is an error. */
static const unsigned operators_of[KIND_COUNT] = {
    [KIND_SIGNED] = ARITHMETIC | ORDERING | LOGICAL | BITWISE,
    [KIND_UNSIGNED] = ARITHMETIC | ORDERING | LOGICAL | BITWISE,
    [KIND_LOGICAL] = LOGICAL,
    [KIND_BYTE] = BITWISE,
    [KIND_REAL] = ARITHMETIC | ORDERING,
    [KIND_COMPLEX] = ARITHMETIC,
    [KIND_INTEGER_AND_INT] = LOCATING,
    [KIND_REAL_AND_INT] = LOCATING,
    [KIND_TWO_REALS] = LOCATING,
};

tutti_op_t reduction_of(MPI_Op op)
{
    static const struct {
        MPI_Op mpi;
        tutti_op_t tutti;
    } ops[] = {{MPI_SUM, TUTTI_SUM},       {MPI_MAX, TUTTI_MAX},   {MPI_MIN, TUTTI_MIN},
               {MPI_LOR, TUTTI_LOR},       {MPI_LAND, TUTTI_LAND}, {MPI_MINLOC, TUTTI_MINLOC},
               {MPI_MAXLOC, TUTTI_MAXLOC}, {MPI_PROD, TUTTI_PROD}, {MPI_BOR, TUTTI_BOR},
               {MPI_BAND, TUTTI_BAND},     {MPI_BXOR, TUTTI_BXOR}, {MPI_LXOR, TUTTI_LXOR}};

    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (ops[i].mpi == op)
            return ops[i].tutti;
    return TUTTI_FIRST_USER_OP;
}

/* An MPI operator overwrites its right operand, and wants both as the datatype lays them out. The
 * caller's own buffer has been packed with this type, so these copies cannot fail. */
static void reduce_with_mpi(void *out, const void *left, const void *right, size_t count,
                            tutti_type_t record, void *context)
{
    reducer_t *reducer = context;
    const datatype_t *type = reducer->type;

    (void)record;
    pthread_mutex_lock(&reducer->mpi_lock);
    for (size_t done = 0; done < count; done += reducer->batch) {
        int batch = (int)(count - done < reducer->batch ? count - done : reducer->batch);
        size_t at = done * type->size;

        datatype_copy(UNPACK, type, reducer->operands[0], batch, (char *)left + at);
        datatype_copy(UNPACK, type, reducer->operands[1], batch, (char *)right + at);
        PMPI_Reduce_local(reducer->operands[0], reducer->operands[1], batch, type->mpi,
                          reducer->op);
        datatype_copy(PACK, type, reducer->operands[1], batch, (char *)out + at);
    }
    pthread_mutex_unlock(&reducer->mpi_lock);
}

void reducer_init(reducer_t *reducer)
{
    pthread_mutex_init(&reducer->mpi_lock, NULL);
}

int reducer_attach(reducer_t *reducer, tutti_comm_t *comm)
{
    TRY(error_from_tutti(
        tutti_op_create(comm, reduce_with_mpi, reducer, true, &reducer->commutative)));
    return error_from_tutti(
        tutti_op_create(comm, reduce_with_mpi, reducer, false, &reducer->ordered));
}

void reducer_free(reducer_t *reducer)
{
    pthread_mutex_destroy(&reducer->mpi_lock);
    free(reducer->scratch);
}

reason_t reducer_choose_anew(reducer_t *reducer, MPI_Datatype mpi_type, MPI_Op mpi_op,
                             element_t *element)
{
    const datatype_t *type = datatype_find(mpi_type, &reducer->derived);
    tutti_op_t op = reduction_of(mpi_op);
    int commutes = true;

    if (!type)
        return LEFT_OPERATOR;
    if (op != TUTTI_FIRST_USER_OP) {
        if (!(operators_of[type->kind] & BIT(op)))
            return LEFT_OPERATOR;
        if (type->tutti != TUTTI_FIRST_RECORD) {
            size_t unit = (size_t)type->extent;

            *element = (element_t){type->tutti, op, unit, type->alignment, type};
            reducer->last.op = mpi_op;
            reducer->last.element = *element;
            return SERVED;
        }
    } else if (mpi_op == MPI_OP_NULL || mpi_op == MPI_REPLACE || mpi_op == MPI_NO_OP ||
               PMPI_Op_commutative(mpi_op, &commutes) != MPI_SUCCESS) {
        return LEFT_OPERATOR;
    }
    if (type->size == 0 || type->size > TUTTI_MAX_RECORD_BYTES)
        return LEFT_ELEMENT_SIZE;
    reducer->type = type;
    reducer->op = mpi_op;
    *element = (element_t){tutti_type_record(type->size),
                           commutes ? reducer->commutative : reducer->ordered, type->size, 1, type};
    return SERVED;
}

int reducer_prepare(reducer_t *reducer)
{
    const datatype_t *type = reducer->type;
    MPI_Count lower, extent, true_lower, true_extent;

    /* An operator may touch a whole struct, and a resized type's data may lie outside that. */
    PMPI_Type_get_extent_x(type->mpi, &lower, &extent);
    PMPI_Type_get_true_extent_x(type->mpi, &true_lower, &true_extent);
    MPI_Count begin = (lower < true_lower ? lower : true_lower) & -OPERAND_ALIGNMENT;
    MPI_Count end = true_lower + true_extent;
    if (end < lower + extent)
        end = lower + extent;

    bool may_overlap = extent < true_extent;
    reducer->batch = may_overlap || extent > BATCH_BYTES ? 1 : BATCH_BYTES / (size_t)extent;
    size_t span = (size_t)(end - begin) + (reducer->batch - 1) * (size_t)extent;
    span += -span % OPERAND_ALIGNMENT;
    if (reducer->scratch_bytes < 2 * span) {
        free(reducer->scratch);
        reducer->scratch = aligned_alloc(OPERAND_ALIGNMENT, 2 * span);
        reducer->scratch_bytes = reducer->scratch ? 2 * span : 0;
        if (!reducer->scratch)
            return NO_MEMORY("the operands of a reduction");
    }
    reducer->operands[0] = (char *)((uintptr_t)reducer->scratch - (uintptr_t)begin);
    reducer->operands[1] = reducer->operands[0] + span;
    return MPI_SUCCESS;
}
