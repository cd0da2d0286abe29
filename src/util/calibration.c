#include "util/calibration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/c_locale.h"
#include "util/parse.h"

/* Each list begins with the unit in which a figure is printed. */
static const tt_unit_t times[] = {{"us", 1e-6}, {"ns", 1e-9}, {"ms", 1e-3}, {NULL, 0}};
static const tt_unit_t rates[] = {{"GB/s", 1e9}, {"MB/s", 1e6}, {NULL, 0}};
static const tt_unit_t shares[] = {{"%", 0.01}, {NULL, 0}};

static const struct {
    const char *name;
    const tt_unit_t *units;
    double low, high;
} figures[TT_FIGURES] = {
    [TT_LATENCY] = {"latency", times, 0, 1},
    [TT_OVERHEAD] = {"overhead", times, 0, 1},
    [TT_RENDEZVOUS] = {"rendezvous", times, 0, 1},
    [TT_RANK_RATE] = {"rank_rate", rates, 1e4, 1e13},
    [TT_HOST_RATE] = {"host_rate", rates, 1e4, 1e13},
    [TT_LOCAL_RATE] = {"local_rate", rates, 1e4, 1e13},
    [TT_INCAST] = {"incast", shares, 0, 10},
};

/* Ranks compare the setting as it is printed, so no digit beyond those may count. */
#define DIGITS "%.6f"

static double as_printed(double value, const tt_unit_t *unit)
{
    char digits[32];
    locale_t own = uselocale(tt_c_locale());

    snprintf(digits, sizeof digits, DIGITS, value / unit->factor);
    value = strtod(digits, NULL) * unit->factor;
    uselocale(own);
    return value;
}

static bool parse_figure(char *text, tt_calibration_t *calibration)
{
    char name[16], value[64];
    double number;

    if (tt_trim(strsep(&text, "="), name, sizeof name) >= sizeof name || !text ||
        tt_trim(text, value, sizeof value) >= sizeof value)
        return false;
    for (int i = 0; i < TT_FIGURES; i++) {
        if (!tt_same_letters(name, figures[i].name, strlen(name) + 1))
            continue;
        /* The units are matched in any case, and "Gb/s" must not pass for "GB/s". */
        if (calibration->is_given[i] || strchr(value, 'b') ||
            !tt_parse_with_unit(value, figures[i].units, &number) || number < figures[i].low ||
            number > figures[i].high)
            return false;
        calibration->values[i] = as_printed(number, figures[i].units);
        return calibration->is_given[i] = true;
    }
    return false;
}

bool tt_calibration_parse(const char *text, tt_calibration_t *calibration)
{
    char copy[512];

    *calibration = (tt_calibration_t){0};
    if (tt_trim(text, copy, sizeof copy) >= sizeof copy)
        return false;
    for (char *rest = *copy ? copy : NULL, *figure; (figure = strsep(&rest, ","));)
        if (!parse_figure(figure, calibration))
            return false;
    return true;
}

void tt_calibration_format(const tt_calibration_t *calibration, char *text, size_t capacity)
{
    *text = '\0';
    for (int i = 0; i < TT_FIGURES; i++) {
        const tt_unit_t *unit = figures[i].units;
        size_t used = strlen(text);
        char digits[32];

        if (!calibration->is_given[i])
            continue;

        int length = snprintf(digits, sizeof digits, DIGITS, calibration->values[i] / unit->factor);
        while (digits[length - 1] == '0')
            length--;
        length -= digits[length - 1] == '.';
        snprintf(text + used, capacity - used, "%s%s=%.*s%s", used ? "," : "", figures[i].name,
                 length, digits, unit->suffix);
    }
}
