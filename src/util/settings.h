/* Every TUTTI_* setting: one table parses, documents and prints them. */
#ifndef TT_UTIL_SETTINGS_H
#define TT_UTIL_SETTINGS_H

#include "util/calibration.h"
#include "util/error.h"

#define TT_TEXT_BYTES TUTTI_MAX_SETTING_BYTES

/* After "auto", the values follow tutti_link_t. */
enum { TT_LINK_AUTO, TT_LINK_TAG, TT_LINK_READ, TT_LINK_MAPPED };
enum { TT_COPY_AUTO, TT_COPY_STAGED, TT_COPY_KERNEL };
/* Any greater value is the arity of a tree. */
enum { TT_HIERARCHY_AUTO = -1, TT_HIERARCHY_OFF = 0, TT_HIERARCHY_HOST = 1 };

/* Plain data: it can be copied. Texts are empty, and rank and size -1, when they are not set. */
typedef struct {
    int rank;
    int size;
    char address[TT_TEXT_BYTES];
    char secret[TT_TEXT_BYTES];
    bool respawned;
    char interface[TT_TEXT_BYTES];
    char rails[TT_TEXT_BYTES];
    tt_calibration_t fabric;
    char algo[TT_TEXT_BYTES];
    int hierarchy;
    int link;
    int copy;
    size_t slice;
    bool reproducible;
    bool sync_send;
    bool progress_thread;
    double timeout; /* this and the next two are INFINITY when off */
    double warn_after;
    double silence;
    int log; /* a tt_log_level_t */
    char trace[TT_TEXT_BYTES];
    size_t trace_limit;
    bool summary;
    int hccl_algo;
    bool hccl_check;
} tt_settings_t;

typedef struct tt_setting_kind tt_setting_kind_t;

typedef struct {
    const char *name;
    const char *fallback;
    const char *allowed; /* for a choice, the words themselves */
    const tt_setting_kind_t *kind;
    size_t offset;
    bool must_agree;
    const char *help;
} tt_setting_t;

extern const tt_setting_t tt_setting_table[];
extern const size_t tt_setting_count;

/* Defaults, then the environment, then `overrides`: NULL, or "NAME=value" texts ending in NULL.
 * An unknown TUTTI_* name gets a warning in the environment, and an error in `overrides`. */
tutti_status_t tt_settings_load(const char *const *overrides, tt_settings_t *settings);

/* Takes "NAME" or "NAME=value". The error for an unknown name suggests the nearest one. */
tutti_status_t tt_setting_find(const char *name, const tt_setting_t **setting);

/* The value in force, in one spelling. A secret is shown only as "(set)". */
void tt_setting_format(const tt_setting_t *setting, const tt_settings_t *settings, char *text,
                       size_t capacity);

#endif
