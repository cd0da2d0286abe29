/* Sizes, rounded up to one of four steps between each power of two and the next. */
#ifndef TT_UTIL_SIZE_CLASS_H
#define TT_UTIL_SIZE_CLASS_H

#include "util/base.h"

/* For sizes up to 2^60. */
#define TT_SIZE_CLASSES 237

/* Sizes up to 8 each have a class of their own. */
TT_INLINE unsigned tt_size_class(size_t size)
{
    if (size <= 8)
        return (unsigned)size;

    unsigned shift = 61 - (unsigned)__builtin_clzll(size - 1);
    return 4 * shift + (unsigned)((size - 1) >> shift) + 1;
}

/* The largest size in the class. */
TT_INLINE size_t tt_class_size(unsigned size_class)
{
    return size_class <= 8 ? size_class : (size_t)(4 + size_class % 4) << (size_class / 4 - 1);
}

#endif
