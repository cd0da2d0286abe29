/* Forming a group. Each member holds the item of its rank in the registry for as long as it is a
 * member, and a driver holds an item of its own. Rank 0 publishes the group's unique id only while
 * the group forms. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/rank_table.h"
#include "layers/registry.h"
#include "layers/waiting.h"

/* Members destroy a group one by one, so its name is given this long to become free. */
#define GRACE_SECONDS 1.0

/* The two ways of making a group. A held item contains one. */
enum { JOINED = 'j', DRIVEN = 'd' };

typedef struct {
    tutti_registry_t *registry;
    tutti_group_params_t params;
    const char **overrides; /* the handle's settings and the group's */
    tt_settings_t settings;
    tt_group_t *group;
    tutti_id_t id;
} formation_t;

static double grace(const formation_t *formation)
{
    return fmin(GRACE_SECONDS, formation->settings.timeout);
}

static tt_waiting_t begin_waiting(const formation_t *formation, double timeout)
{
    const tt_group_t *group = formation->group;

    return tt_waiting_begin(&formation->settings, group->item, group->name, timeout);
}

static bool retry(tt_waiting_t *waiting, const char *awaited)
{
    return tt_waiting_goes_on(waiting, "%s", awaited) && tt_waiting_pause(waiting);
}

static tutti_status_t put(const formation_t *formation, int item, const void *data, size_t bytes,
                          bool *taken)
{
    tt_kvs_t *kvs = formation->registry->kvs;

    return kvs->put(kvs, (tt_kvs_key_t){formation->group->hash, item}, data, bytes, taken);
}

static tutti_status_t get(const formation_t *formation, int item, tt_kvs_entry_t *entry)
{
    tt_kvs_t *kvs = formation->registry->kvs;

    return kvs->get(kvs, (tt_kvs_key_t){formation->group->hash, item}, entry);
}

static void drop(const formation_t *formation, int item)
{
    tt_kvs_t *kvs = formation->registry->kvs;

    kvs->drop(kvs, (tt_kvs_key_t){formation->group->hash, item});
}

/* Copies the start of an entry; zeroes if there is none. */
static tutti_status_t peek(const formation_t *formation, int item, void *start, size_t bytes)
{
    tt_kvs_entry_t entry;

    memset(start, 0, bytes);
    TT_TRY(get(formation, item, &entry));
    if (entry.data)
        memcpy(start, entry.data, tt_min(bytes, entry.bytes));
    free(entry.data);
    return TUTTI_OK;
}

static tutti_status_t refuse_mixed_ways(const formation_t *formation)
{
    return tt_fail(TUTTI_ERR_INVALID,
                   "group \"%s\" cannot be both joined by members and created by a driver",
                   formation->group->name);
}

static tutti_status_t refuse_duplicate(const formation_t *formation)
{
    return tt_fail(TUTTI_ERR_INVALID, "group \"%s\" already exists; destroy it first",
                   formation->params.name);
}

/* A joining member and a driver each take their own item before they look for the other's, so if
 * they race, at least one sees the other. */
static tutti_status_t hold_item(const formation_t *formation, char way)
{
    int item = formation->group->item;
    bool is_driver = item == TT_ITEM_DRIVER, taken = true;
    tt_waiting_t waiting = begin_waiting(formation, grace(formation));
    char rival = 0;

    do {
        if (taken)
            TT_TRY(put(formation, item, &way, 1, &taken));
        if (is_driver || way == JOINED)
            TT_TRY(peek(formation, is_driver ? TT_ITEM_ANY_RANK : TT_ITEM_DRIVER, &rival, 1));
    } while ((taken || rival) && retry(&waiting, "the last group of this name to be destroyed"));

    if (rival && rival != way)
        return refuse_mixed_ways(formation);
    if (taken && !is_driver)
        return tt_fail(TUTTI_ERR_INVALID,
                       "group \"%s\" already exists: another member is its rank %d",
                       formation->group->name, item);
    return taken || rival ? refuse_duplicate(formation) : TUTTI_OK;
}

static tutti_status_t publish(const formation_t *formation, int item, const void *data,
                              size_t bytes)
{
    bool taken;
    tutti_status_t status = put(formation, item, data, bytes, &taken);

    if (status != TUTTI_OK) {
        drop(formation, item); /* a host that was only slow still makes the entry */
        return status;
    }
    return taken ? refuse_duplicate(formation) : TUTTI_OK;
}

static tutti_status_t share_unique_id(formation_t *formation)
{
    static const tutti_id_t none;
    tutti_id_t *id = &formation->id;
    tt_waiting_t waiting = begin_waiting(formation, formation->settings.timeout);

    if (formation->group->item == 0) {
        TT_TRY(tutti_id_create(id));
        return publish(formation, TT_ITEM_UNIQUE_ID, id, sizeof *id);
    }
    do {
        TT_TRY(peek(formation, TT_ITEM_UNIQUE_ID, id, sizeof *id));
        if (memcmp(id, &none, sizeof none) != 0)
            return TUTTI_OK;
    } while (retry(&waiting, "rank 0 to come to the group"));
    return tt_fail(TUTTI_ERR_TIMEOUT, "rank 0 did not come to group \"%s\" within %g s",
                   formation->group->name, formation->settings.timeout);
}

static tutti_status_t check_withdrawal(const formation_t *formation, bool *withdrawn)
{
    tutti_id_t published;

    TT_TRY(peek(formation, TT_ITEM_UNIQUE_ID, &published, sizeof published));
    *withdrawn = memcmp(&published, &formation->id, sizeof published) != 0;
    return TUTTI_OK;
}

/* The id goes with rank 0's process. A registry that fails now is no reason to give up. */
static tutti_status_t watch_rank_0(void *context)
{
    const formation_t *formation = context;
    bool withdrawn = false;

    if (check_withdrawal(formation, &withdrawn) != TUTTI_OK || !withdrawn)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_PEER_FAILED,
                   "rank 0 of group \"%s\" died or gave up while the group formed",
                   formation->group->name);
}

/* Without this wait, a member that quickly destroys the group and forms the next would read the old
 * id. */
static void await_withdrawal(const formation_t *formation)
{
    tt_waiting_t waiting = begin_waiting(formation, formation->settings.timeout);
    bool withdrawn = false;

    while (check_withdrawal(formation, &withdrawn) == TUTTI_OK && !withdrawn &&
           tutti_comm_status(formation->group->comm) == TUTTI_OK &&
           retry(&waiting, "rank 0 to finish forming the group"))
        continue;
}

static tutti_status_t become_member(formation_t *formation, char way)
{
    tt_group_t *group = formation->group;
    tutti_comm_params_t params = {.struct_size = sizeof params,
                                  .rank = group->item,
                                  .size = group->size,
                                  .id = &formation->id,
                                  .name = group->name,
                                  .timeout = formation->settings.timeout,
                                  .settings = formation->overrides,
                                  .watch = group->item == 0 ? NULL : watch_rank_0,
                                  .watch_context = formation};

    TT_TRY(hold_item(formation, way));
    TT_TRY(share_unique_id(formation));

    tutti_status_t status = tutti_comm_create(&params, &group->comm);
    if (group->item == 0)
        drop(formation, TT_ITEM_UNIQUE_ID);
    else if (status == TUTTI_OK)
        await_withdrawal(formation);
    return status;
}

static uint64_t serial_of(tt_kvs_entry_t table)
{
    return table.bytes < sizeof(tt_rank_table_t) ? 0 : ((tt_rank_table_t *)table.data)->serial;
}

/* Waits for a table whose serial is not `spent`. */
static tutti_status_t await_table(const formation_t *formation, uint64_t spent,
                                  tt_kvs_entry_t *table)
{
    tt_waiting_t waiting = begin_waiting(formation, formation->settings.timeout);
    char way;

    do {
        TT_TRY(get(formation, TT_ITEM_RANK_TABLE, table));
        if (serial_of(*table) != 0 && serial_of(*table) != spent)
            return TUTTI_OK;
        free(table->data);
        table->data = NULL;
        TT_TRY(peek(formation, TT_ITEM_ANY_RANK, &way, 1));
        waiting.timeout = way == JOINED ? grace(formation) : formation->settings.timeout;
    } while (retry(&waiting, "a driver to create the group"));
    if (way == JOINED)
        return refuse_mixed_ways(formation);
    return tt_fail(TUTTI_ERR_TIMEOUT, "no driver created group \"%s\" within %g s",
                   formation->group->name, formation->settings.timeout);
}

static tutti_status_t follow_table(formation_t *formation, tt_kvs_entry_t entry)
{
    const tt_rank_table_t *table = entry.data;
    const char *id = formation->registry->member_id;
    tt_group_t *group = formation->group;

    group->item = tt_rank_table_find(entry, id);
    if (group->item < 0)
        return tt_fail(TUTTI_ERR_INVALID, "the driver of group \"%s\" did not list member \"%s\"",
                       group->name, id);
    if (group->size != 0 && group->size != table->size)
        return tt_fail(TUTTI_ERR_MISMATCH,
                       "size is %d, but the driver gave group \"%s\" %d members", group->size,
                       group->name, (int)table->size);
    group->size = (int)table->size;
    if (formation->params.timeout == 0)
        formation->settings.timeout = table->timeout;
    return become_member(formation, DRIVEN);
}

static tutti_status_t begin(formation_t *formation, const tutti_group_params_t *group_params,
                            int least_size)
{
    tutti_registry_t *registry = formation->registry;
    tutti_group_params_t *params = &formation->params;

    TT_TRY(tt_need(registry));
    TT_TRY(tt_take_struct(tutti_group_params_t, settings, params, group_params));
    TT_TRY(tt_group_check_name(&params->name));
    if (params->prefix && *params->prefix)
        TT_TRY(tt_check_text(params->prefix, "the prefix"));
    if (params->size < least_size || params->size > TUTTI_MAX_RANKS)
        return tt_fail(TUTTI_ERR_INVALID, "size is %d; allowed: %d to %d", params->size, least_size,
                       TUTTI_MAX_RANKS);
    if (tt_tree_find(params->name, &registry->groups, tt_compare_names))
        return refuse_duplicate(formation);
    TT_TRY(tt_registry_settings(registry, params->settings, &formation->overrides));
    TT_TRY(tt_group_load_settings(formation->overrides, params->timeout, &formation->settings));

    tt_group_t *group = formation->group = calloc(1, sizeof *group);
    if (!group)
        return tt_no_memory("a group");
    snprintf(group->name, sizeof group->name, "%s", params->name);
    group->hash = tt_mix_text(tt_mix_text(0, params->prefix ? params->prefix : ""), params->name);
    group->item = TT_ITEM_ANY_RANK;
    group->size = params->size;
    return tsearch(group, &registry->groups, tt_compare_names) ? TUTTI_OK : tt_no_memory("a group");
}

static tutti_status_t end(formation_t *formation, tutti_status_t status, tutti_comm_t **comm)
{
    tt_group_t *group = formation->group;

    free(formation->overrides);
    if (comm)
        *comm = status == TUTTI_OK ? group->comm : NULL;
    if (status == TUTTI_OK || !group)
        return status;
    if (group->item != TT_ITEM_ANY_RANK)
        drop(formation, group->item);
    tdelete(group, &formation->registry->groups, tt_compare_names);
    free(group);
    return status;
}

static tutti_status_t join(formation_t *formation, const tutti_group_params_t *params, int rank)
{
    TT_TRY(begin(formation, params, 1));
    if (rank < 0 || rank >= params->size)
        return tt_fail(TUTTI_ERR_INVALID, "rank is %d; allowed: 0 to %d", rank, params->size - 1);
    formation->group->item = rank;
    return become_member(formation, JOINED);
}

tutti_status_t tutti_group_join(tutti_registry_t *registry, const tutti_group_params_t *params,
                                int rank, tutti_comm_t **comm)
{
    formation_t formation = {.registry = registry};

    return end(&formation, join(&formation, params, rank), comm);
}

static tutti_status_t create(formation_t *formation, const tutti_group_params_t *params,
                             tt_member_list_t members, tt_kvs_entry_t *table)
{
    TT_TRY(begin(formation, params, 1));
    TT_TRY(tt_rank_table_make(members, params->size, formation->settings.timeout,
                              formation->registry->member_id, table));
    formation->group->item = TT_ITEM_DRIVER;
    TT_TRY(hold_item(formation, DRIVEN));
    return publish(formation, TT_ITEM_RANK_TABLE, table->data, table->bytes);
}

tutti_status_t tutti_group_create(tutti_registry_t *registry, const tutti_group_params_t *params,
                                  const char *const *member_ids, size_t id_count, const int *ranks,
                                  size_t rank_count)
{
    formation_t formation = {.registry = registry};
    tt_kvs_entry_t table = {NULL, 0};
    tutti_status_t status = create(
        &formation, params, (tt_member_list_t){member_ids, id_count, ranks, rank_count}, &table);

    free(table.data);
    return end(&formation, status, NULL);
}

static tt_accepted_t *last_accepted(tutti_registry_t *registry, uint64_t hash)
{
    tt_accepted_t *last = tt_tree_find(&hash, &registry->accepted, tt_compare_numbers);

    if (last || !(last = malloc(sizeof *last)))
        return last;
    *last = (tt_accepted_t){.hash = hash};
    if (tsearch(last, &registry->accepted, tt_compare_numbers))
        return last;
    free(last);
    return NULL;
}

static tutti_status_t accept_table(formation_t *formation, const tutti_group_params_t *params,
                                   tt_kvs_entry_t *table)
{
    TT_TRY(begin(formation, params, 0));
    if (!*formation->registry->member_id)
        return tt_fail(TUTTI_ERR_INVALID,
                       "this handle has no member id; open the registry with one");

    tt_accepted_t *last = last_accepted(formation->registry, formation->group->hash);
    if (!last)
        return tt_no_memory("a group");
    TT_TRY(await_table(formation, last->serial, table));
    TT_TRY(follow_table(formation, *table));
    last->serial = serial_of(*table);
    return TUTTI_OK;
}

tutti_status_t tutti_group_accept(tutti_registry_t *registry, const tutti_group_params_t *params,
                                  tutti_comm_t **comm)
{
    formation_t formation = {.registry = registry};
    tt_kvs_entry_t table = {NULL, 0};
    tutti_status_t status = accept_table(&formation, params, &table);

    free(table.data);
    return end(&formation, status, comm);
}
