#include "util/setting_kinds.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "util/parse.h"

#define PARSER(name)                                                                               \
    static bool name(__attribute__((unused)) const tt_setting_t *setting, const char *text,        \
                     void *field)
#define FORMATTER(name)                                                                            \
    static void name(__attribute__((unused)) const tt_setting_t *setting, const void *field,       \
                     char *text, size_t capacity)

/* The index of `text` in a list such as "auto, tag, read", or -1. */
static int index_in(const char *words, const char *text)
{
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, ",");

        if (strlen(text) == length && tt_same_letters(words, text, length))
            return index;
        words += length + strspn(words + length, ", ");
    }
    return -1;
}

static void format_word(const char *words, int index, char *text, size_t capacity)
{
    while (index-- > 0)
        words = strchr(words, ' ') + 1;
    snprintf(text, capacity, "%.*s", (int)strcspn(words, ","), words);
}

PARSER(parse_rank)
{
    *(int *)field = -1;
    return !*text || tt_parse_int(text, 0, TUTTI_MAX_RANKS - 1, field);
}

PARSER(parse_size)
{
    *(int *)field = -1;
    return !*text || tt_parse_int(text, 1, TUTTI_MAX_RANKS, field);
}

FORMATTER(format_number)
{
    if (*(const int *)field >= 0)
        snprintf(text, capacity, "%d", *(const int *)field);
    else
        *text = '\0';
}

PARSER(parse_text)
{
    snprintf(field, TT_TEXT_BYTES, "%s", text);
    return true;
}

FORMATTER(format_text)
{
    snprintf(text, capacity, "%s", (const char *)field);
}

FORMATTER(format_secret)
{
    snprintf(text, capacity, "%s", *(const char *)field ? "(set)" : "");
}

PARSER(parse_choice)
{
    *(int *)field = index_in(setting->allowed, text);
    return *(int *)field >= 0;
}

FORMATTER(format_choice)
{
    format_word(setting->allowed, *(const int *)field, text, capacity);
}

static const char hierarchies[] = "auto, off, host";

PARSER(parse_hierarchy)
{
    int index = index_in(hierarchies, text);

    *(int *)field = TT_HIERARCHY_AUTO + index;
    return index >= 0 || tt_parse_int(text, 2, 1024, field);
}

FORMATTER(format_hierarchy)
{
    if (*(const int *)field > TT_HIERARCHY_HOST)
        format_number(setting, field, text, capacity);
    else
        format_word(hierarchies, *(const int *)field - TT_HIERARCHY_AUTO, text, capacity);
}

PARSER(parse_flag)
{
    int index = index_in("0, 1, off, on, no, yes, n, y, false, true", text);

    *(bool *)field = index % 2 == 1;
    return index >= 0;
}

FORMATTER(format_flag)
{
    snprintf(text, capacity, "%d", *(const bool *)field);
}

PARSER(parse_bytes)
{
    return tt_parse_bytes(text, field);
}

FORMATTER(format_bytes)
{
    snprintf(text, capacity, "%zu", *(const size_t *)field);
}

PARSER(parse_limit)
{
    return tt_parse_seconds(text, field) && *(double *)field > 0;
}

PARSER(parse_period)
{
    bool valid = tt_parse_seconds(text, field);

    if (*(double *)field == 0)
        *(double *)field = INFINITY;
    return valid;
}

FORMATTER(format_seconds)
{
    if (isinf(*(const double *)field))
        snprintf(text, capacity, "off");
    else
        snprintf(text, capacity, "%gs", *(const double *)field);
}

PARSER(parse_calibration)
{
    return tt_calibration_parse(text, field);
}

FORMATTER(format_calibration)
{
    tt_calibration_format(field, text, capacity);
}

const tt_setting_kind_t tt_calibration_setting = {parse_calibration, format_calibration};
const tt_setting_kind_t tt_rank_setting = {parse_rank, format_number};
const tt_setting_kind_t tt_size_setting = {parse_size, format_number};
const tt_setting_kind_t tt_text_setting = {parse_text, format_text};
const tt_setting_kind_t tt_secret_setting = {parse_text, format_secret};
const tt_setting_kind_t tt_choice_setting = {parse_choice, format_choice};
const tt_setting_kind_t tt_hierarchy_setting = {parse_hierarchy, format_hierarchy};
const tt_setting_kind_t tt_flag_setting = {parse_flag, format_flag};
const tt_setting_kind_t tt_bytes_setting = {parse_bytes, format_bytes};
const tt_setting_kind_t tt_limit_setting = {parse_limit, format_seconds};
const tt_setting_kind_t tt_period_setting = {parse_period, format_seconds};
