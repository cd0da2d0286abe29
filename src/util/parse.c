#include "util/parse.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/c_locale.h"

#define MAX_DIGITS 200 /* so that no double overflows */

size_t tt_trim(const char *text, char *copy, size_t capacity)
{
    text += strspn(text, TT_BLANKS);

    size_t length = strlen(text);
    while (length > 0 && strchr(TT_BLANKS, text[length - 1]))
        length--;
    snprintf(copy, capacity, "%.*s", (int)tt_min(length, capacity - 1), text);
    return length;
}

/* In Turkish, strncasecmp does not take "I" for the capital of "i". */
bool tt_same_letters(const char *a, const char *b, size_t length)
{
    return strncasecmp_l(a, b, length, tt_c_locale()) == 0;
}

bool tt_parse_int(const char *text, int low, int high, int *value)
{
    char *end;

    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || end == text || end[strspn(end, TT_BLANKS)] || number < low || number > high)
        return false;
    *value = (int)number;
    return true;
}

/* strtod would follow the host program's locale, and take signs, hex and "nan". */
bool tt_parse_with_unit(const char *text, const tt_unit_t *units, double *value)
{
    double digits = 0;
    double scale = 1;
    bool after_point = false;
    int count = 0;

    for (;; text++) {
        if (*text >= '0' && *text <= '9') {
            if (++count > MAX_DIGITS)
                return false;
            digits = digits * 10 + (*text - '0');
            scale *= after_point ? 10 : 1;
        } else if (*text == '.' && !after_point) {
            after_point = true;
        } else {
            break;
        }
    }
    text += strspn(text, " ");
    while (units->suffix && !tt_same_letters(text, units->suffix, strlen(text) + 1))
        units++;
    *value = digits * units->factor / scale;
    return count > 0 && units->suffix;
}

bool tt_parse_bytes(const char *text, size_t *bytes)
{
    static const tt_unit_t units[] = {{"", 1},        {"b", 1},        {"k", 0x1p10},
                                      {"kb", 0x1p10}, {"kib", 0x1p10}, {"m", 0x1p20},
                                      {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},
                                      {"gb", 0x1p30}, {"gib", 0x1p30}, {NULL, 0}};
    double value;

    if (!tt_parse_with_unit(text, units, &value) || value > 0x1p53 ||
        value != (double)(size_t)value)
        return false;
    *bytes = (size_t)value;
    return true;
}

bool tt_parse_seconds(const char *text, double *seconds)
{
    static const tt_unit_t units[] = {{"", 1},     {"s", 1},    {"ms", 1e-3}, {"m", 60},
                                      {"min", 60}, {"h", 3600}, {NULL, 0}};

    *seconds = INFINITY;
    return tt_same_letters(text, "off", sizeof "off") || tt_parse_with_unit(text, units, seconds);
}
