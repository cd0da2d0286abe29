/* --verify. Tutti runs first, since it names a rank that disagrees where MPI would hang. Then the
 * buffer is put back as it was, and MPI runs the program's own call. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "mpi/layer/serve.h"

#define MOST_MESSAGES 10

/* Copies of the receive buffer, and what the tolerance of a sum comes from. */
typedef struct {
    view_t before, by_tutti, by_mpi;
    view_t magnitudes; /* of this rank's input */
    view_t bounds;     /* their sums over the ranks */
} copies_t;

/* The size of the reals that a predefined operator worked on; 0 if there are none that C knows. */
static size_t real_size(const served_t *served)
{
    const datatype_t *type = served->element.from;

    if (!type || reduction_of(served->call->op) == TUTTI_FIRST_USER_OP ||
        (type->kind != KIND_REAL && type->kind != KIND_COMPLEX))
        return 0;
    size_t size = type->size / (type->kind == KIND_COMPLEX ? 2 : 1);
    bool is_long_double = type->mpi == MPI_LONG_DOUBLE || type->mpi == MPI_C_LONG_DOUBLE_COMPLEX ||
                          type->mpi == MPI_CXX_LONG_DOUBLE_COMPLEX;
    return size <= sizeof(double) || is_long_double ? size : 0;
}

static long double real_at(const view_t *view, size_t index, size_t size)
{
    if (size == sizeof(float))
        return ((const float *)view->data)[index];
    if (size == sizeof(double))
        return ((const double *)view->data)[index];
    return ((const long double *)view->data)[index];
}

static void drop_signs(view_t *view, size_t size)
{
    for (size_t i = 0; i < view->bytes / size; i++) {
        long double magnitude = fabsl(real_at(view, i, size));

        if (size == sizeof(float))
            ((float *)view->data)[i] = (float)magnitude;
        else if (size == sizeof(double))
            ((double *)view->data)[i] = (double)magnitude;
        else
            ((long double *)view->data)[i] = magnitude;
    }
}

static int open_copy(view_t *view, const served_t *served, const buffer_t *buffer, shape_t shape)
{
    return view_open(view, served, buffer, shape, VIEW_COPY | VIEW_READ);
}

static int run_on_mpi(const call_t *call)
{
    if (call_run_on_mpi(call) != MPI_SUCCESS)
        return FAIL(MPI_ERR_OTHER, "MPI failed on a call that Tutti had served");
    return MPI_SUCCESS;
}

/* The rounding error of a sum grows with its terms, however far they cancel. */
static int sum_magnitudes(const served_t *served, size_t size, copies_t *copies)
{
    shapes_t shapes = serve_shapes(served);
    call_t call = *served->call;

    TRY(open_copy(&copies->magnitudes, served, shapes.in_place ? &call.recv : &call.send,
                  shapes.send));
    TRY(open_copy(&copies->bounds, served, &call.recv, shapes.recv));
    drop_signs(&copies->magnitudes, size);
    call.send.base = copies->magnitudes.data;
    if (copies->bounds.data)
        call.recv.base = copies->bounds.data;
    return run_on_mpi(&call);
}

static bool is_within_rounding(const served_t *served, const copies_t *copies, size_t i,
                               size_t size)
{
    long double epsilon = size == sizeof(float)    ? FLT_EPSILON
                          : size == sizeof(double) ? DBL_EPSILON
                                                   : LDBL_EPSILON;
    long double least = size == sizeof(float)    ? FLT_MIN
                        : size == sizeof(double) ? DBL_MIN
                                                 : LDBL_MIN;
    long double ours = real_at(&copies->by_tutti, i, size);
    long double theirs = real_at(&copies->by_mpi, i, size);
    long double scale;

    if (ours == theirs || isnan(ours) || isnan(theirs))
        return ours == theirs || (isnan(ours) && isnan(theirs));
    if (served->call->op == MPI_SUM)
        scale = real_at(&copies->bounds, i, size);
    else if (served->call->op != MPI_PROD)
        return false;
    else if (served->element.from->kind == KIND_COMPLEX)
        scale = 4 * (fabsl(theirs) + fabsl(real_at(&copies->by_mpi, i ^ 1, size)));
    else
        scale = fabsl(theirs);
    return fabsl(ours - theirs) <= served->comm->size * (epsilon * scale + least);
}

/* Says where the results differ in `text`. */
static verdict_t compare(const served_t *served, const copies_t *copies, char *text,
                         size_t capacity)
{
    const view_t *ours = &copies->by_tutti;
    const view_t *theirs = &copies->by_mpi;
    size_t size = real_size(served);
    size_t i = 0;

    if (!ours->bytes || memcmp(ours->data, theirs->data, ours->bytes) == 0)
        return SAME;
    if (size) {
        while (i < ours->bytes / size && is_within_rounding(served, copies, i, size))
            i++;
        if (i == ours->bytes / size)
            return SAME;
        snprintf(text, capacity, "real number %zu is %.17Lg by Tutti, and %.17Lg by MPI", i,
                 real_at(ours, i, size), real_at(theirs, i, size));
        return DIFFERENT;
    }
    if (served->element.op >= TUTTI_FIRST_USER_OP)
        return MAYBE_ROUNDING;
    while (ours->data[i] == theirs->data[i])
        i++;
    snprintf(text, capacity, "byte %zu of %zu is 0x%02hhx by Tutti, and 0x%02hhx by MPI", i,
             ours->bytes, (unsigned char)ours->data[i], (unsigned char)theirs->data[i]);
    return DIFFERENT;
}

static int run_both(served_t *served, copies_t *copies)
{
    const call_t *call = served->call;
    shapes_t shapes = serve_shapes(served);
    bool holds_more_input = shapes.in_place && shapes.recv == ONE_BLOCK;
    char text[128];

    int class = open_copy(&copies->before, served, &call->recv,
                          holds_more_input ? shapes.send : shapes.recv);
    if (class != MPI_SUCCESS) {
        tutti_comm_refuse(served->comm->tutti, error_text());
        return class;
    }
    TRY(serve(served));
    /* MPI leaves rank 0's result of an exclusive scan undefined. */
    if (call->collective == EXSCAN && served->comm->rank == 0)
        shapes.recv = UNUSED;
    TRY(open_copy(&copies->by_tutti, served, &call->recv, shapes.recv));
    TRY(view_copy(&copies->before, served, UNPACK));
    TRY(run_on_mpi(call));
    TRY(open_copy(&copies->by_mpi, served, &call->recv, shapes.recv));
    TRY(view_copy(&copies->before, served, UNPACK));
    size_t size = real_size(served);
    if (size && call->op == MPI_SUM)
        TRY(sum_magnitudes(served, size, copies));

    verdict_t verdict = compare(served, copies, text, sizeof text);
    if (report_verdict(verdict) <= MOST_MESSAGES && verdict == DIFFERENT)
        fprintf(stderr, "tutti-mpi: the result of %s differs on world rank %d: %s\n",
                call_name(call->collective), layer.rank, text);
    return view_copy(&copies->by_tutti, served, UNPACK);
}

int serve_and_verify(served_t *served)
{
    copies_t copies = {0};
    int class = run_both(served, &copies);

    view_close(&copies.before);
    view_close(&copies.by_tutti);
    view_close(&copies.by_mpi);
    view_close(&copies.magnitudes);
    view_close(&copies.bounds);
    return class;
}
