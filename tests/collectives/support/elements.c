#include "collectives/support/elements.h"

#include <math.h>
#include <string.h>

#include "collectives/support/pairs.h"
#include "util/names.h"

uint64_t load_bits(const void *element, size_t bytes)
{
    switch (bytes) {
    case 1:
        return *(const uint8_t *)element;
    case 2:
        return *(const uint16_t *)element;
    case 4:
        return *(const uint32_t *)element;
    default:
        return *(const uint64_t *)element;
    }
}

void store_bits(void *element, size_t bytes, uint64_t bits)
{
    if (bytes == 1)
        *(uint8_t *)element = (uint8_t)bits;
    else if (bytes == 2)
        *(uint16_t *)element = (uint16_t)bits;
    else if (bytes == 4)
        *(uint32_t *)element = (uint32_t)bits;
    else
        *(uint64_t *)element = bits;
}

/* A 16-bit float has a sign, an exponent, and this many bits of fraction. */
static int fraction_bits(tutti_type_t type)
{
    return type == TUTTI_FLOAT16 ? 10 : 7;
}

static double decode_short(unsigned bits, int fraction)
{
    int bias = (1 << (14 - fraction)) - 1;
    int exponent = (int)(bits & 0x7fff) >> fraction;
    unsigned digits = bits & ((1U << fraction) - 1);
    double magnitude = ldexp(digits, 1 - bias - fraction);

    if (exponent == 2 * bias + 1)
        magnitude = digits ? NAN : INFINITY;
    else if (exponent > 0)
        magnitude = ldexp(digits + (1U << fraction), exponent - bias - fraction);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static unsigned encode_short(double value, int fraction)
{
    int bias = (1 << (14 - fraction)) - 1;
    unsigned infinity = (unsigned)(2 * bias + 1) << fraction;
    unsigned sign = signbit(value) ? 0x8000 : 0;

    if (isnan(value))
        return 0x7fff;
    if (isinf(value))
        return sign | infinity;

    int exponent = fabs(value) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(value);
    unsigned digits = (unsigned)nearbyint(ldexp(fabs(value), fraction - exponent));
    return sign | (unsigned)tt_min(((size_t)(exponent + bias - 1) << fraction) + digits, infinity);
}

double load_float(const void *element, tutti_type_t type)
{
    float narrow;
    double wide;

    if (type == TUTTI_FLOAT64) {
        memcpy(&wide, element, sizeof wide);
        return wide;
    }
    if (type == TUTTI_FLOAT32) {
        memcpy(&narrow, element, sizeof narrow);
        return narrow;
    }
    return decode_short((unsigned)load_bits(element, 2), fraction_bits(type));
}

void store_float(void *element, tutti_type_t type, double value)
{
    float narrow = (float)value;

    if (type == TUTTI_FLOAT64)
        memcpy(element, &value, sizeof value);
    else if (type == TUTTI_FLOAT32)
        memcpy(element, &narrow, sizeof narrow);
    else
        store_bits(element, 2, encode_short(value, fraction_bits(type)));
}

static double extreme(double left, double right, bool least)
{
    if (isnan(left) || isnan(right))
        return NAN;

    bool left_is_less = left < right || (left == right && signbit(left));
    return left_is_less == least ? left : right;
}

double combine_floats(double left, double right, tutti_type_t type, tutti_op_t op)
{
    if (op == TUTTI_MIN || op == TUTTI_MAX)
        return extreme(left, right, op == TUTTI_MIN);
    if (op == TUTTI_LAND)
        return left != 0 && right != 0;
    if (op == TUTTI_LOR)
        return left != 0 || right != 0;
    if (op == TUTTI_LXOR)
        return (left != 0) != (right != 0);

    double result = op == TUTTI_PROD ? left * right : left + right;
    return type == TUTTI_FLOAT64 ? result : (float)result;
}

static uint64_t combine_integers(uint64_t left, uint64_t right, tutti_type_t type, tutti_op_t op)
{
    bool is_signed =
        type == TUTTI_INT8 || type == TUTTI_INT16 || type == TUTTI_INT32 || type == TUTTI_INT64;
    uint64_t sign = is_signed ? (uint64_t)0x80 << (8 * tutti_type_size(type) - 8) : 0;
    bool left_is_less = (left ^ sign) < (right ^ sign);

    switch (op) {
    case TUTTI_SUM:
        return left + right;
    case TUTTI_PROD:
        return left * right;
    case TUTTI_MIN:
        return left_is_less ? left : right;
    case TUTTI_MAX:
        return left_is_less ? right : left;
    case TUTTI_BAND:
        return left & right;
    case TUTTI_BOR:
        return left | right;
    case TUTTI_BXOR:
        return left ^ right;
    case TUTTI_LAND:
        return left && right;
    case TUTTI_LXOR:
        return !left != !right;
    default:
        return left || right;
    }
}

/* Adds elements as long numbers, so an element that is cut in two loses a carry. */
static void add_with_carry(void *out, const void *left, const void *right, size_t count,
                           tutti_type_t type, void *context)
{
    size_t bytes = tutti_type_size(type);
    unsigned sum = 0;

    (void)context;
    for (size_t i = 0; i < count * bytes; i++) {
        sum = (i % bytes ? sum >> 8 : 0) + ((const uint8_t *)left)[i] + ((const uint8_t *)right)[i];
        ((uint8_t *)out)[i] = (uint8_t)sum;
    }
}

/* A byte is the map x -> ax + b modulo 16, with a odd, and one more bit that is a parity. */
static uint8_t compose_maps(unsigned first, unsigned second)
{
    unsigned factor = second >> 4 | 1;

    return (uint8_t)((((first >> 4 | 1) * factor & 14) << 4) | ((first ^ second) & 16) |
                     ((first * factor + second) & 15));
}

/* An element's first byte composes the other way round, so a shifted element shows. */
static void compose(void *out, const void *left, const void *right, size_t count, tutti_type_t type,
                    void *context)
{
    size_t bytes = tutti_type_size(type);

    (void)context;
    for (size_t i = 0; i < count * bytes; i++) {
        unsigned lower = ((const uint8_t *)left)[i];
        unsigned higher = ((const uint8_t *)right)[i];

        ((uint8_t *)out)[i] = i % bytes ? compose_maps(lower, higher) : compose_maps(higher, lower);
    }
}

void add_user_ops(tutti_comm_t *comm)
{
    tutti_op_t first;
    tutti_op_t second;

    CHECK_OK(tutti_op_create(comm, add_with_carry, NULL, true, &first));
    CHECK_OK(tutti_op_create(comm, compose, NULL, false, &second));
    CHECK(first == OP_CARRY && second == OP_COMPOSE);
}

void combine_bytes(void *left, const void *right, tutti_type_t type, tutti_op_t op)
{
    size_t bytes = tutti_type_size(type);

    if (op == OP_CARRY)
        add_with_carry(left, left, right, 1, type, NULL);
    else if (op == OP_COMPOSE)
        compose(left, left, right, 1, type, NULL);
    else
        store_bits(left, bytes,
                   combine_integers(load_bits(left, bytes), load_bits(right, bytes), type, op));
}

bool op_takes_type(tutti_op_t op, tutti_type_t type)
{
    if (op >= TUTTI_FIRST_USER_OP)
        return true;
    if (type >= TUTTI_FIRST_RECORD)
        return false;
    if (op == TUTTI_MINLOC || op == TUTTI_MAXLOC || is_located(type))
        return op >= TUTTI_MINLOC && is_located(type);
    if (tt_type_is_pair(type))
        return op == TUTTI_SUM || op == TUTTI_PROD || op == TUTTI_AVG;
    if (op == TUTTI_BAND || op == TUTTI_BOR || op == TUTTI_BXOR)
        return !tt_type_is_float(type);
    return op != TUTTI_AVG || tt_type_is_float(type);
}
