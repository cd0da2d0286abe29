#include "algo/rules.h"

#include <stdio.h>
#include <string.h>

#include "algo/algorithm.h"
#include "util/names.h"
#include "util/parse.h"

typedef struct {
    char text[512];
} list_t;

/* Adds a name to a list for an error message, unless it is there. */
static void list_name(list_t *list, const char *name)
{
    size_t length = strlen(list->text);
    char entry[64];

    snprintf(entry, sizeof entry, " %s,", name);
    if (!strstr(list->text, entry))
        snprintf(list->text + length, sizeof list->text - length, "%s", entry);
}

static const char *end_list(list_t *list)
{
    list->text[strlen(list->text) - 1] = '\0';
    return list->text;
}

static char *trim(char *text)
{
    text += strspn(text, " \t\r\n");
    for (size_t length = strlen(text); length > 0 && strchr(" \t\r\n", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Case does not matter, and - is the same as _. */
static bool same_name(const char *typed, const char *name)
{
    for (; *typed && *name; typed++, name++) {
        bool both_dashes = strchr("-_", *typed) && strchr("-_", *name);

        if (!both_dashes && !tt_same_letters(typed, name, 1))
            return false;
    }
    return *typed == *name;
}

static tutti_status_t parse_collective(const char *text, tt_rule_t *rule)
{
    list_t allowed = {""};

    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++) {
        const char *name = tutti_collective_name((tutti_collective_t)i);

        rule->collective = i;
        if (same_name(text, name))
            return TUTTI_OK;
        list_name(&allowed, name);
    }
    return tt_fail(TUTTI_ERR_INVALID, "\"%.64s\" is no collective; allowed:%s", text,
                   end_list(&allowed));
}

static bool parse_bound(char *text, size_t *bound)
{
    text = trim(text);
    return !*text || tt_parse_bytes(text, bound);
}

static tutti_status_t parse_range(const char *text, tt_rule_t *rule)
{
    char low[TT_TEXT_BYTES];

    snprintf(low, sizeof low, "%s", text);
    char *high = low;

    strsep(&high, "-");
    if (!high || !parse_bound(low, &rule->low) || !parse_bound(high, &rule->high) ||
        rule->low > rule->high)
        return tt_fail(TUTTI_ERR_INVALID,
                       "\"%.64s\" is no range of sizes; write one such as 0-4k, 64k-1M or 1M-",
                       text);
    if (tt_collective_has_private_counts((tutti_collective_t)rule->collective) ||
        rule->collective == TUTTI_BARRIER)
        return tt_fail(TUTTI_ERR_INVALID, "%s has no size, so it takes no range",
                       tutti_collective_name((tutti_collective_t)rule->collective));
    return TUTTI_OK;
}

static tutti_status_t parse_algorithm(const char *text, tt_rule_t *rule)
{
    bool bare = rule->collective == TT_ANY_COLLECTIVE;
    list_t allowed = {" auto,"};

    if (same_name(text, "auto"))
        return TUTTI_OK;
    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++) {
        const tt_algorithm_t *const *algorithm = tt_algorithms((tutti_collective_t)i);

        for (; *algorithm && (bare || i == rule->collective); algorithm++) {
            rule->algorithm = (*algorithm)->name;
            if (same_name(text, rule->algorithm))
                return TUTTI_OK;
            list_name(&allowed, rule->algorithm);
        }
    }
    return tt_fail(TUTTI_ERR_INVALID, "\"%.64s\" is no algorithm%s%s; allowed:%s", text,
                   bare ? "" : " of ",
                   bare ? "" : tutti_collective_name((tutti_collective_t)rule->collective),
                   end_list(&allowed));
}

static tutti_status_t parse_rule(char *text, tt_rule_t *rule)
{
    *rule = (tt_rule_t){TT_ANY_COLLECTIVE, .high = SIZE_MAX};
    if (strchr(text, '=')) {
        char *range = strsep(&text, "=");

        TT_TRY(parse_collective(trim(strsep(&range, ":")), rule));
        if (range)
            TT_TRY(parse_range(trim(range), rule));
    }
    return parse_algorithm(trim(text), rule);
}

static tutti_status_t parse_rules(char *text, tt_rules_t *rules)
{
    while (text) {
        char *rule = trim(strsep(&text, ","));

        if (!*rule)
            continue;
        if (rules->count == TT_MAX_RULES)
            return tt_fail(TUTTI_ERR_INVALID, "at most %d rules are allowed", TT_MAX_RULES);
        TT_TRY(parse_rule(rule, &rules->list[rules->count++]));
    }
    return TUTTI_OK;
}

tutti_status_t tt_rules_parse(const char *text, tt_rules_t *rules)
{
    char copy[TT_TEXT_BYTES];

    snprintf(copy, sizeof copy, "%s", text);
    rules->count = 0;
    if (parse_rules(copy, rules) != TUTTI_OK)
        return tt_fail(TUTTI_ERR_INVALID, "TUTTI_ALGO=%.200s is not valid: %s", text,
                       tutti_last_error());
    return TUTTI_OK;
}

/* 0 if the rule does not apply. */
static int specificity(const tt_rule_t *rule, tutti_collective_t collective, size_t bytes)
{
    bool ranged = rule->low > 0 || rule->high < SIZE_MAX;
    bool is_its_v_variant =
        (rule->collective == TUTTI_ALLGATHER && collective == TUTTI_ALLGATHERV) ||
        (rule->collective == TUTTI_REDUCE_SCATTER && collective == TUTTI_REDUCE_SCATTERV);

    if (bytes < rule->low || bytes > rule->high)
        return 0;
    if (rule->collective == (int)collective)
        return 4 + ranged;
    if (is_its_v_variant)
        return 2 + ranged;
    return rule->collective == TT_ANY_COLLECTIVE &&
           (!rule->algorithm || tt_algorithm_find(collective, rule->algorithm));
}

const char *tt_rules_apply(const tt_rules_t *rules, tutti_collective_t collective, size_t bytes)
{
    const char *algorithm = NULL;
    int best = 0;

    for (int i = 0; i < rules->count; i++) {
        int score = specificity(&rules->list[i], collective, bytes);

        if (score > best) {
            best = score;
            algorithm = rules->list[i].algorithm;
        }
    }
    return algorithm;
}

void tt_rules_narrow(const tt_rules_t *rules, size_t bytes, size_t *low, size_t *high)
{
    for (const tt_rule_t *rule = rules->list; rule < rules->list + rules->count; rule++) {
        if (bytes < rule->low) {
            *high = tt_min(*high, rule->low - 1);
        } else if (bytes > rule->high) {
            *low = tt_max(*low, rule->high + 1);
        } else {
            *low = tt_max(*low, rule->low);
            *high = tt_min(*high, rule->high);
        }
    }
}
