/* Every copy or reduction of a caller's data, other than UCX's and the kernel's. */
#ifndef TT_REDUCE_STORE_H
#define TT_REDUCE_STORE_H

#include <string.h>

#include "reduce/reduce.h"
#include "util/base.h"

typedef struct {
    tt_reduce_fn kernel; /* NULL for a user's reduction */
    tutti_reduce_fn function;
    void *context;
    tutti_type_t type;
    uint32_t unit; /* bytes in an element */
} tt_reducer_t;

TT_INLINE void tt_reduce(const tt_reducer_t *reducer, void *out, const void *left,
                         const void *right, size_t bytes)
{
    if (TT_LIKELY(reducer->kernel))
        reducer->kernel(out, left, right, bytes >> __builtin_ctz(reducer->unit));
    else
        reducer->function(out, left, right, bytes / reducer->unit, reducer->type, reducer->context);
}

/* tt_store past the caches, which spares reading the old contents of `out` from memory. */
void tt_store_non_temporal(const tt_reducer_t *reducer, char *out, const char *left,
                           const char *right, size_t bytes);

/* On AMD's Zen 3, the C library's long copies run four times slower if the destination lies just
 * past the source within a page. The kernel of x | x is a plain vector loop, and does not. */
TT_INLINE void tt_copy(char *out, const char *from, size_t bytes)
{
    size_t lead = ((uintptr_t)out - (uintptr_t)from) % (4 * TT_KIB);

    if (bytes >= 2 * TT_KIB && lead > 0 && lead < TT_CACHE_LINE)
        tt_kernels()->reduce[TUTTI_UINT8][TUTTI_BOR](out, from, from, bytes);
    else
        memcpy(out, from, bytes);
}

/* out = left op right, or with no reducer, out = right. */
TT_INLINE void tt_store(const tt_reducer_t *reducer, bool non_temporal, char *out, const char *left,
                        const char *right, size_t bytes)
{
    if (non_temporal)
        tt_store_non_temporal(reducer, out, left, right, bytes);
    else if (reducer)
        tt_reduce(reducer, out, left, right, bytes);
    else
        tt_copy(out, right, bytes);
}

#endif
