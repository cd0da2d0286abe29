#include "reduce/pairs.h"

#include <math.h>
#include <string.h>

#include "reduce/float_mode.h"

/* `combine` leaves the result of the elements a and b in a. */
#define PAIR_KERNEL(name, pair_t, combine)                                                         \
    void name(void *out, const void *left, const void *right, size_t count)                        \
    {                                                                                              \
        tt_float_mode_t callers = tt_float_mode_enter();                                           \
        pair_t a, b;                                                                               \
                                                                                                   \
        for (size_t at = 0; at < count * sizeof a; at += sizeof a) {                               \
            memcpy(&a, (const char *)left + at, sizeof a);                                         \
            memcpy(&b, (const char *)right + at, sizeof b);                                        \
            combine;                                                                               \
            memcpy((char *)out + at, &a, sizeof a);                                                \
        }                                                                                          \
        tt_float_mode_leave(callers);                                                              \
    }

typedef struct {
    float real, imaginary;
} complex64_t;

typedef struct {
    double real, imaginary;
} complex128_t;

/* The products are stored before they are added, so that no compiler fuses the two steps: a fused
 * one would make a * b differ from b * a. */
#define MULTIPLY(part_t)                                                                           \
    part_t terms[] = {a.real * b.real, a.imaginary * b.imaginary, a.real * b.imaginary,            \
                      a.imaginary * b.real};                                                       \
    a.real = terms[0] - terms[1];                                                                  \
    a.imaginary = terms[2] + terms[3]

PAIR_KERNEL(tt_prod_complex64, complex64_t, MULTIPLY(float))
PAIR_KERNEL(tt_prod_complex128, complex128_t, MULTIPLY(double))

#define NEVER(value) false
#define BEATS(x, OPERATOR, y, is_nan)                                                              \
    ((x).value OPERATOR(y).value || (is_nan((x).value) && !is_nan((y).value)))

/* With memcpy, the padding is the winner's too. */
#define KEEP_WINNER(OPERATOR, is_nan)                                                              \
    if (BEATS(b, OPERATOR, a, is_nan) ||                                                           \
        (!BEATS(a, OPERATOR, b, is_nan) && b.location < a.location))                               \
    memcpy(&a, &b, sizeof a)

#define LOC_KERNELS(type, is_nan)                                                                  \
    PAIR_KERNEL(tt_minloc_##type, tutti_##type##_loc_t, KEEP_WINNER(<, is_nan))                    \
    PAIR_KERNEL(tt_maxloc_##type, tutti_##type##_loc_t, KEEP_WINNER(>, is_nan))

LOC_KERNELS(int32, NEVER)
LOC_KERNELS(int64, NEVER)
LOC_KERNELS(float32, isnan)
LOC_KERNELS(float64, isnan)
