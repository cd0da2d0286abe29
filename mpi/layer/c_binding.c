/* MPI's C functions. Each only describes its call. */
#include <stddef.h>

#include "mpi/layer/call.h"

/* Every field is given, or the compiler would first clear the whole struct, which is slower. */
/* clang-format off */
#define EVEN(buffer, count, type) {buffer, type, count, NULL, NULL, NULL}
#define UNEVEN(buffer, counts, displs, type) {buffer, type, 0, counts, displs, NULL}
#define TYPED(buffer, counts, displs, types) {buffer, MPI_DATATYPE_NULL, 0, counts, displs, types}
#define NONE EVEN(NULL, 0, MPI_DATATYPE_NULL)
/* clang-format on */
#define NO_OP MPI_OP_NULL

int MPI_Barrier(MPI_Comm comm)
{
    return call_run(&(call_t){BARRIER, comm, NONE, NONE, NO_OP, 0, false});
}

#define NAME(name) name
#define COUNT int
#define DISPL int
#define RUN(...) call_run(&(call_t){__VA_ARGS__, .large = false})
#include "mpi/layer/c_calls.h"

#if MPI_VERSION >= 4
#define NAME(name) name##_c
#define COUNT MPI_Count
#define DISPL MPI_Aint
#define RUN(...) call_run(&(call_t){__VA_ARGS__, .large = true})
#include "mpi/layer/c_calls.h"
#endif
