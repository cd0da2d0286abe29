#include "util/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/c_locale.h"

void tt_append(tt_text_t *text, const char *format, ...)
{
    size_t length = strlen(text->text);
    va_list values;

    va_start(values, format);
    tt_vformat(text->text + length, sizeof text->text - length, format, values);
    va_end(values);
}

void tt_copy_printable(char *to, size_t capacity, const char *from)
{
    size_t length = strnlen(from, capacity - 1);

    /* A text that must be cut is cut between two UTF-8 characters. */
    while (length > 0 && ((unsigned char)from[length] & 0xc0) == 0x80)
        length--;
    for (size_t i = 0; i < length; i++)
        to[i] = (char)((unsigned char)from[i] < ' ' || from[i] == 0x7f ? '?' : from[i]);
    to[length] = '\0';
}
