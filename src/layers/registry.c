/* The handle: opening, looking up and destroying. */
#include "layers/registry.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t list_length(const char *const *list)
{
    size_t length = 0;

    while (list && list[length])
        length++;
    return length;
}

tutti_status_t tt_check_text(const char *text, const char *what)
{
    if (!text)
        return tt_fail(TUTTI_ERR_INVALID, "%s is NULL", what);
    if (!*text || strlen(text) > TUTTI_MAX_GROUP_NAME)
        return tt_fail(TUTTI_ERR_INVALID, "%s \"%.60s\" has %zu bytes; allowed: 1 to %d", what,
                       text, strlen(text), TUTTI_MAX_GROUP_NAME);
    return TUTTI_OK;
}

tutti_status_t tt_group_check_name(const char **name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                  "_!#%^*()+=:;-";

    if (!*name)
        *name = TUTTI_DEFAULT_GROUP;
    TT_TRY(tt_check_text(*name, "the group name"));
    if ((*name)[strspn(*name, allowed)])
        return tt_fail(TUTTI_ERR_INVALID,
                       "the group name \"%s\" is not valid; allowed: letters, digits and %s", *name,
                       strchr(allowed, '_'));
    return TUTTI_OK;
}

tutti_status_t tt_registry_settings(const tutti_registry_t *registry, const char *const *more,
                                    const char ***list)
{
    size_t own = list_length((const char *const *)registry->settings), added = list_length(more);

    *list = calloc(own + added + 2, sizeof **list);
    if (!*list)
        return tt_no_memory("a group's settings");
    for (size_t i = 0; i < own + added; i++)
        (*list)[i] = i < own ? registry->settings[i] : more[i - own];
    (*list)[own + added] = "TUTTI_SYNC_SEND=1";
    return TUTTI_OK;
}

static bool sets_timeout(const char *const *list)
{
    static const char assignment[] = "TUTTI_TIMEOUT=";
    const char *value = getenv("TUTTI_TIMEOUT");

    for (; list && *list; list++)
        if (strncmp(*list, assignment, strlen(assignment)) == 0)
            value = *list + strlen(assignment);
    return value && value[strspn(value, " \t\r\n")];
}

tutti_status_t tt_group_load_settings(const char *const *list, double timeout,
                                      tt_settings_t *settings)
{
    if (!(timeout >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "timeout is %g; allowed: seconds, or 0 for the default",
                       timeout);
    TT_TRY(tt_settings_load(list, settings));
    if (timeout > 0)
        settings->timeout = timeout;
    else if (!sets_timeout(list))
        settings->timeout = TUTTI_DEFAULT_GROUP_TIMEOUT;
    return TUTTI_OK;
}

static tutti_status_t fill(tutti_registry_t *registry, const tutti_registry_params_t *params)
{
    size_t count = list_length(params->settings);
    tt_settings_t settings;

    if (!params->address || !*params->address)
        return tt_fail(TUTTI_ERR_INVALID, "the registry has no address; give host:port or a path");
    if (params->member_id) {
        TT_TRY(tt_check_text(params->member_id, "the member id"));
        snprintf(registry->member_id, sizeof registry->member_id, "%s", params->member_id);
    }
    TT_TRY(tt_group_load_settings(params->settings, params->timeout, &settings));
    registry->settings = calloc(count + 1, sizeof *registry->settings);
    if (!registry->settings)
        return tt_no_memory("a registry's settings");
    for (size_t i = 0; i < count; i++)
        if (!(registry->settings[i] = strdup(params->settings[i])))
            return tt_no_memory("a registry's settings");
    if (strchr(params->address, '/'))
        return tt_kvs_open_directory(params->address, &registry->kvs);
    return tt_kvs_connect(params->address, params->host, &settings, &registry->kvs);
}

tutti_status_t tutti_registry_open(const tutti_registry_params_t *params,
                                   tutti_registry_t **registry)
{
    tutti_registry_params_t copy;

    TT_TRY(tt_need(registry));
    *registry = NULL;
    TT_TRY(tt_take_struct(tutti_registry_params_t, settings, &copy, params));

    tutti_registry_t *made = calloc(1, sizeof *made);
    if (!made)
        return tt_no_memory("a registry");

    tutti_status_t status = fill(made, &copy);
    if (status == TUTTI_OK)
        *registry = made;
    else
        (void)tutti_registry_close(made);
    return status;
}

tutti_status_t tutti_registry_close(tutti_registry_t *registry)
{
    tt_outcome_t outcome = {TUTTI_OK, ""};

    if (!registry)
        return TUTTI_OK;
    for (const tt_group_t *group; (group = tt_tree_any(registry->groups));)
        tt_outcome_keep(&outcome, tutti_group_destroy(registry, group->name));
    tdestroy(registry->accepted, free);
    if (registry->kvs)
        registry->kvs->close(registry->kvs);
    for (char **setting = registry->settings; setting && *setting; setting++)
        free(*setting);
    free(registry->settings);
    free(registry);
    return tt_outcome_give(&outcome);
}

static tutti_status_t look_up(tutti_registry_t *registry, const char *name, bool as_member,
                              const tt_group_t **group)
{
    TT_TRY(tt_need(registry));
    TT_TRY(tt_group_check_name(&name));
    *group = tt_tree_find(name, &registry->groups, tt_compare_names);
    if (!*group)
        return tt_fail(TUTTI_ERR_INVALID,
                       "this handle has no group \"%s\"; join or accept it first", name);
    if (as_member && !(*group)->comm)
        return tt_fail(TUTTI_ERR_INVALID, "this handle is the driver of group \"%s\", not a member",
                       name);
    return TUTTI_OK;
}

tutti_status_t tutti_group_lookup(tutti_registry_t *registry, const char *name, tutti_comm_t **comm)
{
    const tt_group_t *group;

    TT_TRY(tt_need(comm));
    *comm = NULL;
    TT_TRY(look_up(registry, name, true, &group));
    *comm = group->comm;
    return TUTTI_OK;
}

tutti_status_t tutti_group_rank(tutti_registry_t *registry, const char *name, int *rank)
{
    const tt_group_t *group;

    TT_TRY(tt_need(rank));
    TT_TRY(look_up(registry, name, true, &group));
    *rank = group->item;
    return TUTTI_OK;
}

tutti_status_t tutti_group_size(tutti_registry_t *registry, const char *name, int *size)
{
    const tt_group_t *group;

    TT_TRY(tt_need(size));
    TT_TRY(look_up(registry, name, false, &group));
    *size = group->size;
    return TUTTI_OK;
}

tutti_status_t tutti_group_destroy(tutti_registry_t *registry, const char *name)
{
    TT_TRY(tt_need(registry));

    tt_group_t *group =
        tt_tree_find(name ? name : TUTTI_DEFAULT_GROUP, &registry->groups, tt_compare_names);
    tt_kvs_t *kvs = registry->kvs;

    if (!group)
        return TUTTI_OK;
    tdelete(group, &registry->groups, tt_compare_names);
    if (group->item == TT_ITEM_DRIVER)
        kvs->drop(kvs, (tt_kvs_key_t){group->hash, TT_ITEM_RANK_TABLE});
    kvs->drop(kvs, (tt_kvs_key_t){group->hash, group->item});

    tutti_status_t status = tutti_comm_destroy(group->comm);
    free(group);
    return status;
}
