#include "collectives/support/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/support/pairs.h"
#include "util/names.h"

/* Blocks repeat after this many elements, so large ones cost little more than memcmp. It is prime,
 * so that no slice, slot or page is a multiple of it. */
#define PERIOD ((size_t)251)

uint64_t draw(uint64_t seed, uint64_t a, uint64_t b)
{
    return tt_mix(tt_mix(tt_mix(tt_mix(1, seed), a), b), 0);
}

static bool reduces_floats(const case_t *c)
{
    return tt_collective_reduces(c->collective) && c->op < TUTTI_FIRST_USER_OP &&
           tt_type_is_float(c->type);
}

static bool reduces_pairs(const case_t *c)
{
    return tt_collective_reduces(c->collective) && c->op < TUTTI_FIRST_USER_OP &&
           tt_type_is_pair(c->type);
}

/* `column` is the same on every rank, so that all of them can take one kind of value. */
static double exact_float(const case_t *c, uint64_t column, uint64_t word)
{
    static const double specials[] = {0.0, -0.0, 1, -1, 1, 2, INFINITY, -INFINITY};
    double sign = word >> 63 ? -1 : 1;
    uint64_t range = tutti_type_size(c->type) == 2 ? 17 : 65537;

    if (column % 8 == 0)
        return specials[word % TT_COUNT(specials)];
    if (column % 8 == 1)
        return word % 8 ? -0.0 : 0.0;
    if (c->op == TUTTI_PROD)
        return sign * ldexp(1, (int)(word % 3) - 1);
    if (c->op == TUTTI_AVG && column % 8 == 2) /* two of these overflow a float16 */
        return 4096.0 * (double)(9 + word % 7);
    return sign * (double)(word % range);
}

/* Positive, so that no cancellation widens the error. */
static double rounded_float(const case_t *c, uint64_t word)
{
    int exponents = c->type == TUTTI_BFLOAT16 ? 24 : c->type == TUTTI_FLOAT16 ? 16 : 4;
    double digits = 1 + ldexp((double)(word >> 12), -52);

    return c->op == TUTTI_PROD ? digits * 0.7 : ldexp(digits, 2 - (int)(word % exponents));
}

static void input_float(const case_t *c, uint64_t column, uint64_t word, void *element)
{
    size_t bytes = tutti_type_size(c->type);
    bool is_extreme = c->op == TUTTI_MIN || c->op == TUTTI_MAX;

    if (c->floats != FLOATS_EXACT) {
        store_float(element, c->type, rounded_float(c, word));
    } else if (column % 16 == 3 && word % 3 == 0) { /* a NaN with a payload of this rank's */
        store_bits(element, bytes, ~(word >> 58));
    } else if (is_extreme && column % 8 > 4) {
        store_bits(element, bytes, word);
    } else {
        store_float(element, c->type, exact_float(c, column, word));
    }
}

/* Plain random words would soon make every product 0, every OR all ones, and so on. */
static uint64_t input_integer(const case_t *c, uint64_t column, uint64_t word)
{
    switch (c->op) {
    case TUTTI_PROD:
        return word | (column % 4 != 0);
    case TUTTI_BAND:
        return word | draw(word, 1, 0) | draw(word, 2, 0);
    case TUTTI_BOR:
        return word & draw(word, 1, 0) & draw(word, 2, 0);
    case TUTTI_LAND:
    case TUTTI_LOR:
    case TUTTI_LXOR:
        if ((word % (c->op == TUTTI_LXOR ? 2 : 6) == 0) == (c->op == TUTTI_LAND))
            return 0;
        return (uint64_t)1 << (word >> 32) % (8 * tutti_type_size(c->type));
    default:
        return word;
    }
}

static void input_element(const case_t *c, int rank, int block, size_t index, void *element)
{
    size_t bytes = tutti_type_size(c->type);
    uint64_t column = draw(c->seed, (uint64_t)block, index % PERIOD);
    uint64_t word = draw(column, (uint64_t)rank, 0);

    if (reduces_floats(c)) {
        input_float(c, column, word, element);
    } else if (reduces_pairs(c)) {
        store_pair_input(element, c->type, c->op, rank, word);
    } else if (c->type <= TUTTI_FLOAT64) {
        store_bits(element, bytes,
                   c->op < TUTTI_FIRST_USER_OP && tt_collective_reduces(c->collective)
                       ? input_integer(c, column, word)
                       : word);
    } else {
        for (size_t done = 0; done < bytes; done += sizeof word, word = tt_mix(word, done))
            memcpy((char *)element + done, &word, tt_min(sizeof word, bytes - done));
    }
}

/* The order of reproducible mode: neighbours first, then neighbouring pairs, and so on. */
static double reduce_tree(const case_t *c, double *values, int count)
{
    for (int width = 1; width < count; width *= 2)
        for (int left = 0; left + width < count; left += 2 * width)
            values[left] = combine_floats(values[left], values[left + width], c->type, c->op);
    return values[0];
}

static void reduce_floats(const case_t *c, const piece_t *piece, size_t index, void *element)
{
    double values[CASE_MAX_RANKS];
    int count = 0;

    do {
        input_element(c, piece->first + count, piece->block, index, element);
        values[count++] = load_float(element, c->type);
    } while (piece->first + count <= piece->last);

    double result = reduce_tree(c, values, count);
    if (tt_op_is_logical(c->op))
        result = result != 0;
    if (c->op == TUTTI_AVG)
        result = c->type == TUTTI_FLOAT64 ? result / count : (float)(result / count);
    store_float(element, c->type, result);
}

void expected_element(const case_t *c, const piece_t *piece, size_t index, void *element)
{
    uint64_t next[TUTTI_MAX_RECORD_BYTES / sizeof(uint64_t)];

    if (piece->reduced && reduces_floats(c)) {
        reduce_floats(c, piece, index, element);
        return;
    }
    input_element(c, piece->first, piece->block, index, element);
    if (piece->reduced && tt_op_is_logical(c->op))
        combine_bytes(element, element, c->type, TUTTI_LOR); /* one rank alone gives 0 or 1 too */
    for (int rank = piece->first + 1; rank <= piece->last; rank++) {
        input_element(c, rank, piece->block, index, next);
        (reduces_pairs(c) ? combine_pairs : combine_bytes)(element, next, c->type, c->op);
    }
    if (piece->reduced && c->op == TUTTI_AVG)
        divide_pair(element, c->type, piece->last - piece->first + 1);
}

void fill_piece(const case_t *c, const piece_t *piece, void *data)
{
    size_t bytes = tutti_type_size(c->type);

    for (size_t i = 0; i < tt_min(piece->count, PERIOD); i++)
        expected_element(c, piece, i, (char *)data + i * bytes);
    for (size_t done = PERIOD; done < piece->count; done *= 2)
        memcpy((char *)data + done * bytes, data, tt_min(done, piece->count - done) * bytes);
}

static bool is_acceptable(const case_t *c, const piece_t *piece, const void *got, const void *want)
{
    size_t bytes = tutti_type_size(c->type);

    if (memcmp(got, want, bytes) == 0)
        return true;
    if (piece->reduced && reduces_pairs(c))
        return pairs_equal(got, want, c->type);
    if (!piece->reduced || !reduces_floats(c))
        return false;
    if (isnan(load_float(want, c->type)))
        return isnan(load_float(got, c->type));

    uint64_t slack = c->floats == FLOATS_ROUNDED ? 2 * (uint64_t)(piece->last - piece->first) : 0;
    return load_bits(got, bytes) - load_bits(want, bytes) + slack <= 2 * slack;
}

size_t first_wrong_element(const case_t *c, const piece_t *piece, const void *data)
{
    size_t bytes = tutti_type_size(c->type);
    char *wanted = malloc(tt_min(piece->count, PERIOD) * bytes + 1);
    size_t index = 0;

    CHECK(wanted);
    for (size_t i = 0; i < tt_min(piece->count, PERIOD); i++)
        expected_element(c, piece, i, wanted + i * bytes);
    while (index < piece->count) {
        const char *got = (const char *)data + index * bytes;
        size_t period = tt_min(PERIOD, piece->count - index);

        /* A period is right if it repeats the one before it, whatever NaN that one has. */
        if (index % PERIOD == 0 &&
            !memcmp(got, index ? got - PERIOD * bytes : wanted, period * bytes))
            index += period;
        else if (is_acceptable(c, piece, got, wanted + index % PERIOD * bytes))
            index++;
        else
            break;
    }
    free(wanted);
    return index;
}
