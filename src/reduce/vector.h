/* Vectors of VECTOR_BYTES bytes, and the two loops that carry them over arrays. The file of an
 * instruction set defines VECTOR_BYTES and TARGET, its function attribute, and then includes this.
 */
#ifndef TT_REDUCE_VECTOR_H
#define TT_REDUCE_VECTOR_H

#include <string.h>

#include "reduce/float_mode.h"

#define VECTOR(element, bytes) element __attribute__((vector_size(bytes)))

typedef VECTOR(int8_t, VECTOR_BYTES) i8_v;
typedef VECTOR(uint8_t, VECTOR_BYTES) u8_v;
typedef VECTOR(int16_t, VECTOR_BYTES) i16_v;
typedef VECTOR(uint16_t, VECTOR_BYTES) u16_v;
typedef VECTOR(int32_t, VECTOR_BYTES) i32_v;
typedef VECTOR(uint32_t, VECTOR_BYTES) u32_v;
typedef VECTOR(int64_t, VECTOR_BYTES) i64_v;
typedef VECTOR(uint64_t, VECTOR_BYTES) u64_v;
typedef VECTOR(float, VECTOR_BYTES) f32_v;
typedef VECTOR(double, VECTOR_BYTES) f64_v;

/* As many 16-bit floats as f32_v has lanes. */
typedef VECTOR(uint16_t, VECTOR_BYTES / 2) half_v;

#define LANE_FUNCTION TT_INLINE TARGET

/* Lanes of `yes` where a comparison gave true, and of `no` elsewhere. */
#define SELECT(mask, yes, no) ((no) ^ (((yes) ^ (no)) & (__typeof__(no))(mask)))

/* A piece is 8 bytes or one element: both are sizes that the compiler moves in one instruction. */
TT_INLINE uint64_t load_piece(const char *from, size_t piece, size_t element)
{
    uint64_t word = 0;

    if (piece == sizeof(word))
        memcpy(&word, from, sizeof(word));
    else
        memcpy(&word, from, element);
    return word;
}

TT_INLINE void store_piece(char *to, uint64_t word, size_t piece, size_t element)
{
    if (piece == sizeof(word))
        memcpy(to, &word, sizeof(word));
    else
        memcpy(to, &word, element);
}

/* Defines a tt_reduce_fn from an expression in the vectors a and b. What is left after the whole
 * vectors goes through the same expression in pieces, so position cannot change a result. */
#define COMBINE(name, vector_t, expression)                                                        \
    static TARGET void name(void *out, const void *left, const void *right, size_t count)          \
    {                                                                                              \
        typedef VECTOR(uint64_t, sizeof(vector_t)) words_t;                                        \
        vector_t a, b;                                                                             \
        const size_t element = sizeof(a[0]), bytes = count * element;                              \
        size_t at = 0;                                                                             \
                                                                                                   \
        for (; at < bytes - bytes % sizeof(a); at += sizeof(a)) {                                  \
            memcpy(&a, (const char *)left + at, sizeof(a));                                        \
            memcpy(&b, (const char *)right + at, sizeof(b));                                       \
            a = (vector_t)(expression);                                                            \
            memcpy((char *)out + at, &a, sizeof(a));                                               \
        }                                                                                          \
        for (size_t piece; at < bytes; at += piece) {                                              \
            piece = bytes - at >= sizeof(uint64_t) ? sizeof(uint64_t) : element;                   \
            a = (vector_t)(words_t){load_piece((const char *)left + at, piece, element)};          \
            b = (vector_t)(words_t){load_piece((const char *)right + at, piece, element)};         \
            store_piece((char *)out + at, ((words_t)(expression))[0], piece, element);             \
        }                                                                                          \
    }

/* The same, for an expression that rounds. */
#define COMBINE_ROUNDED(name, vector_t, expression)                                                \
    COMBINE(name##_in_any_mode, vector_t, expression)                                              \
    static TARGET void name(void *out, const void *left, const void *right, size_t count)          \
    {                                                                                              \
        tt_float_mode_t callers = tt_float_mode_enter();                                           \
                                                                                                   \
        name##_in_any_mode(out, left, right, count);                                               \
        tt_float_mode_leave(callers);                                                              \
    }

/* A function body that fills `out` from `in` by an expression in the vector a. */
#define CONVERT(out_t, in_t, expression)                                                           \
    do {                                                                                           \
        typedef VECTOR(uint64_t, sizeof(in_t)) words_t;                                            \
        in_t a;                                                                                    \
        out_t result;                                                                              \
        const size_t from = sizeof(a[0]), to = sizeof(result[0]), lanes = sizeof(a) / from;        \
        tt_float_mode_t callers = tt_float_mode_enter();                                           \
        size_t i = 0;                                                                              \
                                                                                                   \
        for (; i < count - count % lanes; i += lanes) {                                            \
            memcpy(&a, (const char *)in + i * from, sizeof(a));                                    \
            result = (expression);                                                                 \
            memcpy((char *)out + i * to, &result, sizeof(result));                                 \
        }                                                                                          \
        for (; i < count; i++) {                                                                   \
            a = (in_t)(words_t){load_piece((const char *)in + i * from, from, from)};              \
            result = (expression);                                                                 \
            memcpy((char *)out + i * to, &result, to);                                             \
        }                                                                                          \
        tt_float_mode_leave(callers);                                                              \
    } while (0)

#endif
