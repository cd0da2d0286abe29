/* The kernels that combine elements, for the best instruction set of this CPU. */
#ifndef TT_REDUCE_REDUCE_H
#define TT_REDUCE_REDUCE_H

#include "util/names.h"

/* out[i] = left[i] op right[i]. out may be left or right. Pointers need no alignment. */
typedef void (*tt_reduce_fn)(void *out, const void *left, const void *right, size_t count);

/* From a 16-bit float type to float32. */
typedef void (*tt_widen_fn)(void *out, const void *in, size_t count);

/* out[i] = in[i] / divisor, rounded to the output's type; 16-bit floats divide in float32. */
typedef void (*tt_finish_fn)(void *out, const void *in, size_t count, int divisor);

/* An entry is NULL where the type does not take the operation. */
typedef struct {
    const char *name;
    tt_reduce_fn reduce[TT_TYPE_COUNT][TT_OP_COUNT]; /* AVG holds the sum */
    tt_widen_fn widen[TT_TYPE_COUNT];
    tt_finish_fn narrow[TT_TYPE_COUNT];   /* from float32 to a 16-bit float type */
    tt_finish_fn divide[TT_TYPE_COUNT];   /* within one float or complex type; out may be in */
    tt_finish_fn to_truth[TT_TYPE_COUNT]; /* gives 0 or 1, and ignores the divisor */
} tt_kernels_t;

const tt_kernels_t *tt_kernels(void);

/* Every set that this CPU runs, from index 0 up and the best first; NULL after the last. */
const tt_kernels_t *tt_kernels_supported(size_t index);

extern const tt_kernels_t tt_avx512_kernels, tt_avx2_kernels, tt_neon_kernels, tt_portable_kernels;

#endif
