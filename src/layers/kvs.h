/* The key-value store behind a registry: a directory, or a thread of the handle that hosts the
 * address. An entry belongs to the handle that put it, never changes, and vanishes with that
 * handle's process. */
#ifndef TT_LAYERS_KVS_H
#define TT_LAYERS_KVS_H

#include "util/settings.h"

#define TT_KVS_MAX_ENTRY_BYTES (TUTTI_MAX_MEMBER_LIST_BYTES + 64)

/* A group's items. Those from 0 up are held by the members of those ranks. */
enum {
    TT_ITEM_ANY_RANK = -1, /* only for get */
    TT_ITEM_DRIVER = -2,
    TT_ITEM_RANK_TABLE = -3,
    TT_ITEM_UNIQUE_ID = -4
};

typedef struct {
    uint64_t group; /* a hash of prefix and name */
    int64_t item;
} tt_kvs_key_t;

/* Never empty. The receiver frees `data`, which is NULL if there is no such entry. */
typedef struct {
    void *data;
    size_t bytes;
} tt_kvs_entry_t;

typedef struct tt_kvs tt_kvs_t;

struct tt_kvs {
    /* *taken says that the key already has an entry, which stays. */
    tutti_status_t (*put)(tt_kvs_t *kvs, tt_kvs_key_t key, const void *data, size_t bytes,
                          bool *taken);
    tutti_status_t (*get)(tt_kvs_t *kvs, tt_kvs_key_t key, tt_kvs_entry_t *entry);
    /* Removes the entry if it is this handle's. Keeps the last error. */
    void (*drop)(tt_kvs_t *kvs, tt_kvs_key_t key);
    void (*close)(tt_kvs_t *kvs);
};

/* Orders keys in a tree. TT_ITEM_ANY_RANK on the left equals any rank of its group. */
static inline int tt_kvs_compare_keys(const void *left, const void *right)
{
    const tt_kvs_key_t *wanted = left, *key = right;

    if (wanted->group != key->group)
        return wanted->group < key->group ? -1 : 1;
    if (wanted->item == key->item || (wanted->item == TT_ITEM_ANY_RANK && key->item >= 0))
        return 0;
    return wanted->item < key->item ? -1 : 1;
}

tutti_status_t tt_kvs_open_directory(const char *path, tt_kvs_t **kvs);

/* settings->timeout bounds the wait for the host, now and in each call. */
tutti_status_t tt_kvs_connect(const char *address, bool host, const tt_settings_t *settings,
                              tt_kvs_t **kvs);

#endif
