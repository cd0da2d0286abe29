/* Tutti reads and writes text in the C locale, whatever the host program has set. */
#ifndef TT_UTIL_C_LOCALE_H
#define TT_UTIL_C_LOCALE_H

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>

#include "util/base.h"

/* glibc keeps this locale in a static object, so the call cannot fail and there is nothing to free.
 */
static inline locale_t tt_c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* vsnprintf that writes 0.5 with a point in any locale. */
TT_PRINTF(3, 0)
static inline int tt_vformat(char *text, size_t capacity, const char *format, va_list values)
{
    locale_t own = uselocale(tt_c_locale());
    int length = vsnprintf(text, capacity, format, values);

    uselocale(own);
    return length;
}

#endif
