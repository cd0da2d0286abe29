/* Small steps that several layers take. */
#ifndef TT_LAYERS_COMMON_H
#define TT_LAYERS_COMMON_H

#include "api/extension.h"

#define tt_need(pointer) tt_check_given(#pointer, pointer)

/* Copies a caller's struct of type T, whose last field in the first release is `last`. */
#define tt_take_struct(T, last, copy, given)                                                       \
    ((given) ? tt_read_struct(#T, given, TT_SIZE_THROUGH(T, last), copy, sizeof(T))                \
             : tt_need(given))

/* A step's outcome, kept with its text while other calls run or for another thread. */
typedef struct {
    tutti_status_t status;
    char text[TT_ERROR_BYTES];
} tt_outcome_t;

/* Keeps the first failure only. */
void tt_outcome_keep(tt_outcome_t *outcome, tutti_status_t status);
tutti_status_t tt_outcome_give(const tt_outcome_t *outcome);

/* Around a user's function: the text of its failure, after `who`, has the last error only if the
 * function caused one. */
void tt_before_user_code(void);
tutti_status_t tt_after_user_code(tutti_status_t status, const char *who);

#endif
