/* Words and numbers as people type them. Each parser takes the whole text or fails, in any locale.
 */
#ifndef TT_UTIL_PARSE_H
#define TT_UTIL_PARSE_H

#include "util/base.h"

#define TT_BLANKS " \t\r\n"

/* Copies the text without the blanks around it, such as the CR of a script saved on Windows. Like
 * snprintf, it returns the length that the copy needs. */
size_t tt_trim(const char *text, char *copy, size_t capacity);

/* Whether the first `length` bytes differ at most in the case of ASCII letters. */
bool tt_same_letters(const char *a, const char *b, size_t length);

bool tt_parse_int(const char *text, int low, int high, int *value);

typedef struct {
    const char *suffix;
    double factor;
} tt_unit_t;

/* A number and one of the units, whose list ends in a NULL suffix. */
bool tt_parse_with_unit(const char *text, const tt_unit_t *units, double *value);

/* "4096", "64k", "1.5M", "2GiB": powers of 1024. */
bool tt_parse_bytes(const char *text, size_t *bytes);

/* "30", "0.5s", "500ms", "2m", "1h"; "off" gives INFINITY. */
bool tt_parse_seconds(const char *text, double *seconds);

#endif
