/* Runs a call on Tutti. */
#ifndef TT_MPI_SERVE_H
#define TT_MPI_SERVE_H

#include "mpi/layer/view.h"

/* What this rank's buffers hold. */
typedef struct {
    shape_t send, recv;
    bool in_place; /* the input is in recv */
} shapes_t;

shapes_t serve_shapes(const served_t *served);

int serve(served_t *served);

/* Also runs the call on MPI, and compares. The program gets Tutti's result. */
int serve_and_verify(served_t *served);

#endif
