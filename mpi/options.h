/* How the tutti-mpi command hands its options to the layer. The variable is private, and does not
 * begin with TUTTI_, because it is no setting. */
#ifndef TT_MPI_OPTIONS_H
#define TT_MPI_OPTIONS_H

/* Holds the sum of the options, in decimal. */
#define OPTIONS_VARIABLE "_TUTTI_MPI_OPTIONS"

enum { OPTION_REPORT = 1, OPTION_VERIFY = 2, OPTION_HOST_MEMORY = 4, OPTION_SHARE_HEAP = 8 };

#endif
