#include "ucx_transport/devices/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

typedef struct {
    tt_resource_t *resources;
    size_t count, capacity;
} resource_list_t;

const char *tt_ucx_version(void)
{
    return ucp_get_version_string();
}

static void add_transports(resource_list_t *list, uct_md_h domain)
{
    uct_tl_resource_desc_t *resources;
    unsigned count;

    if (uct_md_query_tl_resources(domain, &resources, &count) != UCS_OK)
        return;
    for (unsigned i = 0; i < count && list->count < list->capacity; i++) {
        tt_resource_t *resource = &list->resources[list->count++];

        snprintf(resource->transport, sizeof resource->transport, "%s", resources[i].tl_name);
        snprintf(resource->device, sizeof resource->device, "%s", resources[i].dev_name);
    }
    uct_release_tl_resource_list(resources);
}

/* A memory domain that does not open offers nothing. */
static void add_domain(resource_list_t *list, uct_component_h component, const char *name)
{
    uct_md_config_t *config;
    uct_md_h domain;

    if (uct_md_config_read(component, NULL, NULL, &config) != UCS_OK)
        return;
    if (uct_md_open(component, name, config, &domain) == UCS_OK) {
        add_transports(list, domain);
        uct_md_close(domain);
    }
    uct_config_release(config);
}

static void add_component(resource_list_t *list, uct_component_h component)
{
    uct_component_attr_t attributes = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};

    if (uct_component_query(component, &attributes) != UCS_OK || !attributes.md_resource_count)
        return;
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attributes.md_resources = calloc(attributes.md_resource_count, sizeof *attributes.md_resources);
    if (attributes.md_resources && uct_component_query(component, &attributes) == UCS_OK)
        for (unsigned i = 0; i < attributes.md_resource_count; i++)
            add_domain(list, component, attributes.md_resources[i].md_name);
    free(attributes.md_resources);
}

size_t tt_resources_list(tt_resource_t *resources, size_t capacity)
{
    resource_list_t list = {.resources = resources, .capacity = capacity};
    uct_component_h *components;
    unsigned count;

    if (uct_query_components(&components, &count) != UCS_OK)
        return 0;
    for (unsigned i = 0; i < count; i++)
        add_component(&list, components[i]);
    uct_release_component_list(components);
    return list.count;
}
