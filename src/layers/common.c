#include "layers/common.h"

#include <stdio.h>
#include <string.h>

void tt_outcome_keep(tt_outcome_t *outcome, tutti_status_t status)
{
    if (status == TUTTI_OK || outcome->status != TUTTI_OK)
        return;
    outcome->status = status;
    snprintf(outcome->text, sizeof outcome->text, "%s", tutti_last_error());
}

tutti_status_t tt_outcome_give(const tt_outcome_t *outcome)
{
    return outcome->status == TUTTI_OK ? TUTTI_OK : tt_fail(outcome->status, "%s", outcome->text);
}

void tt_before_user_code(void)
{
    tt_set_error("%s", "");
}

tutti_status_t tt_after_user_code(tutti_status_t status, const char *who)
{
    if (status == TUTTI_OK)
        return TUTTI_OK;
    return tt_fail(status, "%s returned \"%s\"%s%s", who, tutti_status_string(status),
                   *tutti_last_error() ? ", after: " : "", tutti_last_error());
}

int tt_compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

int tt_compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}
