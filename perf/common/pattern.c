#include "perf/common/pattern.h"

#include <string.h>

/* The output function of SplitMix64: neighbouring words give unrelated results. */
static uint64_t scramble(uint64_t word)
{
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

static int mantissa_bits(tutti_type_t type)
{
    return type == TUTTI_BFLOAT16 ? 7 : type == TUTTI_FLOAT16 ? 10 : 23;
}

/* No sum may pass the last integer that the type holds exactly. If there are too many ranks for
 * that, only some of them contribute to each element. */
static int64_t float_summand(const perf_pattern_t *pattern, int rank, size_t index, uint64_t random)
{
    size_t limit = (size_t)2 << mantissa_bits(pattern->type);
    size_t ranks = MAX(pattern->ranks, 2);

    if (ranks <= limit / 2)
        return (int64_t)(1 + random % MIN(limit / ranks, 1000));
    return (rank + index) % howmany(ranks, limit / 2) == 0;
}

/* Each value is such that leaving out its rank, or counting it twice, changes some results. */
static int64_t input_value(const perf_pattern_t *pattern, int rank, size_t index)
{
    uint64_t random = scramble(((uint64_t)pattern->seed + 1) << 32 | (uint64_t)rank << 12 | index);
    bool is_float = perf_is_float(pattern->type);
    bool is_unsigned = !is_float && pattern->type % 2 == 1;
    bool is_chosen = index % (pattern->ranks + 1) == (size_t)rank;

    switch (pattern->reduces ? pattern->op : TUTTI_BXOR) {
    case TUTTI_SUM:
    case TUTTI_AVG:
        return is_float ? float_summand(pattern, rank, index, random) : (int64_t)random;
    case TUTTI_PROD:
        if (!is_float)
            return (int64_t)(random | 1);
        return (random & 8 ? -1 : 1) * (is_chosen ? 2 + (int64_t)(random & 7) : 1);
    case TUTTI_MIN:
    case TUTTI_MAX:
        return (int64_t)(random % 256) - (is_unsigned ? 0 : 128);
    case TUTTI_BAND:
        return is_chosen ? (int64_t)random : -1;
    case TUTTI_BOR:
        return is_chosen ? (int64_t)random : 0;
    case TUTTI_LAND:
        return !is_chosen;
    case TUTTI_LOR:
        return is_chosen;
    default:
        return (int64_t)random;
    }
}

static int64_t combine(tutti_op_t op, int64_t left, int64_t right)
{
    switch (op) {
    case TUTTI_PROD:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case TUTTI_MIN:
        return left < right ? left : right;
    case TUTTI_MAX:
        return left > right ? left : right;
    case TUTTI_BAND:
    case TUTTI_LAND:
        return left & right;
    case TUTTI_BOR:
    case TUTTI_LOR:
        return left | right;
    case TUTTI_BXOR:
        return left ^ right;
    default:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    }
}

/* Truncates, and knows only zero and normal numbers. */
static uint64_t float_bits(tutti_type_t type, double value)
{
    float single = (float)value;
    uint64_t wide;
    uint32_t bits;

    memcpy(&wide, &value, sizeof wide);
    memcpy(&bits, &single, sizeof bits);
    if (type == TUTTI_FLOAT16 && bits != 0)
        return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10));
    return type == TUTTI_FLOAT64 ? wide : type == TUTTI_FLOAT32 ? bits : bits >> 16;
}

/* The low bytes of a word, on a machine of either byte order. */
static char *low_bytes(uint64_t *word, size_t bytes)
{
    return (char *)word + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof *word - bytes : 0);
}

void perf_pattern_store(const perf_pattern_t *pattern, int first, int ranks, size_t offset,
                        size_t count, void *elements)
{
    size_t bytes = tutti_type_size(pattern->type);
    int divisor = pattern->op == TUTTI_AVG ? ranks : 1;

    for (size_t i = 0; i < count; i++) {
        size_t index = (offset + i) % PERF_PERIOD;
        int64_t value = input_value(pattern, first, index);
        uint64_t bits;

        for (int step = 1; step < ranks; step++)
            value = combine(pattern->op, value,
                            input_value(pattern, (first + step) % pattern->ranks, index));
        bits = pattern->reduces && perf_is_float(pattern->type)
                   ? float_bits(pattern->type, (double)value / divisor)
                   : (uint64_t)value;
        memcpy((char *)elements + i * bytes, low_bytes(&bits, bytes), bytes);
    }
}

/* The sum is exact, so a mean is off only by how it was divided and rounded. Positive floats that
 * are neighbours have bits that are neighbours. */
bool perf_pattern_tolerates(const perf_pattern_t *pattern, const void *got, const void *expected)
{
    size_t bytes = tutti_type_size(pattern->type);
    uint64_t left = 0;
    uint64_t right = 0;

    memcpy(low_bytes(&left, bytes), got, bytes);
    memcpy(low_bytes(&right, bytes), expected, bytes);
    return pattern->reduces && pattern->op == TUTTI_AVG && left - right + 2 <= 4;
}
