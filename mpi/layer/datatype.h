/* What the layer knows of MPI's datatypes, and how it packs them. */
#ifndef TT_MPI_DATATYPE_H
#define TT_MPI_DATATYPE_H

#include "mpi/layer/layer.h"

/* The groups of predefined types by which MPI says what its operators take. */
typedef enum {
    KIND_OTHER,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_LOGICAL,
    KIND_BYTE,
    KIND_REAL,
    KIND_COMPLEX,         /* this one and the rest have two parts */
    KIND_INTEGER_AND_INT, /* the pairs of MPI_MINLOC and MPI_MAXLOC */
    KIND_REAL_AND_INT,
    KIND_TWO_REALS,
    KIND_COUNT
} kind_t;

typedef struct {
    MPI_Datatype mpi;
    kind_t kind;
    bool dense; /* an array of it is already packed: in order, and without holes */
    size_t size;
    MPI_Count extent;
    tutti_type_t tutti; /* in a reduction; TUTTI_FIRST_RECORD if Tutti has no such type */
    size_t alignment;   /* that Tutti asks of that type */
} datatype_t;

#define PREDEFINED_BITS 8
extern datatype_t predefined_types[1 << PREDEFINED_BITS];

void datatype_start(void);

/* Fills and returns *derived, or returns NULL for MPI_DATATYPE_NULL. */
const datatype_t *datatype_describe(MPI_Datatype mpi, datatype_t *derived);

/* The same, but a predefined type comes from a hash table. */
static inline const datatype_t *datatype_find(MPI_Datatype mpi, datatype_t *derived)
{
    for (size_t i = HASH_HANDLE(mpi, PREDEFINED_BITS); predefined_types[i].size;
         i = (i + 1) % COUNT_OF(predefined_types))
        if (predefined_types[i].mpi == mpi)
            return &predefined_types[i];
    return datatype_describe(mpi, derived);
}

typedef enum { PACK, UNPACK } direction_t;

/* Copies between `count` elements as the type lays them out, and their bytes without holes. */
int datatype_copy(direction_t direction, const datatype_t *type, void *elements, MPI_Count count,
                  void *packed);

#endif
