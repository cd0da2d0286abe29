/* A registry handle and its groups. */
#ifndef TT_LAYERS_REGISTRY_H
#define TT_LAYERS_REGISTRY_H

#include "layers/common.h"
#include "layers/kvs.h"

typedef struct {
    char name[TUTTI_MAX_GROUP_NAME + 1]; /* first, as the key in the tree */
    uint64_t hash;
    int item; /* this member's rank, or TT_ITEM_DRIVER */
    int size;
    tutti_comm_t *comm; /* NULL for a driver */
} tt_group_t;

/* The last rank table that a handle accepted under a name. It outlives the group, so that the
 * handle does not take that table for the next group's. */
typedef struct {
    uint64_t hash;   /* first, as the key in the tree */
    uint64_t serial; /* 0 until a group has formed */
} tt_accepted_t;

struct tutti_registry {
    tt_kvs_t *kvs;
    char member_id[TUTTI_MAX_GROUP_NAME + 1];
    char **settings; /* ends in NULL */
    void *groups;    /* a tree of tt_group_t */
    void *accepted;  /* a tree of tt_accepted_t */
};

/* Turns NULL into the default name, and checks the name. */
tutti_status_t tt_group_check_name(const char **name);

/* `what` says which text it is. */
tutti_status_t tt_check_text(const char *text, const char *what);

/* Lists the handle's settings, then `more`, then the one that makes sends synchronous. The caller
 * frees the list, but not its texts. */
tutti_status_t tt_registry_settings(const tutti_registry_t *registry, const char *const *more,
                                    const char ***list);

/* Loads the settings. Their timeout is `timeout`, or else TUTTI_TIMEOUT, or else the groups'
 * default. */
tutti_status_t tt_group_load_settings(const char *const *list, double timeout,
                                      tt_settings_t *settings);

#endif
