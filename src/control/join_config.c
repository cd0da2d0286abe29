#include <stdio.h>
#include <string.h>

#include "control/join.h"

static void add_config_entry(tt_config_t *config, const char *name, const char *value)
{
    char *end = config->bytes + config->length;

    if (config->length < sizeof config->bytes) {
        snprintf(end, sizeof config->bytes - config->length, "%s=%s", name, value);
        config->length += strlen(end) + 1;
    }
}

void tt_config_describe(const tt_bootstrap_t *bootstrap, tt_config_t *config)
{
    char value[TT_TEXT_BYTES];

    config->length = 0;
    add_config_entry(config, "version", tutti_version());
    snprintf(value, sizeof value, "%d", bootstrap->root.size);
    add_config_entry(config, "size", value);
    snprintf(value, sizeof value, "\"%s\"", bootstrap->log.name);
    add_config_entry(config, "name", value);
    snprintf(value, sizeof value, "%d", bootstrap->spares);
    add_config_entry(config, "spares", value);
    for (size_t i = 0; i < tt_setting_count; i++) {
        if (tt_setting_table[i].must_agree) {
            tt_setting_format(&tt_setting_table[i], bootstrap->settings, value, sizeof value);
            add_config_entry(config, tt_setting_table[i].name, value);
        }
    }
}

bool tt_configs_differ(const tt_config_t *ours, const tt_control_message_t *request,
                       tt_text_t *text)
{
    for (size_t at = 0; at < ours->length; at += strlen(ours->bytes + at) + 1) {
        const char *mine = ours->bytes + at;
        const char *theirs = at < request->items ? (const char *)request->tail + at : "none";

        if (strcmp(mine, theirs) != 0) {
            tt_append(
                text,
                "ranks disagree on %.*s: rank %d on host %s has %.300s, but rank 0 has %.300s",
                (int)strcspn(mine, "="), mine, request->head.request.rank,
                request->head.request.proc.host_name, theirs, mine);
            return true;
        }
    }
    return false;
}
