/* Checks of arguments that need no communicator. Each names the value and what is allowed. */
#ifndef TT_API_ARGUMENTS_H
#define TT_API_ARGUMENTS_H

#include "util/error.h"
#include "util/names.h"

/* Sizes stay clear of overflow, even when doubled by widening. */
#define TT_MAX_BYTES ((size_t)1 << 60)

void tt_explain_type(tutti_type_t type) TT_COLD;

/* Copies a caller's struct, of this or another release, into a full-sized one. */
tutti_status_t tt_read_struct(const char *name, const void *theirs, size_t first_size, void *ours,
                              size_t our_size);

/* Puts the name of the call before the last error, and returns `status`. */
tutti_status_t tt_failed_in(const char *call, tutti_status_t status) TT_COLD;

TT_INLINE tutti_status_t tt_check_given(const char *name, const void *pointer)
{
    return TT_LIKELY(pointer) ? TUTTI_OK : tt_fail(TUTTI_ERR_INVALID, "%s is NULL", name);
}

TT_INLINE tutti_status_t tt_check_type(tutti_type_t type)
{
    if (TT_LIKELY(tt_type_size(type)))
        return TUTTI_OK;
    tt_explain_type(type);
    return TUTTI_ERR_INVALID;
}

/* `copies` times `count` elements of a valid type. */
TT_INLINE tutti_status_t tt_check_count(size_t count, size_t copies, tutti_type_t type)
{
    size_t bytes;

    if (TT_LIKELY(!__builtin_mul_overflow(count, copies * tt_type_size(type), &bytes) &&
                  bytes <= TT_MAX_BYTES))
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "count %zu is too large; a buffer holds at most 2^60 bytes",
                   count);
}

TT_INLINE tutti_status_t tt_check_buffer(const char *name, const void *buffer, size_t bytes,
                                         tutti_type_t type)
{
    size_t alignment = tt_type_alignment(type);

    if (TT_LIKELY(buffer && ((uintptr_t)buffer & (alignment - 1)) == 0) || !bytes)
        return TUTTI_OK;
    if (!buffer)
        return tt_fail(TUTTI_ERR_INVALID, "%s is NULL, but must hold %zu bytes", name, bytes);
    return tt_fail(TUTTI_ERR_INVALID, "%s (%p) is not aligned to the %zu bytes of %s", name, buffer,
                   alignment, tutti_type_name(type));
}

/* One buffer of `count` elements, with its type. */
TT_INLINE tutti_status_t tt_check_array(const char *name, const void *buffer, size_t count,
                                        tutti_type_t type)
{
    TT_TRY(tt_check_type(type));
    TT_TRY(tt_check_count(count, 1, type));
    return tt_check_buffer(name, buffer, count * tt_type_size(type), type);
}

TT_INLINE bool tt_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes &&
           (uintptr_t)b < (uintptr_t)a + a_bytes;
}

#endif
