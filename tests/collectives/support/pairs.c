#include "collectives/support/pairs.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "collectives/support/case.h"

/* The real and imaginary parts, or the value and the location. */
typedef struct {
    double first, second;
} pair_t;

static tutti_type_t float_of(tutti_type_t type)
{
    return tutti_type_size(type) == 8 ? TUTTI_FLOAT32 : TUTTI_FLOAT64;
}

static pair_t load(const char *element, tutti_type_t type)
{
    size_t half = tutti_type_size(type) / 2;
    pair_t pair = {load_float(element, float_of(type)), load_float(element + half, float_of(type))};

    if (type == TUTTI_INT32_LOC)
        pair.first = (int32_t)load_bits(element, half);
    if (type == TUTTI_INT64_LOC)
        pair.first = (double)(int64_t)load_bits(element, half);
    if (is_located(type))
        pair.second = (int32_t)load_bits(element + half, sizeof(int32_t));
    return pair;
}

static void store(char *element, tutti_type_t type, pair_t pair)
{
    size_t half = tutti_type_size(type) / 2;

    memset(element, 0, 2 * half);
    if (type == TUTTI_INT32_LOC || type == TUTTI_INT64_LOC)
        store_bits(element, half, (uint64_t)(int64_t)pair.first);
    else
        store_float(element, float_of(type), pair.first);
    if (is_located(type))
        store_bits(element + half, sizeof(int32_t), (uint64_t)(int64_t)pair.second);
    else
        store_float(element + half, float_of(type), pair.second);
}

void store_pair_input(void *element, tutti_type_t type, tutti_op_t op, int rank, uint64_t word)
{
    static const pair_t factors[] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}, {1, -1}, {0.5, 0.5}};
    pair_t pair = {(double)(word % 2001) - 1000, (double)((word >> 32) % 2001) - 1000};

    if (op == TUTTI_PROD)
        pair = factors[word % TT_COUNT(factors)];
    if (is_located(type)) {
        /* Few values, so that many tie, and locations that follow no order of the ranks. */
        pair.first = ((double)(word % 5) - 2) * (type == TUTTI_INT64_LOC ? 0x1p40 : 1);
        pair.second = pair.second * CASE_MAX_RANKS + rank;
        if (type >= TUTTI_FLOAT32_LOC && (word >> 16) % 8 == 0)
            pair.first = (word >> 24) % 2 ? NAN : -0.0;
    }
    store(element, type, pair);
}

static bool wins(pair_t a, pair_t b, tutti_op_t op)
{
    if (isnan(a.first) != isnan(b.first))
        return isnan(a.first);
    if (isnan(a.first) || a.first == b.first)
        return a.second < b.second;
    return (a.first < b.first) == (op == TUTTI_MINLOC);
}

void combine_pairs(void *left, const void *right, tutti_type_t type, tutti_op_t op)
{
    pair_t a = load(left, type);
    pair_t b = load(right, type);

    if (is_located(type)) {
        store(left, type, wins(b, a, op) ? b : a);
        return;
    }
    double complex x = a.first + a.second * I;
    double complex y = b.first + b.second * I;
    double complex result = op == TUTTI_PROD ? x * y : x + y;
    store(left, type, (pair_t){creal(result), cimag(result)});
}

void divide_pair(void *element, tutti_type_t type, int divisor)
{
    pair_t pair = load(element, type);

    store(element, type, (pair_t){pair.first / divisor, pair.second / divisor});
}

bool pairs_equal(const void *a, const void *b, tutti_type_t type)
{
    pair_t x = load(a, type);
    pair_t y = load(b, type);

    return (x.first == y.first || (isnan(x.first) && isnan(y.first))) && x.second == y.second;
}
