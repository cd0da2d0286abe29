/* Messages on standard error. */
#ifndef TT_UTIL_LOG_H
#define TT_UTIL_LOG_H

#include "util/base.h"

typedef enum { TT_LOG_ERROR, TT_LOG_WARN, TT_LOG_INFO, TT_LOG_DEBUG } tt_log_level_t;

typedef struct {
    tt_log_level_t level;
    int rank;         /* -1 until it is known */
    const char *name; /* the communicator's; NULL or empty if it has none */
} tt_log_t;

void tt_log(const tt_log_t *log, tt_log_level_t level, const char *format, ...) TT_PRINTF(3, 4);

#endif
