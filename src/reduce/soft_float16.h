/* float16 conversions for a CPU that has no instruction for them. */
#ifndef TT_REDUCE_SOFT_FLOAT16_H
#define TT_REDUCE_SOFT_FLOAT16_H

#include "reduce/vector.h"

#define EXTRA_MANTISSA_BITS 13
#define EXTRA_BIAS ((127U - 15) << 23)

LANE_FUNCTION f32_v from_float16(half_v half)
{
    u32_v bits = __builtin_convertvector(half, u32_v);
    i32_v magnitude = (i32_v)(bits & 0x7fff);
    u32_v normal = ((u32_v)magnitude << EXTRA_MANTISSA_BITS) + EXTRA_BIAS;
    u32_v subnormal = (u32_v)(__builtin_convertvector(magnitude, f32_v) * 0x1p-24F);
    u32_v finite = SELECT(magnitude < 0x400, subnormal, normal);

    return (f32_v)(SELECT(magnitude >= 0x7c00, normal | 0x7f800000, finite) | (bits >> 15) << 31);
}

LANE_FUNCTION half_v to_float16(f32_v value)
{
    u32_v bits = (u32_v)value & 0x7fffffff;
    f32_v magnitude = (f32_v)bits;
    u32_v is_odd = (bits >> EXTRA_MANTISSA_BITS) & 1;
    u32_v normal = (bits - EXTRA_BIAS + 0xfff + is_odd) >> EXTRA_MANTISSA_BITS;
    /* The last place of 0.5 is worth float16's smallest step, so the addition does the rounding. */
    u32_v subnormal = (u32_v)(magnitude + 0.5F) & 0x7ff;
    u32_v finite = SELECT(magnitude < 0x1p-14F, subnormal, normal);
    u32_v infinity_or_nan = 0x7c00 | ((u32_v)((i32_v)bits > 0x7f800000) & 0x200);
    u32_v half = SELECT(magnitude < 0x1p16F, finite, infinity_or_nan);

    return __builtin_convertvector(half | ((u32_v)value >> 31) << 15, half_v);
}

#endif
