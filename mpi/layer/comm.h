/* Each MPI communicator's twin in Tutti. It is made in the communicator's first blocking
 * collective, and kept as an attribute, which MPI_Comm_dup does not copy. */
#ifndef TT_MPI_COMM_H
#define TT_MPI_COMM_H

#include <sys/queue.h>

#include "mpi/layer/reduction.h"

typedef struct comm {
    tutti_comm_t *tutti; /* NULL unless the reason is SERVED */
    reason_t reason;
    int rank, size;
    reducer_t reducer;
    LIST_ENTRY(comm) link;
} comm_t;

int comm_start(void);
/* Destroys every twin. Fails with an error that no call has reported yet. */
int comm_stop(void);

/* Collective the first time. */
int comm_find(MPI_Comm mpi, comm_t **comm);

#endif
