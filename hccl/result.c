#include "hccl/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[TT_HCCL_ERROR_BYTES];

void tt_hccl_set_error(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    vsnprintf(last_error, sizeof last_error, format, values);
    va_end(values);
}

void tt_hccl_format(char *text, size_t capacity, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    vsnprintf(text, capacity, format, values);
    va_end(values);
}

void tt_hccl_append(char *text, const char *format, ...)
{
    size_t length = strlen(text);
    va_list values;

    va_start(values, format);
    vsnprintf(text + length, TT_HCCL_ERROR_BYTES - length, format, values);
    va_end(values);
}

void tt_hccl_make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

const char *HcclGetLastError(void)
{
    return last_error;
}
