/* The layer under an MPI program. It is built once for each family of MPI, and uses only Tutti's
 * public interface.
 *
 * All ranks must choose alike between Tutti and MPI. So the choice depends only on what MPI makes
 * equal on all ranks: the communicator, and a reduction's operator and datatype. Whatever is one
 * rank's own, such as the layout or alignment of a buffer, is put right by a copy on that rank. */
#ifndef TT_MPI_LAYER_H
#define TT_MPI_LAYER_H

#include <tutti.h>

#include "mpi/layer/call.h"
#include "mpi/options.h"

#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define INLINE static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A handle is an integer in MPICH and a pointer in Open MPI. */
#define HASH_HANDLE(handle, bits)                                                                  \
    ((uint64_t)(uintptr_t)(handle)*0x9e3779b97f4a7c15U >> (64 - (bits)))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int tried = (call);                                                                        \
        if (UNLIKELY(tried != MPI_SUCCESS))                                                        \
            return tried;                                                                          \
    } while (0)

/* Why a call is left to MPI. */
typedef enum {
    SERVED,
    LEFT_GPU,
    LEFT_NO_JOB,
    LEFT_INTERCOMM,
    LEFT_OTHER_WORLD,
    LEFT_OPERATOR,
    LEFT_ELEMENT_SIZE,
    REASON_COUNT
} reason_t;

/* Written only inside MPI_Init and MPI_Finalize. */
typedef struct {
    int options;
    bool threads;      /* some rank has MPI_THREAD_MULTIPLE */
    reason_t reason;   /* that holds for every call */
    tutti_comm_t *job; /* the parent of every communicator; it runs no collective itself */
    MPI_Comm world;    /* a private copy, which returns its errors */
    int rank;
    const void *fortran_in_place, *fortran_bottom; /* Open MPI's */
} layer_t;

extern layer_t layer;

/* On layer.world, no message has this tag. Those that a rank sends itself have the others. */
#define IDLE_TAG 32767

/* Called by libtutti-mpi.so, once MPI_Init has returned. */
void layer_start(void *fortran_in_place, void *fortran_bottom);

/* Turns --share-heap on, if it was given. */
void memory_start(void);

/* Ends a Fortran subroutine, whose `ierror` may be left out. */
static inline void give(MPI_Fint *ierror, int code)
{
    if (ierror)
        *ierror = code;
}

/* ---- Errors: a function that fails notes why, and returns MPI's class of the error ---- */

void error_note(const char *format, ...) __attribute__((format(printf, 1, 2))) COLD;
const char *error_text(void);
#define FAIL(class, ...) (error_note(__VA_ARGS__), (class))
#define NO_MEMORY(what) FAIL(MPI_ERR_NO_MEM, "out of memory for %s", what)

static inline int error_from_tutti(tutti_status_t status)
{
    if (!UNLIKELY(status != TUTTI_OK))
        return MPI_SUCCESS;
    return FAIL(status == TUTTI_ERR_INVALID     ? MPI_ERR_ARG
                : status == TUTTI_ERR_NO_MEMORY ? MPI_ERR_NO_MEM
                                                : MPI_ERR_OTHER,
                "%s", tutti_last_error());
}

/* Gives the noted error to the communicator's handler, and returns its code. */
int error_raise(MPI_Comm comm, const char *call, int class) COLD;

/* ---- --report and --verify ---- */

typedef enum { SAME, MAYBE_ROUNDING, DIFFERENT, VERDICT_COUNT } verdict_t;

void report_call(collective_t collective, reason_t reason, size_t bytes, double seconds);
/* Returns how many calls of this rank have had that verdict. */
uint64_t report_verdict(verdict_t verdict);
/* Collective over all ranks. */
void report_print(void);

#endif
