#include "tests/reduce/scalar.h"

#include <math.h>
#include <string.h>

typedef struct {
    int mantissa_bits;
    int bias;
} format_t;

static format_t format_of(tutti_type_t type)
{
    return type == TUTTI_FLOAT16 ? (format_t){10, 15} : (format_t){7, 127};
}

static double half_value(format_t format, unsigned bits)
{
    unsigned unit = 1U << format.mantissa_bits;
    unsigned mantissa = bits % unit;
    int exponent = (int)(bits % 0x8000 / unit);
    double magnitude;

    if (exponent == 2 * format.bias + 1)
        magnitude = mantissa ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(mantissa, 1 - format.bias - format.mantissa_bits);
    else
        magnitude = ldexp(unit + mantissa, exponent - format.bias - format.mantissa_bits);
    return bits >= 0x8000 ? -magnitude : magnitude;
}

static unsigned half_bits(format_t format, double value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    unsigned infinity = (unsigned)(2 * format.bias + 1) << format.mantissa_bits;
    int least = 1 - format.bias;

    if (isnan(value))
        return 0x7fff;
    if (fabs(value) >= ldexp(2, format.bias))
        return sign | infinity;
    int exponent = fabs(value) < ldexp(1, least) ? least : ilogb(value);
    unsigned steps = (unsigned)rint(ldexp(fabs(value), format.mantissa_bits - exponent));
    return sign | (((unsigned)(exponent - least) << format.mantissa_bits) + steps);
}

double scalar_value(tutti_type_t float_type, uint64_t bits)
{
    uint32_t low = (uint32_t)bits;
    float single;
    double full;

    memcpy(&single, &low, sizeof single);
    memcpy(&full, &bits, sizeof full);
    if (float_type == TUTTI_FLOAT64)
        return full;
    return float_type == TUTTI_FLOAT32 ? single : half_value(format_of(float_type), low);
}

uint64_t scalar_bits(tutti_type_t float_type, double value)
{
    float single = (float)value;
    uint32_t low;
    uint64_t bits;

    memcpy(&low, &single, sizeof low);
    memcpy(&bits, &value, sizeof bits);
    if (float_type == TUTTI_FLOAT64)
        return bits;
    return float_type == TUTTI_FLOAT32 ? low : half_bits(format_of(float_type), value);
}

static double reduce_floats(tutti_op_t op, double a, double b)
{
    switch (op) {
    case TUTTI_PROD:
        return a * b;
    case TUTTI_MIN:
    case TUTTI_MAX:
        if (isnan(a) || isnan(b))
            return NAN;
        return (a == b ? signbit(a) != 0 : a < b) == (op == TUTTI_MIN) ? a : b;
    case TUTTI_LAND:
        return a != 0 && b != 0;
    case TUTTI_LOR:
        return a != 0 || b != 0;
    case TUTTI_LXOR:
        return (a != 0) != (b != 0);
    default:
        return a + b;
    }
}

static bool is_less(tutti_type_t type, uint64_t a, uint64_t b)
{
    switch (type) {
    case TUTTI_INT8:
        return (int8_t)a < (int8_t)b;
    case TUTTI_INT16:
        return (int16_t)a < (int16_t)b;
    case TUTTI_INT32:
        return (int32_t)a < (int32_t)b;
    case TUTTI_INT64:
        return (int64_t)a < (int64_t)b;
    default:
        return a < b;
    }
}

static uint64_t reduce_integers(tutti_type_t type, tutti_op_t op, uint64_t a, uint64_t b)
{
    switch (op) {
    case TUTTI_PROD:
        return a * b;
    case TUTTI_MIN:
        return is_less(type, a, b) ? a : b;
    case TUTTI_MAX:
        return is_less(type, a, b) ? b : a;
    case TUTTI_BAND:
        return a & b;
    case TUTTI_BOR:
        return a | b;
    case TUTTI_BXOR:
        return a ^ b;
    case TUTTI_LAND:
        return a && b;
    case TUTTI_LOR:
        return a || b;
    case TUTTI_LXOR:
        return !a != !b;
    default:
        return a + b;
    }
}

bool scalar_takes(tutti_type_t type, tutti_op_t op)
{
    if (op == TUTTI_MINLOC || op == TUTTI_MAXLOC)
        return false;
    if (tt_type_is_float(type))
        return op != TUTTI_BAND && op != TUTTI_BOR && op != TUTTI_BXOR;
    return op != TUTTI_AVG;
}

uint64_t scalar_reduce(tutti_type_t type, tutti_op_t op, uint64_t left, uint64_t right)
{
    if (!tt_type_is_float(type))
        return reduce_integers(type, op, left, right);
    return scalar_bits(type,
                       reduce_floats(op, scalar_value(type, left), scalar_value(type, right)));
}

uint64_t scalar_convert(tutti_type_t to, tutti_type_t from, uint64_t bits, int divisor)
{
    double value = scalar_value(from, bits);

    return scalar_bits(to, from == TUTTI_FLOAT64 ? value / divisor : (float)value / (float)divisor);
}
