#include "layers/waiting.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/c_locale.h"
#include "util/parse.h"
#include "util/system.h"

#define FIRST_PAUSE_SECONDS 0.0005
#define LONGEST_PAUSE_SECONDS 0.1

tt_waiting_t tt_waiting_begin(const tt_settings_t *settings, int rank, const char *name,
                              double timeout)
{
    return (tt_waiting_t){
        .log = {.level = (tt_log_level_t)settings->log, .rank = rank, .name = name},
        .since = tt_run_time(),
        .timeout = timeout,
        .warn_after = settings->warn_after};
}

tt_waiting_t tt_waiting_begin_on(const tutti_comm_t *comm)
{
    tt_settings_t settings = {.log = TT_LOG_WARN, .warn_after = INFINITY};
    char text[TUTTI_MAX_SETTING_BYTES];

    if (tutti_comm_setting(comm, "TUTTI_WARN_AFTER", text, sizeof text) == TUTTI_OK)
        tt_parse_seconds(text, &settings.warn_after);
    if (tutti_comm_setting(comm, "TUTTI_LOG", text, sizeof text) == TUTTI_OK &&
        strcmp(text, "error") == 0)
        settings.log = TT_LOG_ERROR;
    return tt_waiting_begin(&settings, tutti_comm_rank(comm), NULL, INFINITY);
}

double tt_waiting_seconds(const tt_waiting_t *waiting)
{
    return tt_run_time() - waiting->since;
}

bool tt_waiting_goes_on(tt_waiting_t *waiting, const char *format, ...)
{
    double waited = tt_waiting_seconds(waiting);
    char awaited[TT_ERROR_BYTES];
    va_list values;

    if (waited >= waiting->timeout)
        return false;
    if (waited >= waiting->warn_after) {
        waiting->warn_after = INFINITY;
        va_start(values, format);
        tt_vformat(awaited, sizeof awaited, format, values);
        va_end(values);
        tt_log(&waiting->log, TT_LOG_WARN, "has waited %.3g s for %s", waited, awaited);
    }
    return true;
}

bool tt_waiting_pause(const tt_waiting_t *waiting)
{
    struct timespec pause = tt_timespec(
        fmin(FIRST_PAUSE_SECONDS + tt_waiting_seconds(waiting) / 8, LONGEST_PAUSE_SECONDS));

    nanosleep(&pause, NULL);
    return true;
}
