/* How each kind of setting is read and shown. */
#ifndef TT_UTIL_SETTING_KINDS_H
#define TT_UTIL_SETTING_KINDS_H

#include "util/settings.h"

struct tt_setting_kind {
    bool (*parse)(const tt_setting_t *setting, const char *text, void *field);
    void (*format)(const tt_setting_t *setting, const void *field, char *text, size_t capacity);
};

extern const tt_setting_kind_t tt_calibration_setting, tt_rank_setting, tt_size_setting,
    tt_text_setting, tt_secret_setting, tt_choice_setting, tt_hierarchy_setting, tt_flag_setting,
    tt_bytes_setting, tt_limit_setting, tt_period_setting;

#endif
