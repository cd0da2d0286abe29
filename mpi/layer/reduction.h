/* MPI's reductions on Tutti: its kernels where it has them, and MPI_Reduce_local for the rest. */
#ifndef TT_MPI_REDUCTION_H
#define TT_MPI_REDUCTION_H

#include <pthread.h>

#include "mpi/layer/datatype.h"

/* What Tutti is told of a call's elements. Data that is only moved travels as bytes. */
typedef struct {
    tutti_type_t type;
    tutti_op_t op;
    size_t unit;            /* the size of `type` */
    size_t alignment;       /* that Tutti asks of a buffer */
    const datatype_t *from; /* a reduction's datatype, each element of which is one of `type` */
} element_t;

/* A communicator's user reductions in Tutti, which run the MPI operator of the current call. */
typedef struct {
    tutti_op_t commutative, ordered;
    /* Tutti may reduce on its own thread, while the program's waits and advances MPI. This keeps
     * the two out of MPI at once. */
    pthread_mutex_t mpi_lock;
    /* The last choice that took one of Tutti's kernels. Programs mostly repeat themselves, and
     * predefined handles never change their meaning. */
    struct {
        MPI_Op op;
        element_t element;
    } last;
    datatype_t derived;
    const datatype_t *type;
    MPI_Op op;
    char *scratch;
    size_t scratch_bytes;
    char *operands[2]; /* in scratch, `batch` elements each as the datatype lays them out */
    size_t batch;
} reducer_t;

void reducer_init(reducer_t *reducer);
int reducer_attach(reducer_t *reducer, tutti_comm_t *comm);
void reducer_free(reducer_t *reducer);

reason_t reducer_choose_anew(reducer_t *reducer, MPI_Datatype type, MPI_Op op, element_t *element);

/* Fills *element, which lasts until the communicator's next call, or says why it cannot. */
INLINE reason_t reducer_choose(reducer_t *reducer, MPI_Datatype type, MPI_Op op, element_t *element)
{
    const element_t *last = &reducer->last.element;

    if (UNLIKELY(!last->from || last->from->mpi != type || reducer->last.op != op))
        return reducer_choose_anew(reducer, type, op, element);
    *element = *last;
    return SERVED;
}

/* Makes room for the operands of a chosen user reduction. */
int reducer_prepare(reducer_t *reducer);

/* TUTTI_FIRST_USER_OP for any operator that is not one of MPI's predefined reductions. */
tutti_op_t reduction_of(MPI_Op op);

#endif
