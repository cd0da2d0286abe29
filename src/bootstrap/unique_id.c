#include <errno.h>
#include <string.h>

#include "bootstrap/root.h"
#include "net/descriptor.h"
#include "util/system.h"

#define PORT_TRIES 64

_Static_assert(sizeof(tt_unique_id_t) <= sizeof(tutti_id_t), "a unique id must fit a tutti_id_t");

static uint64_t checksum(const tt_unique_id_t *unique_id)
{
    const uint8_t *bytes = (const uint8_t *)unique_id;
    uint64_t hash = 0;

    for (size_t i = 0; i < offsetof(tt_unique_id_t, checksum); i++)
        hash = tt_mix(hash, bytes[i]);
    return hash;
}

/* The port is checked and released again, so that a unique id holds no resource. */
static tutti_status_t choose_port(const char *interface, tt_unique_id_t *unique_id)
{
    tt_address_t address = {0};
    uint64_t random = unique_id->local_name;

    if (*interface)
        address.ip = unique_id->ips.ips[0];
    for (int i = 0; i < PORT_TRIES; i++) {
        random = tt_mix(random, (uint64_t)i);
        address.port = unique_id->port = TT_LOWEST_PORT + (int)(random % TT_PORT_SPAN);

        int fd = tt_bind(&address);
        if (fd >= 0) {
            tt_close(&fd);
            return TUTTI_OK;
        }
        if (errno != EADDRINUSE)
            break;
    }
    return tt_fail_errno("cannot find a free TCP port for the bootstrap");
}

tutti_status_t tt_make_unique_id(const char *interface, tt_unique_id_t *unique_id)
{
    tt_identity_t identity;

    memset(unique_id, 0, sizeof *unique_id);
    memcpy(unique_id->magic, TT_UNIQUE_ID_MAGIC, sizeof unique_id->magic);
    TT_TRY(tt_random(unique_id->secret, sizeof unique_id->secret));
    TT_TRY(tt_random(&unique_id->local_name, sizeof unique_id->local_name));
    unique_id->local_name |= 1;
    tt_identify(&identity);
    unique_id->netns = identity.netns;
    TT_TRY(tt_interface_ips(interface, &unique_id->ips));
    if (*interface)
        unique_id->ips.count = 1;
    TT_TRY(choose_port(interface, unique_id));
    unique_id->checksum = checksum(unique_id);
    return TUTTI_OK;
}

bool tt_unique_id_is_valid(const tt_unique_id_t *unique_id)
{
    return memcmp(unique_id->magic, TT_UNIQUE_ID_MAGIC, sizeof unique_id->magic) == 0 &&
           unique_id->checksum == checksum(unique_id) && unique_id->ips.count > 0 &&
           unique_id->ips.count <= TT_MAX_IPS;
}

void tt_accept_unique_id(const tt_unique_id_t *unique_id, tt_root_t *root)
{
    root->auth = (tt_auth_t){.job = unique_id->local_name};
    tt_auth_add_secret(&root->auth, unique_id->secret, sizeof unique_id->secret);
    root->local_name = unique_id->local_name;
    root->netns = unique_id->netns;
    root->ips = unique_id->ips;
    root->port = unique_id->port;
    root->port_count = 1;
}

tutti_status_t tutti_id_create(tutti_id_t *id)
{
    tt_unique_id_t unique_id;
    tt_settings_t settings;

    if (!id)
        return tt_fail(TUTTI_ERR_INVALID, "tutti_id_create: id is NULL");
    TT_TRY(tt_settings_load(NULL, &settings));
    TT_TRY(tt_make_unique_id(settings.interface, &unique_id));
    memset(id, 0, sizeof *id);
    memcpy(id, &unique_id, sizeof unique_id);
    return TUTTI_OK;
}
