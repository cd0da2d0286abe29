/* The settings in force on a communicator. */
#include <string.h>

#include "api/check.h"

tutti_status_t tutti_comm_setting(const tutti_comm_t *comm, const char *name, char *text,
                                  size_t capacity)
{
    const tt_setting_t *setting;
    char value[TUTTI_MAX_SETTING_BYTES];

    TT_TRY(tt_check_given("comm", comm));
    TT_TRY(tt_check_given("name", name));
    TT_TRY(tt_check_given("text", text));
    TT_TRY(tt_setting_find(name, &setting));
    tt_setting_format(setting, comm->engine.settings, value, sizeof value);

    size_t bytes = strlen(value) + 1;
    if (bytes > capacity)
        return tt_fail(TUTTI_ERR_INVALID, "capacity is %zu, but the value of %s takes %zu bytes",
                       capacity, setting->name, bytes);
    memcpy(text, value, bytes);
    return TUTTI_OK;
}
