#include "ucx_transport/devices/interfaces.h"

#include <ifaddrs.h>
#include <math.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ucx_transport/devices/sysfs.h"

static bool may_lead_away(const struct ifaddrs *entry)
{
    const struct sockaddr *address = entry->ifa_addr;

    if (!address || !(entry->ifa_flags & IFF_RUNNING) || (entry->ifa_flags & IFF_LOOPBACK))
        return false;
    return address->sa_family == AF_INET ||
           (address->sa_family == AF_INET6 &&
            !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr));
}

static bool is_bridge(const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "/sys/class/net/%s/bridge", name);
    return access(path, F_OK) == 0;
}

/* An interface has an entry for each of its addresses. */
static bool is_first_entry(const struct ifaddrs *all, const struct ifaddrs *entry)
{
    while (!may_lead_away(all) || strcmp(all->ifa_name, entry->ifa_name) != 0)
        all = all->ifa_next;
    return all == entry;
}

static bool append_kind(const struct ifaddrs *all, bool bridges, char *list, size_t capacity)
{
    bool found = false;

    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        const char *name = entry->ifa_name;
        bool is_alias = strchr(name, ':') != NULL;
        size_t used = strlen(list);

        if (is_alias || !may_lead_away(entry) || is_bridge(name) != bridges ||
            !is_first_entry(all, entry))
            continue;
        found = true;
        if (used + strlen(name) + sizeof "," <= capacity)
            snprintf(list + used, capacity - used, "%s%s", used ? "," : "", name);
    }
    return found;
}

void tt_interfaces_append(char *list, size_t capacity)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return;
    if (!append_kind(all, false, list, capacity))
        append_kind(all, true, list, capacity);
    freeifaddrs(all);
}

bool tt_devices_allow(const char *devices, const char *name)
{
    bool excludes = *devices == '^';

    if (strcmp(devices, "all") == 0)
        return true;
    for (const char *entry = devices + excludes; *entry; entry += strspn(entry, ",")) {
        size_t length = strcspn(entry, ",");

        /* A device without a port stands for all its ports. */
        if (strncmp(entry, name, length) == 0 && (name[length] == '\0' || name[length] == ':'))
            return !excludes;
        entry += length;
    }
    return excludes;
}

double tt_interfaces_rate(const char *devices)
{
    char names[512] = "";
    double megabits = 0;

    tt_interfaces_append(names, sizeof names);
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        char path[64];

        snprintf(path, sizeof path, "/sys/class/net/%.*s/speed", IF_NAMESIZE, name);
        if (!*devices || tt_devices_allow(devices, name))
            megabits = fmax(megabits, tt_sysfs_number(path));
    }
    return megabits * 1e6 / 8;
}
