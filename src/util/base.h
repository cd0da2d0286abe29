/* Compiler hints and small arithmetic. */
#ifndef TT_UTIL_BASE_H
#define TT_UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TT_LIKELY(x) __builtin_expect(!!(x), 1)
#define TT_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define TT_COLD __attribute__((cold, noinline))
#define TT_INLINE static inline __attribute__((always_inline))
#define TT_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

/* States a contract between two parts of Tutti. The sanitizer builds check it; others only compile
 * it. */
#ifdef TT_ENABLE_ASSERTIONS
#include <assert.h>
#define TT_ASSERT(condition) assert(condition)
#else
#define TT_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#define TT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TT_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The size of a struct as it was when `member` was its last. */
#define TT_SIZE_THROUGH(type, member)                                                              \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

#define TT_KIB ((size_t)1 << 10)
#define TT_MIB ((size_t)1 << 20)
#define TT_CACHE_LINE 64

/* ThreadSanitizer has no fences. These order accesses between processes, which it cannot see. */
#ifdef __SANITIZE_THREAD__
#define tt_fence(order) __atomic_signal_fence(order)
#else
#define tt_fence(order) __atomic_thread_fence(order)
#endif

static inline size_t tt_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t tt_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t tt_clamp(size_t value, size_t low, size_t high)
{
    return tt_min(tt_max(value, low), high);
}

static inline size_t tt_divide_up(size_t value, size_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t tt_round_up(size_t value, size_t multiple)
{
    return tt_divide_up(value, multiple) * multiple;
}

/* Folds a word into a hash. Changing either argument alone always changes the result. */
static inline uint64_t tt_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

static inline uint64_t tt_mix_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = tt_mix(hash, (unsigned char)*text++);
    return tt_mix(hash, 0x100);
}

#endif
