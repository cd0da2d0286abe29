#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/c_locale.h"
#include "util/text.h"

void tt_log(const tt_log_t *log, tt_log_level_t level, const char *format, ...)
{
    static const char *const levels[] = {"error", "warning", "info", "debug"};
    bool named = log->name && *log->name;
    char text[TT_ERROR_BYTES];
    char name[TT_NAME_BYTES];
    char rank[24] = "";
    va_list values;

    if (level > log->level)
        return;
    va_start(values, format);
    tt_vformat(text, sizeof text, format, values);
    va_end(values);
    if (log->rank >= 0)
        snprintf(rank, sizeof rank, "[%d]", log->rank);
    tt_copy_printable(name, sizeof name, named ? log->name : "");
    fprintf(stderr, "tutti%s%s%s %s: %s\n", named ? ":" : "", name, rank, levels[level], text);
}
