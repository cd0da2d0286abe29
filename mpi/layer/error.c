/* Errors go through the communicator's handler, as MPI's own do, with Tutti's text. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "mpi/layer/layer.h"

static _Thread_local char text[1024];

void error_note(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
}

const char *error_text(void)
{
    return text;
}

/* MPICH garbles the message of a code in any of its own classes, so there the layer adds one. */
static int class_for_message(int class)
{
#ifdef MPICH
    static int own;

    return own || PMPI_Add_error_class(&own) == MPI_SUCCESS ? own : class;
#else
    return class;
#endif
}

/* A code for which MPI_Error_string gives the message. MPI cannot free a code, so
 * each class has one, with its latest message. */
static int code_for(int class, const char *call)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int codes[128];
    char message[MPI_MAX_ERROR_STRING];
    int code = class;

    snprintf(message, sizeof message, "%.24s: %.*s", call, MPI_MAX_ERROR_STRING - 28, text);
    pthread_mutex_lock(&lock);
    if ((size_t) class < COUNT_OF(codes) &&
        (codes[class] ||
         PMPI_Add_error_code(class_for_message(class), &codes[class]) == MPI_SUCCESS)) {
        code = codes[class];
        PMPI_Add_error_string(code, message);
    }
    pthread_mutex_unlock(&lock);
    return code;
}

int error_raise(MPI_Comm comm, const char *call, int class)
{
    int code = code_for(class, call);
    MPI_Errhandler handler;

    /* MPI cuts a long message short, and its launcher may drop it when the job ends. */
    PMPI_Comm_get_errhandler(comm, &handler);
    if (handler == MPI_ERRORS_ARE_FATAL)
        fprintf(stderr, "tutti-mpi: %s failed on world rank %d: %s\n", call, layer.rank, text);
    PMPI_Errhandler_free(&handler);
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}
