/* The host program may have set flush-to-zero, another rounding or traps on this thread; linking
 * anything built with -ffast-math is enough. Ranks would then disagree on the bits of a sum, so
 * arithmetic kernels run in IEEE 754's default mode, and put the caller's back. */
#ifndef TT_REDUCE_FLOAT_MODE_H
#define TT_REDUCE_FLOAT_MODE_H

#include "util/base.h"

#if defined(__x86_64__)
typedef uint32_t tt_float_mode_t;
#define TT_DEFAULT_FLOAT_MODE 0x1f80U

/* Without the six exception flags, which change no result. */
TT_INLINE bool tt_float_mode_is_default(tt_float_mode_t mode)
{
    return (mode & ~0x3fU) == TT_DEFAULT_FLOAT_MODE;
}

TT_INLINE tt_float_mode_t tt_float_mode_get(void)
{
    return __builtin_ia32_stmxcsr();
}

TT_INLINE void tt_float_mode_set(tt_float_mode_t mode)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#elif defined(__aarch64__)
typedef uint64_t tt_float_mode_t;
#define TT_DEFAULT_FLOAT_MODE 0U

TT_INLINE bool tt_float_mode_is_default(tt_float_mode_t mode)
{
    return mode == TT_DEFAULT_FLOAT_MODE;
}

TT_INLINE tt_float_mode_t tt_float_mode_get(void)
{
    tt_float_mode_t mode;

    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

TT_INLINE void tt_float_mode_set(tt_float_mode_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#include <fenv.h>

/* Standard C knows only the rounding direction. */
typedef int tt_float_mode_t;
#define TT_DEFAULT_FLOAT_MODE FE_TONEAREST

TT_INLINE bool tt_float_mode_is_default(tt_float_mode_t mode)
{
    return mode == TT_DEFAULT_FLOAT_MODE;
}

TT_INLINE tt_float_mode_t tt_float_mode_get(void)
{
    return fegetround();
}

TT_INLINE void tt_float_mode_set(tt_float_mode_t mode)
{
    (void)fesetround(mode);
}
#endif

TT_INLINE tt_float_mode_t tt_float_mode_enter(void)
{
    tt_float_mode_t callers = tt_float_mode_get();

    if (TT_UNLIKELY(!tt_float_mode_is_default(callers)))
        tt_float_mode_set(TT_DEFAULT_FLOAT_MODE);
    return callers;
}

TT_INLINE void tt_float_mode_leave(tt_float_mode_t callers)
{
    if (TT_UNLIKELY(!tt_float_mode_is_default(callers)))
        tt_float_mode_set(callers);
}

#endif
