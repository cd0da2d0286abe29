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

/* The length of the UTF-8 character at the front, or 0 if it is malformed or a control character.
 */
static size_t printable_bytes(const char *text)
{
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (*bytes < 0xc0 || *bytes > 0xf4)
        return *bytes >= ' ' && *bytes < 0x7f;

    size_t length = *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    uint32_t code = *bytes & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code >= lowest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length
                                                                                          : 0;
}

void tt_copy_printable(char *to, size_t capacity, const char *from)
{
    size_t length = strnlen(from, capacity - 1);

    /* A text that must be cut is cut between two UTF-8 characters. */
    while (length > 0 && ((unsigned char)from[length] & 0xc0) == 0x80)
        length--;
    for (size_t i = 0; i < length;) {
        size_t bytes = printable_bytes(from + i);

        if (bytes == 0 || i + bytes > length) {
            to[i++] = '?';
        } else {
            memmove(to + i, from + i, bytes);
            i += bytes;
        }
    }
    to[length] = '\0';
}

tt_text_t tt_json(const char *from)
{
    tt_text_t json;
    size_t length = 0;

    while (*from && length + sizeof "\\u0000" <= sizeof json.text) {
        size_t bytes = printable_bytes(from);

        if (*from == '"' || *from == '\\')
            json.text[length++] = '\\';
        memcpy(json.text + length, from, bytes);
        length += bytes;
        if (bytes == 0 && (unsigned char)*from < 0x80)
            length +=
                (size_t)snprintf(json.text + length, sizeof json.text - length, "\\u%04x", *from);
        else if (bytes == 0)
            json.text[length++] = '?';
        from += tt_max(bytes, 1);
    }
    json.text[length] = '\0';
    return json;
}

tt_duration_t tt_duration(double seconds)
{
    tt_duration_t duration;
    locale_t own = uselocale(tt_c_locale());

    if (seconds >= 99.95)
        snprintf(duration.text, sizeof duration.text, "%.0f s", seconds);
    else if (seconds >= 0.9995 || seconds == 0)
        snprintf(duration.text, sizeof duration.text, "%.3g s", seconds);
    else if (seconds >= 0.9995e-3)
        snprintf(duration.text, sizeof duration.text, "%.3g ms", seconds * 1e3);
    else
        snprintf(duration.text, sizeof duration.text, "%.3g us", seconds * 1e6);
    uselocale(own);
    return duration;
}
