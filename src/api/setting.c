/* The settings in force on a communicator. */
#include <string.h>

#include "api/check.h"

tutti_status_t tutti_comm_setting(const tutti_comm_t *comm, const char *name, char *text,
                                  size_t capacity)
{
    const tt_setting_t *setting;
    char value[TUTTI_MAX_SETTING_BYTES];

    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("name", name));
    TT_TRY(tt_check_given("text", text));
    TT_TRY(tt_setting_find(name, &setting));

    tt_settings_t settings = *comm->engine.settings;
    settings.timeout = comm->engine.timeout;
    tt_setting_format(setting, &settings, value, sizeof value);

    size_t bytes = strlen(value) + 1;
    if (bytes > capacity)
        return tt_fail(TUTTI_ERR_INVALID, "capacity is %zu, but the value of %s takes %zu bytes",
                       capacity, setting->name, bytes);
    memcpy(text, value, bytes);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_set_timeout(tutti_comm_t *comm, double seconds)
{
    tt_settings_t environment;

    TT_TRY(tt_check_comm("comm", comm));
    if (!(seconds >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "timeout %g is not valid; allowed: 0 or more seconds",
                       seconds);
    if (seconds == 0) {
        TT_TRY(tt_settings_load(NULL, &environment));
        seconds = environment.timeout;
    }
    comm->engine.timeout = seconds;
    return TUTTI_OK;
}
