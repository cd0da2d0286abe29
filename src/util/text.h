/* Text for messages, built piece by piece. */
#ifndef TT_UTIL_TEXT_H
#define TT_UTIL_TEXT_H

#include "util/error.h"

/* A communicator's name, with its final zero. */
#define TT_NAME_BYTES 256

/* It starts zeroed, and drops what does not fit. */
typedef struct {
    char text[TT_ERROR_BYTES];
} tt_text_t;

/* The words by which a message names one rank. */
typedef struct {
    char text[240];
} tt_who_t;

void tt_append(tt_text_t *text, const char *format, ...) TT_PRINTF(2, 3);

/* Copies a user's text, with "?" for each control character, which a terminal would obey. */
void tt_copy_printable(char *to, size_t capacity, const char *from);

/* The inside of a JSON string. A byte that is no part of a UTF-8 character becomes "?", and what
 * does not fit is dropped. */
tt_text_t tt_json(const char *from);

/* "35 us", "1.25 ms", "12.5 s" or "4200 s", in any locale. */
typedef struct {
    char text[24];
} tt_duration_t;

tt_duration_t tt_duration(double seconds);

#endif
