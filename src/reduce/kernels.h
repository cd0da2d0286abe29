/* The one definition of every kernel. The file of an instruction set includes vector.h, defines
 * from_float16 and to_float16, includes this, and fills its tt_kernels_t with KERNELS(name). */
#ifndef TT_REDUCE_KERNELS_H
#define TT_REDUCE_KERNELS_H

#include "reduce/pairs.h"
#include "reduce/vector.h"

#define TRUTH_KERNEL(type)                                                                         \
    static void truth_##type(void *out, const void *in, size_t count, int divisor)                 \
    {                                                                                              \
        (void)divisor;                                                                             \
        lor_##type(out, in, in, count);                                                            \
    }

/* ---- Integers: unsigned lanes wrap, and give the bits that signed ones should ---- */

#define INTEGER_KERNELS(bits)                                                                      \
    COMBINE(sum_##bits, u##bits##_v, a + b)                                                        \
    COMBINE(prod_##bits, u##bits##_v, (a * b))                                                     \
    COMBINE(min_i##bits, i##bits##_v, SELECT(a < b, a, b))                                         \
    COMBINE(max_i##bits, i##bits##_v, SELECT(a > b, a, b))                                         \
    COMBINE(min_u##bits, u##bits##_v, SELECT(a < b, a, b))                                         \
    COMBINE(max_u##bits, u##bits##_v, SELECT(a > b, a, b))                                         \
    COMBINE(band_##bits, u##bits##_v, (a & b))                                                     \
    COMBINE(bor_##bits, u##bits##_v, a | b)                                                        \
    COMBINE(bxor_##bits, u##bits##_v, a ^ b)                                                       \
    COMBINE(land_##bits, u##bits##_v, (a != 0) & (b != 0) & 1)                                     \
    COMBINE(lor_##bits, u##bits##_v, ((a | b) != 0) & 1)                                           \
    COMBINE(lxor_##bits, u##bits##_v, ((a != 0) ^ (b != 0)) & 1)                                   \
    TRUTH_KERNEL(bits)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)

/* ---- Floats, compared by their bits ----
 *
 * As signed integers, floats are in order, with -0 below +0, except that two negative ones are
 * reversed. A magnitude above infinity's is a NaN. */

#define MAGNITUDE(x, bits) ((x)&INT##bits##_MAX)
#define BELOW(x, y) (((x) < (y)) ^ (((x) & (y)) < 0))
#define NAN_OR(prefer_a, bits, infinity)                                                           \
    SELECT((MAGNITUDE(a, bits) > (infinity)) | ((prefer_a) & ~(MAGNITUDE(b, bits) > (infinity))),  \
           a, b)

#define COMPARING_KERNELS(type, bits, one, infinity)                                               \
    COMBINE(min_##type, i##bits##_v, NAN_OR(BELOW(a, b), bits, infinity))                          \
    COMBINE(max_##type, i##bits##_v, NAN_OR(BELOW(b, a), bits, infinity))                          \
    COMBINE(land_##type, i##bits##_v,                                                              \
            (MAGNITUDE(a, bits) != 0) & (MAGNITUDE(b, bits) != 0) & (one))                         \
    COMBINE(lor_##type, i##bits##_v, (MAGNITUDE(a | b, bits) != 0) & (one))                        \
    COMBINE(lxor_##type, i##bits##_v,                                                              \
            ((MAGNITUDE(a, bits) != 0) ^ (MAGNITUDE(b, bits) != 0)) & (one))                       \
    TRUTH_KERNEL(type)

COMPARING_KERNELS(float16, 16, 0x3c00, 0x7c00)
COMPARING_KERNELS(bfloat16, 16, 0x3f80, 0x7f80)
COMPARING_KERNELS(float32, 32, 0x3f800000, 0x7f800000)
COMPARING_KERNELS(float64, 64, 0x3ff0000000000000, 0x7ff0000000000000)

/* ---- Float arithmetic ----
 *
 * float32 has over twice the precision of either 16-bit type, so a sum or product that is rounded
 * to float32 and then to 16 bits equals the exact one rounded once. */

/* Leaves the nearest bfloat16, ties to even, in the upper half. A NaN whose lower half is zero, as
 * any is that comes from bfloat16 operands, stays as it is. */
LANE_FUNCTION u32_v round_to_upper(f32_v value)
{
    u32_v bits = (u32_v)value;

    return bits + 0x7fff + ((bits >> 16) & 1);
}

LANE_FUNCTION f32_v from_bfloat16(half_v half)
{
    return (f32_v)(__builtin_convertvector(half, u32_v) << 16);
}

LANE_FUNCTION half_v to_bfloat16(f32_v value)
{
    i32_v is_nan = MAGNITUDE((i32_v)value, 32) > 0x7f800000;
    u32_v rounded = SELECT(is_nan, (u32_v)value | 0x400000, round_to_upper(value));

    return __builtin_convertvector(rounded >> 16, half_v);
}

/* Two bfloat16 share a 32-bit lane: taking each where it lies needs no shuffle. */
#define LOWER(pairs) ((f32_v)((u32_v)(pairs) << 16))
#define UPPER(pairs) ((f32_v)((u32_v)(pairs)&0xffff0000))

#ifndef HAS_BFLOAT16_PAIRS
LANE_FUNCTION u32_v to_bfloat16_pairs(f32_v lower, f32_v upper)
{
    return round_to_upper(lower) >> 16 | (round_to_upper(upper) & 0xffff0000);
}
#endif

#define ARITHMETIC_KERNELS(op, OPERATOR)                                                           \
    COMBINE_ROUNDED(op##_float16, half_v, to_float16(from_float16(a) OPERATOR from_float16(b)))    \
    COMBINE_ROUNDED(op##_bfloat16, u16_v,                                                          \
                    to_bfloat16_pairs(LOWER(a) OPERATOR LOWER(b), UPPER(a) OPERATOR UPPER(b)))     \
    COMBINE_ROUNDED(op##_float32, f32_v, a OPERATOR b)                                             \
    COMBINE_ROUNDED(op##_float64, f64_v, a OPERATOR b)

ARITHMETIC_KERNELS(sum, +)
ARITHMETIC_KERNELS(prod, *)

/* ---- Conversion and division ---- */

#define HALF_KERNELS(type)                                                                         \
    static TARGET void widen_##type(void *out, const void *in, size_t count)                       \
    {                                                                                              \
        CONVERT(f32_v, half_v, from_##type(a));                                                    \
    }                                                                                              \
    static TARGET void narrow_##type(void *out, const void *in, size_t count, int divisor)         \
    {                                                                                              \
        CONVERT(half_v, f32_v, to_##type(a / (float)divisor));                                     \
    }                                                                                              \
    static TARGET void divide_##type(void *out, const void *in, size_t count, int divisor)         \
    {                                                                                              \
        CONVERT(half_v, half_v, to_##type(from_##type(a) / (float)divisor));                       \
    }

HALF_KERNELS(float16)
HALF_KERNELS(bfloat16)

static TARGET void divide_float32(void *out, const void *in, size_t count, int divisor)
{
    CONVERT(f32_v, f32_v, a / (float)divisor);
}

static TARGET void divide_float64(void *out, const void *in, size_t count, int divisor)
{
    CONVERT(f64_v, f64_v, a / (double)divisor);
}

/* ---- Complex numbers are added and divided part by part ---- */

#define COMPLEX_KERNELS(type, part)                                                                \
    static void sum_##type(void *out, const void *left, const void *right, size_t count)           \
    {                                                                                              \
        sum_##part(out, left, right, 2 * count);                                                   \
    }                                                                                              \
    static void divide_##type(void *out, const void *in, size_t count, int divisor)                \
    {                                                                                              \
        divide_##part(out, in, 2 * count, divisor);                                                \
    }

COMPLEX_KERNELS(complex64, float32)
COMPLEX_KERNELS(complex128, float64)

/* ---- The table ---- */

/* clang-format off */
#define INTEGER_ROW(sign, bits) {                                                                  \
    [TUTTI_SUM] = sum_##bits, [TUTTI_PROD] = prod_##bits,                                          \
    [TUTTI_MIN] = min_##sign##bits, [TUTTI_MAX] = max_##sign##bits,                                \
    [TUTTI_BAND] = band_##bits, [TUTTI_BOR] = bor_##bits, [TUTTI_BXOR] = bxor_##bits,              \
    [TUTTI_LAND] = land_##bits, [TUTTI_LOR] = lor_##bits, [TUTTI_LXOR] = lxor_##bits}

#define FLOAT_ROW(type) {                                                                          \
    [TUTTI_SUM] = sum_##type, [TUTTI_AVG] = sum_##type, [TUTTI_PROD] = prod_##type,                \
    [TUTTI_MIN] = min_##type, [TUTTI_MAX] = max_##type,                                            \
    [TUTTI_LAND] = land_##type, [TUTTI_LOR] = lor_##type, [TUTTI_LXOR] = lxor_##type}

#define COMPLEX_ROW(type) {                                                                        \
    [TUTTI_SUM] = sum_##type, [TUTTI_AVG] = sum_##type, [TUTTI_PROD] = tt_prod_##type}

#define LOC_ROW(type) {[TUTTI_MINLOC] = tt_minloc_##type, [TUTTI_MAXLOC] = tt_maxloc_##type}

#define KERNELS(set_name) {                                                                        \
    .name = (set_name),                                                                            \
    .reduce = {                                                                                    \
        [TUTTI_INT8] = INTEGER_ROW(i, 8), [TUTTI_UINT8] = INTEGER_ROW(u, 8),                       \
        [TUTTI_INT16] = INTEGER_ROW(i, 16), [TUTTI_UINT16] = INTEGER_ROW(u, 16),                   \
        [TUTTI_INT32] = INTEGER_ROW(i, 32), [TUTTI_UINT32] = INTEGER_ROW(u, 32),                   \
        [TUTTI_INT64] = INTEGER_ROW(i, 64), [TUTTI_UINT64] = INTEGER_ROW(u, 64),                   \
        [TUTTI_FLOAT16] = FLOAT_ROW(float16), [TUTTI_BFLOAT16] = FLOAT_ROW(bfloat16),              \
        [TUTTI_FLOAT32] = FLOAT_ROW(float32), [TUTTI_FLOAT64] = FLOAT_ROW(float64),                \
        [TUTTI_COMPLEX64] = COMPLEX_ROW(complex64), [TUTTI_COMPLEX128] = COMPLEX_ROW(complex128),  \
        [TUTTI_INT32_LOC] = LOC_ROW(int32), [TUTTI_INT64_LOC] = LOC_ROW(int64),                    \
        [TUTTI_FLOAT32_LOC] = LOC_ROW(float32), [TUTTI_FLOAT64_LOC] = LOC_ROW(float64)},           \
    .widen = {[TUTTI_FLOAT16] = widen_float16, [TUTTI_BFLOAT16] = widen_bfloat16},                 \
    .narrow = {[TUTTI_FLOAT16] = narrow_float16, [TUTTI_BFLOAT16] = narrow_bfloat16},              \
    .divide = {[TUTTI_FLOAT16] = divide_float16, [TUTTI_BFLOAT16] = divide_bfloat16,               \
               [TUTTI_FLOAT32] = divide_float32, [TUTTI_FLOAT64] = divide_float64,                 \
               [TUTTI_COMPLEX64] = divide_complex64, [TUTTI_COMPLEX128] = divide_complex128},      \
    .to_truth = {[TUTTI_INT8] = truth_8, [TUTTI_UINT8] = truth_8,                                  \
                 [TUTTI_INT16] = truth_16, [TUTTI_UINT16] = truth_16,                              \
                 [TUTTI_INT32] = truth_32, [TUTTI_UINT32] = truth_32,                              \
                 [TUTTI_INT64] = truth_64, [TUTTI_UINT64] = truth_64,                              \
                 [TUTTI_FLOAT16] = truth_float16, [TUTTI_BFLOAT16] = truth_bfloat16,               \
                 [TUTTI_FLOAT32] = truth_float32, [TUTTI_FLOAT64] = truth_float64}}
/* clang-format on */

#endif
