/* Kernels whose elements have two parts that depend on each other. They are scalar, and every
 * instruction set shares them. Each is a tt_reduce_fn. */
#ifndef TT_REDUCE_PAIRS_H
#define TT_REDUCE_PAIRS_H

#include "reduce/reduce.h"

typedef void tt_pair_kernel_t(void *out, const void *left, const void *right, size_t count);

tt_pair_kernel_t tt_prod_complex64, tt_prod_complex128;
tt_pair_kernel_t tt_minloc_int32, tt_minloc_int64, tt_minloc_float32, tt_minloc_float64;
tt_pair_kernel_t tt_maxloc_int32, tt_maxloc_int64, tt_maxloc_float32, tt_maxloc_float64;

#endif
