#include "layers/rank_table.h"

#include <stdlib.h>
#include <string.h>

#include "layers/registry.h"
#include "util/system.h"

static tutti_status_t order_by_rank(tt_member_list_t members, int size, const char **ids,
                                    size_t *bytes)
{
    for (int i = 0; i < size; i++) {
        int rank = members.ranks[i];

        TT_TRY(tt_check_text(members.ids[i], "a member id"));
        if (rank < 0 || rank >= size)
            return tt_fail(TUTTI_ERR_INVALID, "ranks[%d] is %d; allowed: 0 to %d", i, rank,
                           size - 1);
        if (ids[rank])
            return tt_fail(TUTTI_ERR_INVALID, "rank %d is given to both \"%s\" and \"%s\"", rank,
                           ids[rank], members.ids[i]);
        ids[rank] = members.ids[i];
        *bytes += strlen(ids[rank]) + 1;
    }
    if (*bytes > TUTTI_MAX_MEMBER_LIST_BYTES)
        return tt_fail(TUTTI_ERR_INVALID, "the member ids take %zu bytes; at most %d are allowed",
                       *bytes, TUTTI_MAX_MEMBER_LIST_BYTES);
    return TUTTI_OK;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Sorts the ids. */
static tutti_status_t check_distinct(const char **ids, int size, const char *driver)
{
    qsort(ids, (size_t)size, sizeof *ids, compare_ids);
    for (int i = 1; i < size; i++)
        if (strcmp(ids[i - 1], ids[i]) == 0)
            return tt_fail(TUTTI_ERR_INVALID, "member \"%s\" is listed twice", ids[i]);
    if (bsearch(&driver, ids, (size_t)size, sizeof *ids, compare_ids))
        return tt_fail(TUTTI_ERR_INVALID,
                       "\"%s\" is the driver's own id; a member needs a handle of its own", driver);
    return TUTTI_OK;
}

static tutti_status_t write_table(tt_member_list_t members, int size, double timeout,
                                  const char **ids, tt_kvs_entry_t *entry)
{
    size_t bytes = 0;
    uint64_t serial;

    TT_TRY(order_by_rank(members, size, ids, &bytes));
    TT_TRY(tt_random(&serial, sizeof serial));

    tt_rank_table_t *table = malloc(sizeof *table + bytes);
    if (!table)
        return tt_no_memory("a group's members");
    *table = (tt_rank_table_t){serial | 1, timeout, size};

    char *end = table->ids;
    for (int r = 0; r < size; r++)
        end = stpcpy(end, ids[r]) + 1;
    *entry = (tt_kvs_entry_t){table, sizeof *table + bytes};
    return TUTTI_OK;
}

tutti_status_t tt_rank_table_make(tt_member_list_t members, int size, double timeout,
                                  const char *driver, tt_kvs_entry_t *table)
{
    if (members.id_count != (size_t)size || members.rank_count != (size_t)size)
        return tt_fail(TUTTI_ERR_INVALID,
                       "there are %zu member ids and %zu ranks; both must equal the size, %d",
                       members.id_count, members.rank_count, size);
    if (!members.ids || !members.ranks)
        return tt_fail(TUTTI_ERR_INVALID, "%s is NULL", members.ids ? "ranks" : "member_ids");

    const char **ids = calloc((size_t)size, sizeof *ids);
    if (!ids)
        return tt_no_memory("a group's members");

    tutti_status_t status = write_table(members, size, timeout, ids, table);
    if (status == TUTTI_OK)
        status = check_distinct(ids, size, driver);
    free(ids);
    return status;
}

int tt_rank_table_find(tt_kvs_entry_t table, const char *id)
{
    const tt_rank_table_t *head = table.data;
    const char *end = (const char *)table.data + table.bytes;

    if (table.bytes <= sizeof *head || end[-1] != '\0')
        return -1;

    const char *next = head->ids;
    for (int rank = 0; rank < head->size && next < end; rank++, next += strlen(next) + 1)
        if (strcmp(next, id) == 0)
            return rank;
    return -1;
}
