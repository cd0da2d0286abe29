#include "tests/reduce/compare.h"

#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "reduce/float_mode.h"
#include "tests/reduce/samples.h"
#include "tests/reduce/scalar.h"

#define WIDEST_VECTOR 64
#define FENCE_BYTES 65536 /* the largest page */
#define UNTOUCHED 0xa5

#if defined(__x86_64__)
#define FLUSH_TO_ZERO 0x8040U
#elif defined(__aarch64__)
#define FLUSH_TO_ZERO 0x1000000U
#else
#define FLUSH_TO_ZERO 0
#endif

/* One of the three functions is set. */
typedef struct {
    tt_reduce_fn reduce;
    tt_widen_fn widen;
    tt_finish_fn finish;
    int divisor;
    tutti_type_t to, from;
    char name[80];
} kernel_t;

typedef enum { APART, OUT_IS_LEFT, OUT_IS_RIGHT, ALIASINGS } aliasing_t;

static uint64_t left_samples[MAX_SAMPLES], right_samples[MAX_SAMPLES];
static char left[MAX_SAMPLES * 8], right[MAX_SAMPLES * 8], expected[MAX_SAMPLES * 8];
static char results[MAX_SAMPLES * 8];

/* Each is the start of memory that faults, so that reading past an input is caught. */
static char *fences[3];

static size_t low_end(size_t size)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint64_t) - size : 0;
}

static uint64_t get(const char *array, tutti_type_t type, size_t index)
{
    size_t size = tt_type_size(type);
    uint64_t bits = 0;

    memcpy((char *)&bits + low_end(size), array + index * size, size);
    return bits;
}

static void put(char *array, tutti_type_t type, size_t index, uint64_t bits)
{
    size_t size = tt_type_size(type);

    memcpy(array + index * size, (char *)&bits + low_end(size), size);
}

static bool raise_fences(void)
{
    for (size_t i = 0; i < TT_COUNT(fences); i++) {
        if (fences[i])
            continue;
        char *pages = mmap(NULL, 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED || mprotect(pages, FENCE_BYTES, PROT_READ | PROT_WRITE) != 0)
            return false;
        fences[i] = pages + FENCE_BYTES;
    }
    return true;
}

static void run(const kernel_t *kernel, void *out, const void *a, const void *b, size_t count)
{
    if (kernel->reduce)
        kernel->reduce(out, a, b, count);
    else if (kernel->widen)
        kernel->widen(out, a, count);
    else
        kernel->finish(out, a, count, kernel->divisor);
}

static bool is_nan(tutti_type_t type, uint64_t bits)
{
    return tt_type_is_float(type) && isnan(scalar_value(type, bits));
}

/* `out` holds the results of the samples from `first` on. Any NaN stands for any other. */
static bool is_expected(const kernel_t *kernel, const char *out, size_t first, size_t count,
                        const char *circumstance)
{
    size_t size = tt_type_size(kernel->to);

    if (memcmp(out, expected + first * size, count * size) == 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        uint64_t got = get(out, kernel->to, i), want = get(expected, kernel->to, first + i);

        if (got == want || (is_nan(kernel->to, got) && is_nan(kernel->to, want)))
            continue;
        printf("%s, %s: element %zu of %zu is %#" PRIx64 ", not %#" PRIx64 ", from %#" PRIx64
               " and %#" PRIx64 "\n",
               kernel->name, circumstance, i, count, got, want, left_samples[first + i],
               kernel->reduce ? right_samples[first + i] : (uint64_t)kernel->divisor);
        return false;
    }
    return true;
}

static bool check_foreign_mode(const kernel_t *kernel, size_t count)
{
    tt_float_mode_t usual = tt_float_mode_get();

    fesetround(FE_UPWARD);
    tt_float_mode_set(tt_float_mode_get() | FLUSH_TO_ZERO);
    tt_float_mode_t foreign = tt_float_mode_get();
    run(kernel, results, left, right, count);
    bool restored = tt_float_mode_get() == foreign;
    fesetround(FE_TONEAREST);
    tt_float_mode_set(usual);

    if (!restored)
        printf("%s changes the caller's floating-point mode\n", kernel->name);
    return restored && is_expected(kernel, results, 0, count, "in a foreign mode");
}

/* The inputs end `gap` bytes before their fences, and the output at another alignment. */
static bool check_layout(const kernel_t *kernel, size_t first, size_t count, size_t gap,
                         aliasing_t aliasing)
{
    size_t in_size = tt_type_size(kernel->from), out_bytes = count * tt_type_size(kernel->to);
    char *out = fences[0] - WIDEST_VECTOR - gap * 7 % WIDEST_VECTOR - out_bytes;
    char *a = aliasing == OUT_IS_LEFT ? out : fences[1] - gap - count * in_size;
    char *b =
        aliasing == OUT_IS_RIGHT ? out : fences[2] - gap * 3 % WIDEST_VECTOR - count * in_size;
    char margin[WIDEST_VECTOR];

    memset(margin, UNTOUCHED, sizeof margin);
    memset(out - sizeof margin, UNTOUCHED, out_bytes + 2 * sizeof margin);
    memcpy(a, left + first * in_size, count * in_size);
    memcpy(b, right + first * in_size, count * in_size);
    run(kernel, out, a, b, count);
    if (memcmp(out - sizeof margin, margin, sizeof margin) != 0 ||
        memcmp(out + out_bytes, margin, sizeof margin) != 0) {
        printf("%s writes outside its %zu elements\n", kernel->name, count);
        return false;
    }
    return is_expected(kernel, out, first, count, aliasing == APART ? "short" : "in place");
}

static bool check_layouts(const kernel_t *kernel, size_t samples)
{
    size_t longest = 2 * WIDEST_VECTOR / tt_max(tt_type_size(kernel->to), 1) + 1, first = 0;
    size_t aliasings = kernel->reduce ? ALIASINGS : kernel->to == kernel->from ? OUT_IS_RIGHT : 1;

    for (size_t count = 0; count <= longest; count++) {
        for (size_t gap = 0; gap < WIDEST_VECTOR; gap++) {
            first = (first + count) % (samples - longest);
            if (!check_layout(kernel, first, count, gap, (aliasing_t)((count + gap) % aliasings)))
                return false;
        }
    }
    return true;
}

static bool check(const kernel_t *kernel, size_t count)
{
    run(kernel, results, left, right, count);
    return is_expected(kernel, results, 0, count, "long") && check_foreign_mode(kernel, count) &&
           check_layouts(kernel, count);
}

static bool check_reduction(const tt_kernels_t *kernels, tutti_type_t type, tutti_op_t op)
{
    kernel_t kernel = {.reduce = kernels->reduce[type][op], .to = type, .from = type};

    snprintf(kernel.name, sizeof kernel.name, "%s %s of %s", kernels->name, tutti_op_name(op),
             tutti_type_name(type));
    if (scalar_takes(type, op) != (kernel.reduce != NULL)) {
        printf("%s %s\n", kernel.name, kernel.reduce ? "should not exist" : "is missing");
        return false;
    }
    if (!kernel.reduce)
        return true;
    size_t count = sample_pairs(type, left_samples, right_samples);
    for (size_t i = 0; i < count; i++) {
        put(left, type, i, left_samples[i]);
        put(right, type, i, right_samples[i]);
        put(expected, type, i, scalar_reduce(type, op, left_samples[i], right_samples[i]));
    }
    return check(&kernel, count);
}

static bool check_conversion(const tt_kernels_t *kernels, kernel_t kernel)
{
    size_t count = sample_conversions(kernel.to, kernel.from, left_samples);

    snprintf(kernel.name, sizeof kernel.name, "%s %s to %s", kernels->name,
             tutti_type_name(kernel.from), tutti_type_name(kernel.to));
    if (!kernel.widen && !kernel.finish) {
        printf("%s is missing\n", kernel.name);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        put(left, kernel.from, i, left_samples[i]);
        put(expected, kernel.to, i,
            scalar_convert(kernel.to, kernel.from, left_samples[i], kernel.divisor));
    }
    return check(&kernel, count);
}

static bool check_conversions(const tt_kernels_t *kernels, tutti_type_t type)
{
    const kernel_t cases[] = {
        {.finish = kernels->divide[type], .divisor = 3, .to = type, .from = type},
        {.finish = kernels->divide[type], .divisor = TUTTI_MAX_RANKS - 1, .to = type, .from = type},
        {.widen = kernels->widen[type], .divisor = 1, .to = TUTTI_FLOAT32, .from = type},
        {.finish = kernels->narrow[type], .divisor = 1, .to = type, .from = TUTTI_FLOAT32},
        {.finish = kernels->narrow[type], .divisor = 7, .to = type, .from = TUTTI_FLOAT32},
    };
    size_t divisions = 2, count = tt_type_size(type) == 2 ? TT_COUNT(cases) : divisions;
    bool match = true;

    for (size_t i = 0; i < count; i++)
        match &= check_conversion(kernels, cases[i]);
    return match;
}

bool kernels_match_scalar_code(const tt_kernels_t *kernels)
{
    bool match = true;

    if (!raise_fences()) {
        perror("mmap");
        return false;
    }
    /* The kernels of pairs are the same in every set; tests/collectives checks them. */
    for (int type = 0; type <= TUTTI_FLOAT64; type++) {
        for (int op = 0; op < TT_OP_COUNT; op++)
            match &= check_reduction(kernels, (tutti_type_t)type, (tutti_op_t)op);
        if (tt_type_is_float((tutti_type_t)type))
            match &= check_conversions(kernels, (tutti_type_t)type);
    }
    return match;
}
