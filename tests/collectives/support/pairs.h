/* The reference for complex numbers, and for values with a location. */
#ifndef TEST_PAIRS_H
#define TEST_PAIRS_H

#include "support/harness.h"

static inline bool is_located(tutti_type_t type)
{
    return type >= TUTTI_INT32_LOC && type <= TUTTI_FLOAT64_LOC;
}

/* An input that gives the same result in any order, made from a random word. */
void store_pair_input(void *element, tutti_type_t type, tutti_op_t op, int rank, uint64_t word);

/* left = left op right. AVG adds. */
void combine_pairs(void *left, const void *right, tutti_type_t type, tutti_op_t op);
void divide_pair(void *element, tutti_type_t type, int divisor);

/* Ignores padding, and the signs of zeros, which depend on the order of a product. */
bool pairs_equal(const void *a, const void *b, tutti_type_t type);

#endif
