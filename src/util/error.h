/* This thread's last failure. */
#ifndef TT_UTIL_ERROR_H
#define TT_UTIL_ERROR_H

#include <tutti.h>

#include "util/base.h"

#define TT_ERROR_BYTES 1024

/* The arguments may include tutti_last_error(), to add context to it. */
void tt_set_error(const char *format, ...) TT_PRINTF(1, 2) TT_COLD;
void tt_set_system_error(const char *format, ...) TT_PRINTF(1, 2) TT_COLD;
void tt_set_memory_error(const char *what) TT_COLD;

/* Words to end a message with, such as " (ulimit -n is 1024)": the limits of this process that can
 * cause EMFILE, ENFILE, ENOMEM, or EAGAIN from starting a thread. Otherwise "". */
typedef struct {
    char text[160];
} tt_limit_words_t;

tt_limit_words_t tt_limit_behind(int error) TT_COLD;

/* Records why, and gives the status: `return tt_fail(TUTTI_ERR_INVALID, "...", value);`.
 * These are macros so that static analysis sees which status comes back. */
#define tt_fail(status, ...) (tt_set_error(__VA_ARGS__), (tutti_status_t)(status))
#define tt_fail_errno(...) (tt_set_system_error(__VA_ARGS__), TUTTI_ERR_SYSTEM)
#define tt_no_memory(what) (tt_set_memory_error(what), TUTTI_ERR_NO_MEMORY)

#define TT_TRY(call)                                                                               \
    do {                                                                                           \
        tutti_status_t tried_ = (call);                                                            \
        if (TT_UNLIKELY(tried_ != TUTTI_OK))                                                       \
            return tried_;                                                                         \
    } while (0)

#endif
