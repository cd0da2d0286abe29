/* Which member gets which rank: what a driver publishes in the registry. */
#ifndef TT_LAYERS_RANK_TABLE_H
#define TT_LAYERS_RANK_TABLE_H

#include "layers/kvs.h"

typedef struct {
    uint64_t serial; /* random and never 0: it tells a group from the last one of its name */
    double timeout;
    int64_t size;
    char ids[]; /* in rank order, each ending in a zero byte */
} tt_rank_table_t;

typedef struct {
    const char *const *ids;
    size_t id_count;
    const int *ranks;
    size_t rank_count;
} tt_member_list_t;

/* Checks the lists. `driver` is the driver's own member id, or empty. */
tutti_status_t tt_rank_table_make(tt_member_list_t members, int size, double timeout,
                                  const char *driver, tt_kvs_entry_t *table);

/* The member's rank; -1 if it is not listed, or the table is malformed. */
int tt_rank_table_find(tt_kvs_entry_t table, const char *id);

#endif
