/* TUTTI_ALGO: rules of the form [collective[:low-high]=]algorithm, with commas between them. */
#ifndef TT_ALGO_RULES_H
#define TT_ALGO_RULES_H

#include "util/settings.h"

#define TT_MAX_RULES 128
#define TT_ANY_COLLECTIVE (-1)

typedef struct {
    int collective;
    size_t low, high;      /* bytes, both included */
    const char *algorithm; /* NULL for auto */
} tt_rule_t;

typedef struct {
    tt_rule_t list[TT_MAX_RULES];
    int count;
} tt_rules_t;

tutti_status_t tt_rules_parse(const char *text, tt_rules_t *rules);

/* The name that the most specific rule forces, or of equal ones the first; NULL for auto. */
const char *tt_rules_apply(const tt_rules_t *rules, tutti_collective_t collective, size_t bytes);

/* Narrows a range around `bytes`, both ends included, until no rule begins or ends inside it. */
void tt_rules_narrow(const tt_rules_t *rules, size_t bytes, size_t *low, size_t *high);

#endif
